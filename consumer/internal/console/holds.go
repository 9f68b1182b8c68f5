package console

import (
	"net/http"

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
