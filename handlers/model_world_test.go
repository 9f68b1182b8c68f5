package handlers

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/internal/modelapp"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

const modelBucket = "b"

var modelSettings = Settings{Grace: 100 * time.Hour, UploadSafety: 10 * time.Hour, TranscodeSafety: 5 * time.Hour,
	OrphanAge: 48 * time.Hour}

// pureWorld is Reaper's own read, state.Of and guard.Decide, with maps in place of Postgres and storage.
type pureWorld struct {
	t        *testing.T
	handlers *Handlers
	now      time.Time
	messages []Message

	objects map[string]blob.Object
	// uploads are by their id, which is also each one's VersionID.
	uploads map[string]blob.Object

	items     []*pureItem
	scopes    state.Scopes
	snapshots []store.Snapshot
	refused   map[store.Ref]bool
}

type pureItem struct {
	id     int64
	ref    store.Ref
	record store.Record
	state  state.State
	stale  bool
	// cleanups are the open ones, each with the Reason that it last waited for.
	cleanups []*store.Cleanup
}

func newPureWorld(t *testing.T) *pureWorld {
	layout := events.Layout{{Name: modelBucket, Namespace: "{tenant}/"}}
	return &pureWorld{
		t:        t,
		handlers: &Handlers{settings: modelSettings, layout: layout},
		now:      time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		objects:  map[string]blob.Object{},
		uploads:  map[string]blob.Object{},
		scopes:   state.Scopes{Facts: map[store.Ref][]store.Fact{}, Restores: map[string][]store.Fact{}},
		refused:  map[store.Ref]bool{},
	}
}

func (w *pureWorld) Now() time.Time {
	w.now = w.now.Add(time.Second)
	return w.now
}

func (w *pureWorld) Put(key string, size int64) {
	w.objects[key] = blob.Object{Key: key, Size: size, Modified: w.Now(), ETag: "plain"}
}

func (w *pureWorld) Remove(key string) { delete(w.objects, key) }

func (w *pureWorld) StartUpload(key string) string {
	id := strconv.FormatInt(w.Now().Unix(), 10)
	w.uploads[id] = blob.Object{Key: key, VersionID: id, Modified: w.now}
	return id
}

func (w *pureWorld) FinishUpload(key, id string, size int64) {
	w.objects[key] = blob.Object{Key: key, Size: size, Modified: w.uploads[id].Modified, ETag: "parts-2"}
	delete(w.uploads, id)
}

func (w *pureWorld) Keys() []string    { return slices.Sorted(maps.Keys(w.objects)) }
func (w *pureWorld) Uploads() []string { return slices.Sorted(maps.Keys(w.uploads)) }

func (w *pureWorld) Publish(e events.Event) {
	body, err := json.Marshal(e)
	if err != nil {
		w.t.Fatal(err)
	}
	m := Message{Subject: e.Subject(), Body: body, Stored: w.Now()}
	w.messages = append(w.messages, m)
	w.apply(m)
}

func (w *pureWorld) apply(m Message) {
	e := w.handlers.read(m, m.Body)
	if e.refusal != nil {
		w.t.Fatalf("%s %s was refused: %v", m.Subject, m.Body, e.refusal)
	}
	for _, p := range e.facts {
		w.add(p.ref, p.fact)
	}
}

func (w *pureWorld) item(ref store.Ref) *pureItem {
	for _, item := range w.items {
		if item.ref == ref {
			return item
		}
	}
	item := &pureItem{id: int64(len(w.items) + 1), ref: ref}
	w.items = append(w.items, item)
	return item
}

func (w *pureWorld) add(ref store.Ref, f store.Fact) {
	f.Seen = w.Now()
	item := w.item(ref)
	state.NewRecorder(&item.record).Add(f)
	item.stale = true
	if !ref.Kind.Wide() {
		return
	}
	w.scopes.Facts[ref] = item.record.Facts
	w.snapshots = nil
	clear(w.scopes.Restores)
	for _, other := range w.items {
		other.stale = true
		if other.ref.Kind == store.SnapshotKind {
			entry := state.Snapshot(other.ref, other.record)
			w.snapshots = append(w.snapshots, entry.Snapshot)
			w.scopes.Restores[ref.Tenant] = append(w.scopes.Restores[ref.Tenant], entry.Restores...)
		}
	}
}

