package evidence

import (
	"context"
	"slices"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// FindReferrers adds to each subject's evidence who names its artifacts. It is
// for a cleanup that is not claimed: it vouches for nothing.
func (c *Collector) FindReferrers(ctx context.Context, subjects []*Subject, since time.Time) error {
	var places []store.Place
	for _, s := range subjects {
		for _, sighting := range s.Evidence.Sightings {
			places = append(places, sighting.Place)
		}
	}
	refs, err := c.References(ctx, places, since)
	if err != nil {
		return err
	}
	for _, s := range subjects {
		e := *s.Evidence
		e.Referrers = nil
		// Until its claim, an item's own references are the ones being given up.
		var own int64
		if s.Plan.Pass == store.Main && !s.Claimed() {
			own = s.ItemID
		}
		for _, sighting := range e.Sightings {
			refs.note(&e, sighting.Place, own)
		}
		if err := c.noteOpenUpload(ctx, s, &e); err != nil {
			return err
		}
		s.Evidence = &e
	}
	return c.notePurges(ctx, subjects)
}

// note adds the answer about one place to evidence that is being made.
func (r *References) note(e *guard.Evidence, p store.Place, own int64) {
	if e.Err == nil {
		e.Err = r.failed[p.Bucket]
	}
	addReferrer(e, p, r.Of(p, own))
}

func addReferrer(e *guard.Evidence, p store.Place, who guard.Referrer) {
	if !who.Any() {
		return
	}
	if e.Referrers == nil {
		e.Referrers = map[store.Place]guard.Referrer{}
	}
	who.Add(e.Referrers[p])
	e.Referrers[p] = who
}

// noteOpenUpload asks whether an upload that a sweep found has been reported as open since.
func (c *Collector) noteOpenUpload(ctx context.Context, s *Subject, e *guard.Evidence) error {
	for _, sighting := range e.Sightings {
		if sighting.Role != store.Multipart || !s.Plan.Swept {
			continue
		}
		open, err := c.DB.OpenUploadNames(ctx, sighting.Name())
		if err != nil {
			return err
		}
		addReferrer(e, sighting.Place, guard.Referrer{Uploading: open})
	}
	return nil
}

// notePurges lets a leftover wait while another cleanup is deleting its keys. It
// would otherwise take that one's object for a rewrite, and keep its own derivatives for good.
// Only a key that was seen in storage counts, or the leftovers of one key would wait for each other.
// The answer from before storage was asked counts too, as that purge may have finished since.
func (c *Collector) notePurges(ctx context.Context, subjects []*Subject) error {
	leftovers := slices.DeleteFunc(slices.Clone(subjects), func(s *Subject) bool {
		return s.Plan.Pass != store.Leftover || s.Claimed()
	})
	var hashes []int64
	for _, s := range leftovers {
		for _, sighting := range s.Evidence.Sightings {
			if sighting.Timed(&s.Plan) && !s.Evidence.Referrers[sighting.Place].Any() {
				hashes = append(hashes, sighting.Name())
			}
		}
	}
	if len(hashes) == 0 {
		return nil
	}
	slices.Sort(hashes)
	purging, err := c.DB.Purging(ctx, slices.Compact(hashes))
	if err != nil {
		return err
	}
	slices.Sort(purging)
	for _, s := range leftovers {
		if s.purging == nil {
			s.purging = map[store.Place]bool{}
		}
		for _, sighting := range s.Evidence.Sightings {
			if _, found := slices.BinarySearch(purging, sighting.Name()); found {
				s.purging[sighting.Place] = true
			}
			// FindReferrers has only just made this evidence, so nobody has seen it yet.
			addReferrer(s.Evidence, sighting.Place, guard.Referrer{Purging: s.purging[sighting.Place] && len(sighting.Objects) > 0})
		}
	}
	return nil
}
