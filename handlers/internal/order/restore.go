package order

import (
	"slices"
	"strings"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

func (o Order) planRestore(step Step, meta events.Meta, t Target, item Item) (Step, bool) {
	if t.Kind.Wide() {
		return o.planScopeRestore(step, meta, item)
	}
	life, found := selectedLife(t, item)
	if !found || o.goesWithScope(life) && t.Kind == store.File {
		return step, false
	}
	step.parts = []string{life.Part}
	switch {
	case t.Kind == store.Upload, t.Kind == store.Transcode:
		const why = "no event restores an upload or a transcode; a hold keeps its objects"
		return step.ends(Skipped, why), !o.goesWithScope(life)
	case claimed(life) && !awaitsRetry(life, item):
		return step.ends(TooLate, purgeStarted(life)), true
	case t.Kind == store.Object:
		step.Events = objectRestores(meta, t.Name, life)
	case slices.ContainsFunc(standing(life), func(d state.Deletion) bool { return !ofScope(d) }):
		step.Events = []events.Event{events.FileRestored{Meta: meta, FileID: t.Name, Shares: o.Shares}}
	}
	if claimed(life) {
		return step.ends(TooLate, purgeStarted(life)), true
	}
	for _, d := range standing(life) {
		if ofScope(d) && !o.ScopeDeletions[d.Hash] {
			step = step.ends(StillDeleted, scopeDeleted(d))
		}
	}
	return step, true
}

// awaitsRetry reports whether what the item's last purge kept is about to be tried again.
// A restore calls that off, though it comes too late for the rest.
func awaitsRetry(life state.Life, item Item) bool {
	isLast := life.Part == item.State.Lives[len(item.State.Lives)-1].Part
	return isLast && slices.ContainsFunc(item.State.Cleanups, func(c state.Cleanup) bool {
		return c.Plan.Pass == store.Retry
	})
}

// selectedLife returns the life that is still to be purged, if that is selected, and else the last one that was.
func selectedLife(t Target, item Item) (state.Life, bool) {
	for _, l := range slices.Backward(item.State.Lives) {
		switch {
		case claimed(l):
			return l, true
		case t.has(l.Part):
			return l, len(standing(l)) > 0
		}
	}
	return state.Life{}, false
}

// objectRestores gives the key back to each file that it was freed from.
func objectRestores(meta events.Meta, name string, life state.Life) []events.Event {
	bucket, key, _ := strings.Cut(name, "/")
	files := life.Plan.FreedFrom
	if len(files) == 0 {
		files = []string{""}
	}
	var all []events.Event
	for _, file := range files {
		all = append(all, events.ObjectRestored{Meta: meta, Bucket: bucket, Key: key, FileID: file})
	}
	return all
}

// planScopeRestore acts also after the purge. A scope's deletion outlasts that, and catches the files that come later.
func (o Order) planScopeRestore(step Step, meta events.Meta, item Item) (Step, bool) {
	since := item.State.DeletedAt
	if since.IsZero() {
		return step, false
	}
	for _, f := range item.Record.Facts {
		if ofScope(state.Deletion{Fact: f}) && !f.Time().Before(since) {
			step.Deletions = append(step.Deletions, f.Hash)
		}
	}
	step.Events = []events.Event{events.TenantRestored{Meta: meta, Shares: o.Shares}}
	if item.Kind == store.Project {
		step.Events = []events.Event{events.ProjectRestored{Meta: meta, ProjectID: item.Name, Shares: o.Shares}}
	}
	if life, purged := purgedScope(step, item); purged {
		step = step.ends(TooLate, scopePurged(life))
	}
	return step, true
}

// purgedScope returns the life that was purged under one of the deletions that a step takes back.
func purgedScope(step Step, item Item) (state.Life, bool) {
	takenBack := func(d state.Deletion) bool { return slices.Contains(step.Deletions, d.Hash) }
	for _, l := range item.State.Lives {
		if claimed(l) && slices.ContainsFunc(standing(l), takenBack) {
			return l, true
		}
	}
	return state.Life{}, false
}

// goesWithScope reports whether the restore of a project or tenant alone decides a life's outcome.
func (o Order) goesWithScope(life state.Life) bool {
	takenBack := func(d state.Deletion) bool { return o.ScopeDeletions[d.Hash] }
	if claimed(life) {
		return slices.ContainsFunc(standing(life), takenBack)
	}
	return slices.ContainsFunc(life.Deletions, takenBack) && len(slices.DeleteFunc(standing(life), takenBack)) == 0
}

// Members gives the outcomes for a file that follow from the restore of its project or tenant. Unless
// that is known to be applied, undecided stands for the outcome of what can still come back.
func (o Order) Members(item Item, undecided Outcome) []Step {
	var steps []Step
	for _, life := range item.State.Lives {
		step := Step{Ref: item.Ref, parts: []string{life.Part}}
		switch {
		case item.Kind != store.File || !o.goesWithScope(life):
		case claimed(life):
			steps = append(steps, step.ends(TooLate, purgeStarted(life)))
		case len(standing(life)) > 0:
			steps = append(steps, step.ends(undecided, ""))
		default:
			steps = append(steps, judgeRestore(step, item))
		}
	}
	return steps
}

func judgeRestore(step Step, item Item) Step {
	if item.Kind.Wide() {
		if !item.State.DeletedAt.IsZero() {
			return step.ends(StillDeleted, deletedAgain)
		}
		if life, purged := purgedScope(step, item); purged {
			return step.ends(TooLate, scopePurged(life))
		}
		return step.ends(Restored, "")
	}
	life := item.life(step.parts[0])
	deletions := standing(life)
	switch scope := slices.IndexFunc(deletions, ofScope); {
	case claimed(life):
		return step.ends(TooLate, purgeStarted(life))
	case scope >= 0:
		return step.ends(StillDeleted, scopeDeleted(deletions[scope]))
	case len(deletions) > 0:
		return step.ends(StillDeleted, deletedAgain)
	}
	return afterEarlierPurges(step, life, item)
}

// afterEarlierPurges judges a life that is restored. An earlier one may have taken the same key.
func afterEarlierPurges(step Step, life state.Life, item Item) Step {
	key := life.Plan.CurrentKey()
	deletesKey := func(plan store.Plan) bool {
		return slices.ContainsFunc(plan.Artifacts, func(a store.Artifact) bool {
			return a.Place == key && a.Deletable()
		})
	}
	// A file protects its key from other cleanups, and a restored object does not.
	for _, c := range item.State.Cleanups {
		if deletesKey(c.Plan) && (item.Kind == store.Object || claimed(item.life(c.Part))) {
			return step.ends(TooLate, "the purge of an earlier deletion of its key has started")
		}
	}
	for _, l := range slices.Backward(item.State.Lives) {
		if claimed(l) && (deletesKey(l.Plan) || key == store.Place{}) {
			return step.ends(Restored,
				"an earlier deletion was purged at "+stamp(l.ClaimedAt)+"; only what was stored since is back")
		}
	}
	return step.ends(Restored, "")
}

func ofScope(d state.Deletion) bool {
	return d.Subject == events.SubjectProjectDeleted || d.Subject == events.SubjectTenantDeleted
}

const deletedAgain = "it has been deleted again"

func purgeStarted(l state.Life) string { return "its purge started at " + stamp(l.ClaimedAt) }

func scopePurged(l state.Life) string {
	return purgeStarted(l) + "; the restore ends its deletion only for files that are not purged"
}

func scopeDeleted(d state.Deletion) string {
	if d.Subject == events.SubjectTenantDeleted {
		return "its tenant is deleted; restore that, with --tenant alone"
	}
	return "its project " + d.ProjectID + " is deleted; restore that, with --project"
}