// settle does as the ledger does: only a main cleanup follows the facts.
func (w *pureWorld) settle() {
	for _, item := range w.items {
		if !item.stale {
			continue
		}
		item.stale = false
		item.state = state.Of(item.ref, item.record, w.scopes)
		var open []*store.Cleanup
		for _, wanted := range item.state.Cleanups {
			i := slices.IndexFunc(item.cleanups, func(c *store.Cleanup) bool { return c.Part == wanted.Part })
			if i >= 0 && !state.IsMain(wanted.Part) {
				open = append(open, item.cleanups[i])
				continue
			}
			open = append(open, &store.Cleanup{Tenant: item.ref.Tenant, Part: wanted.Part, Plan: wanted.Plan,
				Deadline: wanted.Deadline})
		}
		item.cleanups = open
		for _, n := range item.state.Notices {
			w.refused[item.ref] = w.refused[item.ref] || n.Action == events.ReceiptFileRestoreRefused
		}
	}
}

func (w *pureWorld) SleepUntil(at time.Time) {
	if at.After(w.now) {
		w.now = at
	}
}

func (w *pureWorld) Work() {
	for w.purgeOne() {
	}
}

// purgeOne carries out the first cleanup that no guard stops, and reports whether there was one.
func (w *pureWorld) purgeOne() bool {
	w.settle()
	for _, item := range w.items {
		for _, c := range item.cleanups {
			question := guard.Case{Now: w.now, Cleanup: c, Snapshots: w.snapshots, Unfinished: w.unfinished(c),
				Settings: guard.Settings{PurgeEnabled: true, OrphanAge: modelSettings.OrphanAge}}
			decision := guard.Decide(question)
			if len(decision.Waits) == 0 {
				question.Evidence = w.evidence(item, c)
				decision = guard.Decide(question)
			}
			if len(decision.Waits) > 0 {
				c.Reason = decision.Waits[0].Reason
				continue
			}
			if w.purge(item, question) {
				return true
			}
		}
	}
	return false
}

// unfinished says whether a scope's last cleanup has members to wait for.
func (w *pureWorld) unfinished(last *store.Cleanup) bool {
	if !last.Plan.Kind.Wide() || last.Plan.Pass != store.Main {
		return false
	}
	counts := func(c *store.Cleanup) bool {
		inside := last.Plan.ProjectID == "" || last.Plan.ProjectID == c.Plan.ProjectID
		idle := c.Plan.Pass == store.Second || c.Plan.Unregistered || c.Reason == guard.Referenced
		return inside && !idle && !c.Plan.Kind.Wide()
	}
	return slices.ContainsFunc(w.items, func(item *pureItem) bool {
		return slices.ContainsFunc(item.cleanups, counts)
	})
}

// purge claims a cleanup, decides again as the rounds do, and deletes. It reports whether the cleanup finished.
func (w *pureWorld) purge(item *pureItem, question guard.Case) bool {
	c := question.Cleanup
	c.Progress.ClaimedAt = w.Now()
	outcome := store.Purge{Part: c.Part, ClaimedAt: w.now}
	if state.IsMain(c.Part) {
		item.record.Purges = append(item.record.Purges, outcome)
		item.state = state.Of(item.ref, item.record, w.scopes)
		item.record.Purges = item.record.Purges[:len(item.record.Purges)-1]
	}
	question.Evidence = w.evidence(item, c)
	for _, v := range guard.Decide(question).Verdicts {
		switch {
		case v.Action == guard.Later:
			w.t.Fatalf("%s was left undecided on full evidence", v.Key)
		case v.Action == guard.Delete:
			delete(w.objects, v.Target.Key)
		case v.Action == guard.Abort:
			delete(w.uploads, v.UploadID)
		case v.Action == guard.Keep && v.Role == store.Multipart:
			outcome.Unlisted = true
		case v.Action == guard.Keep:
			kept := events.Kept{Bucket: v.Bucket, Key: v.Target.Key, Prefix: v.Prefix && !v.Listed, Reason: v.Reason}
			outcome.Kept = append(outcome.Kept, kept)
		}
	}
	outcome.Kept = slices.Concat(outcome.Kept, c.Progress.Kept)
	if left := state.Left(c.Plan, outcome.Kept); c.Plan.Pass == store.Leftover && len(left) > 0 {
		forGood := slices.DeleteFunc(outcome.Kept, func(k events.Kept) bool { return k.Reason == guard.Referenced })
		c.Plan = state.Narrow(c.Plan, left)
		c.Progress = store.Progress{Kept: forGood}
		c.Reason = guard.Referenced
		return false
	}
	outcome.FinishedAt = w.Now()
	item.record.Purges = append(item.record.Purges, outcome)
	item.stale = true
	return true
}

