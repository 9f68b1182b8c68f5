package state

import (
	"fmt"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// The limits on one item. Every change reads and writes its whole record, so these bound the memory of a process.
const (
	maxEvents = 25_000
	// maxArtifacts counts an artifact once for each event that names it.
	maxArtifacts = 100_000
	// maxTextBytes bounds the keys and ids of all its events together.
	maxTextBytes = 8 << 20
)

// Recorder adds facts to one record, each in constant time. While it is in use,
// nothing else may add a fact to that record.
type Recorder struct {
	record *store.Record
	// positions finds a fact by its hash.
	positions map[string]int
	artifacts int
	textBytes int
}

// NewRecorder indexes a record.
func NewRecorder(record *store.Record) *Recorder {
	r := &Recorder{record: record, positions: make(map[string]int, len(record.Facts))}
	for i := range record.Facts {
		r.index(i)
	}
	return r
}

func (r *Recorder) index(position int) {
	f := &r.record.Facts[position]
	r.positions[f.Hash] = position
	r.artifacts += len(f.Artifacts)
	r.textBytes += f.TextBytes()
}

// Add puts a fact on the record, and reports whether that changed it and whether
// the event was news. Of several copies of one event, the first stored counts.
func (r *Recorder) Add(f store.Fact) (changed, news bool) {
	position, known := r.positions[f.Hash]
	if !known {
		r.record.Facts = append(r.record.Facts, f)
		r.index(len(r.record.Facts) - 1)
		return true, true
	}
	old := &r.record.Facts[position]
	if !f.Stored.Before(old.Stored) {
		return false, false
	}
	old.Stored = f.Stored
	old.Trace = f.Trace
	return true, false
}

// CheckRoom returns an error that names the limit, if the fact would take the item past one.
// There is always room for a known event, and for one that may save bytes.
func (r *Recorder) CheckRoom(f store.Fact) error {
	_, known := r.positions[f.Hash]
	switch {
	case known || neverRefused(f.Subject):
		return nil
	case len(r.record.Facts) >= maxEvents:
		return fmt.Errorf("more than %d events, the limit for one item", maxEvents)
	case len(f.Artifacts) > 0 && r.artifacts+len(f.Artifacts) > maxArtifacts:
		return fmt.Errorf("more than %d artifacts, the limit for one item", maxArtifacts)
	case r.textBytes+f.TextBytes() > maxTextBytes:
		return fmt.Errorf("more than %d MiB of keys and ids, the limit for one item", maxTextBytes>>20)
	}
	return nil
}

func neverRefused(subject string) bool {
	switch subject {
	case events.SubjectFileRestored, events.SubjectProjectRestored, events.SubjectTenantRestored,
		events.SubjectSnapshotRestored, events.SubjectDeletionsUndone, events.SubjectObjectRestored,
		events.SubjectHoldPlaced, events.SubjectHoldReleased:
		return true
	}
	return false
}
