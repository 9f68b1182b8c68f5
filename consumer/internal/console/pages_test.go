package console

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
)

func (s *site) search(text string) answer { return s.get("/search?q=" + url.QueryEscape(text)) }

// find expects one match, and returns its page.
func (s *site) find(text string) answer {
	s.t.Helper()
	return s.get(s.search(text).expect(http.StatusSeeOther).Header().Get("Location"))
}

func TestPagesTellWhatHappened(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	s.get("/").expect(200, "Nothing was purged", "Nothing falls due", "Nothing is waiting", "No dead letters", "reaper-delete").without(`class="banner`)

	s.bucket.Put("t1/now", "t1/later")
	s.publish("file.deleted", event{"tenant_id": "t1", "file_id": "now", "key": "t1/now", "grace": "0s"})
	s.publish("file.deleted", event{"tenant_id": "t1", "file_id": "later", "key": "t1/later", "grace": "2d", "grase": "1d"})
	s.publish("file.deleted", event{"tenant_id": "t2", "file_id": "later", "key": "t2/later", "grace": "3d"})
	s.publish("file.created", event{"tenant_id": "t2", "file_id": "spaced", "key": "t2/later "})
	s.publish("hold.placed", event{"tenant_id": "t2", "hold_id": "case-17"})
	s.awaitCount(1, `reaper.holds`)
	s.awaitCount(4, `reaper.file_status`)
	s.awaitCount(1, `reaper.file_status WHERE status = 'purged'`)
	s.db.MustExec(`INSERT INTO reaper.audit (at, action, tenant_id, detail) SELECT now() - interval '48h', 'file.purged', 't3', '{}' FROM generate_series(1, 1234)`)

	s.get("/").expect(200, "Purged 1,235", "Falling due 2 in the next 7 days", "Waiting 2", "1.2k", " 1,234", "grace", meaning("grace"), "grase in file.deleted")
	s.find("now").expect(200, "Gone", "Next step", "Artifacts", "t1/now", "deleted", "Timeline", "file.deleted", "file.purged", "Notes")
	later := s.find(s.bucket.Name+"/t1/later").expect(200, "Not gone yet", "Next step", "Guards", "grace", "Artifacts", "Timeline")
	s.get(later.without("In storage now").link("Verify in storage")).expect(200, "In storage now: 1 object")
	gone := s.find("now").link("Verify in storage")
	s.get(gone).expect(200, "Gone", "In storage now: nothing").without("was not asked")
	linked := request(t.Context(), gone)
	linked.Header.Set("Sec-Fetch-Site", "cross-site")
	ask(t, s, linked).expect(200, "Storage was not asked").without("In storage now", `class="verdict gone"`)
	s.get(s.find(" t2\t\n").expect(200, "Tenant t2", "case-17", "Not gone").link("Verify in storage")).expect(200, "all of t2/ nothing")
	s.find("t2/later ").expect(200, "Not deleted", "file spaced")
	s.get(s.search("later").expect(200, "2 matches").link("File later of tenant t2")).expect(200, "case-17")
	s.search("lat").expect(200, "Nothing matches", "What the search accepts")
	s.publish("hold.released", event{"tenant_id": "t2", "hold_id": "case-17"})
	s.publish("tenant.deleted", event{"tenant_id": "t2"})
	s.awaitCount(0, `reaper.holds`)
	s.awaitCount(1, `reaper.items WHERE kind = 'tenant'`)
	s.get(linkTo("t2", "later")).expect(200, "Timeline", "hold.placed", "hold.released").without("`")
	s.get(linkTo("t2", "")).expect(200, "Artifacts", "t2/", "namespace").without("derivative", "`")
	s.get("/explain?tenant=t1&file=lat").expect(200, "Unknown")
}

func TestHostileTextStaysText(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	const hostile = `"'><img src=x onerror=alert(1)>&amp;file=a#%41`
	key := hostile + "/" + hostile
	s.publish("file.deleted", event{"tenant_id": hostile, "file_id": hostile + "f", "key": key, "id": hostile + "\u202e", hostile: "1"})
	s.publish("hold.placed", event{"tenant_id": hostile, "file_id": hostile + "f", "hold_id": hostile, "reason": hostile})
	s.publish("file.deleted", event{"tenant_id": hostile, "file_id": hostile + "f", "key": "other/" + hostile})
	s.awaitCount(1, `reaper.dead_letters`)
	s.awaitCount(1, `reaper.holds`)

	letters := s.get("/dead-letters")
	file := s.get(letters.link(hostile+"f")).expect(200, "Not gone yet", key, `event `+hostile+`\u202e`)
	for _, a := range []answer{s.get("/"), letters, file, s.search(hostile), s.get(linkTo(hostile, "")), s.find(key), s.search(hostile + "?")} {
		if a.expect(200, hostile).without("\u202e"); len(a.elements("img")) > 0 {
			t.Errorf("text became markup in: %s", a.text())
		}
	}
	for _, path := range []string{"/holds", waitingLink(hostile, "", ""), "/report?tenant=" + url.QueryEscape(hostile)} {
		if a := s.get(path).expect(200, hostile); len(a.elements("img")) > 0 {
			t.Errorf("text became markup in: %s", a.text())
		}
	}
	s.get("/holds?tenant=%00").expect(400, "NUL")
	s.get("/holds?page=0").expect(400, "page")
	s.get("/explain?key=a&bucket="+url.QueryEscape("<img>")).expect(400, "<img>")
}

