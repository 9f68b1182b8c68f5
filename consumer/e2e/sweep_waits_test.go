package e2e

import (
	"maps"
	"testing"

	"github.com/reaper/reaper/handlers"
)

func TestSweepsDryRunShowsWhatAHoldWouldStop(t *testing.T) {
	w := sweepWorld(t)
	w.bucket.Put("t1/free", "t2/held")
	w.bucket.StartMultipart("t1/free", 1)
	w.bucket.StartMultipart("t2/held", 1)
	w.start()
	w.publish("hold.placed", `"tenant_id":"t2","hold_id":"h"`)
	w.applied()

	operator := w.operator()
	request := handlers.Sweep{Bucket: w.bucket.Name, MaxShare: 1}
	for name, sweep := range map[string]func() (handlers.SweepResult, error){
		"orphans": func() (handlers.SweepResult, error) { return operator.SweepOrphans(t.Context(), request) },
		"uploads": func() (handlers.SweepResult, error) { return operator.SweepUploads(t.Context(), request) },
	} {
		var r handlers.SweepResult
		w.await("both "+name+" are old", func() bool {
			var err error
			r, err = sweep()
			w.must(err)
			return r.Candidates == 2
		})
		waits := map[string]string{}
		for _, f := range r.Sample {
			waits[f.Key] = f.WaitsFor
		}
		if !maps.Equal(waits, map[string]string{"t1/free": "", "t2/held": "hold"}) {
			t.Errorf("%s wait for %v", name, waits)
		}
		if !maps.Equal(r.WouldWait, map[string]int{"hold": 1}) {
			t.Errorf("of the %s, %v would wait", name, r.WouldWait)
		}
	}
	w.want("0", `SELECT count(*) FROM reaper.cleanups`)
}
