package sweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// SweepOrphans finds the old objects that nothing names, and the files that have
// no object. It records nothing until a whole listing has passed the safety
// checks. With a SweepRefused the result still holds the plan.
func (w *Sweeper) SweepOrphans(ctx context.Context, request Sweep) (SweepResult, error) {
	request.Grace = max(request.Grace, w.Evidence.Buckets[request.Bucket].UnusedGrace())
	s, err := w.begin(ctx, request)
	if err != nil {
		return SweepResult{}, err
	}
	registered, err := s.plan(ctx)
	if err == nil {
		err = s.check(registered)
	}
	if err == nil && s.Apply && s.result.Candidates > 0 {
		err = s.execute(ctx)
	}
	if why, ok := errors.AsType[SweepRefused](err); ok {
		s.result.Refused = string(why)
	}
	return s.result, err
}

// plan fills the result, and reports whether any active file lies in the bucket.
func (s *run) plan(ctx context.Context) (registered bool, err error) {
	seen, err := s.DB.NewSeen(ctx)
	if err != nil {
		return false, err
	}
	defer seen.Close()
	s.result.Usage = &Usage{Folders: []UnusedFolder{}}
	for page, err := range s.pages(ctx, s.bucket.Store) {
		if err != nil {
			return false, err
		}
		v, err := s.judge(ctx, page)
		if err != nil {
			return false, err
		}
		if err := s.measure(ctx, page, v); err != nil {
			return false, err
		}
		if err := seen.Add(ctx, v.named); err != nil {
			return false, err
		}
		if err := s.note(slices.Concat(v.orphans, v.spared)); err != nil {
			return false, err
		}
		if err := s.progress(ctx, "listing objects", s.result.Scanned, 0); err != nil {
			return false, err
		}
	}
	return s.findMissing(ctx, seen)
}

// measure adds a page to the totals. It asks about the young objects too, which only the plan needs.
func (s *run) measure(ctx context.Context, page []blob.Object, v sorted) error {
	young, err := s.foresee(ctx, v.young, s.orphanFact)
	if err != nil {
		return err
	}
	usage := s.result.Usage
	s.result.Scanned += len(page)
	for _, o := range page {
		usage.Listed.add(o.Size)
	}
	for _, o := range v.haveCleanup {
		usage.HaveCleanup.add(o.Size)
	}
	for _, f := range v.orphans {
		usage.addUnused(s.Prefix, f, false)
	}
	for _, f := range young {
		usage.addUnused(s.Prefix, f, true)
	}
	return nil
}

// check refuses a plan that more likely shows a wrong database than a bucket full of orphans.
func (s *run) check(registered bool) error {
	r, queried := s.result, s.bucket.Queried()
	if !queried && !registered {
		return SweepRefused(fmt.Sprintf("nothing says which objects of bucket %s are in use: it has no tables, "+
			"no references query and no active registered file; "+
			"check that database.url is the right database, then add the bucket's tables (see reaper discover) or a "+
			"references query, or publish file.created for its files", r.Bucket))
	}
	if r.Candidates == 0 {
		return nil
	}
	share := float64(r.Candidates) / float64(r.Scanned)
	if share <= s.MaxShare {
		return nil
	}
	advice := "check that database.url is the right database, and that file.created was published for every file"
	if queried {
		advice = fmt.Sprintf("check that the bucket's references query runs in the right database and matches keys "+
			"as storage spells them, "+
			"such as %q, with no s3://, host or bucket in front", r.Sample[0].Key)
	}
	if s.bucket.Tables != nil {
		advice = fmt.Sprintf("check that the bucket's tables list every column that holds keys, "+
			"and yield them as storage spells them, "+
			"such as %q", r.Sample[0].Key)
	}
	return SweepRefused(fmt.Sprintf("%d of %d objects (%.1f%%) look like orphans, over the limit of %.4g%%; %s; "+
		"if they are orphans, raise --max-share (sweep.max_share on a schedule)",
		r.Candidates, r.Scanned, 100*share, 100*s.MaxShare, advice))
}

