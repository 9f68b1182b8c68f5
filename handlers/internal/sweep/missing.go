package sweep

import (
	"context"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// findMissing notes the active files whose primary object is not in storage,
// and reports whether the bucket has any active file at all.
func (s *run) findMissing(ctx context.Context, seen *store.Seen) (registered bool, err error) {
	s.result.Missing.Sample = []Finding{}
	read := 0
	everyone := store.Scope{Tenant: events.AllTenants}
	err = ledger.EachState(ctx, s.DB.Reader, everyone, func(items []*store.Item, states []state.State) error {
		var files []Finding
		for i, item := range items {
			if item.Kind != store.File || states[i].Status != store.Active {
				continue
			}
			for _, a := range states[i].Lives[len(states[i].Lives)-1].Plan.Artifacts {
				if a.Bucket != s.Bucket {
					continue
				}
				registered = true
				if a.Role == store.Primary && s.inScope(a.Key) {
					files = append(files, Finding{Kind: foundMissing, Key: a.Key, Tenant: item.Tenant, FileID: item.Name})
				}
			}
		}
		missing, err := s.absent(ctx, seen, files)
		if err != nil {
			return err
		}
		if err := s.note(missing); err != nil {
			return err
		}
		read += len(items)
		return s.progress(ctx, "checking files", read, 0)
	})
	return registered, err
}

// absent asks storage about the files that the listing did not show: each may have come since.
func (s *run) absent(ctx context.Context, seen *store.Seen, files []Finding) ([]Finding, error) {
	names := make([]int64, len(files))
	for i, f := range files {
		names[i] = s.place(f.Key).Name()
	}
	lacking, err := seen.Lacks(ctx, names)
	if err != nil {
		return nil, err
	}
	unseen := make(map[int64]bool, len(lacking))
	for _, name := range lacking {
		unseen[name] = true
	}
	var doubtful []Finding
	for i, f := range files {
		if unseen[names[i]] {
			doubtful = append(doubtful, f)
		}
	}
	return s.confirm(doubtful, func(f *Finding) (bool, error) {
		_, found, err := s.bucket.Store.Head(ctx, f.Key)
		return !found, err
	})
}
