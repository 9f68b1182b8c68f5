package console

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
)

// perPage is the length of every list.
const perPage = 25

// pager has the addresses of a list's other pages. One is empty if there is no such page.
type pager struct{ First, Previous, Next string }

// address leaves out empty parameters.
func address(path string, query url.Values) string {
	given := url.Values{}
	for name := range query {
		if value := query.Get(name); value != "" {
			given.Set(name, value)
		}
	}
	return (&url.URL{Path: path, RawQuery: given.Encode()}).String()
}

// with is the address of a request with one parameter changed.
func with(r *http.Request, name, value string) string {
	query := r.URL.Query()
	query.Set(name, value)
	return address(r.URL.Path, query)
}

// offsetOf reads the parameter page, and returns how many rows come before that page.
func offsetOf(r *http.Request) (int, error) {
	number, err := strconv.ParseUint(cmp.Or(r.FormValue("page"), "1"), 10, 24)
	if err != nil || number == 0 {
		return 0, badRequest("`page` must be a page's number, from 1")
	}
	return int(number-1) * perPage, nil
}

// numberedPages is the pager of a list that offsetOf reads.
func numberedPages(r *http.Request, offset int, total int64) (p pager) {
	number := offset/perPage + 1
	if number > 1 {
		p.First, p.Previous = with(r, "page", ""), with(r, "page", strconv.Itoa(number-1))
	}
	if int64(offset+perPage) < total {
		p.Next = with(r, "page", strconv.Itoa(number+1))
	}
	return p
}
