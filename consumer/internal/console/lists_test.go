package console

import (
	"encoding/csv"
	"fmt"
	"testing"
)

func TestNumbersLeadToTheirLists(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	for i := range 3 {
		s.publish("hold.placed", event{"tenant_id": fmt.Sprint("t", i), "hold_id": fmt.Sprint("case-", i)})
	}
	s.awaitCount(3, `reaper.holds`)
	for i := range 38 {
		tenant := fmt.Sprint("t", i%3)
		s.publish("file.deleted", event{"tenant_id": tenant, "file_id": fmt.Sprint("=f", i), "key": fmt.Sprint(tenant, "/", i), "grace": "0s"})
	}
	s.publish("file.deleted", event{"tenant_id": "t0", "project_id": "p1", "file_id": "week", "key": "t0/week"})
	s.publish("file.deleted", event{"tenant_id": "t0", "file_id": "month", "key": "t0/month", "grace": "30d"})
	s.bucket.Put("t9/copied", "t9/freed")
	s.publish("file.deleted", event{"tenant_id": "t9", "file_id": "copied", "key": "t9/copied", "grace": "0s", "time": "2020-01-01T00:00:00Z"})
	s.enqueue("file.deleted", `{"tenant_id":"t9","file_id":"freed","key":"t9/freed","grace":"0s","size_bytes":2048}`)
	s.awaitCount(2, `reaper.file_status WHERE status = 'purged'`)
	s.awaitCount(38, `reaper.cleanups WHERE reason = 'hold'`)

	home := s.get("/").expect(200, "Falling due 1", "Ended with bytes left", "rewritten")
	s.get(home.link("1")).expect(200, "1 in all", "file week")
	s.get(home.link("rewritten")).expect(200, "1 in all", "file copied", "reaper purge --written-before TIME --reason rewritten")
	first := s.get(home.link("38")).expect(200, "38 in all", "reaper list --reason hold").without("Previous page", "`")
	second := s.get(first.link("Next page")).expect(200, "38 in all").without("Next page")
	if a, b := len(first.elements("time")), len(second.elements("time")); a != perPage || b != 38-perPage {
		t.Errorf("the pages have %d and %d rows", a, b)
	}
	if back := s.get(second.link("Previous page")); back.text() != first.text() {
		t.Errorf("the way back leads to: %s", back.text())
	}
	holds := s.get(first.link("See the holds")).expect(200, "3 standing", "case-0", "reaper hold release --tenant t0 case-0", "case-2")
	s.get(holds.link("Deletions that it holds")).expect(200, "15 in all")
	s.get(s.find("t1").link("hold")).expect(200, "13 in all", "reaper list --tenant t1 --reason hold")
	s.find("case-2").expect(200, "1 standing", "t2")
	s.get(s.find("p1").expect(200, "Project of tenant t0 p1").link("grace")).expect(200, "1 in all", "file week")

	records, err := csv.NewReader(s.get(first.link("Export as CSV")).Body).ReadAll()
	must(t, err)
	if len(records) != 1+38 || records[0][2] != "name" || records[1][2][:3] != "'=f" {
		t.Errorf("the export is %q", records)
	}

	s.get("/report?tenant=t9").expect(200, "Asked for", "Finished 1", "declared: 2.0 KiB", "reaper report --since")
	s.get("/report?days=3650&within=30d").expect(200, "longer than 30d", "Over the limit", "file copied")
	for _, bad := range []string{"/cleanups?reason=x", "/cleanups.csv?reason=x", "/cleanups.csv?tenant=%zz", "/cleanups?file=f",
		"/cleanups?after=x", "/cleanups?due-before=x", "/report?days=0", "/report?within=x", "/report?tenant=*"} {
		s.get(bad).expect(400, "not valid")
	}
}

func TestSearchAndHoldsArePaged(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	for i := range 120 {
		tenant := fmt.Sprintf("t%03d", i)
		s.publish("file.created", event{"tenant_id": tenant, "file_id": "1", "key": tenant + "/a"})
		s.publish("hold.placed", event{"tenant_id": tenant, "hold_id": "case"})
	}
	s.publish("file.created", event{"tenant_id": "t000", "file_id": "a\u202eb", "key": "t000/b"})
	s.awaitCount(121, `reaper.file_status`)
	s.awaitCount(120, `reaper.holds`)
	for path, total := range map[string]string{"/search?q=1&page=4": "120 matches", "/holds?page=4": "120 standing"} {
		last := s.get(s.get(path).link("Next page")).expect(200, total, "t100", "t119").without("Next page", "t099")
		s.get(last.link("Previous page")).expect(200, "t075", "t099").without("t100")
	}
	s.find(`a\u202eb`).expect(200, `a\u202eb`, "Not deleted")
}
