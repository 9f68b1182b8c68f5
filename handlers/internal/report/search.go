package report

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// Match is one thing that a text may mean. For a hold, the question is about its tenant.
type Match struct {
	Question
	HoldID string `json:"hold_id,omitempty"`
}

// Title names the match for a reader.
func (m Match) Title() string {
	if m.HoldID != "" {
		return "Hold " + m.HoldID + " of tenant " + m.Tenant
	}
	return m.Question.Title()
}

// Matches is one page of a search.
type Matches struct {
	Page []Match `json:"page"`
	// Total counts the matches of all pages.
	Total int `json:"total"`
}

// Find returns up to limit of the things that a text may mean, after skipping offset of them: a tenant,
// a project, hold or file id, a tenant and file id joined by a slash, or a key with or without its bucket.
func (r *Reporter) Find(ctx context.Context, text string, offset, limit int) (Matches, error) {
	all, err := r.matches(ctx, text)
	rest := all[min(max(offset, 0), len(all)):]
	return Matches{Page: rest[:min(max(limit, 0), len(rest))], Total: len(all)}, err
}

// Search returns the questions among all that Find finds.
func (r *Reporter) Search(ctx context.Context, text string) ([]Question, error) {
	all, err := r.matches(ctx, text)
	var questions []Question
	for _, m := range all {
		if m.HoldID == "" {
			questions = append(questions, m.Question)
		}
	}
	return questions, err
}

func (r *Reporter) matches(ctx context.Context, text string) ([]Match, error) {
	if text == "" || len(text) > 2048 || store.Text(text) != text {
		return nil, nil
	}
	var found []Match
	members, err := r.DB.Members(ctx, store.Scope{Tenant: text}, store.Ref{}, 1)
	if err != nil {
		return nil, err
	}
	if len(members) > 0 && text != events.AllTenants {
		found = append(found, Match{Question: Question{Tenant: text}})
	}
	named, err := r.DB.Named(ctx, text)
	if err != nil {
		return nil, err
	}
	for _, ref := range named {
		if ref.Kind == store.HoldKind {
			found = append(found, Match{Question: Question{Tenant: ref.Tenant}, HoldID: text})
		} else {
			found = append(found, Match{Question: Question{Tenant: ref.Tenant, ProjectID: text}})
		}
	}
	tenants, err := r.DB.TenantsWithFile(ctx, text, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	for _, tenant := range slices.DeleteFunc(tenants, func(t string) bool { return t == events.AllTenants }) {
		found = append(found, Match{Question: Question{Tenant: tenant, FileID: text}})
	}
	first, rest, _ := strings.Cut(text, "/")
	files, err := r.DB.Items(ctx, []store.Ref{{Tenant: first, Kind: store.File, Name: rest}})
	if err != nil {
		return nil, err
	}
	if len(files) > 0 {
		found = append(found, Match{Question: Question{Tenant: first, FileID: rest}})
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
				found = append(found, Match{Question: Question{Bucket: b.Name, Key: key}})
			}
		}
	}
	return found, nil
}
