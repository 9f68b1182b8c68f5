package console

import (
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestSearchLeadsToTheTimelineOnAPhone(t *testing.T) {
	t.Parallel()
	const width = 360
	s := newSite(t).start()
	long := strings.Repeat("0123456789abcdef", 12)
	s.publish("file.deleted", event{"tenant_id": long, "file_id": "f42", "key": long + "/" + long, "id": long, long[:60]: "1"})
	s.publish("file.deleted", event{"tenant_id": long, "file_id": long, "key": "other/" + long})
	s.publish("hold.placed", event{"tenant_id": long, "hold_id": long, "reason": long})
	const written = "two  spaces می\u200cخواهم"
	s.publish("file.deleted", event{"tenant_id": "t1", "file_id": written, "key": "t1/a"})
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	b := newBrowser(t, width)
	s.awaitCount(1, `reaper.dead_letters`)
	s.awaitCount(1, `reaper.holds`)
	s.awaitCount(2, `reaper.file_status`)

	// fits waits for a part of the page, and checks its text and the page's width.
	fits := func(selector chromedp.CSS, want string) {
		t.Helper()
		if text := read(b, chromedp.Text(selector)); !strings.Contains(text, want) {
			t.Errorf("%s lacks %q: %s", selector, want, text)
		}
		if got := read(b, chromedp.Evaluate[int]("document.documentElement.scrollWidth")); got != width {
			t.Errorf("the page with %s is %d px wide on a screen of %d", selector, got, width)
		}
	}
	b.do(chromedp.Navigate(server.URL))
	fits(".chart.due", "Falling due")
	b.do(chromedp.SendKeys(chromedp.CSS("input[name=q]"), " f42 "))
	b.follow("form button")
	fits(".timeline", "file.deleted")
	b.follow("h1 a")
	fits(".figures", "Quota used")
	b.follow("nav a[href='/dead-letters']")
	fits(".title + .card", "other/0123")
	b.follow("nav a[href='/holds']")
	fits(".rows", long)
	b.follow(".rows .soft a")
	fits(".list", long)
	b.do(chromedp.Click(chromedp.CSS(".filters summary")))
	b.follow(".fields button")
	fits(".filters .tag", long)
	b.follow("nav a[href='/report']")
	fits(".accounts", long)

	b.do(chromedp.Navigate(server.URL + "/search?q=" + url.QueryEscape(written+"?")))
	if got := read(b, chromedp.Value(chromedp.CSS("input[name=q]"))); got != written+"?" {
		t.Errorf("the search box holds %+q", got)
	}
	b.do(chromedp.SetValue(chromedp.CSS("input[name=q]"), written))
	b.follow("form button")
	fits("h1", written)

	requests, complaints := b.recorded()
	if !slices.Contains(requests, server.URL+"/search?q=+f42+") {
		t.Errorf("the search is not among the requests: %q", requests)
	}
	for _, address := range requests {
		if !strings.HasPrefix(address, server.URL+"/") && !strings.HasPrefix(address, "data:") {
			t.Errorf("a request went to %s", address)
		}
	}
	// Whatever the Content-Security-Policy blocks is logged, the page's own style sheet included.
	if len(complaints) > 0 {
		t.Errorf("the browser complains: %+v", complaints)
	}
}
