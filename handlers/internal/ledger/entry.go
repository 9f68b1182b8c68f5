package ledger

import (
	"net/url"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// Entry is one item in a ledger.
type Entry struct {
	*store.Item
	// before and known are the summary and the number of facts as stored.
	before store.Summary
	known  int
	// changed says that the record must be written, settled that its state is current.
	changed, settled bool
	// quotaStale says that a main purge was added since it was settled.
	quotaStale bool
	// added says that a fact was added or corrected.
	added bool
	// Replayed says that a replay added one.
	Replayed bool
	// news are the new events about this item, for the audit log.
	news []store.Fact
	// recorder and purgeIndex are built when they are first needed.
	recorder   *state.Recorder
	purgeIndex map[string]int
	// outcomes are as it was last settled.
	outcomes []store.Outcome
	// Cleanups are the open ones.
	Cleanups []*store.Cleanup
}

func (e *Entry) facts() *state.Recorder {
	if e.recorder == nil {
		e.recorder = state.NewRecorder(&e.Record)
	}
	return e.recorder
}

// CheckRoom returns an error that names the limit, if the fact would take the item past one.
func (e *Entry) CheckRoom(f store.Fact) error { return e.facts().CheckRoom(f) }

// Add puts a fact on the item and reports whether it was news.
func (e *Entry) Add(f store.Fact, audit bool) bool {
	changed, news := e.facts().Add(f)
	if changed {
		e.added = true
		e.Touch()
	}
	if news && audit {
		e.news = append(e.news, f)
	}
	return news
}

// AddPurge records the start or the end of one of the item's cleanups.
func (e *Entry) AddPurge(p store.Purge) {
	if old := e.purge(p.Part); old != nil {
		*old = p
	} else {
		e.purgeIndex[p.Part] = len(e.Record.Purges)
		e.Record.Purges = append(e.Record.Purges, p)
	}
	e.changed, e.settled = true, false
	e.quotaStale = e.quotaStale || state.IsMain(p.Part)
}

// purge returns nil if the item has no record of a claim or an end of that cleanup.
func (e *Entry) purge(part string) *store.Purge {
	if e.purgeIndex == nil {
		e.purgeIndex = make(map[string]int, len(e.Record.Purges))
		for i, p := range e.Record.Purges {
			e.purgeIndex[p.Part] = i
		}
	}
	if i, ok := e.purgeIndex[part]; ok {
		return &e.Record.Purges[i]
	}
	return nil
}

// Finished reports whether one of the item's cleanups has finished.
func (e *Entry) Finished(part string) bool {
	p := e.purge(part)
	return p != nil && !p.FinishedAt.IsZero()
}

// Touch says that the facts were changed in place.
func (e *Entry) Touch() { e.changed, e.settled, e.SameFacts = true, false, false }

// Cleanup returns nil if the cleanup is no longer open.
func (e *Entry) Cleanup(id int64) *store.Cleanup {
	// Stored cleanups are in the order of their ids, and new ones come after them.
	i := sort.Search(len(e.Cleanups), func(i int) bool { return e.Cleanups[i].ID >= id || e.Cleanups[i].ID == 0 })
	if i < len(e.Cleanups) && e.Cleanups[i].ID == id {
		return e.Cleanups[i]
	}
	return nil
}

// setParent tells an upload whether its file is deleted.
func (e *Entry) setParent(fileID, projectID string, deletion *store.Fact) {
	if len(e.Record.Facts) == 0 {
		return // it has been pruned, or is not replayed yet
	}
	parents := slices.DeleteFunc(slices.Clone(e.Record.Parents), func(f store.Fact) bool { return f.FileID == fileID })
	if d := deletion; d != nil {
		parents = append(parents, store.Fact{Hash: d.Hash, Subject: d.Subject, EventID: d.EventID,
			Stated: d.Stated, Stored: d.Stored, FileID: fileID, ProjectID: projectID})
		slices.SortFunc(parents, func(a, b store.Fact) int { return strings.Compare(a.FileID, b.FileID) })
	}
	if !slices.EqualFunc(parents, e.Record.Parents, func(a, b store.Fact) bool {
		return a.Hash == b.Hash && a.ProjectID == b.ProjectID && a.Stored.Equal(b.Stored)
	}) {
		e.Record.Parents = parents
		e.Touch()
	}
}

// SeenBy makes the facts that were stored before a purge count as applied
// before it, where the database learns of that purge only from its receipt.
func (e *Entry) SeenBy(claimed time.Time, part string) {
	if e.purge(part) != nil || !state.IsMain(part) {
		return
	}
	for i, f := range e.Record.Facts {
		if f.Seen.After(claimed) && !f.Stored.After(claimed) {
			e.Record.Facts[i].Seen, e.Replayed = f.Stored, true
			e.Touch()
		}
	}
}

// AttemptName is the name of a failed transcode's item.
func AttemptName(fileID, attemptID string) string { return url.PathEscape(fileID) + "/" + attemptID }
