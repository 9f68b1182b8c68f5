package blob

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// sampleSize objects that all have whole seconds are no coincidence.
const sampleSize = 16

// precision is what a bucket has shown of how finely it tells write times.
// Milliseconds are trusted only once it has shown some: AWS writes every time
// with ".000", and a store that has them does so once in a thousand.
type precision struct {
	fractions atomic.Bool // a time had a fraction of a second
	sampled   atomic.Bool // a full sample was seen
}

// learnFromServer knows that MinIO has milliseconds, which no sample shows if a
// bucket's only object was written right at a second.
func (p *precision) learnFromServer(name string) {
	if strings.HasPrefix(name, "MinIO") {
		p.fractions.Store(true)
	}
}

func (p *precision) learn(objects []Object) {
	if slices.ContainsFunc(objects, func(o Object) bool { return o.Modified.Nanosecond() != 0 }) {
		p.fractions.Store(true)
	}
}

// resolve sets the Resolution of a page's objects. Where a few whole seconds are
// all that it has seen, it first asks sample for other objects of the bucket.
// Otherwise one written right at a second would seem up to a second younger.
func (p *precision) resolve(page []Object, sample func() ([]Object, error)) error {
	p.learn(page)
	if len(page) > 0 && len(page) < sampleSize && !p.fractions.Load() && !p.sampled.Load() {
		others, err := sample()
		denied := errors.Is(err, ErrDenied) // the credentials may list only some folders
		if err != nil && !denied {
			return err
		}
		p.learn(others)
		if denied || len(others) >= sampleSize {
			p.sampled.Store(true)
		}
	}
	resolution := time.Second
	if p.fractions.Load() {
		resolution = time.Millisecond
	}
	for i := range page {
		page[i].Resolution = resolution
	}
	return nil
}
