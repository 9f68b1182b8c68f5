package cli

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reaper/reaper/handlers"
)

// race starts the second command after a delay, or once the first has ended.
func (n tenant) race(first, second string, delay time.Duration) map[string]outcome {
	run := func(command string) outcome { return n.sh.run(n.t, "", command+" --apply --json --tenant "+n.id) }
	var early outcome
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		early = run(first)
	}()
	select {
	case <-ended:
	case <-time.After(delay):
	}
	late := run(second)
	<-ended
	return map[string]outcome{first: early, second: late}
}

func TestPurgeRacingARestoreNeverDeletesTheRestoredFile(t *testing.T) {
	t.Parallel()
	sh, bucket, _ := services(t)
	sh.awaitReady(t, sh.start(t, "run"))
	const files = 20
	// Each tenant's restore starts this many milliseconds after its purge. The outer two do not overlap.
	delays := []time.Duration{-60_000, -20, 0, 100, 500, 800, 1000, 1100, 1300, 1600, 60_000}
	tenants := make([]tenant, len(delays))
	for i := range delays {
		tenants[i] = tenant{t, sh, fmt.Sprint("t", i)}
		var keys, deletions []string
		for f := range files {
			keys = append(keys, fmt.Sprintf("t%d/%d", i, f))
			deletions = append(deletions, fmt.Sprintf(`"file_id":%d,"key":%q`, f, keys[f]))
		}
		bucket.Put(keys...)
		tenants[i].publish("file.deleted", deletions...)
	}
	db := sh.database(t)
	awaitValue(t, db, fmt.Sprint(files*len(delays)), `SELECT count(*) FROM reaper.cleanups`)

	results := make([]map[string]outcome, len(delays))
	var racing sync.WaitGroup
	for i, delay := range delays {
		first, second := "purge", "restore"
		if delay < 0 {
			first, second = second, first
		}
		racing.Go(func() { results[i] = tenants[i].race(first, second, delay.Abs()*time.Millisecond) })
	}
	racing.Wait()
	awaitValue(t, db, "0", `SELECT count(*) FROM reaper.cleanups`)

	stored, seen := bucket.Keys(), map[string]int{}
	for i, n := range tenants {
		said := map[string]handlers.StepOutcome{}
		for command, o := range results[i] {
			if o.code != 0 && o.code != exitRefused {
				t.Fatalf("%s: %+v", command, o)
			}
			for line := range strings.Lines(o.stdout) {
				step := parse[handlers.OrderStep](t, line)
				said[command+step.Name] = step.Outcome
			}
		}
		for f := range files {
			restore, purge := said[fmt.Sprint("restore", f)], said[fmt.Sprint("purge", f)]
			seen[fmt.Sprintf("restore: %q, purge: %q", restore, purge)]++
			has := slices.Contains(stored, fmt.Sprint(n.id, "/", f))
			// A command says nothing of a file that the other had finished with before it was selected.
			restored := has && restore == handlers.StepRestored && (purge == "" || purge == handlers.StepTooLate)
			purged := !has && purge == handlers.StepPurged && (restore == "" || restore == handlers.StepTooLate)
			if !restored && !purged {
				t.Errorf("file %d of %s: restore said %q and purge %q; in the bucket: %t", f, n.id, restore, purge, has)
			}
		}
	}
	t.Log(seen)
	if len(stored) < files || len(stored) > files*(len(delays)-1) {
		t.Errorf("one command always won: %v", seen)
	}
	tenants[len(tenants)-1].want("restore --file 0", exitRefused, "0 too_late")
}
