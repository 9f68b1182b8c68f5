// Package state turns an item's facts into its state. It is pure: no clock, no
// I/O, and no dependence on the order in which facts arrived. It is the
// service's own, and imports only the types of store and events.
package state

import (
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// State is what follows from an item's record.
type State struct {
	store.Summary
	// Cleanups are those that should be open.
	Cleanups []Cleanup
	// Abandoned are those that would be open, had an operator not closed them.
	Abandoned []Abandoned
	// Notices are the deletions, restores and abandonments that call for a receipt, in order.
	Notices []Notice
	// Uploads lists a file's uploads.
	Uploads []Link
	Lives   []Life
	// Done are the cleanups that have finished, in the order that led to them.
	Done []Done
	// Kept is what finished purges left in storage, and Versions whether versions or unlisted bytes may remain too.
	Kept     []events.Kept
	Versions bool
}

// Cleanup is a piece of deleting that the facts call for.
type Cleanup struct {
	Part     string
	Deadline time.Time
	Plan     store.Plan
	// InUse says that a pin or query named a leftover's keys.
	InUse bool
}

// Done is a finished cleanup.
type Done struct {
	Plan store.Plan
	store.Purge
}

// reading is what the facts of one life say.
type reading struct {
	// known is false while there are only side facts, such as a restore.
	known bool
	// deletion is the first one that stands, if any.
	deletion *store.Fact
	// deadline is zero when nothing is to be deleted.
	deadline time.Time
	plan     store.Plan
	// protects is what no other cleanup may delete until this life is claimed.
	protects       []store.Artifact
	used, reserved int64
	// doneAt is when an upload completed that leaves nothing to clean.
	doneAt time.Time
	// takenOver is what an upload named and its file now owns.
	takenOver []store.Artifact
	spans     []span

	// The rest is for a file. scopeSpans are those of its spans that are its project's or tenant's.
	scopeSpans []span
	keys       fileKeys
	spared     []Spared

	// retries are the orders to try again what a closed life kept as rewritten.
	retries []*store.Fact
}

// Of computes an item's state, given the facts of the scopes that it lies in.
// The state points into the record and the scopes.
func Of(ref store.Ref, record store.Record, scopes Scopes) State {
	var s State
	if ref.Kind == store.HoldKind || ref.Kind == store.SnapshotKind {
		return s
	}
	purges := make(map[string]*store.Purge, len(record.Purges))
	for i, p := range record.Purges {
		purges[p.Part] = &record.Purges[i]
	}
	parents := make([]*store.Fact, len(record.Parents))
	for i := range parents {
		parents[i] = &record.Parents[i]
	}
	var usedAgain []store.Artifact
	all, orders := lives(ref.Kind, record)
	for i := 0; i < len(all); i++ {
		around := scopes
		if all[i].purge != nil {
			around.until = all[i].purge.ClaimedAt
		}
		read := func(facts []*store.Fact) reading { return readKind(ref, facts, parents, around) }
		r := read(all[i].facts)
		orders.shorten(&r, all[i])
		firstCleanup := len(s.Cleanups)
		switch {
		case all[i].purge == nil:
			s.open(all[i], r)
		case ref.Kind == store.File:
			all = handOver(all, i, r, purges)
			r.retries = orders.retrying(ref, all[i], r, scopes)
			keptBefore := len(s.Kept)
			s.closed(all[i], r, purges, func(main Cleanup) []Cleanup { return lateFilePasses(ref.Tenant, main, all[i], r, scopes) })
			usedAgain = inUseAgain(ref, all[i], r, s.Kept[keptBefore:], record.Facts, scopes)
		default:
			r.retries = orders.retrying(ref, all[i], r, scopes)
			s.closed(all[i], r, purges, func(main Cleanup) []Cleanup { return latePasses(main, all[i], r, read) })
		}
		s.abandon(firstCleanup, orders, all[i], r)
		l := all[i]
		s.Lives = append(s.Lives, Life{Cleanup{Part: l.part, Deadline: s.PurgeAfter, Plan: r.plan}, around.until, r.deletions(), r.spared})
		if ref.Kind == store.File {
			s.Notices = append(s.Notices, notices(l, r)...)
			s.Uploads = append(s.Uploads, links(l, r)...)
		}
	}
	if len(usedAgain) > 0 {
		s.Protects = slices.Compact(slices.Sorted(slices.Values(append(s.Protects, names(usedAgain)...))))
	}
	if ref.Kind.Wide() {
		s.standAsScope(ref, record, scopes)
	}
	s.noteAbandoned()
	s.Remains = s.Versions || len(s.Kept) > 0 || len(s.Abandoned) > 0
	return s
}

func readKind(ref store.Ref, facts, parents []*store.Fact, scopes Scopes) reading {
	switch ref.Kind {
	case store.Upload:
		return readUpload(ref, facts, parents, scopes)
	case store.Transcode:
		return readTranscode(ref, facts, scopes)
	case store.Object:
		return readObject(ref, facts, scopes)
	case store.Project, store.Tenant:
		return readScope(ref, facts, scopes)
	default:
		return readFile(ref, facts, scopes)
	}
}

// open adds the life whose purge has not started.
func (s *State) open(l life, r reading) {
	s.Protects = names(r.protects)
	if !r.known {
		return
	}
	s.describe(store.Active, r)
	s.SharesFrom, s.PurgedAt = micros(sharesFrom(l, r)), micros(r.doneAt)
	s.Used += r.used
	s.Reserved += r.reserved
	if r.deletion != nil {
		s.Status = store.SoftDeleted
		s.Trashed += r.used
	}
	if !r.deadline.IsZero() {
		s.Cleanups = append(s.Cleanups, Cleanup{Part: l.part, Deadline: s.PurgeAfter, Plan: r.plan})
	}
}

// closed adds a life whose purge has started. No later fact changes it.
func (s *State) closed(l life, r reading, purges map[string]*store.Purge, latePasses func(main Cleanup) []Cleanup) {
	if r.deletion == nil {
		// An upload that expired, or a purge known from its receipt alone.
		r.deletion = &store.Fact{Stored: l.purge.ClaimedAt}
	}
	if r.deadline.IsZero() {
		r.deadline, r.plan.Cutoff = l.purge.ClaimedAt, l.purge.ClaimedAt
	}
	s.describe(store.Purged, r)
	s.PurgedAt = micros(l.purge.FinishedAt)
	if l.purge.FinishedAt.IsZero() {
		s.Status = store.Purging
		s.Used += r.used
		s.Trashed += r.used
		s.Reserved += r.reserved
	}
	main := Cleanup{Part: l.part, Deadline: s.PurgeAfter, Plan: r.plan}
	s.follow(main, purges, &r)
	kept := keepsOf(l.purge.Kept)
	// In the id's next life a transcoder may be writing to the same prefixes.
	if second, ok := secondPass(main, *l.purge, r.deletion); ok && l.last {
		s.follow(kept.sparedBy(second), purges, &r)
	}
	for _, late := range latePasses(main) {
		// What to spare under a prefix is known only once the main purge has finished.
		// Snapshots that are taken until then may name the pass's keys.
		if hasPrefix(late.Plan) {
			if s.Status != store.Purged {
				continue
			}
			late.Deadline = latest(late.Deadline, roundUp(l.purge.FinishedAt))
		}
		s.follow(kept.sparedBy(late), purges, &r)
	}
}

// follow wants c until it has finished, and then whatever it left over.
func (s *State) follow(c Cleanup, purges map[string]*store.Purge, r *reading) {
	purge := purges[c.Part]
	if purge == nil || purge.FinishedAt.IsZero() {
		s.Cleanups = append(s.Cleanups, c)
		for _, a := range c.Plan.Artifacts {
			if c.Plan.Pass == store.Leftover && a.Deletable() {
				s.Kept = append(s.Kept, events.Kept{Bucket: a.Bucket, Key: a.Key, Prefix: a.Prefix, Reason: referenced})
			}
		}
		return
	}
	s.Done = append(s.Done, Done{c.Plan, *purge})
	s.Versions = s.Versions || purge.Versions || purge.Unlisted
	outcome := *purge
	outcome.Kept = withoutSpared(purge.Kept, c.Plan, r.spared)
	again, isRetried := retry(c, outcome.Kept, r.retries, purges)
	// A retry that has finished speaks for its keys.
	var settled []store.Artifact
	if p := purges[again.Part]; isRetried && p != nil && !p.FinishedAt.IsZero() {
		settled = without(again.Plan.Artifacts, func(a store.Artifact) bool { return !a.Deletable() })
	}
	for _, k := range purge.Kept {
		if _, isSettled := find(settled, store.Artifact{Place: placeOf(k)}); k.Reason != referenced && !isSettled {
			s.Kept = append(s.Kept, k)
		}
	}
	if left, ok := leftover(c, outcome); ok {
		s.follow(keepsOf(outcome.Kept).sparedBy(left), purges, r)
	}
	if isRetried {
		s.follow(again, purges, r)
	}
}

func (s *State) describe(status store.Status, r reading) {
	s.Status, s.ProjectID, s.FileID = status, r.plan.ProjectID, r.plan.FileID
	s.DeletedAt, s.PurgeAfter, s.PurgedAt = time.Time{}, roundUp(r.deadline), time.Time{}
	if r.deletion != nil {
		s.DeletedAt = micros(r.deletion.Time())
	}
}

func names(artifacts []store.Artifact) []int64 {
	var all []int64
	for _, a := range artifacts {
		all = append(all, a.Name())
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// micros cuts a time to what Postgres keeps.
func micros(t time.Time) time.Time { return t.Truncate(time.Microsecond).UTC() }

// roundUp is micros for a deadline, which must never move earlier.
func roundUp(t time.Time) time.Time { return micros(t.Add(time.Microsecond - 1)) }

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// earliest ignores a zero time, which stands for unknown.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
