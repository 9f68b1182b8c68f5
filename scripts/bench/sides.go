package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// trial is one run of a side, from seeding to the check of the bucket.
type trial func(context.Context, *bench) (sample, error)

// side is one way of deleting the workload.
type side struct {
	name    string
	run     trial
	untimed bool // it only counts, so one run is enough
}

var (
	bare           = &side{name: "bare DeleteObjects", run: bareDeletes(1)}
	unique         = &side{name: "unique_keys", run: onMinIO(setup{}, 1)}
	rewritten      = &side{name: "rewritten check", run: onMinIO(setup{checkWrites: true}, 1)}
	bareLarge      = &side{name: "bare DeleteObjects, tenfold", run: bareDeletes(10)}
	uniqueLarge    = &side{name: "unique_keys, tenfold", run: onMinIO(setup{}, 10)}
	rewrittenLarge = &side{name: "rewritten check, tenfold", run: onMinIO(setup{checkWrites: true}, 10)}
	rclone         = &side{name: "rclone delete", run: rcloneDelete}
	mc             = &side{name: "mc rm", run: mcRemove}
	s5cmd          = &side{name: "s5cmd rm", run: s5cmdRemove}
	riverJobs      = &side{name: "River", run: riverQueue}
	oneProcess     = &side{name: "1 process", run: storageBound(1)}
	twoProcesses   = &side{name: "2 processes", run: storageBound(2)}
	fourProcesses  = &side{name: "4 processes", run: storageBound(4)}
	ceiling        = &side{name: "instant store", run: onImitation(setup{}, 0)}
	crowdedMinIO   = &side{name: "unique_keys, cleanups waiting", run: waitingOnMinIO}
	crowdedCeiling = &side{name: "instant store, cleanups waiting", run: waitingOnImitation}
	answering      = &side{name: "status, audit and explain", run: answers}
	flooded        = &side{name: "behind a flood", run: fairness}
	intake         = &side{name: "intake alone", run: intakeAlone}
	uniqueCosts    = &side{name: "costs, unique_keys", run: costs(setup{}), untimed: true}
	rewrittenCosts = &side{name: "costs, rewritten check", run: costs(setup{checkWrites: true}), untimed: true}
)

// sample is what one run measured. A side fills the fields that it has.
type sample struct {
	files             int
	took              time.Duration
	peakMB            float64
	cpu               map[string]float64
	inStream, inQueue overtaking
	requests          map[string]int
	traffic           traffic
	statements        int
	storedBytes       int64
	answers           map[string]time.Duration
}

func (s sample) filesPerSecond() float64 { return float64(s.files) / s.took.Seconds() }

// ownCPU is the time that Reaper and Postgres spent.
func (s sample) ownCPU() time.Duration {
	return time.Duration((s.cpu["reaper"] + s.cpu["postgres"]) * float64(time.Second))
}

func (s sample) describe(verbose bool) string {
	text := fmt.Sprintf("%7.2f s", s.took.Seconds())
	if s.files > 0 {
		text += fmt.Sprintf(" %6.0f files/s", s.filesPerSecond())
	} else if s.answers == nil {
		text += fmt.Sprintf("  late by %.2f s and %.2f s", s.inStream.late.Seconds(), s.inQueue.late.Seconds())
	}
	if s.peakMB > 0 {
		text += fmt.Sprintf(" %4.0f MB", s.peakMB)
	}
	if verbose && s.traffic.peak > 0 {
		text += fmt.Sprintf("  %v, %d refused, up to %d in flight", s.traffic.requests, s.traffic.refused, s.traffic.peak)
	}
	if verbose && s.cpu != nil {
		text += "  CPU seconds:"
		for _, name := range slices.Sorted(maps.Keys(s.cpu)) {
			if s.cpu[name] > 0.005 {
				text += fmt.Sprintf(" %s %.2f", name, s.cpu[name])
			}
		}
	}
	return text
}

type results map[*side][]sample

// medianBy returns the middle run; of an even number, the worse of the two.
func (r results) medianBy(s *side, value func(sample) time.Duration) sample {
	runs := slices.SortedFunc(slices.Values(r[s]), func(a, b sample) int { return cmp.Compare(value(a), value(b)) })
	return runs[len(runs)/2]
}

func (r results) median(s *side) sample {
	return r.medianBy(s, func(s sample) time.Duration { return s.took })
}
