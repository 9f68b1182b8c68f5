package report

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// holdsNear returns the holds, standing or released, that may have covered any of the items.
func (r *Reporter) holdsNear(ctx context.Context, items []*store.Item) ([]*store.Item, error) {
	var tenants, files []string
	for _, item := range items {
		tenants = append(tenants, item.Tenant)
		files = append(files, fileOf(item))
	}
	if len(items) == 0 {
		return nil, nil
	}
	return r.DB.HoldItems(ctx, tenants, files)
}

func fileOf(item *store.Item) string {
	if item.Kind == store.File {
		return item.Name
	}
	return item.FileID
}

// holdMoments are the placements of one hold that covered an item, and the releases that ended them.
func holdMoments(hold, item *store.Item, st state.State) []Moment {
	if hold.Tenant != item.Tenant {
		return nil
	}
	var placed []store.Fact
	var moments []Moment
	for _, f := range hold.Record.Facts {
		if f.Subject == events.SubjectHoldPlaced && holdCovers(f, item, st) {
			placed = append(placed, f)
			moments = append(moments, holdMoment(hold.Name, f))
		}
	}
	for _, f := range hold.Record.Facts {
		ends := func(placement store.Fact) bool { return releases(f, placement) }
		if f.Subject == events.SubjectHoldReleased && slices.ContainsFunc(placed, ends) {
			moments = append(moments, holdMoment(hold.Name, f))
		}
	}
	return moments
}

// holdCovers leaves out a hold on a scope that came when the item had nothing left to hold.
func holdCovers(placement store.Fact, item *store.Item, st state.State) bool {
	if placement.FileID != "" {
		return placement.FileID == fileOf(item)
	}
	finished := st.Status == store.Purged && len(st.Cleanups) == 0 && len(st.Done) > 0
	if finished && placement.Time().After(st.Done[len(st.Done)-1].FinishedAt) {
		return false
	}
	return placement.ProjectID == "" || placement.ProjectID == st.ProjectID
}

// releases follows state.Holds: a release that names a file or project ends only the placements on it.
func releases(release, placement store.Fact) bool {
	switch {
	case !release.Time().After(placement.Time()):
		return false
	case release.FileID != "":
		return release.FileID == placement.FileID
	}
	return release.ProjectID == "" || release.ProjectID == placement.ProjectID
}

func holdMoment(id string, f store.Fact) Moment {
	on := ""
	if f.FileID == "" && f.ProjectID != "" {
		on = " on project " + f.ProjectID
	} else if cmp.Or(f.FileID, f.ProjectID) == "" && f.Subject == events.SubjectHoldPlaced {
		on = " on the whole tenant"
	}
	detail := strings.TrimSuffix("hold "+id+on+": "+f.Reason, ": ")
	return Moment{At: f.Time().UTC(), What: f.Subject, Detail: detail, EventID: f.EventID}
}
