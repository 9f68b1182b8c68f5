package state

import (
	"slices"
	"sort"
	"time"

	"github.com/reaper/reaper/store"
)

// window is a period, both ends included, whose deletions one event takes back.
type window struct {
	from, until time.Time
	end         *store.Fact
}

// endWithin ends each deletion by the earliest event whose window it lies in.
// timeOf gives the time that counts for a deletion, or false if no window can end it.
func endWithin(windows []window, all []span, timeOf func(*store.Fact) (time.Time, bool)) {
	if len(windows) == 0 {
		return
	}
	type point struct {
		at   time.Time
		span *span
	}
	var points []point
	for i, s := range all {
		if at, ok := timeOf(s.deletion); ok {
			points = append(points, point{at, &all[i]})
		}
	}
	slices.SortFunc(points, func(a, b point) int { return a.at.Compare(b.at) })
	slices.SortStableFunc(windows, func(a, b window) int { return compareEnds(a.end, b.end) })

	// The first window to reach a point is its best, so no point is visited twice.
	left := newUnvisited(len(points))
	for _, w := range windows {
		first := sort.Search(len(points), func(i int) bool { return !points[i].at.Before(w.from) })
		for i := left.from(first); i < len(points) && !points[i].at.After(w.until); i = left.from(i) {
			points[i].span.endAt(w.end)
			left.visit(i)
		}
	}
}

// unvisited skips the positions that were visited. An unvisited position holds
// itself, and a visited one a later position to try.
type unvisited []int

func newUnvisited(positions int) unvisited {
	u := make(unvisited, positions+1)
	for i := range u {
		u[i] = i
	}
	return u
}

func (u unvisited) visit(i int) { u[i] = i + 1 }

// from returns the first unvisited position from i on, and shortens the way there for the next call.
func (u unvisited) from(i int) int {
	for u[i] != i {
		u[i] = u[u[i]]
		i = u[i]
	}
	return i
}
