package console

import (
	"net/http"
	"slices"
	"strings"

	"github.com/reaper/reaper/handlers"
)

type searchPage struct {
	Matches []handlers.Match
	Total   int64
	Pager   pager
}

// search tries the exact text first, as a key may begin or end with a space, or hold a backslash.
func (c *console) search(r *http.Request) (http.Handler, error) {
	offset, err := offsetOf(r)
	if err != nil {
		return nil, err
	}
	text := r.FormValue("q")
	trimmed := strings.TrimSpace(text)
	var found handlers.Matches
	for _, reading := range slices.Compact([]string{text, trimmed, unspell(trimmed)}) {
		if found, err = c.reports.Find(r.Context(), reading, offset, perPage); err != nil {
			return nil, err
		}
		if found.Total > 0 {
			text = reading
			break
		}
	}
	if found.Total == 1 && offset == 0 {
		return http.RedirectHandler(matchLink(found.Page[0]), http.StatusSeeOther), nil
	}
	total := int64(found.Total)
	data := searchPage{Matches: found.Page, Total: total, Pager: numberedPages(r, offset, total)}
	return page[searchPage]{template: "search", Title: "Search", Query: text, Data: data}, nil
}

func matchLink(m handlers.Match) string {
	if m.HoldID != "" {
		return holdsLink(m.Tenant, m.HoldID)
	}
	return link(m.Question)
}
