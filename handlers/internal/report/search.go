package report

import (
	"context"
	"slices"
	"strings"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// Search returns the questions that a text may mean: a tenant, a file id, a
// tenant and file id joined by a slash, or a key with or without its bucket.
func (r *Reporter) Search(ctx context.Context, text string) ([]Question, error) {
	if text == "" || len(text) > 2048 || store.Text(text) != text {
		return nil, nil
	}
	var found []Question
	members, err := r.DB.Members(ctx, store.Scope{Tenant: text}, store.Ref{}, 1)
	if err != nil {
		return nil, err
	}
	if len(members) > 0 && text != events.AllTenants {
		found = append(found, Question{Tenant: text})
	}
	tenants, err := r.DB.TenantsWithFile(ctx, text, maxListed)
	if err != nil {
		return nil, err
	}
	for _, tenant := range slices.DeleteFunc(tenants, func(t string) bool { return t == events.AllTenants }) {
		found = append(found, Question{Tenant: tenant, FileID: text})
	}
	first, rest, _ := strings.Cut(text, "/")
	files, err := r.DB.Items(ctx, []store.Ref{{Tenant: first, Kind: store.File, Name: rest}})
	if err != nil {
		return nil, err
	}
	if len(files) > 0 {
		found = append(found, Question{Tenant: first, FileID: rest})
	}
	for _, b := range r.Layout {
		for _, key := range slices.Compact([]string{text, strings.TrimPrefix(text, b.Name+"/")}) {
			var names []int64
			for _, p := range (store.Place{Bucket: b.Name, Key: key}).Covering() {
				names = append(names, p.Name())
			}
			if items, err := r.DB.ItemsNaming(ctx, names, 1); err != nil {
				return nil, err
			} else if len(items) > 0 {
				found = append(found, Question{Bucket: b.Name, Key: key})
			}
		}
	}
	return found, nil
}
