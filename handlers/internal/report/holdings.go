package report

import (
	"context"
	"errors"
	"strings"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// Holding is what a bucket holds of a tenant or project: in its namespace or, where
// that is Shared with other tenants or projects, at the places that its events named.
type Holding struct {
	Bucket    string  `json:"bucket"`
	Namespace string  `json:"namespace"`
	Shared    bool    `json:"shared"`
	Stored    *Stored `json:"stored"`
}

func (r *Reporter) holdings(ctx context.Context, scope store.Scope) ([]Holding, error) {
	holdings, shared := []Holding{}, map[string]*Stored{}
	for _, b := range r.Layout {
		holding := Holding{Bucket: b.Name, Namespace: b.Folder(scope.Tenant), Stored: &Stored{}}
		holding.Shared = b.Shared() || scope.ProjectID != ""
		if holding.Shared {
			shared[b.Name] = holding.Stored
		} else {
			folder := store.Place{Bucket: b.Name, Key: holding.Namespace, Prefix: true}
			holding.Stored = r.probe(ctx, store.Artifact{Place: folder})
			holding.Stored.add(openUploads(ctx, r.Buckets[b.Name], holding.Namespace))
		}
		holdings = append(holdings, holding)
	}
	if len(shared) == 0 {
		return holdings, nil
	}
	return holdings, r.eachInScope(ctx, scope, func(items []*store.Item, states []state.State) error {
		var page []Fate
		seen := map[store.Artifact]bool{}
		for i, st := range states {
			if unnamed(st) {
				for _, stored := range shared {
					stored.Error = noKeys
				}
			}
			plans := []store.Plan{{Artifacts: undoneOutputs(items[i].Kind, st)}}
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
						seen[a] = true
						page = append(page, Fate{Artifact: a})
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

// eachInScope also visits the uploads and failed transcodes of a project's files.
func (r *Reporter) eachInScope(ctx context.Context, scope store.Scope, visit ledger.Visitor) error {
	if err := ledger.EachState(ctx, r.DB, scope, visit); err != nil || scope.ProjectID == "" {
		return err
	}
	attached, err := r.DB.AttachedTo(ctx, scope)
	if err != nil {
		return err
	}
	if err := ledger.EachOf(ctx, r.DB, attached, visit); err != nil {
		return err
	}
	return r.eachUndoneTranscode(ctx, scope, visit)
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
				upload := store.Artifact{Place: store.Place{Key: u.Key}, Role: store.Multipart, UploadID: u.ID}
				if err := s.count(ctx, b, upload); err != nil {
					s.Error = err.Error()
				}
			}
		}
	}
	return &s
}

func (s *Stored) add(o *Stored) {
	s.Objects += o.Objects
	s.Bytes += o.Bytes
	s.DeleteMarkers += o.DeleteMarkers
	s.Versions += o.Versions
	s.VersionBytes += o.VersionBytes
	for _, key := range o.Keys() {
		s.noteKey(key)
	}
	s.SoftDelete = s.SoftDelete || o.SoftDelete
	if o.Error != "" {
		s.Error = o.Error
	}
}
