package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// Origin is the event that gave an artifact to its item.
type Origin struct {
	What    string    `json:"what"`
	At      time.Time `json:"at"`
	EventID string    `json:"event_id,omitempty"`
}

func originOf(f *store.Fact) Origin {
	return Origin{What: f.Subject, At: f.Time().UTC(), EventID: f.EventID}
}

func (o Origin) String() string {
	if o.EventID == "" {
		return o.What + " at " + stamp(o.At)
	}
	return o.What + " " + o.EventID + " at " + stamp(o.At)
}

// withOrigins says of each artifact which event gave it to the item and what rule
// applies to it, and adds those that events named and that do not go with the item.
func withOrigins(fates []Fate, item *store.Item, st state.State) []Fate {
	origins := originsOf(item, st)
	listed := map[store.Place]bool{}
	for i, f := range fates {
		listed[f.Place] = true
		if by := origins[f.Place]; by != nil {
			fates[i].GivenBy = originOf(by)
		}
		fates[i].Rule = cmp.Or(f.Rule, formerRule(item.Kind, f))
		fates[i].CutoffMicros = 0
	}
	for _, life := range slices.Backward(st.Lives) {
		for _, s := range life.Spared {
			if !listed[s.Place] && s.EndedBy != nil && !purgedByOldRules(life) {
				listed[s.Place] = true
				fates = append(fates,
					Fate{Artifact: s.Artifact, Fate: fateSpared, GivenBy: originOf(s.NamedBy), Rule: sparedRule(s)})
			}
		}
	}
	return fates
}

// originsOf has the last event that named each place. One that stands comes before one that was taken back.
func originsOf(item *store.Item, st state.State) map[store.Place]*store.Fact {
	takenBack := map[string]bool{}
	for _, life := range st.Lives {
		for _, d := range life.Deletions {
			takenBack[d.Hash] = d.End != nil
		}
	}
	origins := map[store.Place]*store.Fact{}
	for i := range item.Record.Facts {
		f := &item.Record.Facts[i]
		if item.Kind == store.File && f.Subject == events.SubjectObjectSuperseded {
			continue
		}
		for _, a := range f.Artifacts {
			known := origins[a.Place]
			switch {
			case known == nil, takenBack[known.Hash] && !takenBack[f.Hash]:
				origins[a.Place] = f
			case takenBack[known.Hash] == takenBack[f.Hash] && f.Time().After(known.Time()):
				origins[a.Place] = f
			}
		}
	}
	return origins
}

// purgedByOldRules reports that an earlier release may have deleted what today's rules spare.
func purgedByOldRules(life state.Life) bool {
	return !life.ClaimedAt.IsZero() && !slices.ContainsFunc(life.Deletions, func(d state.Deletion) bool {
		return d.Rules >= store.CurrentRules
	})
}

func formerRule(kind store.Kind, f Fate) string {
	if f.CutoffMicros == 0 {
		return ""
	}
	cutoff := stamp(time.UnixMicro(f.CutoffMicros))
	switch {
	case kind != store.File:
		return "it goes unless it was written after " + cutoff
	case f.Role != store.Primary:
		return "it came with a former key, and stays if that does"
	case f.Fate == fateInUse:
		return "a former key, which goes with the file unless it was written after " + cutoff +
			"; object.superseded with this file_id frees it sooner"
	}
	return "a former key, which goes with the file unless it was written after " + cutoff
}

func sparedRule(s state.Spared) string {
	if s.EndedBy.Subject == events.SubjectObjectSuperseded {
		return "freed from the file by " + originOf(s.EndedBy).String() + ", and has a cleanup of its own"
	}
	return "it stays, as that event was taken back by " + originOf(s.EndedBy).String()
}
