package state

import (
	"cmp"
	"slices"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// lateFilePasses returns the cleanups for what events add to a file after its claim.
// The scopes are today's, so that an undo also stops a late deletion's keys from going.
func lateFilePasses(tenant string, main Cleanup, l life, r reading, scopes Scopes) []Cleanup {
	if len(l.late) == 0 {
		return nil
	}
	// A restore that came after the claim was refused, so it takes nothing back.
	lateDeletions := withSubject(l.late, events.SubjectFileDeleted)
	story := slices.Concat(lateDeletions, withSubject(l.facts, events.SubjectFileRestored))
	silent := map[*store.Fact]bool{}
	for _, s := range scopes.rollBack(tenant, spans(story, events.SubjectFileDeleted, events.SubjectFileRestored)) {
		silent[s.deletion] = s.undone || s.end != nil && !r.keys.borrowsFrom(s.deletion)
	}
	registrations := withSubject(slices.Concat(l.facts, l.late), events.SubjectFileCreated)
	slices.SortFunc(registrations, compareGivers)
	watched := main.Plan
	watched.Artifacts = without(main.Plan.Artifacts, func(a store.Artifact) bool { return !a.IsPrimary() })
	keyAt := r.keys.timeline()

	var all []Cleanup
	for _, f := range l.late {
		if !givesArtifacts(f) || silent[f] {
			continue
		}
		// A finished transcode has written its outputs anew, even if the plan named them.
		isTranscode := f.Subject == events.SubjectTranscodeCompleted
		fresh := without(f.Artifacts, func(a store.Artifact) bool {
			_, planned := find(main.Plan.Artifacts, a)
			return planned && !isTranscode
		})
		plan := watched
		plan.EventID, plan.Trace = f.EventID, f.Trace
		plan.ProjectID = cmp.Or(plan.ProjectID, f.ProjectID)
		plan.CreatedAt = earliest(plan.CreatedAt, f.CreatedAt)
		plan.Erase = plan.Erase || f.Erase
		if isTranscode && !plan.PrefixCutoff.IsZero() {
			plan.PrefixCutoff = latest(plan.PrefixCutoff, f.Time().Add(r.deletion.Safety))
		}
		key, named := keyOf(f)
		if !named {
			key = keyAt(f)
		}
		if named && r.keys.current == (store.Place{}) {
			plan.KeySize = f.Size
		} else if key != r.keys.current {
			cutoff := earliest(formerCutoff(f, registrations, true), plan.Cutoff).UnixMicro()
			if former, planned := find(main.Plan.Artifacts, store.Artifact{Place: key}); planned {
				cutoff = former.CutoffMicros
			}
			for i := range fresh {
				fresh[i].CutoffMicros = cutoff
			}
		}
		if c, ok := followUp(plan, store.Late, f.Hash, f.Stored.Add(f.MinGrace), fresh); ok {
			all = append(all, c)
		}
	}
	return all
}

func latePart(f *store.Fact) string { return string(store.Late) + "/" + f.Hash }
