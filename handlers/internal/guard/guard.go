// Package guard turns evidence into a decision: wait, keep or delete. It is pure,
// and the only place that decides; start at Decide. It imports only the types of
// store and events.
package guard

import (
	"time"

	"github.com/reaper/reaper/store"
)

// Settings are those of the configuration that the guards go by.
type Settings struct {
	// PurgeEnabled is the setting purge.enabled.
	PurgeEnabled bool
	// These are the retention settings.
	Backup, SnapshotMaxAge, OrphanAge time.Duration
	// MaxFilesPerHour and MaxPrefixObjects are the purge settings; zero is no limit.
	MaxFilesPerHour, MaxPrefixObjects int
}

// Case is all that the guards know about one cleanup.
type Case struct {
	// Now is the database's clock.
	Now     time.Time
	Cleanup *store.Cleanup
	Settings
	Spent    store.Spent
	Gaps     []store.Gap
	Pauses   []string
	Blockers []store.Blocker
	// Holds and Snapshots are those of the cleanup's tenant. SharedSnapshots are of every tenant.
	Holds                      []store.Hold
	Snapshots, SharedSnapshots []store.Snapshot
	// Unfinished says that this is a scope's final cleanup and its members are not done.
	Unfinished bool
	// Intake and Evidence cost requests, so they are nil in the first call, which
	// sorts out the cleanups that must wait anyway. Only a claim has Intake.
	Intake   *Intake
	Evidence *Evidence
}

// Intake is one check of whether the events that protect data are all applied.
type Intake struct {
	// At is when the check began, by the database's clock.
	At time.Time
	// Behind is empty if every such event stored before At is applied, and else says what is not.
	Behind string
}

// MaxLookAge is how old a check of intake may be when a claim commits.
const MaxLookAge = 5 * time.Second

// Wait is a reason for a cleanup to stay open.
type Wait struct {
	Reason string `json:"reason"`
	Detail string `json:"detail"`
	// Until is when the reason ends or is worth asking about again; zero if unknown.
	Until time.Time `json:"until,omitzero"`
	// Wake names the change that would end it sooner.
	Wake string `json:"-"`
	// Backoff says that the wait counts as an attempt.
	Backoff bool `json:"-"`
}

// waits lists every guard that can hold a whole cleanup. A cleanup shows the first reason that applies.
var waits = []func(Case) *Wait{
	nameReused,
	grace,
	unregistered,
	intakeBehind,
	positionBehind,
	historyGap,
	paused,
	pausedByOperator,
	unreadableEvent,
	hold,
	stillReferenced,
	snapshot,
	backupWindow,
	staleCatalog,
	cascade,
	stillUploading,
	budgetSpent,
	largePrefix,
	objectLock,
	unanswered,
}

// Waits returns every reason for which the cleanup may not be claimed now.
func Waits(c Case) []Wait {
	var found []Wait
	for _, ask := range waits {
		if w := ask(c); w != nil {
			found = append(found, *w)
		}
	}
	return found
}

// Holds returns a wait for each hold that covers the cleanup, not only the first.
func Holds(c Case) []Wait {
	var found []Wait
	for _, h := range c.Holds {
		if w := hold(Case{Cleanup: c.Cleanup, Holds: []store.Hold{h}}); w != nil {
			found = append(found, *w)
		}
	}
	return found
}