func TestDeadLettersArePaged(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	for range 3 * perPage {
		s.publish("file.deleted", event{"tenant_id": "t1"})
	}
	s.awaitCount(3*perPage, `reaper.dead_letters`)
	first := s.get(s.get("/").link("See all 75")).expect(200, "#1 ", "#25 ").without("#26<", "First page")
	second := s.get(first.link("Next page")).expect(200, "#26 ", "#50 ", "First page").without("#25<")
	third := s.get(second.link("Next page")).expect(200, "#51 ", "#75 ").without("Next page")
	s.get(third.link("Previous page")).expect(200, "#26 ", "#50 ").without("#25<", "#51<")
	s.get(second.link("Previous page")).expect(200, "#1 ", "#25 ").without("Previous page", "blocks every")

	s.publish("hold.placed", event{"tenant_id": "t1"})
	s.publish("file.restored", event{"file_id": "f1"})
	s.awaitCount(3*perPage+2, `reaper.dead_letters`)
	s.get("/").expect(200).without("blocks every")
	conn, err := consumer.Connect(s.cfg.NATS)
	must(t, err)
	defer conn.Close()
	must(t, conn.Publish("hold.placed", []byte(`{"tenant_id`)))
	s.awaitCount(3*perPage+3, `reaper.dead_letters`)
	for _, path := range []string{"/", "/dead-letters"} {
		s.get(path).expect(200, "#78 blocks every tenant", "reaper dead show 78 --raw > event.json",
			"reaper publish hold.placed event.json", "reaper dead discard 78").without("dead retry", "`")
	}
}

func TestBanners(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(c *config.Config) { c.Purge.Enabled = false }).migrate()
	s.db.MustExec(`INSERT INTO reaper.gaps (evidence, cause) VALUES ('e', 'a stream was recreated');
		INSERT INTO reaper.pauses (tenant_id) VALUES ('t1')`)
	s.get("/").expect(200, "History gap", "a stream was recreated", "NATS cannot be reached", "paused for t1", "purge.enabled is false")
	s.get("/explain?tenant=t1&file=f1").expect(200, "NATS").without("`")
	s.db.MustExec(`INSERT INTO reaper.pauses (tenant_id) VALUES ('*')`)
	s.get("/").expect(200, "paused for all tenants")
}

func TestNoDatabaseIsExplainedWithoutSecrets(t *testing.T) {
	t.Parallel()
	empty := newSite(t)
	refusing := newSite(t, func(c *config.Config) {
		u, err := url.Parse(c.Database.URL)
		must(t, err)
		u.User = url.UserPassword("stranger", "hunter2")
		c.Database.URL = u.String()
	})
	for _, path := range []string{"/", "/dead-letters", "/search?q=a", "/explain?tenant=t1",
		"/holds", "/cleanups", "/cleanups.csv", "/report"} {
		empty.get(path).expect(503, "schema is missing", "reaper migrate")
		refusing.get(path).expect(503, "database cannot be read").without("stranger", "hunter2", "127.0.0.1")
	}
}

func TestStuckRequestsLeaveThePoolToThePurge(t *testing.T) {
	t.Parallel()
	s := newSite(t).migrate()
	lock := s.db.MustBegin()
	lock.MustExec(`LOCK reaper.dead_letters`)
	const stuck = `pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`
	var readers sync.WaitGroup
	codes := make([]int, 20)
	for i := range codes {
		readers.Go(func() { codes[i] = s.get("/dead-letters").Code })
	}
	s.awaitCount(slots, stuck)

	// This page reads no locked table, so only the lack of a slot stops it.
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	ask(t, s, request(ctx, "/search?q=a")).expect(503, "No answer in time")
	if n := s.count(stuck); n != slots {
		t.Errorf("the console holds %d connections, want %d", n, slots)
	}
	must(t, lock.Rollback())
	readers.Wait()
	for i, code := range codes {
		if code != 200 {
			t.Errorf("reader %d got %d after its wait", i, code)
		}
	}
}
