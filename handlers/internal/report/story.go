package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// Story is all that happened to one item, and what happens next.
type Story struct {
	store.Ref
	Status     store.Status `json:"status"`
	ProjectID  string       `json:"project_id,omitempty"`
	DeletedAt  time.Time    `json:"deleted_at,omitzero"`
	PurgeAfter time.Time    `json:"purge_after,omitzero"`
	PurgedAt   time.Time    `json:"purged_at,omitzero"`
	Timeline   []Moment     `json:"timeline"`
	Artifacts  []Fate       `json:"artifacts"`
	// Guards are all that hold it now. For what is not deleted, they are the holds that would.
	Guards []guard.Wait `json:"guards"`
	// Next says in words what happens next, and Steps has the commands that go with it.
	Next  string `json:"next"`
	Steps []Step `json:"steps"`
	// Abandoned has the cleanups that an operator closed.
	Abandoned []Abandonment `json:"abandoned,omitempty"`
	// pass is that of the cleanup that Next speaks of. needsWorker says that nothing else holds it.
	pass        store.Pass
	needsWorker bool
	// secondPass is when a second pass that is not due yet starts.
	secondPass time.Time
	// keyless says that no event named the file's key, and that it went with its tenant's namespaces.
	keyless bool
	// unnamed says that a purge is known from its receipt alone, without its
	// artifacts; versions, that it may have left some.
	unnamed, versions bool
}

// Abandonment is an operator's closing of a cleanup.
type Abandonment struct {
	At      time.Time `json:"at"`
	Cleanup string    `json:"cleanup"`
	Note    string    `json:"note"`
}

// stories returns one story for each item. For a key, it lists only the artifacts that overlap it.
func (r *Reporter) stories(ctx context.Context, x *Explanation, items []*store.Item) ([]Story, error) {
	states, err := ledger.StatesOf(ctx, r.DB, items)
	if err != nil {
		return nil, err
	}
	holds, err := r.holdsNear(ctx, items)
	if err != nil {
		return nil, err
	}
	cleanings := map[string]cleaning{}
	stories := make([]Story, len(items))
	for i, item := range items {
		if _, known := cleanings[item.Tenant]; !known {
			if cleanings[item.Tenant], err = r.cleaningOf(ctx, item.Tenant); err != nil {
				return nil, err
			}
		}
		if stories[i], err = r.story(ctx, x, item, states[i], cleanings[item.Tenant]); err != nil {
			return nil, err
		}
		for _, hold := range holds {
			stories[i].Timeline = append(stories[i].Timeline, holdMoments(hold, item, states[i])...)
		}
		inTimeOrder(stories[i].Timeline)
	}
	return stories, nil
}

func (r *Reporter) story(
	ctx context.Context, x *Explanation, item *store.Item, st state.State, c cleaning,
) (Story, error) {
	open, err := r.foresee(ctx, x, item, st)
	if err != nil {
		return Story{}, err
	}
	s := Story{Ref: item.Ref, Status: st.Status, ProjectID: st.ProjectID, DeletedAt: st.DeletedAt,
		PurgeAfter: st.PurgeAfter, PurgedAt: st.PurgedAt, Timeline: timeline(item, st), Guards: []guard.Wait{},
		Steps: []Step{}, unnamed: unnamed(st), versions: leftVersions(st), keyless: c.tookKeyless(item, st)}
	if s.keyless {
		s.Artifacts, open = c.fatesOfKeyless(), nil
	} else {
		s.Artifacts = withOrigins(c.overrule(fates(st, open)), item, st)
	}
	r.label(s.Artifacts, item.Kind)
	if err := r.addHolders(ctx, &s, x.At); err != nil {
		return s, err
	}
	if x.Key != "" {
		s.Artifacts = slices.DeleteFunc(s.Artifacts, func(f Fate) bool { return !overlap(f.Place, x.place()) })
	} else if x.Verify && item.Kind != store.Tenant {
		r.probeFates(ctx, s.Artifacts)
	}
	s.addGuards(open)
	for _, a := range st.Abandoned {
		s.Abandoned = append(s.Abandoned, Abandonment{At: a.By.Time().UTC(), Cleanup: a.Part, Note: a.By.Reason})
	}
	if item.Kind == store.File {
		log, err := r.logOf(ctx, item.Tenant, item.Name)
		if err = errors.Join(err, r.addLog(&s, log)); err != nil {
			return s, err
		}
	}
	return s, s.addNext(open, st)
}

// addGuards names the pass that a guard holds, unless that is the purge itself.
func (s *Story) addGuards(open []*outlook) {
	for _, o := range open {
		if o.Plan.Pass == store.Second && !o.due {
			s.secondPass = o.Deadline
		}
		for _, w := range o.waits {
			if o.Plan.Pass != store.Main && w.Reason != guard.Referenced {
				w.Detail = "for " + passNames[o.Plan.Pass] + ": " + w.Detail
			}
			if !slices.Contains(s.Guards, w) {
				s.Guards = append(s.Guards, w)
			}
		}
	}
}

func unnamed(st state.State) bool {
	return slices.ContainsFunc(st.Done, func(d state.Done) bool {
		return len(d.Plan.Artifacts) == 0 && !d.Plan.Kind.Wide()
	})
}

// Title names the item for a reader.
func (s Story) Title() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s", s.Kind, cmp.Or(s.Name, s.Tenant)))
}

// LongTitle names the item's tenant too.
func (s Story) LongTitle() string {
	if s.Kind == store.Tenant {
		return s.Title()
	}
	return s.Title() + " of tenant " + s.Tenant
}

// State is the status, also of an item that has none.
func (s Story) State() string { return cmp.Or(string(s.Status), "not registered") }

// Why lists the reasons for which something of the item is still there.
func (s Story) Why() string {
	var reasons []string
	for _, w := range s.Guards {
		reasons = append(reasons, w.Reason)
	}
	if len(s.Abandoned) > 0 {
		reasons = append(reasons, guard.Abandoned)
	}
	for _, f := range s.Artifacts {
		if f.Fate == fateKept {
			reasons = append(reasons, f.Reason)
		} else if f.Versions && (!f.Stored.Empty() || f.Stored.SoftDelete) {
			reasons = append(reasons, "versions")
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(reasons))), ", ")
}
