package cli

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/store"
)

func TestListAndReport(t *testing.T) {
	t.Parallel()
	sh, bucket, _ := services(t)
	bucket.Put("t1/now", "t1/copied")
	p := sh.start(t, "run")
	sh.awaitReady(t, p)
	db := sh.database(t)
	sh.run(t, "", "hold place h1 --tenant t1 --file held --reason audit").expect(t, 0)
	awaitValue(t, db, "1", `SELECT count(*) FROM reaper.holds`)
	sh.delete(t, "now", `"grace":"0s","size_bytes":5`)
	sh.delete(t, "copied", `"grace":"0s","size_bytes":70,"time":"2020-01-01T00:00:00Z"`)
	sh.delete(t, "held", `"grace":"0s","project_id":"p"`)
	sh.delete(t, "=1+1", `"size_bytes":1024`)
	_, err := db.Exec(`SELECT reaper.enqueue('file.deleted', '{"tenant_id":"t2","file_id":"bare","grace":"0s"}'),
		reaper.enqueue('file.deleted', '{"tenant_id":"t2","file_id":"lost","grace":"0s"}')`)
	must(t, err)
	awaitValue(t, db, "2", `SELECT count(*) FROM reaper.cleanups WHERE reason = 'unregistered'`)
	awaitValue(t, db, "2", `SELECT count(*) FROM reaper.file_status WHERE status = 'purged'`)
	_, err = db.Exec(`SELECT reaper.enqueue('cleanup.abandoned', '{"tenant_id":"t2","kind":"file","name":"lost","note":"no key"}')`)
	must(t, err)
	awaitValue(t, db, "grace hold unregistered", reasons)
	awaitValue(t, db, "2", `SELECT count(*) FROM reaper.outcomes`)
	p.stop(t)

	listed := func(flags string) (names []string) {
		for line := range strings.Lines(sh.run(t, "", "list --json "+flags).expect(t, 0).stdout) {
			r := parse[store.Listed](t, line)
			if len(r.Deletions) != 1 {
				t.Errorf("list %s: want one deletion in %s", flags, line)
			}
			names = append(names, r.Name)
		}
		slices.Sort(names)
		return names
	}
	for flags, want := range map[string]string{
		"--tenant t1":                        "=1+1 held",
		"--tenant t1 --project p":            "held",
		"--tenant t1 --hold h1":              "held",
		"--tenant t1 --hold h2":              "",
		"--tenant t2 --file held":            "",
		"--tenant t1 --file held":            "held",
		"--key t1/held":                      "held",
		"--key t1/copied":                    "",
		"--key t1/copied --reason rewritten": "copied",
		"--reason abandoned":                 "lost",
		"--bucket " + bucket.Name:            "=1+1 held",
		"--bucket other":                     "",
		"--due-before now":                   "bare held",
		"--due-before +8d":                   "=1+1 bare held",
		"--due-before 1h":                    "",
	} {
		if got := strings.Join(listed(flags), " "); got != want {
			t.Errorf("list %s: %q, want %q", flags, got, want)
		}
	}
	status := parse[consumer.Status](t, sh.run(t, "", "status --json").expect(t, 0).stdout)
	var counted []string
	for _, tally := range slices.Concat(status.Waiting, status.Kept) {
		counted = append(counted, fmt.Sprint(tally.Reason, " ", tally.Bytes))
		if names := listed("--reason " + tally.Reason); int64(len(names)) != tally.Count {
			t.Errorf("status counts %+v, and list has %v", tally, names)
		}
	}
	if got := strings.Join(counted, ", "); got != "grace 1024, hold 0, unregistered 0, abandoned 0, rewritten 70" {
		t.Errorf("status counts %s", got)
	}
	sh.run(t, "", "status").expect(t, 0, "reaper list --reason rewritten")
	sh.run(t, "", "list --reason hold").expect(t, 0, `hold "h1" stands`, "t1/held")
	sh.run(t, "", "list --limit 1").expect(t, 0, "1 listed. Now matching: 3, with 1.0 KiB declared.")
	sh.run(t, "", "list --reason grace --csv").expect(t, 0, "t1,file,'=1+1,main,")
	for flags, cause := range map[string]string{
		"list --reason hodl": "hold", "list --file held": "tenant", "list --tenant=": "empty", "list --csv --json": "both",
		"report": "since", "report --since 1d --within 0s": "above zero", "report --since 1d --tenant *": "tenant",
	} {
		sh.run(t, "", flags).expect(t, exitUsage, cause)
	}

	type document struct {
		consumer.Report
		Late []store.LateDeletion `json:"late"`
	}
	const ever = "report --since 2019-01-01T00:00:00Z "
	r := parse[document](t, sh.run(t, "", ever+"--within 30d --json").expect(t, exitRefused).stdout)
	r.Total.Measured = 0
	want := store.Account{Asked: 6, Finished: 1, Open: 3, Kept: 1, Abandoned: 1, Late: 1, Reclaimed: store.Reclaimed{Declared: 5}}
	if r.Total != want || len(r.Tenants) != 2 || len(r.Late) != 1 || r.Late[0].Name != "copied" {
		t.Errorf("got %+v", r)
	}
	sh.run(t, "", "report --since 1h --within 30d").expect(t, 0, "None took", "DECLARED BYTES")
	sh.run(t, "", ever+"--within 1ms --tenant t2").expect(t, exitRefused, "lost", "abandoned", "bare")
	table := sh.run(t, "", ever+"--within 1ms --tenant t1 --csv").expect(t, exitRefused, "'=1+1").stdout
	if records, err := csv.NewReader(strings.NewReader(table)).ReadAll(); err != nil || len(records) != 6 {
		t.Errorf("got %q, %v", records, err)
	}
	_, err = db.Exec(`UPDATE reaper.horizon SET before = now() - interval '2h'`)
	must(t, err)
	sh.run(t, "", "report --since 3h").expect(t, 0, "is pruned")
	if out := sh.run(t, "", "report --since 1h").expect(t, 0).stdout; strings.Contains(out, "is pruned") {
		t.Errorf("got %s", out)
	}
}
