package console

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// filter is one field of a selector, by the name that it has in an address and as a flag.
type filter struct{ Name, Value string }

func filtersOf(s store.Selector) []filter {
	due := ""
	if !s.DueBefore.IsZero() {
		due = when(s.DueBefore)
	}
	return []filter{
		{"tenant", s.Tenant}, {"project", s.ProjectID}, {"file", s.FileID}, {"hold", s.HoldID},
		{"bucket", s.Bucket}, {"key", s.Key}, {"due-before", due}, {"reason", s.Reason},
	}
}

// selectorOf reads what filtersOf writes.
func selectorOf(r *http.Request) (s store.Selector, err error) {
	s = store.Selector{
		Tenant: r.FormValue("tenant"), ProjectID: r.FormValue("project"), FileID: r.FormValue("file"),
		HoldID: r.FormValue("hold"), Bucket: r.FormValue("bucket"), Key: r.FormValue("key"),
		Reason: r.FormValue("reason"),
	}
	if due := r.FormValue("due-before"); due != "" {
		if s.DueBefore, err = time.Parse(time.RFC3339, due); err != nil {
			return s, badRequest("`due-before` must be a time such as `2030-01-31T00:00:00Z`")
		}
	}
	return s, nil
}

func queryOf(s store.Selector) url.Values {
	query := url.Values{}
	for _, f := range filtersOf(s) {
		query.Set(f.Name, f.Value)
	}
	return query
}

func listLink(s store.Selector) string { return address("/cleanups", queryOf(s)) }

// waitingLink leads to the cleanups of a tenant or project that have a reason. Each may be empty.
func waitingLink(tenant, project, reason string) string {
	return listLink(store.Selector{Tenant: tenant, ProjectID: project, Reason: reason})
}

// heldLink leads to the cleanups that a hold covers, whatever else they wait for.
func heldLink(h store.Hold) string {
	if h.FileID != "" {
		return listLink(store.Selector{Tenant: h.Tenant, FileID: h.FileID})
	}
	return waitingLink(h.Tenant, h.ProjectID, "")
}

type cleanupPage struct {
	consumer.Page
	Pager pager
}

func (c *console) cleanups(r *http.Request) (http.Handler, error) {
	selector, err := selectorOf(r)
	if err != nil {
		return nil, err
	}
	at := store.Cursor{Limit: perPage}
	for name, id := range map[string]*int64{"after": &at.After, "before": &at.Before} {
		if *id, err = strconv.ParseInt(cmp.Or(r.FormValue(name), "0"), 10, 64); err != nil || *id < 0 {
			return nil, badRequest("`" + name + "` must come from a link to another page of this list")
		}
	}
	found, err := c.reports.Page(r.Context(), selector, at)
	if err != nil {
		return nil, err
	}
	p := cleanupPage{Page: found}
	if found.Previous != 0 {
		p.Pager.First, p.Pager.Previous = listLink(selector), cursorLink(selector, "before", found.Previous)
	}
	if found.Next != 0 {
		p.Pager.Next = cursorLink(selector, "after", found.Next)
	}
	return page[cleanupPage]{template: "cleanups", Title: "Cleanups", Data: p}, nil
}

func cursorLink(s store.Selector, direction string, id int64) string {
	query := queryOf(s)
	query.Set(direction, strconv.FormatInt(id, 10))
	return address("/cleanups", query)
}

// Filters are the fields of the form.
func (p cleanupPage) Filters() []filter { return filtersOf(p.Selector) }

// Reasons are the choices of the form.
func (cleanupPage) Reasons() []string { return handlers.ListReasons() }

// Filtered reports that the list leaves some cleanups out.
func (p cleanupPage) Filtered() bool { return p.Selector != store.Selector{} }

// ExportLink leads to the whole list as CSV.
func (p cleanupPage) ExportLink() string { return address("/cleanups.csv", queryOf(p.Selector)) }

// Steps are the commands that work on this very list. Those that change something need a filter.
func (p cleanupPage) Steps() []handlers.Step {
	step := func(text string, args ...string) handlers.Step {
		for _, f := range p.Filters() {
			if f.Value != "" {
				args = append(args, "--"+f.Name, f.Value)
			}
		}
		return handlers.Step{Text: text, Command: handlers.Command{Args: args}}
	}
	caution := " (a dry run until you add --apply)"
	if p.Selector.FileID+p.Selector.Key != "" {
		caution = " (acts at once)"
	}
	steps := []handlers.Step{step("List them in a terminal", "list")}
	switch reason := p.Selector.Reason; {
	case !p.Filtered(), reason == store.OutcomeAbandoned, reason == store.InHand:
	case reason == store.OutcomeRewritten:
		steps = append(steps, step("If they were only copied, delete those written before TIME"+caution,
			"purge", "--written-before", "TIME"))
	case reason == "grace":
		steps = append(steps, step("Take the deletions back"+caution, "restore"),
			step("End their grace"+caution, "purge"))
	case reason == "storage_error", reason == "unregistered":
		steps = append(steps, step("Close them with no delete"+caution, "abandon", "--note", "WHY"))
	default:
		steps = append(steps, step("Take back those that are not past their deadline"+caution, "restore"))
	}
	return steps
}
