package main

import (
	"maps"
	"slices"
	"sync"
)

// tally counts what happened, by name.
type tally[K ~string] struct {
	mu    sync.Mutex
	times map[K]int
}

func (t *tally[K]) add(name K) { t.addTimes(name, 1) }

func (t *tally[K]) addTimes(name K, times int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.times == nil {
		t.times = map[K]int{}
	}
	t.times[name] += times
}

func (t *tally[K]) counts() map[K]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.times)
}

// missing returns those of the names that never happened.
func (t *tally[K]) missing(names []K) []K {
	counts := t.counts()
	return slices.DeleteFunc(slices.Clone(names), func(name K) bool { return counts[name] > 0 })
}

func total[K comparable](counts map[K]int) (n int) {
	for _, count := range counts {
		n += count
	}
	return n
}
