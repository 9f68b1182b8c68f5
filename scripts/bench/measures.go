package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// measure is what -only selects: some rows, and the sides that they need.
type measure struct {
	name  string
	sides []*side
	rows  func(options, results) []row
}

var measures = []measure{
	{"unique", []*side{bare, unique}, func(_ options, r results) []row {
		return []row{r.speed("`unique_keys` beside bare `DeleteObjects`", unique, bare)}
	}},
	{"rewritten", []*side{bare, rewritten}, func(_ options, r results) []row {
		return []row{r.speed("The `rewritten` check beside bare `DeleteObjects`", rewritten, bare)}
	}},
	{"default", []*side{bareChecked, rewritten}, func(_ options, r results) []row {
		return []row{r.speed("Default settings beside bare `HEAD`s and deletes", rewritten, bareChecked)}
	}},
	{"cloud", []*side{bareCloud, cloud}, cloudRows},
	{"cloud-hls", []*side{bareCloudHLS, cloudHLS}, cloudHLSRows},
	{"throttled", []*side{throttledInFlight, throttledRate}, throttledRows},
	{"peers", []*side{unique, rclone, mc, s5cmd}, func(_ options, r results) []row {
		return []row{
			r.speed("Beside `rclone delete`", unique, rclone),
			r.speed("Beside `mc rm --recursive`", unique, mc),
			r.speed("Beside `s5cmd rm`", unique, s5cmd),
		}
	}},
	{"river", []*side{unique, riverJobs}, func(_ options, r results) []row {
		return []row{r.speed(fmt.Sprintf("Beside River: %d workers, one job a file, single deletes", riverWorkers), unique, riverJobs)}
	}},
	{"scaling", []*side{oneProcess, twoProcesses, fourProcesses}, func(_ options, r results) []row {
		return []row{
			r.speed("2 processes beside 1, at 2 ms a key and `purge.concurrency: 1` †", twoProcesses, oneProcess),
			r.speed("4 processes beside 1, the same †", fourProcesses, oneProcess),
		}
	}},
	{"tenfold", []*side{bare, unique, bareLarge, uniqueLarge}, tenfoldRows},
	{"large", []*side{bareLarge, uniqueLarge, rewrittenLarge}, func(_ options, r results) []row {
		return []row{
			r.speed("Ten times the files: `unique_keys` beside bare `DeleteObjects`", uniqueLarge, bareLarge),
			r.speed("Ten times the files: the `rewritten` check beside bare `DeleteObjects`", rewrittenLarge, bareLarge),
		}
	}},
	{"waiting", []*side{unique, crowdedMinIO, ceiling, crowdedCeiling}, func(o options, r results) []row {
		return []row{
			r.speed(fmt.Sprintf("With %d cleanups waiting, beside none", o.waitingCount()), crowdedMinIO, unique),
			r.speed("The same, against a store that answers at once †", crowdedCeiling, ceiling),
		}
	}},
	{"answers", []*side{answering}, answerRows},
	{"fairness", []*side{flooded}, func(o options, r results) []row {
		return []row{
			r.lateness(fmt.Sprintf("One tenant's deletion behind another's %d due cleanups, at 2 ms a key †", o.floodCount()),
				func(s sample) overtaking { return s.inQueue }),
			// A purge waits for every earlier event, so this one measures intake's lag.
			{measure: "The same, with no grace and those events still unread in the stream †",
				result: fmt.Sprintf("%.1f s", r.medianBy(flooded, lateInStream).inStream.late.Seconds())},
		}
	}},
	{"intake", []*side{intake}, func(_ options, r results) []row {
		return []row{{measure: "Intake alone", result: fmt.Sprintf("%.0f events/s", r.median(intake).filesPerSecond()), detail: r.times(intake)}}
	}},
	{"ceiling", []*side{ceiling}, func(_ options, r results) []row {
		files := r.median(ceiling).filesPerSecond()
		return []row{{
			measure: "The pipeline against a store that answers at once †",
			result:  fmt.Sprintf("%.0f files/s, %.0f objects/s", files, files*float64(len(suffixes))), detail: r.times(ceiling),
		}}
	}},
	{"released", []*side{releasedCeiling, ceiling}, releasedRows},
	{"bytes", []*side{releasedStored, stored}, storedRows},
	{"released-minio", []*side{releasedUnique, unique, releasedRewritten, rewritten}, releasedMinIORows},
	{"costs", []*side{uniqueCosts, rewrittenCosts}, func(_ options, r results) []row {
		return append(costRows("`unique_keys`", r.median(uniqueCosts)), costRows("the `rewritten` check", r.median(rewrittenCosts))...)
	}},
}

func measureNames() string {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	return strings.Join(names, ", ")
}

func choose(only string) ([]measure, error) {
	if only == "" {
		return measures, nil
	}
	var chosen []measure
	for name := range strings.SplitSeq(only, ",") {
		i := slices.IndexFunc(measures, func(m measure) bool { return m.name == name })
		if i < 0 {
			return nil, fmt.Errorf("-only: %q is not a measure; choose from %s", name, measureNames())
		}
		chosen = append(chosen, measures[i])
	}
	return chosen, nil
}

// speed says how many times as fast as other a side is.
func (r results) speed(title string, s, other *side) row {
	ratio := r.median(s).filesPerSecond() / r.median(other).filesPerSecond()
	return figure(title, ratio, "×", r.times(s)+" beside "+r.times(other))
}

// times gives the median, and the range if there were several runs.
func (r results) times(s *side) string {
	text := fmt.Sprintf("%.2f s", r.median(s).took.Seconds())
	if len(r[s]) == 1 {
		return text
	}
	var all []float64
	for _, one := range r[s] {
		all = append(all, one.took.Seconds())
	}
	return fmt.Sprintf("%s (%.2f to %.2f)", text, slices.Min(all), slices.Max(all))
}

func tenfoldRows(_ options, r results) []row {
	peak := func(s *side) (most float64) {
		for _, one := range r[s] {
			most = max(most, one.peakMB)
		}
		return most
	}
	return []row{
		figure("Ten times the files: time",
			r.median(uniqueLarge).took.Seconds()/r.median(unique).took.Seconds(), "×", r.times(uniqueLarge)+" beside "+r.times(unique)),
		figure("Ten times the files: time of bare `DeleteObjects`, for comparison",
			r.median(bareLarge).took.Seconds()/r.median(bare).took.Seconds(), "×", r.times(bareLarge)+" beside "+r.times(bare)),
		figure("Ten times the files: peak resident memory",
			peak(uniqueLarge), " MB", fmt.Sprintf("the highest of all runs; %.0f MB at the usual size", peak(unique))),
	}
}

func lateInStream(s sample) time.Duration { return s.inStream.late }

func (r results) lateness(title string, of func(sample) overtaking) row {
	o := of(r.medianBy(flooded, func(s sample) time.Duration { return of(s).late }))
	return figure(title, o.late.Seconds(), " s", fmt.Sprintf("%d files of the other tenant were still to purge", o.passed))
}

func costRows(with string, s sample) []row {
	perThousand := func(n int) string { return fmt.Sprintf("%.1f", float64(n)*1000/float64(s.files)) }
	var total int
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(s.requests)) {
		total += s.requests[kind]
		kinds = append(kinds, perThousand(s.requests[kind])+" "+kind)
	}
	return []row{
		{measure: "Storage requests for 1,000 files, with " + with, result: perThousand(total), detail: strings.Join(kinds, ", ")},
		{measure: "SQL statements for 1,000 files, with " + with, result: perThousand(s.statements), detail: "counting `BEGIN`, `COMMIT` and polls"},
	}
}