// execute lists again, since the plan is too large to keep. It never records more than the plan had.
func (s *run) execute(ctx context.Context) error {
	scanned, found := 0, 0
	for page, err := range s.pages(ctx, s.bucket.Store) {
		if err != nil {
			return err
		}
		v, err := s.judge(ctx, page)
		if err != nil {
			return err
		}
		found += len(v.orphans)
		if found > s.result.Candidates {
			return SweepRefused(fmt.Sprintf("a second listing found more orphans than the plan's %d, "+
				"so references are disappearing; "+
				"stopped after %d cleanups; check the database, then sweep again", s.result.Candidates,
				s.result.Recorded))
		}
		if err := s.record(ctx, v.orphans, s.orphanFact); err != nil {
			return err
		}
		scanned += len(page)
		if err := s.progress(ctx, "creating cleanups", scanned, s.result.Scanned); err != nil {
			return err
		}
	}
	return nil
}

// orphanFact is timed before the listing, so that an object written since counts as rewritten.
func (s *run) orphanFact(o Finding, now time.Time) Placed {
	f := s.Retention
	f.Subject, f.Hash = state.SweptObject, ledger.Digest(s.id+o.Key)
	f.Stored, f.Stated = now, s.began
	f.Size, f.Grace, f.Unowned = &o.Size, &s.Grace, s.bucket.Shared()
	f.Artifacts = []store.Artifact{{Place: s.place(o.Key), Role: store.Primary}}
	return Placed{store.Ref{Tenant: o.Tenant, Kind: store.Object, Name: s.Bucket + "/" + o.Key}, f}
}

// sorted is one page of a listing, sorted by what becomes of each key.
type sorted struct {
	orphans, spared []Finding
	// young holds what no item mentions but is not old enough. The references have not been asked about it.
	young       []Finding
	haveCleanup []blob.Object
	// named holds the names of the listed keys that an item mentions.
	named []int64
}

// judge asks about each key by itself. It never merges two sorted lists, so no collation can matter.
func (s *run) judge(ctx context.Context, page []blob.Object) (v sorted, err error) {
	names := map[int64]bool{}
	for _, o := range page {
		for _, c := range s.place(o.Key).Covering() {
			names[c.Name()] = true
		}
	}
	mentions, err := s.DB.Mentions(ctx, slices.Collect(maps.Keys(names)))
	if err != nil {
		return v, err
	}
	mentioned := make(map[int64]bool, len(mentions))
	open := map[int64]bool{}
	for _, m := range mentions {
		open[m.Name] = open[m.Name] || m.Open
		mentioned[m.Name] = true
	}
	for _, o := range page {
		p := s.place(o.Key)
		if covered(p, open) {
			v.haveCleanup = append(v.haveCleanup, o)
		}
		if name := p.Name(); mentioned[name] {
			v.named = append(v.named, name)
			continue
		}
		f := Finding{Key: o.Key, Size: o.Size, Modified: o.Modified}
		f.Tenant, f.Kind = s.owner(o.Key)
		switch {
		case f.Kind != "":
			v.spared = append(v.spared, f)
		case covered(p, mentioned):
		case s.old(guard.WrittenAt(o)):
			f.Kind = foundOrphan
			v.orphans = append(v.orphans, f)
		default:
			v.young = append(v.young, f)
		}
	}
	v.orphans, err = s.foresee(ctx, v.orphans, s.orphanFact)
	return v, err
}

// covered reports whether a key, or a folder above it, is among the names.
func covered(p store.Place, names map[int64]bool) bool {
	return slices.ContainsFunc(p.Covering(), func(c store.Place) bool { return names[c.Name()] })
}

func (s *run) place(key string) store.Place { return store.Place{Bucket: s.Bucket, Key: key} }
