package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/reaper/reaper/events"
)

// story is what a plot did: a few objects and the events about them.
// It is all that the checker knows of what the application meant.
type story struct {
	random       *rand.Rand
	name, tenant string
	// began is after the objects were written, and before any event is published.
	began   time.Time
	objects []*object
	things  []*thing
	steps   []*step
}

// object may go only when it has owners and all of them are purged.
type object struct {
	key       string
	multipart bool
	owners    []*thing
}

// thing is what one purge is about: a file, an upload, an attempt, a key or a scope.
type thing struct {
	ref
	used, reserved int64
	causes         []cause
	blocks         []block
	// share is a file's share, which is live again after a restore only with sharesBack.
	share      string
	sharesBack bool
}

// ref names a thing by the receipt that reports its purge.
type ref struct{ receipt, tenant, id string }

// cause is an event that lets a thing go, a grace after it is stored.
type cause struct {
	deletion, restore string
	grace             time.Duration
}

// block is a hold or a snapshot. Like a cause it names events by id, and "" is none.
type block struct{ start, end string }

// phase orders a story's steps: those of one are all stored before any of the next is sent.
type phase int

const (
	first phase = iota
	anyTime
	last
)

type step struct {
	event events.Event
	phase phase
	// delays has one entry for each copy.
	delays []time.Duration
}

// multipartPlaceholder stands for the id that storage will give the story's upload.
const multipartPlaceholder = "pending"

// compose returns the same story for the same seed, number and name.
func compose(seed uint64, n int, name string, began time.Time) *story {
	s := &story{random: rand.New(rand.NewPCG(seed, uint64(n)+1)), name: name,
		tenant: fmt.Sprint("t", n%3), began: began}
	plots[n%len(plots)].write(s)
	return s
}

func (s *story) nameUpload(multipartID string) {
	for _, step := range s.steps {
		if started, ok := step.event.(events.UploadStarted); ok && started.MultipartID == multipartPlaceholder {
			started.MultipartID = multipartID
			step.event = started
		}
	}
}

func (s *story) chance(percent int) bool { return s.random.IntN(100) < percent }

func (s *story) between(low, high time.Duration) time.Duration {
	return low + time.Duration(s.random.Int64N(int64(high-low)))
}

// meta times the events in the order in which they are written, whatever order they are sent in.
func (s *story) meta() events.Meta {
	n := len(s.steps) + 1
	return events.Meta{ID: fmt.Sprintf("%s-e%d", s.name, n), TenantID: s.tenant,
		Time: s.began.Add(time.Duration(n) * time.Millisecond)}
}

func (s *story) first(e events.Event) {
	s.steps = append(s.steps, &step{event: e, phase: first, delays: []time.Duration{0}})
}

// send adds an event, sometimes with repeats, and returns its id.
func (s *story) send(delay time.Duration, e events.Event) string {
	delays := []time.Duration{delay}
	for len(delays) < 3 && s.chance(25) {
		delays = append(delays, delay+s.between(0, 4*time.Second))
	}
	s.steps = append(s.steps, &step{event: e, phase: anyTime, delays: delays})
	return e.Metadata().ID
}

func (s *story) last(e events.Event) string {
	s.steps = append(s.steps, &step{event: e, phase: last, delays: []time.Duration{s.between(0, 2*time.Second)}})
	return e.Metadata().ID
}

func (s *story) thing(receipt, id string) *thing {
	t := &thing{ref: ref{receipt, s.tenant, id}}
	s.things = append(s.things, t)
	return t
}

func (s *story) key(name string) string { return s.tenant + "/" + name }

func (s *story) object(name string, owners ...*thing) *object {
	o := &object{key: s.key(name), owners: owners}
	s.objects = append(s.objects, o)
	return o
}
