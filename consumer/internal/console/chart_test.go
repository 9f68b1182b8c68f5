package console

import (
	"testing"
	"time"

	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

func TestBarsShareAScaleAndStayVisible(t *testing.T) {
	purged, due := charts(handlers.Activity{
		Purged: []store.Day{{Count: 0}, {Count: 1}, {Count: 1_000_000}},
		Due:    []store.Day{{Count: 2_000_000}},
	})
	for i, want := range []int64{0, leastBar, plotHeight / 2} {
		if b := purged.Bars[i]; b.Height != want || b.Top+b.Height != baseline || b.Today != (i == 2) {
			t.Errorf("bar %d is %+v, want height %d", i, b, want)
		}
	}
	if top, b := purged.Ticks[gridSteps], due.Bars[0]; top.Label != "2M" || top.Y != b.Top || !b.Today {
		t.Errorf("the top line is %+v, and the highest bar %+v", top, b)
	}
}

func TestShortCounts(t *testing.T) {
	for n, want := range map[int64]string{0: "0", 999: "999", 1000: "1k", 1260: "1.3k", 9990: "10k", 999_999: "999k", 1_500_000: "1.5M"} {
		if got := short(n); got != want {
			t.Errorf("%d is %q, want %q", n, got, want)
		}
	}
}

func TestReclaimedDaysAreGroupedIntoBars(t *testing.T) {
	since := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	on := func(days int, measured, declared int64) store.ReclaimedDay {
		return store.ReclaimedDay{Date: since.AddDate(0, 0, days), Reclaimed: store.Reclaimed{Measured: measured, Declared: declared}}
	}
	measured, declared := reclaimedCharts([]store.ReclaimedDay{on(0, 1<<20, 0), on(2, 1<<19, 0), on(3, 1, 0), on(29, 0, 4<<20)}, since, 30)
	if b := measured.Bars; len(b) != 10 || b[0].Label != "1.5" || b[1].Label != "<0.1" || measured.Measure != "MiB in 3 days, UTC" {
		t.Errorf("measured is %+v", measured)
	}
	if b := declared.Bars[9]; b.Height != plotHeight || b.Days != "from 2030-01-28" || declared.Sum != "4.0 MiB" {
		t.Errorf("declared is %+v", declared)
	}
}

func TestSevenDaysFromNowTouchEightDates(t *testing.T) {
	var due []store.Day
	for i := range 8 {
		due = append(due, store.Day{Date: time.Date(2026, 3, 2+i, 0, 0, 0, 0, time.UTC), Count: 1})
	}
	_, c := charts(handlers.Activity{Purged: make([]store.Day, 7), Due: due})
	first, last := c.Bars[0], c.Bars[7]
	if c.Period != "next 7 days" || first.Upper+first.Lower != "Today2" || last.Upper+last.Lower != "Mon9" {
		t.Errorf("the period is %q, from %+v to %+v", c.Period, first, last)
	}
}
