package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// Whole is the state of everything that one tenant or project has. No list in it is nil.
type Whole struct {
	Census  []store.KindCount `json:"census"`
	Usage   store.Quota       `json:"usage"`
	Waiting []store.Tally     `json:"waiting"`
	Holds   []store.Hold      `json:"holds"`
	// NotGone has the first of the items that are active, wait, or left something behind.
	NotGone []Story `json:"not_gone"`
	// Buckets is empty unless storage was asked.
	Buckets []Holding `json:"buckets"`
}

// Holding is what a bucket holds of a tenant: in its namespace, or where
// tenants share one, at the places that the tenant's events named.
type Holding struct {
	Bucket    string  `json:"bucket"`
	Namespace string  `json:"namespace"`
	Shared    bool    `json:"shared"`
	Stored    *Stored `json:"stored"`
}

// maxNotGone bounds the stories in a tenant's report; the census counts all.
const maxNotGone = 25

func (r *Reporter) explainScope(ctx context.Context, x *Explanation) error {
	w := &Whole{Buckets: []Holding{}}
	scope, self := x.scope(), store.Ref{Tenant: x.Tenant, Kind: store.Tenant}
	if x.ProjectID != "" {
		self.Kind, self.Name = store.Project, x.ProjectID
	}
	own, err := r.DB.Items(ctx, []store.Ref{self})
	if err != nil {
		return err
	}
	if x.Stories, err = r.stories(ctx, x, own); err != nil {
		return err
	}
	if w.Census, err = r.DB.CensusOf(ctx, scope); err != nil {
		return err
	}
	if w.Usage, err = r.DB.UsageIn(ctx, scope); err != nil {
		return err
	}
	if w.Waiting, err = r.DB.TalliesIn(ctx, scope); err != nil {
		return err
	}
	if w.Holds, err = r.DB.HoldsOver(ctx, scope); err != nil {
		return err
	}
	owed, err := r.DB.OwedIn(ctx, scope)
	if err != nil {
		return err
	}
	notGone, err := r.DB.NotGoneIn(ctx, scope, store.Ref{}, maxNotGone+1)
	if err != nil {
		return err
	}
	if len(notGone) > maxNotGone {
		notGone, x.Notes = notGone[:maxNotGone], append(x.Notes, fmt.Sprintf("Only the first %d things that are not gone are listed.", maxNotGone))
	}
	if w.NotGone, err = r.stories(ctx, x, notGone); err != nil {
		return err
	}
	if x.Verify {
		if w.Buckets, err = r.holdings(ctx, x.Tenant); err != nil {
			return err
		}
	}
	w.Census, w.Waiting, w.Holds = append([]store.KindCount{}, w.Census...), append([]store.Tally{}, w.Waiting...), append([]store.Hold{}, w.Holds...)
	x.Whole = w
	x.Verdict, x.Summary = judgeTenant(x.Stories, w, owed)
	return nil
}

func (r *Reporter) holdings(ctx context.Context, tenant string) ([]Holding, error) {
	holdings, shared := []Holding{}, map[string]*Stored{}
	for _, b := range r.Layout {
		holding := Holding{Bucket: b.Name, Namespace: b.Folder(tenant), Shared: b.Shared(), Stored: &Stored{}}
		if b.Shared() {
			shared[b.Name] = holding.Stored
		} else {
			holding.Stored = r.probe(ctx, store.Artifact{Place: store.Place{Bucket: b.Name, Key: holding.Namespace, Prefix: true}})
			holding.Stored.add(openUploads(ctx, r.Buckets[b.Name], holding.Namespace))
		}
		holdings = append(holdings, holding)
	}
	if len(shared) == 0 {
		return holdings, nil
	}
	return holdings, ledger.EachState(ctx, r.DB, store.Scope{Tenant: tenant}, func(_ []*store.Item, states []state.State) error {
		var page []Fate
		seen := map[store.Artifact]bool{}
		for _, st := range states {
			if unnamed(st) {
				for _, stored := range shared {
					stored.Error = noKeys
				}
			}
			var plans []store.Plan
			for _, life := range st.Lives {
				plans = append(plans, life.Plan)
			}
			for _, c := range st.Cleanups {
				plans = append(plans, c.Plan)
			}
			for _, d := range st.Done {
				plans = append(plans, d.Plan)
			}
			for _, plan := range plans {
				for _, a := range owned(plan) {
					if shared[a.Bucket] != nil && !seen[a] {
						seen[a], page = true, append(page, Fate{Artifact: a})
					}
				}
			}
		}
		r.probeFates(ctx, page)
		for _, f := range page {
			shared[f.Bucket].add(f.Stored)
		}
		return nil
	})
}

