package console

import (
	"net/http"
	"strings"

	"github.com/reaper/reaper/handlers"
)

// search tries the exact text first, as a key may begin or end with a space.
func (c *console) search(r *http.Request) (http.Handler, error) {
	text := r.FormValue("q")
	found, err := c.reports.Search(r.Context(), text)
	for _, reread := range []func(string) string{strings.TrimSpace, unspell} {
		if other := reread(text); err == nil && len(found) == 0 && other != text {
			text = other
			found, err = c.reports.Search(r.Context(), text)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case len(found) == 1:
		return http.RedirectHandler(link(found[0]), http.StatusSeeOther), nil
	}
	return page[[]handlers.Question]{template: "search", Title: "Search", Query: text, Data: found}, nil
}