func (w *pureWorld) evidence(item *pureItem, c *store.Cleanup) *guard.Evidence {
	e := &guard.Evidence{Referrers: map[store.Place]guard.Referrer{}, Vouched: map[store.Place]bool{}}
	var own *pureItem
	if c.Plan.Pass == store.Main && !c.Claimed() {
		own = item
	}
	ask := func(p store.Place) {
		e.Vouched[p] = true
		if other := w.protector(p, own); other != nil {
			e.Referrers[p] = guard.Referrer{ItemID: other.id}
		}
	}
	for i, a := range c.Plan.Artifacts {
		s := guard.Sighting{Artifact: a, Index: i}
		ask(a.Place)
		if s.Needed(&c.Plan) {
			s.At = w.now
			s.Objects = w.stored(a)
		}
		s.NoteWrites(s.Objects...)
		for _, o := range s.Objects {
			ask(s.PlaceOf(o))
		}
		e.Sightings = append(e.Sightings, s)
	}
	return e
}

func (w *pureWorld) stored(a store.Artifact) []blob.Object {
	from := w.objects
	if a.Role == store.Multipart {
		from = w.uploads
	}
	var found []blob.Object
	for _, o := range from {
		if covers(a.Place, o.Key) {
			found = append(found, o)
		}
	}
	slices.SortFunc(found, func(a, b blob.Object) int { return cmp.Compare(a.Key, b.Key) })
	return found
}

func covers(p store.Place, key string) bool {
	return p.Key == key || p.Prefix && strings.HasPrefix(key, p.Key)
}

// protector returns an item other than own that protects a place, or nil.
func (w *pureWorld) protector(p store.Place, own *pureItem) *pureItem {
	for _, above := range p.Covering() {
		name := above.Name()
		for _, item := range w.items {
			if item != own && slices.Contains(item.state.Protects, name) {
				return item
			}
		}
	}
	return nil
}

// waiting returns an open cleanup that would delete a key, or nil.
func (w *pureWorld) waiting(key string) *store.Cleanup {
	names := func(a store.Artifact) bool { return a.Deletable() && covers(a.Place, key) }
	for _, item := range w.items {
		for _, c := range item.cleanups {
			if slices.ContainsFunc(c.Plan.Artifacts, names) {
				return c
			}
		}
	}
	return nil
}

func (w *pureWorld) Reason(key string) string {
	if c := w.waiting(key); c != nil {
		return c.Reason
	}
	for _, item := range w.items {
		if reason := item.whyKept(key); reason != "" {
			return reason
		}
	}
	if w.protector(store.Place{Bucket: modelBucket, Key: key}, nil) != nil {
		return modelapp.Active
	}
	return ""
}

func (item *pureItem) whyKept(key string) string {
	kept := slices.Clone(item.state.Kept)
	for _, c := range item.cleanups {
		kept = append(kept, c.Progress.Kept...)
	}
	for _, k := range kept {
		if covers(guard.PlaceOf(k), key) {
			return k.Reason
		}
	}
	for _, life := range item.state.Lives {
		for _, s := range life.Spared {
			// What an object.superseded freed is for that one's cleanup to answer for.
			freed := s.EndedBy != nil && s.EndedBy.Subject == events.SubjectObjectSuperseded
			if covers(s.Place, key) && !freed {
				return "spared"
			}
		}
	}
	return ""
}

func (w *pureWorld) UploadsMayRemain(tenant string) bool {
	item := w.item(store.Ref{Tenant: tenant, Kind: store.Tenant})
	return item.state.Remains || len(item.cleanups) > 0
}

func (w *pureWorld) Refused(tenant, fileID string) bool {
	return w.refused[store.Ref{Tenant: tenant, Kind: store.File, Name: fileID}]
}

func (item *pureItem) hasNamed(key string) bool {
	return slices.ContainsFunc(item.record.Facts, func(f store.Fact) bool {
		return slices.ContainsFunc(f.Artifacts, func(a store.Artifact) bool { return covers(a.Place, key) })
	})
}

// Sweep schedules each object that nothing protects, and that no item with an open cleanup has named.
func (w *pureWorld) Sweep() {
	for _, k := range w.Keys() {
		busy := func(item *pureItem) bool { return len(item.cleanups) > 0 && item.hasNamed(k) }
		if w.protector(store.Place{Bucket: modelBucket, Key: k}, nil) != nil || slices.ContainsFunc(w.items, busy) {
			continue
		}
		tenant, _, _ := strings.Cut(k, "/")
		f := w.handlers.deletion(store.Fact{Hash: k, Subject: state.SweptObject, Stored: w.Now()}, nil, false)
		f.Artifacts = key(store.Primary, modelBucket, k)
		w.add(store.Ref{Tenant: tenant, Kind: store.Object, Name: modelBucket + "/" + k}, f)
	}
}
