package purge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// rig runs the real rounds, inspector and decision on a bucket in memory, and plays the records.
type rig struct {
	t *testing.T
	*bucket
	perSecond int
	// named holds the keys that another file names.
	named map[string]bool
	holds []store.Hold
	// rateWait, if set, happens during each wait for the rate limit.
	rateWait func()
}

// inRig runs a test on a clock that jumps whenever everything waits.
func inRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		test(&rig{t: t, bucket: &bucket{versions: map[string][]blob.Object{}}, named: map[string]bool{}})
	})
}

func (r *rig) cases(_ context.Context, jobs []*job) ([]guard.Case, error) {
	time.Sleep(time.Millisecond)
	var cases []guard.Case
	for _, j := range jobs {
		e := *j.Evidence
		e.Vouched, e.Referrers = map[store.Place]bool{}, map[store.Place]guard.Referrer{}
		for _, s := range e.Sightings {
			places := []store.Place{s.Place}
			for _, o := range s.Objects {
				places = append(places, s.PlaceOf(o))
			}
			for _, p := range places {
				e.Vouched[p] = true
				if r.named[p.Key] {
					e.Referrers[p] = guard.Referrer{ItemID: 99}
				}
			}
		}
		j.Evidence = &e
		cases = append(cases, guard.Case{Now: time.Now(), Cleanup: j.Cleanup, Evidence: &e, Holds: r.holds,
			Settings: guard.Settings{PurgeEnabled: true, OrphanAge: time.Hour}})
	}
	return cases, nil
}

func (r *rig) awaitRate(_ context.Context, deletes int) error {
	if r.rateWait != nil {
		r.rateWait()
	}
	time.Sleep(time.Duration(deletes) * time.Second / time.Duration(r.perSecond))
	return nil
}

func (r *rig) announce(context.Context, []deletion) (time.Time, error) {
	return time.Now().Add(time.Minute), nil
}

func artifacts(role store.Role, keys ...string) []store.Artifact {
	var all []store.Artifact
	for _, key := range keys {
		all = append(all, store.Artifact{Role: role, Place: store.Place{Bucket: "b", Key: key, Prefix: strings.HasSuffix(key, "/")}})
	}
	return all
}

// claim makes a cleanup of what is deleted now.
func (r *rig) claim(kind store.Kind, named ...[]store.Artifact) *store.Cleanup {
	c := &store.Cleanup{Tenant: "t", Deadline: time.Now(), Progress: store.Progress{ClaimedAt: time.Now()},
		Plan: store.Plan{Kind: kind, Pass: store.Main, Cutoff: time.Now(), Artifacts: slices.Concat(named...)}}
	time.Sleep(time.Second)
	return c
}

// file claims a file whose primary object is t/a.
func (r *rig) file(derivatives ...string) *store.Cleanup {
	return r.claim(store.File, artifacts(store.Primary, "t/a"), artifacts(store.Derivative, derivatives...))
}

// attempt runs the rounds once, beside any other cleanups. The progress goes
// through JSON, as it does through its row.
func (r *rig) attempt(c *store.Cleanup, others ...*store.Cleanup) *job {
	r.t.Helper()
	stored, err := json.Marshal(c.Progress)
	c.Progress = store.Progress{}
	if err = errors.Join(err, c.Progress.Scan(stored)); err != nil {
		r.t.Fatal(err)
	}
	buckets := map[string]evidence.Bucket{"b": {Store: r.bucket, Versions: "erase"}}
	inspector := (&evidence.Collector{Concurrency: 4, Buckets: buckets}).Inspector(r.t.Context())
	var jobs []*job
	for _, c := range append([]*store.Cleanup{c}, others...) {
		jobs = append(jobs, &job{Subject: evidence.Subject{Cleanup: c}})
	}
	inspector.Survey(r.t.Context(), subjectsOf(jobs))
	deleters := map[string]blob.Deleter{"b": r.bucket}
	rounds{inspector: inspector, deleters: deleters, records: r, perSecond: r.perSecond}.run(r.t.Context(), jobs)
	if jobs[0].done() {
		jobs[0].forgetDeleted(r.t.Context(), inspector)
	}
	return jobs[0]
}

// purge makes attempts until the cleanup is done.
func (r *rig) purge(c *store.Cleanup) *job {
	r.t.Helper()
	for range 200 {
		if j := r.attempt(c); j.done() {
			return j
		}
	}
	r.t.Fatalf("200 attempts left %d keys", len(r.keys()))
	return nil
}

// after changes the world once so many deletes have taken effect, while the next is on its way.
func (r *rig) after(deletes int, change func()) {
	r.beforeDelete = func(string) error {
		if len(r.deleted) == deletes {
			r.beforeDelete = nil
			change()
		}
		return nil
	}
}

// wantLeft checks the bucket, and that the receipt would name just what is left.
func (r *rig) wantLeft(j *job, reason string, keys ...string) {
	r.t.Helper()
	if !slices.Equal(r.keys(), keys) {
		r.t.Errorf("the bucket holds %q, want %q", r.keys(), keys)
	}
	var kept []string
	for _, k := range j.kept() {
		kept = append(kept, k.Key)
		if k.Reason != reason {
			r.t.Errorf("%s is kept as %s, want %s", k.Key, k.Reason, reason)
		}
	}
	if !slices.Equal(kept, keys) {
		r.t.Errorf("the receipt keeps %q, want %q", kept, keys)
	}
}

func (r *rig) wantCounted(j *job, objects int) {
	r.t.Helper()
	if j.Progress.Objects != int64(objects) {
		r.t.Errorf("the receipt counts %d objects, want %d", j.Progress.Objects, objects)
	}
}

func numbered(format string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf(format, i)
	}
	return keys
}
