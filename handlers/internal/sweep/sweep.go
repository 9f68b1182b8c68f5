// Package sweep searches a bucket for what no event has named. It deletes
// nothing: it adds facts, whose cleanups meet every guard at their claim. It
// imports evidence, guard, ledger, state and store.
package sweep

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// Sweeper is safe for use by many goroutines.
type Sweeper struct {
	DB       *store.DB
	Evidence *evidence.Collector
	// Retention has today's settings in the fields in which a fact keeps them.
	Retention store.Fact
	// Record applies facts in one transaction, and returns how many were news.
	Record func(context.Context, []Placed) (int, error)
}

// Placed is a fact, and the item that it is about.
type Placed struct {
	Ref  store.Ref
	Fact store.Fact
}

// Sweep asks for one search of a bucket.
type Sweep struct {
	Bucket string
	// Prefix is a folder that ends in "/", or "" for the whole bucket.
	Prefix string
	// Include and Exclude hold folders, which end in "/", and keys. An empty Include
	// is the whole bucket. Exclude wins, and a key in it covers the folder of that name too.
	Include, Exclude []string
	// Age is how long ago a candidate was last written, at the least.
	Age   time.Duration
	Grace time.Duration
	// MaxShare is the largest part of the listed objects that may be orphans.
	MaxShare float64
	Apply    bool

	// Found, if set, receives every finding of the plan. Progress, if set, is
	// called after every page. An error from either ends the sweep.
	Found    func(Finding) error
	Progress func(context.Context, SweepProgress) error
}

// SweepProgress says how far one step of a sweep has come. Total is 0 while unknown.
type SweepProgress struct {
	Step        string
	Done, Total int
}

// SweepRefused is a safety check's verdict on a sweep, with what to check.
type SweepRefused string

func (r SweepRefused) Error() string { return string(r) }

// run is one run of a sweep.
type run struct {
	Sweep
	*Sweeper
	bucket evidence.Bucket
	// id makes this run's facts differ from an earlier run's about the same keys.
	id string
	// began is the database's time before the first listing. Ages are taken
	// from it, so nothing grows old between the plan and its execution.
	began  time.Time
	result SweepResult
}

func (w *Sweeper) begin(ctx context.Context, request Sweep) (*run, error) {
	b, err := w.Evidence.Bucket(request.Bucket)
	if err != nil {
		return nil, err
	}
	now, err := w.DB.Now(ctx)
	return &run{Sweep: request, Sweeper: w, bucket: b, id: rand.Text(), began: now.UTC(), result: newSweepResult(request)}, err
}

// old reports whether something was certainly last written before the age.
func (s *run) old(written guard.Span) bool { return !written.MayBeAfter(s.began.Add(-s.Age)) }

// owner returns the key's tenant, or else why no sweep may touch the key.
func (s *run) owner(key string) (tenant string, spared FindingKind) {
	tenant, inside := s.bucket.Owner(key)
	switch {
	case !inside:
		return "", foundOutside
	case events.CheckKey(key) != nil:
		return tenant, foundUnsafeKey
	case strings.HasSuffix(key, "/"):
		return tenant, foundMarker
	}
	return tenant, ""
}

func (s *run) note(findings []Finding) error {
	for _, f := range findings {
		if s.result.add(f); s.Found == nil {
			continue
		}
		if err := s.Found(f); err != nil {
			return err
		}
	}
	return nil
}

func (s *run) progress(ctx context.Context, step string, done, total int) error {
	if s.Progress == nil {
		return nil
	}
	return s.Progress(ctx, SweepProgress{step, done, total})
}

// record gives each finding its cleanup, in one transaction.
func (s *run) record(ctx context.Context, findings []Finding, factOf func(f Finding, now time.Time) Placed) error {
	if len(findings) == 0 {
		return nil
	}
	now, err := s.DB.Now(ctx)
	if err != nil {
		return err
	}
	facts := make([]Placed, len(findings))
	for i, f := range findings {
		facts[i] = factOf(f, now.UTC())
	}
	n, err := s.Record(ctx, facts)
	if err == nil {
		s.result.Recorded += n
	}
	return err
}

// confirm puts one question to storage for each finding, several at once, and returns those that stand.
func (s *run) confirm(findings []Finding, ask func(*Finding) (bool, error)) ([]Finding, error) {
	type answer struct {
		Finding
		stands bool
		err    error
	}
	answers := make([]*answer, len(findings))
	for i, f := range findings {
		answers[i] = &answer{Finding: f}
	}
	evidence.Each(s.Evidence.Concurrency, answers, func(a *answer) { a.stands, a.err = ask(&a.Finding) })
	var standing []Finding
	for _, a := range answers {
		if a.err != nil {
			return nil, a.err
		}
		if a.stands {
			standing = append(standing, a.Finding)
		}
	}
	return standing, nil
}
