package console

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

type holdPage struct {
	store.HoldPage
	Filter store.HoldFilter
	Pager  pager
}

func (c *console) holds(r *http.Request) (http.Handler, error) {
	offset, err := offsetOf(r)
	if err != nil {
		return nil, err
	}
	filter := store.HoldFilter{Tenant: r.FormValue("tenant"), ID: r.FormValue("hold"), Offset: offset, Limit: perPage}
	found, err := c.reports.HoldPage(r.Context(), filter)
	if err != nil {
		return nil, err
	}
	data := holdPage{HoldPage: found, Filter: filter, Pager: numberedPages(r, offset, found.Total)}
	return page[holdPage]{template: "holds", Title: "Holds", Data: data}, nil
}

// holdsLink leads to the holds of a tenant with an id. Either may be empty.
func holdsLink(tenant, id string) string {
	return address("/holds", url.Values{"tenant": {tenant}, "hold": {id}})
}

// releaseCommand puts the id last, where one that starts with a dash is not taken for a flag.
func releaseCommand(h store.Hold) handlers.Command {
	args := []string{"hold", "release", "--tenant", h.Tenant}
	if strings.HasPrefix(h.ID, "-") {
		args = append(args, "--")
	}
	return handlers.Command{Args: append(args, h.ID)}
}
