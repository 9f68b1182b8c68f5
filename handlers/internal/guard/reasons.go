package guard

// The reasons, as receipts, status and explain show them.
const (
	Grace           = "grace"
	Unregistered    = "unregistered"
	NameReused      = "name_reused"
	IntakeBehind    = "intake_behind"
	HistoryGap      = "history_gap"
	Paused          = "paused"
	UnreadableEvent = "unreadable_event"
	Hold            = "hold"
	Snapshot        = "snapshot"
	Cascade         = "cascade"
	NeedsApproval   = "needs_approval"
	ObjectLock      = "object_lock"
	StorageError    = "storage_error"
	Referenced      = "referenced"
	Rewritten       = "rewritten"
	Abandoned       = "abandoned"
)

// Reason is all that reports and metrics know about one reason.
type Reason struct {
	Name string
	// WayOut is set if a cleanup can wait for this reason, and says what ends the wait.
	WayOut string
	// WhyKept is set if a purge can keep an object for this reason.
	WhyKept string
	// Failure says that the wait can be for want of an answer.
	Failure bool
}

// Reasons is the one list of them.
var Reasons = []Reason{
	{Name: Grace, WayOut: "It goes on at its deadline. `reaper restore` takes a deletion back, " +
		"and `reaper purge` ends its grace period."},
	{Name: Unregistered, WayOut: "Publish file.created, or file.deleted with the file's key. " +
		"If it has none, close the cleanup with `reaper abandon`."},
	{Name: NameReused, WayOut: "To keep the new file, run `reaper restore` on what was deleted: " +
		"the file, its project or its tenant. To let it go, delete that again."},
	{Name: IntakeBehind, WayOut: "It goes on once intake has caught up; see `reaper status`."},
	{Name: HistoryGap, WayOut: "Run `reaper replay`, then `reaper resume`."},
	{Name: Paused, WayOut: "It goes on after `reaper resume`, in a process that has purge.enabled set."},
	{Name: UnreadableEvent, WayOut: "Resolve the dead letter with `reaper dead retry` or `reaper dead discard`."},
	{Name: Hold, WayOut: "It stays until `reaper hold release` has ended every hold on it."},
	{Name: Snapshot, WayOut: "It stays until the backup catalog lets it go; see `reaper snapshot list`."},
	{Name: Cascade, WayOut: "It finishes once everything in its scope is purged."},
	{Name: NeedsApproval, WayOut: "Check it, then run `reaper approve`."},
	{Name: ObjectLock, WayOut: "It stays until the store lifts its lock. Reaper never bypasses one."},
	{Name: StorageError, WayOut: "Reaper keeps trying; `reaper doctor` checks the bucket and the database. " +
		"If the bucket is gone for good, close the cleanup with `reaper abandon`.", Failure: true},
	{Name: Referenced, WayOut: "What is left goes when its last reference ends.", Failure: true,
		WhyKept: "something else names it"},
	{Name: Rewritten, WhyKept: "its name was used again"},
	{Name: Abandoned, WhyKept: "an operator closed its cleanup without deleting it"},
}

// About returns the zero Reason for a name that is not listed.
func About(name string) Reason {
	for _, r := range Reasons {
		if r.Name == name {
			return r
		}
	}
	return Reason{}
}

// ReasonsWhere lists the names of the chosen reasons.
func ReasonsWhere(chosen func(Reason) bool) []string {
	var names []string
	for _, r := range Reasons {
		if chosen(r) {
			names = append(names, r.Name)
		}
	}
	return names
}
