package guard

import (
	"errors"
	"testing"
	"time"

	"github.com/reaper/reaper/store"
)

const tablesGrace = 30 * time.Hour

// leftoverOfTables is a leftover in a bucket with tables.
func leftoverOfTables() Case {
	c := free()
	c.Cleanup.Plan.Pass = store.Leftover
	for i := range c.Evidence.Sightings {
		c.Evidence.Sightings[i].UnusedGrace = tablesGrace
	}
	return c
}

func TestAKeptKeyGetsTheTablesGraceFromWhenItIsFoundUnused(t *testing.T) {
	c := leftoverOfTables()
	used, unused := Referrer{Queried: true}, Referrer{}
	for hour, step := range []struct {
		name           string
		primary, thumb Referrer
		err            error
		graceFromHour  int
	}{
		{"the first look", used, used, nil, 0},
		{"nothing new is unused", used, used, nil, 0},
		{"a failed query finds nothing unused", unused, unused, errors.New("no answer"), 0},
		{"one key is unused", used, unused, nil, 3},
		{"the other too", unused, unused, nil, 4},
		{"both still are", unused, unused, nil, 4},
		{"one is put back", used, unused, nil, 4},
		{"and goes again", unused, unused, nil, 7},
	} {
		c.Evidence.Referrers[primary], c.Evidence.Referrers[thumb], c.Evidence.Err = step.primary, step.thumb, step.err
		FollowUse(c.Cleanup, c.Evidence, now.Add(time.Duration(hour)*time.Hour))
		want := now.Add(time.Duration(step.graceFromHour)*time.Hour + tablesGrace)
		if !c.Cleanup.Deadline.Equal(want) {
			t.Errorf("%s: the deadline is %v, want %v", step.name, c.Cleanup.Deadline, want)
		}
	}
}

func TestAKeyThatIsFreedAfterTheClaimStillGetsItsGrace(t *testing.T) {
	for _, test := range []struct {
		usedAtClaim bool
		want        Action
	}{{true, Keep}, {false, Delete}} {
		c := leftoverOfTables()
		c.Evidence.Referrers[thumb] = Referrer{Queried: test.usedAtClaim}
		FollowUse(c.Cleanup, c.Evidence, now.Add(-tablesGrace))
		c.Cleanup.Progress.ClaimedAt = now
		delete(c.Evidence.Referrers, thumb)
		c.Evidence.Sightings[1].UniqueKeys = true
		if got := Decide(c).Verdicts[1]; got.Place != thumb || got.Action != test.want {
			t.Errorf("in use at the claim: %t: got %+v", test.usedAtClaim, got)
		}
	}
}
