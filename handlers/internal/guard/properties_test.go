package guard

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// randomCase has a plan of overlapping keys and prefixes, all old, free and vouched for.
func randomCase(r *rand.Rand) Case {
	c := free()
	c.Cleanup.Plan.Pass = pick(r, store.Main, store.Main, store.Late, store.Leftover)
	c.Cleanup.Progress.ClaimedAt = now
	var artifacts []store.Artifact
	for _, name := range []string{"t/a", "t/a/", "t/a/b", "t/a/b/", "t/c", "t/c/"} {
		p := store.Place{Bucket: "b", Key: name, Prefix: strings.HasSuffix(name, "/")}
		role := pick(r, store.Derivative, store.Output, "")
		if !p.Prefix {
			role = pick(r, role, store.Primary, store.Staging, store.Witness, store.Source)
		}
		if role != "" {
			artifacts = append(artifacts, as(role, p))
		}
	}
	c.plans(artifacts...)
	for i, a := range artifacts {
		if a.Prefix {
			c.holds(i, old(a.Key+"1"), old(a.Key+"b"), old(a.Key+"b/1"))
		}
	}
	return c
}

// addDoubt changes the case in one way that can only be a reason to keep.
func addDoubt(r *rand.Rand, c *Case) string {
	if len(c.Evidence.Sightings) == 0 {
		return "nothing"
	}
	i := r.IntN(len(c.Evidence.Sightings))
	s := &c.Evidence.Sightings[i]
	place := s.Place
	if len(s.Objects) > 0 && r.IntN(2) == 0 {
		place = s.PlaceOf(pick(r, s.Objects...))
	}
	kind := r.IntN(12)
	switch kind {
	case 0, 1, 2:
		if !c.Evidence.Vouched[place] {
			return "nothing" // learning who names it would be less doubt, not more
		}
		c.Evidence.Referrers[place] = pick(r, Referrer{ItemID: 1}, Referrer{Pinned: true}, Referrer{Queried: true})
	case 3, 4, 5:
		objects := slices.Clone(s.Objects)
		objects[r.IntN(len(objects))].Modified = now
		vouched := c.Evidence.Vouched
		c.Evidence.Vouched = map[store.Place]bool{}
		c.holds(i, objects...)
		c.Evidence.Vouched = vouched
	case 6, 7:
		delete(c.Evidence.Vouched, place)
	case 8:
		s.At = time.Time{}
	case 9:
		c.Cleanup.Progress.Used = append(c.Cleanup.Progress.Used, s.Place)
	case 10:
		c.Holds = []store.Hold{{Tenant: "t", ID: "h"}}
	default:
		c.Evidence.Err = errors.New("503")
	}
	return fmt.Sprint("doubt ", kind, " about ", place.Key)
}

func deletes(d Decision) []blob.Target {
	var targets []blob.Target
	for _, v := range d.Verdicts {
		if v.Action == Delete {
			targets = append(targets, v.Target)
		}
	}
	return targets
}

func TestMoreDoubtNeverDeletesMore(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 1))
	narrowed := 0
	for story := range 3000 {
		c := randomCase(r)
		before := deletes(Decide(c))
		for range 3 {
			doubt := addDoubt(r, &c)
			after := deletes(Decide(c))
			for _, target := range after {
				if !slices.Contains(before, target) {
					t.Fatalf("story %d: after %s, %v goes in %+v", story, doubt, target, c.Cleanup.Plan.Artifacts)
				}
			}
			if len(after) < len(before) {
				narrowed++
			}
			before = after
		}
	}
	if narrowed < 1000 {
		t.Fatalf("doubt kept something only %d times", narrowed)
	}
}

func TestADeleteHasEverythingItNeeds(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 2))
	checked := 0
	for story := range 3000 {
		c := randomCase(r)
		for range r.IntN(3) {
			addDoubt(r, &c)
		}
		d := Decide(c)
		sent := map[string]bool{}
		for _, v := range d.Verdicts {
			if v.Action != Delete {
				continue
			}
			checked++
			place := key(v.Target.Key)
			isSource := slices.Contains(c.Cleanup.Plan.Artifacts, as(store.Source, place))
			primaryNamed := slices.ContainsFunc(c.Cleanup.Plan.Artifacts, func(a store.Artifact) bool {
				return a.IsPrimary() && c.Evidence.Referrers[a.Place].Any()
			})
			for fault, found := range map[string]bool{
				"while the cleanup waits":      len(d.Waits) > 0,
				"without being vouched for":    !c.Evidence.Vouched[place],
				"although it is named":         c.Evidence.Referrers[place].Any(),
				"although it is a source":      isSource,
				"although its primary is kept": v.Role == store.Derivative && primaryNamed,
				"without a condition":          v.Target.ETag == "" && (v.Role == store.Primary || v.Role == store.Output),
				"twice":                        sent[place.Key],
			} {
				if found {
					t.Fatalf("story %d: %s goes %s: %s", story, place.Key, fault, said(d))
				}
			}
			sent[place.Key] = true
		}
	}
	if checked < 3000 {
		t.Fatalf("only %d deletes were checked", checked)
	}
}
