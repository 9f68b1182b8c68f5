package guard

import (
	"errors"
	"testing"
	"time"

	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

func TestHolds(t *testing.T) {
	held := func(project, file string, more ...func(*store.Plan)) func(*Case) {
		return func(c *Case) {
			c.Holds = []store.Hold{{Tenant: "t", ID: "h", ProjectID: project, FileID: file}}
			for _, change := range more {
				change(&c.Cleanup.Plan)
			}
		}
	}
	check(t, []side{
		{"the tenant", Hold, held("", "")},
		{"its project", Hold, held("p", "")},
		{"another project", "", held("q", "")},
		{"a project, with none known", Hold, held("q", "", func(p *store.Plan) { p.ProjectID = "" })},
		{"the file", Hold, held("", "f")},
		{"another file of its project", "", held("p", "g")},
		{"any file, for a whole namespace", Hold, held("", "g", func(p *store.Plan) { p.Kind = store.Tenant })},
	})
}

func TestSnapshots(t *testing.T) {
	deadline := free().Cleanup.Deadline
	taken := func(at, expires time.Time, more ...func(*Case)) func(*Case) {
		return func(c *Case) {
			c.Snapshots = []store.Snapshot{{Tenant: "t", ID: "s", TakenAt: at, LastTakenAt: at, ExpiresAt: expires}}
			for _, change := range more {
				change(c)
			}
		}
	}
	old, never := deadline.Add(-time.Hour), time.Time{}
	created := func(at time.Time) func(*Case) { return func(c *Case) { c.Cleanup.Plan.CreatedAt = at } }
	maxAge := func(c *Case) { c.SnapshotMaxAge = 2 * time.Hour }
	check(t, []side{
		{"taken just before the deadline", Snapshot, taken(deadline.Add(-1), never)},
		{"one of every tenant", Snapshot, taken(old, never, func(c *Case) { c.Snapshots, c.SharedSnapshots = nil, c.Snapshots })},
		{"taken at the deadline", "", taken(deadline, never)},
		{"about to expire", Snapshot, taken(old, now.Add(1))},
		{"expired", "", taken(old, now)},
		{"taken when the file was created", Snapshot, taken(old, never, created(old))},
		{"taken before that", "", taken(old, never, created(old.Add(time.Microsecond)))},
		{"an upload is exempt", "", taken(old, never, func(c *Case) { c.Cleanup.Plan.Kind = store.Upload })},
		{"so is a failed transcode", "", taken(old, never, func(c *Case) { c.Cleanup.Plan.Kind = store.Transcode })},
		{"within retention.backup", Snapshot, func(c *Case) { c.Backup = time.Minute + 1 }},
		{"at its end", "", func(c *Case) { c.Backup = time.Minute }},
		{"an empty catalog", Snapshot, maxAge},
		{"a catalog just too old", Snapshot, taken(now.Add(-2*time.Hour-1), now, maxAge)},
		{"one just new enough", "", taken(now.Add(-2*time.Hour), now, maxAge)},
	})
}

func TestLocksQueriesAndCascades(t *testing.T) {
	locked := func(lock blob.Lock, referenced bool) func(*Case) {
		return func(c *Case) {
			c.Evidence.Sightings[0].Lock = lock
			c.Evidence.Referrers[primary] = Referrer{Pinned: referenced}
		}
	}
	check(t, []side{
		{"retention about to end", ObjectLock, locked(blob.Lock{Until: now.Add(1)}, false)},
		{"retention ended", "", locked(blob.Lock{Until: now}, false)},
		{"a legal hold in the store", ObjectLock, locked(blob.Lock{LegalHold: true}, false)},
		{"on an object that is kept anyway", "", locked(blob.Lock{LegalHold: true}, true)},
		{"a failed query", Referenced, func(c *Case) { c.Evidence.Err = QueryError{errors.New("timeout")} }},
		{"members not done", Cascade, func(c *Case) { c.Unfinished = true }},
	})
}

func TestWaitingForACascadeSpendsNoAttempt(t *testing.T) {
	deadline := time.Unix(1_000_000, 0)
	for waited, want := range map[time.Duration]time.Duration{0: time.Second, 3 * time.Second: 3 * time.Second, time.Hour: 5 * time.Second} {
		c := Case{Now: deadline.Add(waited), Cleanup: &store.Cleanup{Deadline: deadline}, Unfinished: true}
		if w := cascade(c); w.Backoff || w.Until.Sub(c.Now) != want {
			t.Errorf("after %s: %+v, want a pause of %s and no attempt", waited, w, want)
		}
	}
}
