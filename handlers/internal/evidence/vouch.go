package evidence

import (
	"context"
	"slices"
	"time"

	"github.com/reaper/reaper/store"
)

// patience is how long a purge waits for a new position before it frees its worker.
const patience = 3 * time.Second

// Reach waits up to patience for intake to apply every event that a position
// covers. Given the zero position, it takes a new one. It returns the position
// to ask about next time and, unless that is reached, what is not applied yet.
type Reach = func(ctx context.Context, from store.Position, patience time.Duration) (to store.Position, behind string, err error)

// Vouch adds to claimed subjects' evidence who names their keys, and which keys
// nobody can. It asks in the order in which protection is handed on: an
// application passes a key from a pin to a row, then to the outbox, the stream,
// and at last Reaper's record. So a key that is protected throughout is seen somewhere.
//
// It must follow the claim's commit. A pin then either sees the claim's
// tombstones or is seen here. And of two last references that go at once, at
// least the later asker sees both claimed, and frees the blob.
func (c *Collector) Vouch(ctx context.Context, subjects []*Subject, since time.Time, reach Reach) error {
	places := make([][]store.Place, len(subjects))
	for i, s := range subjects {
		places[i] = s.places()
	}
	refs, err := c.askApplication(ctx, slices.Concat(places...), since)
	if err != nil {
		return err
	}
	for i, s := range subjects {
		s.await(refs, places[i])
	}
	behind, err := reachAll(ctx, subjects, reach, patience)
	if err != nil {
		return err
	}
	if err := c.askRecord(ctx, refs); err != nil {
		return err
	}
	for i, s := range subjects {
		e := *s.Evidence
		e.Behind = behind[s]
		e.Vouched = make(map[store.Place]bool, len(places[i]))
		for _, p := range places[i] {
			refs.note(&e, p, 0)
			_, covered := slices.BinarySearch(s.Awaited.Names, refs.hashes[p])
			e.Vouched[p] = covered && s.Awaited.Reached
		}
		if err := c.noteOpenUpload(ctx, s, &e); err != nil {
			return err
		}
		s.Evidence = &e
	}
	return nil
}

// places lists the artifacts and the listed keys that the subject's evidence speaks for.
func (s *Subject) places() []store.Place {
	places := make([]store.Place, 0, len(s.Evidence.Sightings))
	for _, sighting := range s.Evidence.Sightings {
		places = append(places, sighting.Place)
		if sighting.Prefix {
			for _, o := range sighting.Objects {
				places = append(places, sighting.PlaceOf(o))
			}
		}
	}
	return places
}

// await chooses the position that must be reached. An earlier one serves for the
// keys that were free before it and still are. One that was waited for is used
// even if it covers only some, so that a steady flood cannot starve the purge.
func (s *Subject) await(refs *References, places []store.Place) {
	var free []int64
	for _, p := range places {
		if refs.failed[p.Bucket] == nil && !refs.Of(p, 0).InUse() {
			free = append(free, refs.hashes[p])
		}
	}
	slices.Sort(free)
	if earlier := s.Awaited; earlier != nil {
		covered := slices.DeleteFunc(slices.Clone(free), func(hash int64) bool {
			_, found := slices.BinarySearch(earlier.Names, hash)
			return !found
		})
		if len(covered) == len(free) || len(covered) > 0 && !earlier.Reached {
			s.Awaited = &store.Awaited{Position: earlier.Position, Names: covered, Reached: earlier.Reached}
			return
		}
	}
	s.Awaited = &store.Awaited{Names: free}
}

// StillBehind asks about the positions that subjects stored in an earlier
// attempt, and says for each that is not reached what intake has yet to apply.
func StillBehind(ctx context.Context, subjects []*Subject, reach Reach) (map[*Subject]string, error) {
	waiting := slices.DeleteFunc(slices.Clone(subjects), func(s *Subject) bool { return s.Awaited == nil })
	behind, err := reachAll(ctx, waiting, reach, 0)
	for _, s := range waiting {
		// Only Vouch may count it as used.
		s.Awaited.Reached = false
	}
	return behind, err
}

// reachAll asks once about each distinct position. Subjects that have none share a new one.
func reachAll(ctx context.Context, subjects []*Subject, reach Reach, patience time.Duration) (map[*Subject]string, error) {
	type answer struct {
		position store.Position
		behind   string
	}
	answers := map[int64]answer{}
	behind := map[*Subject]string{}
	giveUp := time.Now().Add(patience)
	for _, s := range subjects {
		if s.Awaited.Reached {
			continue
		}
		taken := s.Awaited.Position.At.UnixMicro()
		a, asked := answers[taken]
		if !asked {
			var err error
			a.position, a.behind, err = reach(ctx, s.Awaited.Position, max(0, time.Until(giveUp)))
			if err != nil {
				return nil, err
			}
			answers[taken] = a
		}
		s.Awaited = &store.Awaited{Position: a.position, Names: s.Awaited.Names, Reached: a.behind == ""}
		if a.behind != "" {
			behind[s] = a.behind
		}
	}
	return behind, nil
}
