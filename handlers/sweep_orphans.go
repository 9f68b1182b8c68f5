package handlers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// SweepOrphans finds the old objects that nothing names, and the files that have
// no object. It records nothing until a whole listing has passed the safety
// checks. With a SweepRefused the result still holds the plan.
func (h *Handlers) SweepOrphans(ctx context.Context, request Sweep) (SweepResult, error) {
	s, err := h.newSweeper(ctx, request)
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
func (s *sweeper) plan(ctx context.Context) (registered bool, err error) {
	seen, err := s.h.db.NewSeen(ctx)
	if err != nil {
		return false, err
	}
	defer seen.Close()
	for page, err := range pages(ctx, s.bucket.Store, s.Prefix) {
		if err != nil {
			return false, err
		}
		v, err := s.judge(ctx, page)
		if err != nil {
			return false, err
		}
		s.result.Scanned += len(page)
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

// check refuses a plan that more likely shows a wrong database than a bucket full of orphans.
func (s *sweeper) check(registered bool) error {
	r, queried := s.result, len(s.bucket.References) > 0
	if !queried && !registered {
		return SweepRefused(fmt.Sprintf("nothing says which objects of bucket %s are in use: it has no references query and no active registered file; "+
			"check that database.url is the right database, then add a query to the bucket's references or publish file.created for its files", r.Bucket))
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
		advice = fmt.Sprintf("check that the bucket's references query runs in the right database and matches keys as storage spells them, "+
			"such as %q, with no s3://, host or bucket in front", r.Sample[0].Key)
	}
	return SweepRefused(fmt.Sprintf("%d of %d objects (%.1f%%) look like orphans, over the limit of %.4g%%; %s; if they are orphans, raise --max-share (sweep.max_share on a schedule)",
		r.Candidates, r.Scanned, 100*share, 100*s.MaxShare, advice))
}

// execute lists again, since the plan is too large to keep. It never records more than the plan had.
func (s *sweeper) execute(ctx context.Context) error {
	scanned, found := 0, 0
	for page, err := range pages(ctx, s.bucket.Store, s.Prefix) {
		if err != nil {
			return err
		}
		v, err := s.judge(ctx, page)
		if err != nil {
			return err
		}
		if found += len(v.orphans); found > s.result.Candidates {
			return SweepRefused(fmt.Sprintf("a second listing found more orphans than the plan's %d, so references are disappearing; "+
				"stopped after %d cleanups; check the database, then sweep again", s.result.Candidates, s.result.Recorded))
		}
		if err := s.record(ctx, v.orphans, s.orphanEffect); err != nil {
			return err
		}
		scanned += len(page)
		if err := s.progress(ctx, "creating cleanups", scanned, s.result.Scanned); err != nil {
			return err
		}
	}
	return nil
}

// orphanEffect is timed before the listing, so that an object written since counts as rewritten.
func (s *sweeper) orphanEffect(o Finding, now time.Time) effect {
	f := store.Fact{Subject: state.SweptObject, Hash: ledger.Digest(s.id + o.Key), Stored: now, Stated: s.began, Size: &o.Size,
		Artifacts: key(store.Primary, s.Bucket, o.Key), Unowned: s.bucket.Shared()}
	return on(o.Tenant, store.Object, s.Bucket+"/"+o.Key, s.h.deletion(f, events.NewDuration(s.Grace), false))
}

// verdict sorts one page of a listing.
type verdict struct {
	orphans, spared []Finding
	// named holds the names of the listed keys that an item mentions.
	named []int64
}

// judge asks about each key by itself. It never merges two sorted lists, so no collation can matter.
func (s *sweeper) judge(ctx context.Context, page []blob.Object) (v verdict, err error) {
	names := map[int64]bool{}
	for _, o := range page {
		for _, c := range s.place(o.Key).Covering() {
			names[c.Name()] = true
		}
	}
	mentions, err := s.h.db.Mentions(ctx, slices.Collect(maps.Keys(names)))
	if err != nil {
		return v, err
	}
	mentioned := make(map[int64]bool, len(mentions))
	for _, m := range mentions {
		mentioned[m.Name] = true
	}
	var places []store.Place
	for _, o := range page {
		p := s.place(o.Key)
		if name := p.Name(); mentioned[name] {
			v.named = append(v.named, name)
			continue
		}
		f := Finding{Key: o.Key, Size: o.Size, Modified: o.Modified}
		if f.Tenant, f.Kind = s.owner(o.Key); f.Kind != "" {
			v.spared = append(v.spared, f)
		} else if s.old(o.Modified, o.Resolution) && !slices.ContainsFunc(p.Covering(), func(c store.Place) bool { return mentioned[c.Name()] }) {
			f.Kind = foundOrphan
			v.orphans, places = append(v.orphans, f), append(places, p)
		}
	}
	refs, err := s.h.askReferences(ctx, places, s.began)
	if err != nil {
		return v, err
	}
	v.orphans = slices.DeleteFunc(v.orphans, func(f Finding) bool {
		_, found := refs.names(s.place(f.Key), 0)
		return found
	})
	return v, refs.failed[s.Bucket]
}

func (s *sweeper) place(key string) store.Place { return store.Place{Bucket: s.Bucket, Key: key} }