// openUploads counts the unfinished multipart uploads under a folder, whose parts no listing shows.
func openUploads(ctx context.Context, b evidence.Bucket, folder string) *Stored {
	var s Stored
	for page, err := range b.Store.Uploads(ctx) {
		if err != nil && !errors.Is(err, blob.ErrUnsupported) {
			s.Error = err.Error()
		}
		for _, u := range page {
			// Some releases of MinIO list every bucket's uploads, so each is asked for by its id.
			if strings.HasPrefix(u.Key, folder) {
				if err := s.count(ctx, b, store.Artifact{Place: store.Place{Key: u.Key}, Role: store.Multipart, UploadID: u.ID}); err != nil {
					s.Error = err.Error()
				}
			}
		}
	}
	return &s
}

func (s *Stored) add(o *Stored) {
	s.Objects, s.Bytes, s.DeleteMarkers = s.Objects+o.Objects, s.Bytes+o.Bytes, s.DeleteMarkers+o.DeleteMarkers
	s.Versions, s.VersionBytes = s.Versions+o.Versions, s.VersionBytes+o.VersionBytes
	s.SoftDelete = s.SoftDelete || o.SoftDelete
	if o.Error != "" {
		s.Error = o.Error
	}
}

// judgeTenant says gone only if the tenant's namespaces were cleaned, or storage shows them empty.
func judgeTenant(own []Story, w *Whole, owed bool) (Verdict, string) {
	counts, remains := map[store.Status]int64{}, int64(0)
	for _, c := range w.Census {
		counts[c.Status], remains = counts[c.Status]+c.Count, remains+c.Remains
	}
	var status store.Status
	var l left
	for _, s := range own {
		status = s.Status
		for _, f := range s.Artifacts {
			l.add(f)
		}
	}
	deleted := len(own) > 0 && !own[0].DeletedAt.IsZero()
	var reasons []string
	for _, t := range w.Waiting {
		reasons = append(reasons, fmt.Sprintf("%s (%d)", t.Reason, t.Count))
	}
	switch open := counts[store.SoftDeleted] + counts[store.Purging]; {
	case !deleted && counts[store.Active] > 0:
		return Active, fmt.Sprintf("Not deleted. The tenant has %s in use, and %d waiting to be purged.", english.Plural(int(counts[store.Active]), "item", ""), open)
	case open+counts[store.Active] > 0, deleted && status != store.Purged, owed, l.waiting > 0:
		return Waiting, "Not gone yet. Open cleanups: " + cmp.Or(strings.Join(reasons, ", "), "none so far") + "."
	}
	softDelete := false
	for _, b := range w.Buckets {
		softDelete = softDelete || b.Stored.SoftDelete
		if b.Stored.Error != "" {
			return Unverified, fmt.Sprintf("Storage could not say what bucket %s holds: %s", b.Bucket, b.Stored.Error)
		} else if !b.Stored.Empty() {
			return Remains, fmt.Sprintf("Not entirely gone. Bucket %s still holds %s.", b.Bucket, b.Stored)
		}
	}
	switch {
	case len(own)+len(w.Census) == 0:
		return Unknown, "Reaper has applied no event that registers or deletes anything of this tenant."
	case softDelete:
		return Remains, "Not entirely gone. Storage lists nothing of this tenant, but may hold soft-deleted copies."
	case len(w.Buckets) > 0:
		return Gone, "Gone. Storage holds no object or version of this tenant."
	case remains > 0 || l.kept+l.versions > 0:
		return Remains, "Not entirely gone. Every purge has finished, but some kept an object or may have left versions."
	case !deleted:
		return Remains, "Everything that events named is purged. The tenant itself is not deleted, so its namespace may hold more."
	}
	return Gone, "Gone. Everything that events named is purged, and the tenant's own namespaces were cleaned."
}
