package state

import (
	"time"

	"github.com/reaper/reaper/store"
)

// The subjects of the facts that a sweep adds. No event has them.
const (
	SweptObject = "sweep.orphan"
	SweptUpload = "sweep.upload"
)

// Life is one use of an item's id, as those who ask about its past need it.
type Life struct {
	// Cleanup is its main one, with no deadline if it is not deleted.
	Cleanup
	// ClaimedAt is zero until its purge starts.
	ClaimedAt time.Time
	Deletions []Deletion
	// Spared is what a file's events named and its plan leaves alone.
	Spared []Spared
}

// Deletion is one cause for a life to be deleted.
type Deletion struct {
	store.Fact
	// End is the event that took it back, and nil while it stands.
	End *store.Fact
}

func (r reading) deletions() []Deletion {
	all := make([]Deletion, len(r.spans))
	for i, s := range r.spans {
		all[i] = Deletion{*s.deletion, s.end}
	}
	return all
}

// Undoes reports whether a deletion was stored within an undo's window. A zero until is open.
func Undoes(since, until time.Time, deletion store.Fact) bool {
	return !deletion.Stored.Before(since) && (until.IsZero() || !deletion.Stored.After(until))
}
