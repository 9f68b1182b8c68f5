package store

import (
	"time"

	"github.com/reaper/reaper/events"
)

// Progress is what a cleanup carries from one attempt to the next. Its JSON is
// a stored format: fields may be added, never renamed.
type Progress struct {
	// ClaimedAt is the first claim. From then on the plan is fixed.
	ClaimedAt time.Time `json:"claimed,omitzero"`
	// Done holds the plan's artifacts that are deleted or kept, by their index.
	Done IndexSet `json:"done,omitempty"`
	// Listings says how far each artifact that has to be listed has come, by its index.
	Listings map[int]Listing `json:"listings,omitempty"`
	// Objects and Bytes count what storage confirmed as deleted.
	Objects int64 `json:"objects,omitempty"`
	Bytes   int64 `json:"bytes,omitempty"`
	// Unanswered holds the listed objects whose delete got no answer, by a hash
	// of key and version. One counts as deleted if no listing shows it again.
	Unanswered map[int64]Unanswered `json:"unanswered,omitempty"`
	// Kept are the artifacts that stay, with all that lies under them.
	Kept []events.Kept `json:"kept,omitempty"`
	// KeptInside is what stays under prefixes that are otherwise cleaned. Past a
	// limit, a prefix stands for the rest of its keys.
	KeptInside []events.Kept `json:"kept_inside,omitempty"`
	// KeptInUse says that a pin or a query was among the reasons to keep.
	KeptInUse bool `json:"kept_in_use,omitempty"`
	// Unlisted says that an upload was left open, or that a leftover's earlier claim met a hidden listing.
	Unlisted bool `json:"unlisted,omitempty"`
	// Awaited is set while the cleanup waits for intake after its claim.
	Awaited *Awaited `json:"awaited,omitempty"`
	// Used were in use after the deadline. They are kept, and so become a
	// leftover with a later deadline.
	Used []Place `json:"used,omitempty"`
	// An operator has approved the plan as it is: Approved past the hourly
	// budget, ApprovedSize past the limit on a prefix.
	ApprovedSize bool `json:"approved_size,omitempty"`
	Approved     bool `json:"approved,omitempty"`
	// Doubt says that a delete was sent whose outcome is not recorded, so it may
	// still be in flight.
	Doubt bool `json:"doubt,omitempty"`
	// InUse says that a pin or query named a leftover's keys when last asked.
	InUse bool `json:"in_use,omitempty"`
	// Unused holds a leftover's artifacts whose grace has begun, in a bucket with tables, by their index.
	Unused IndexSet `json:"unused,omitempty"`
}

// Scan reads the column cleanups.progress.
func (p *Progress) Scan(src any) error { return scanJSON(src, p) }

// Listing is the progress through a prefix, or through the versions of a key.
// It is listed from start to end again and again, until one pass deletes nothing.
type Listing struct {
	// After is the last key that this pass has dealt with.
	After string `json:"after,omitempty"`
	// Deleting says that this pass has deleted something.
	Deleting bool `json:"deleting,omitempty"`
	// Uncovered says that during this pass a key went that may have hidden part of the listing.
	Uncovered bool `json:"uncovered,omitempty"`
	// Passes counts the earlier passes that deleted something, and Objects what all of them deleted.
	Passes  int `json:"passes,omitempty"`
	Objects int `json:"objects,omitempty"`
	// LastReferenced is the greatest key that was kept as referenced without being named in KeptInside.
	LastReferenced string `json:"last_referenced,omitempty"`
	// Hidden says that it listed as empty while an object had the folder's name.
	Hidden bool `json:"hidden,omitempty"`
}

// Unanswered is an object that the artifact with this index listed.
type Unanswered struct {
	Index int   `json:"index"`
	Size  int64 `json:"size"`
}

// Awaited is a position, and the keys that no pin or query named just before it
// was taken. Once it is reached, whoever let go of those keys is on record.
type Awaited struct {
	Position Position `json:"position"`
	// Names are the keys' hashes, sorted.
	Names []int64 `json:"names"`
	// Reached is known only to the attempt that saw it.
	Reached bool `json:"-"`
}

// IndexSet is a set of small numbers, one bit each.
type IndexSet []byte

// Has reports whether i is in the set.
func (s IndexSet) Has(i int) bool { return i/8 < len(s) && s[i/8]&(1<<(i%8)) != 0 }

// Add puts i in the set.
func (s *IndexSet) Add(i int) {
	for len(*s) <= i/8 {
		*s = append(*s, 0)
	}
	(*s)[i/8] |= 1 << (i % 8)
}

// Remove takes i out of the set.
func (s IndexSet) Remove(i int) {
	if s.Has(i) {
		s[i/8] &^= 1 << (i % 8)
	}
}
