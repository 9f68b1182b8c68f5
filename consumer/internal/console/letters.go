package console

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/reaper/reaper/store"
)

type letterPage struct {
	Letters, Blocking []store.Letter
	// After is the id that this page starts after.
	After int64
	Pager pager
}

func (c *console) deadLetters(r *http.Request) (http.Handler, error) {
	after, err := strconv.ParseInt(cmp.Or(r.FormValue("after"), "0"), 10, 64)
	if err != nil || after < 0 {
		return nil, badRequest("`after` must be the id of a dead letter")
	}
	p := letterPage{After: after}
	if p.Letters, err = c.reports.Letters(r.Context(), store.LetterFilter{After: after, Limit: perPage + 1}); err != nil {
		return nil, err
	}
	if p.Blocking, err = c.reports.BlockingLetters(r.Context()); err != nil {
		return nil, err
	}
	if len(p.Letters) > perPage {
		p.Letters = p.Letters[:perPage]
		p.Pager.Next = with(r, "after", strconv.FormatInt(p.Letters[perPage-1].ID, 10))
	}
	if after > 0 {
		back, err := c.reports.LettersBack(r.Context(), after, perPage)
		if err != nil {
			return nil, err
		}
		p.Pager.First, p.Pager.Previous = with(r, "after", ""), with(r, "after", strconv.FormatInt(back, 10))
	}
	return page[letterPage]{template: "letters", Title: "Dead letters", Data: p}, nil
}
