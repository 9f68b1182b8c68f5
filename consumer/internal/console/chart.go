package console

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// The SVG has no viewBox. Heights are pixels and widths are shares, so the bars stretch and the text keeps its size.
const (
	baseline   = 168
	plotHeight = 144
	gridSteps  = 4
	// leastBar keeps one cleanup visible beside a million.
	leastBar = 2
)

// maxBars is how many labels fit side by side on a phone.
const maxBars = 10

// chart is one bar for each day, or for several.
type chart struct {
	Name, Title, Period, Empty string
	// Measure says what a bar's height is. Sum is Total as a reader sees it.
	Measure, Sum string
	Total        int64
	Ticks        []tick
	Bars         []bar
}

type tick struct {
	Y     int64
	Label string
}

type bar struct {
	Today bool
	// Label is the short form of Value. Days names what the bar covers, which Upper and Lower shorten.
	Label, Value        string
	Days, Upper, Lower  string
	Left, Middle, Width string
	Top, Height         int64
}

// scale is the distance between grid lines, and how to write a value briefly and in full.
type scale struct {
	step        int64
	short, full func(int64) string
}

func highest(days []store.Day) (count int64) {
	for _, d := range days {
		count = max(count, d.Count)
	}
	return count
}

// charts draws both on one scale, so that their bars compare.
// Due has a bar more, for parts of its first and last days.
func charts(a handlers.Activity) (purged, due chart) {
	const measure = "Cleanups a day, UTC"
	counts := scale{gridStep(highest(slices.Concat(a.Purged, a.Due))), short, humanize.Comma}
	purged = chart{Name: "purged", Title: "Purged", Measure: measure, Empty: "Nothing was purged",
		Period: fmt.Sprintf("last %d days", len(a.Purged))}
	due = chart{Name: "due", Title: "Falling due", Measure: measure, Empty: "Nothing falls due",
		Period: fmt.Sprintf("next %d days", len(a.Purged))}
	purged.draw(a.Purged, counts)
	purged.Bars[len(a.Purged)-1].markToday()
	due.draw(a.Due, counts)
	due.Bars[0].markToday()
	return purged, due
}

func (b *bar) markToday() { b.Today, b.Upper = true, "Today" }

// reclaimedCharts draws the two measures of so many days on one scale.
// The last bar may cover fewer days than the others.
func reclaimedCharts(reclaimed []store.ReclaimedDay, since time.Time, days int) (measured, declared chart) {
	// Sizes are the senders' own, and may be absurd. Ten bars of this height still add up.
	const most = 1 << 59
	daysPerBar := (days + maxBars - 1) / maxBars
	var seen []store.Day
	for first := 0; first < days; first += daysPerBar {
		seen = append(seen, store.Day{Date: since.AddDate(0, 0, first)})
	}
	given := slices.Clone(seen)
	for _, d := range reclaimed {
		i := min(int(d.Date.Sub(since)/day)/daysPerBar, len(seen)-1)
		seen[i].Count += min(d.Measured, most-seen[i].Count)
		given[i].Count += min(d.Declared, most-given[i].Count)
	}

	bytes, unit := byteScale(highest(slices.Concat(seen, given)))
	draw := func(name, title string, sums []store.Day) chart {
		c := chart{Name: name, Title: title, Period: "last " + english.Plural(days, "day", ""),
			Measure: unit + " a day, UTC", Empty: "No bytes"}
		c.draw(sums, bytes)
		if daysPerBar > 1 {
			c.Measure = fmt.Sprintf("%s in %d days, UTC", unit, daysPerBar)
			for i, sum := range sums {
				c.Bars[i].Days = "from " + c.Bars[i].Days
				c.Bars[i].Upper = sum.Date.Format("Jan")
			}
		}
		c.Title += " " + c.Sum
		return c
	}
	return draw("purged", "Reclaimed, measured:", seen), draw("due", "Reclaimed, declared:", given)
}

// byteScale counts in the largest unit of which the highest bar has one.
func byteScale(top int64) (s scale, unitName string) {
	unit, names := int64(1), []string{"Bytes", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for top/unit >= 1024 && len(names) > 1 {
		unit, names = unit*1024, names[1:]
	}
	inUnits := func(n int64) string {
		value := float64(n) / float64(unit)
		switch {
		case value >= 10:
			return strconv.Itoa(int(value))
		case n > 0 && value < 0.1:
			return "<0.1"
		}
		return humanize.FtoaWithDigits(value, 1)
	}
	return scale{gridStep((top+unit-1)/unit) * unit, inUnits, size}, names[0]
}

func (c *chart) draw(days []store.Day, s scale) {
	for i := range int64(gridSteps + 1) {
		c.Ticks = append(c.Ticks, tick{baseline - i*plotHeight/gridSteps, s.short(i * s.step)})
	}
	share := func(columns float64) string { return fmt.Sprintf("%.2f%%", 100*columns/float64(len(days))) }
	for i, d := range days {
		height := int64(float64(d.Count) * plotHeight / float64(s.step*gridSteps))
		if d.Count > 0 {
			height = max(height, leastBar)
		}
		date := d.Date.UTC()
		c.Total += d.Count
		c.Bars = append(c.Bars, bar{
			Label: s.short(d.Count), Value: s.full(d.Count),
			Days: date.Format(time.DateOnly), Upper: date.Format("Mon"), Lower: date.Format("2"),
			Top: baseline - height, Height: height,
			Left: share(float64(i) + 0.2), Middle: share(float64(i) + 0.5), Width: share(0.6),
		})
	}
	c.Sum = s.full(c.Total)
}

// gridStep is the least round number whose top line reaches top.
func gridStep(top int64) int64 {
	for power := int64(1); ; power *= 10 {
		for _, digit := range []int64{1, 2, 3, 4, 5} {
			if digit*power*gridSteps >= top {
				return digit * power
			}
		}
	}
}

// short writes a count in at most four characters, which fit over a bar on a phone.
func short(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	value, prefix := humanize.ComputeSI(float64(n))
	if value >= 10 {
		return strconv.Itoa(int(value)) + prefix
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + prefix
}
