package evidence

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

const (
	// askingTime is for how long a collection begins requests, so that the first
	// answer is still fresh when the last has come.
	askingTime = 2 * time.Second
	// listedAtOnce is about how many listed objects one collection holds.
	listedAtOnce = 4000
	// leastPage leaves room for a key's current version and some older ones.
	leastPage = 8
)

// inquiry is one subject's part in a collection.
type inquiry struct {
	*Subject
	draft *guard.Evidence

	mu    sync.Mutex
	begun bool
}

// request is one artifact to ask storage about.
type request struct {
	*inquiry
	sighting *guard.Sighting
	// next says that the next rounds deal with the artifact, so its page is needed.
	next bool
	// whole says that all of its listing is looked through, not only a page.
	whole bool
	// required says that it is made even when time is up, once the subject's first was.
	required bool
}

// Survey asks storage what the claim needs to know: that it answers, and
// whatever could make the whole cleanup wait or keep a whole prefix.
func (in *Inspector) Survey(ctx context.Context, subjects []*Subject) {
	var inquiries []*inquiry
	var requests []request
	for _, subject := range subjects {
		// Every subject is asked about, however long the others take.
		q := &inquiry{Subject: subject, draft: in.Outline(subject.Cleanup), begun: true}
		inquiries = append(inquiries, q)
		q.draft.Err = in.withTraits(&q.Plan, q.draft)
		isNext := nextUp(q.Cleanup)
		for _, r := range q.requests(isNext) {
			r.whole = r.sighting.Listed() && r.sighting.Role != store.Multipart && in.mustLookThrough(q.Cleanup, r.sighting)
			r.required = r.required || r.whole
			if r.next || r.required {
				requests = append(requests, r)
			}
		}
	}
	in.ask(ctx, requests)
	for _, q := range inquiries {
		q.Survey, q.Evidence = q.draft, q.draft
	}
}

// mustLookThrough reports whether anything in a listing bears on all of it.
func (in *Inspector) mustLookThrough(c *store.Cleanup, s *guard.Sighting) bool {
	if s.Timed(&c.Plan) || in.counts(c, s) {
		return true
	}
	if !s.Erasing || !looksForLocks(c) {
		return false
	}
	lockable, err := in.traits[s.Bucket].lockable()
	return lockable || err != nil // looking through it meets the error
}

// looksForLocks spares an erasure that is getting on a request for every version
// in every attempt. Storage refuses the delete of one that was locked since.
func looksForLocks(c *store.Cleanup) bool {
	return !c.Claimed() || c.Attempts > 0 || c.Reason == guard.ObjectLock
}

// counts reports whether a prefix must be counted before its first claim.
func (in *Inspector) counts(c *store.Cleanup, s *guard.Sighting) bool {
	return s.Prefix && in.Settings.MaxPrefixObjects > 0 && !c.Claimed() && !c.Progress.ApprovedSize
}

// Inspect asks storage about the artifacts that the next rounds deal with. It
// uses answers again while they are fresh. What it has no time for stays unasked.
func (in *Inspector) Inspect(ctx context.Context, subjects []*Subject) {
	var inquiries []*inquiry
	var requests []request
	for _, subject := range subjects {
		isNext := nextUp(subject.Cleanup)
		q := &inquiry{Subject: subject, draft: in.outline(subject.Cleanup, isNext)}
		inquiries = append(inquiries, q)
		q.draft.Err = in.withTraits(&q.Plan, q.draft)
		for _, r := range q.requests(isNext) {
			if !r.reuse() {
				requests = append(requests, r)
			}
		}
	}
	in.ask(ctx, requests)
	for _, q := range inquiries {
		q.Evidence = q.draft
	}
}

// requests has one for each sighting that the decision needs.
func (q *inquiry) requests(isNext func(int) bool) []request {
	sightings := q.draft.Sightings
	followers := slices.ContainsFunc(sightings, func(s guard.Sighting) bool { return guard.Follows(s.Artifact) })
	var requests []request
	// One more request than those that the others depend on is required, so every collection gets somewhere.
	owed := true
	for i := range sightings {
		s := &sightings[i]
		if !s.Needed(&q.Plan) {
			continue
		}
		r := request{inquiry: q, sighting: s, next: isNext(s.Index)}
		r.required = followers && s.IsPrimary() || s.Receiving(&q.Plan)
		if owed && r.next && !r.required {
			r.required, owed = true, false
		}
		requests = append(requests, r)
	}
	return requests
}

// reuse takes over a fresh answer. A page serves once, as its deletes outdate it.
func (r request) reuse() bool {
	earlier, found := sightingOf(r.Evidence, r.sighting.Index)
	if !found || !guard.Fresh(earlier.At, time.Now()) || earlier.Listed() && r.Evidence != r.Survey {
		return false
	}
	*r.sighting = earlier
	if earlier.At.Before(r.draft.At) {
		r.draft.At = earlier.At
	}
	return true
}

// ask fills in the sightings. A subject's first failure ends its requests.
func (in *Inspector) ask(ctx context.Context, requests []request) {
	if len(requests) == 0 {
		return
	}
	listings := 0
	for _, r := range requests {
		if r.next && r.sighting.Listed() {
			listings++
		}
	}
	pageLimit := min(max(leastPage, listedAtOnce/max(listings, 1)), pageSize)
	stop := time.Now().Add(askingTime)
	Each(in.Width(requests[0].sighting.Bucket), requests, func(r request) {
		if !r.begin(stop) {
			return
		}
		if err := in.sight(blob.ForTenant(ctx, r.Tenant), r, pageLimit); err != nil {
			r.fail(err)
		}
	})
}

// begin reports whether the request is still to be made.
func (r request) begin(stop time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.draft.Err != nil {
		return false
	}
	inTime := time.Now().Before(stop)
	r.begun = r.begun || inTime
	return inTime || r.required && r.begun
}

func (q *inquiry) fail(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.draft.Err == nil {
		q.draft.Err = err
	}
}
