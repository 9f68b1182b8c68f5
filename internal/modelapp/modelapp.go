// Package modelapp is a model of an application that uses Reaper, for property tests. It keeps its
// own truth about which bytes it can still read, and judges a World by that alone. Start at Run.
// Of the project it imports only events.
package modelapp

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
)

// World is a clock, one bucket with the namespace "{tenant}/", and a Reaper that cleans it.
type World interface {
	// Now is later at every call, by a millisecond at least, and later than all that was done before.
	Now() time.Time
	SleepUntil(time.Time)
	// Work has Reaper do all that is due. It deletes at no other time.
	Work()
	Publish(events.Event)

	Put(key string, size int64)
	Remove(key string)
	StartUpload(key string) (id string)
	// FinishUpload may date the object by the start of its upload.
	FinishUpload(key, id string, size int64)
	// Keys lists the objects, and Uploads the ids of the unfinished uploads.
	Keys() []string
	Uploads() []string

	// Reason is what Reaper says about an object that is still there. It is empty if Reaper says nothing.
	Reason(key string) string
	// UploadsMayRemain reports whether a tenant's cleanup waits, or its receipt says that something is left.
	UploadsMayRemain(tenant string) bool
	// Refused reports whether the receipt file.restore_refused was sent about a file.
	Refused(tenant, fileID string) bool
}

// Sweeper is a World that can also delete its orphans.
type Sweeper interface{ Sweep() }

// Active is the Reason for an object that Reaper takes to belong to a file that is not deleted.
const Active = "active"

// Settings are those of one story. The durations must be Reaper's.
type Settings struct {
	Seed  uint64
	Steps int
	// Tenant starts the names of its tenants.
	Tenant string
	// The safety windows are at most a quarter of the grace, and OrphanAge at most half.
	Grace, UploadSafety, TranscodeSafety, OrphanAge time.Duration
	// RealTime says that the clock runs by itself, so that any step may take longer than planned.
	// Reaper then works only after a long wait with no event on its way, and gets several tries to finish.
	RealTime bool
}

// Story is what happened in one run.
type Story struct {
	Seed uint64
	// Did counts each of Behaviours.
	Did map[string]int
	// Broken says which promise was broken, and is empty if none was.
	Broken string
	// Lost says that it was the first: something that the application could still read is gone.
	Lost  bool
	lines []line
}

type line struct {
	at   time.Duration
	text string
	// event is set on a line that tells of a publish.
	event events.Event
}

// String tells the story, one line for each thing that the application did.
func (s Story) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d: %s\n", s.Seed, s.Broken)
	for _, l := range s.lines {
		fmt.Fprintf(&b, "%14s  %s%s\n", l.at.Round(time.Millisecond), l.text, describe(l.event))
	}
	return b.String()
}

// Run plays one story in an empty part of a world, and stops at the first broken promise.
func Run(world World, settings Settings) Story {
	a := &app{
		Settings: settings,
		world:    world,
		random:   rand.New(rand.NewPCG(settings.Seed, 0)),
		story:    Story{Seed: settings.Seed, Did: map[string]int{}},
		began:    world.Now(),
		written:  map[string]*object{},
		storedAt: map[string]time.Time{},
	}
	a.now = a.began
	a.registersAll = a.oneIn(3)
	for step := 0; step < a.Steps && a.story.Broken == ""; step++ {
		a.act()
	}
	a.end()
	return a.story
}

// app is the application in the middle of a story.
type app struct {
	Settings
	database
	world  World
	random *rand.Rand
	story  Story

	began, now time.Time
	// registersAll says that every object is registered, so that it may run sweeps.
	registersAll bool
	reaperDown   bool
	// serial makes names and sizes distinct.
	serial int

	// objects has all that was ever written, and written the last at each key.
	objects []*object
	written map[string]*object
	uploads []*upload
	backup  *backup
	// refusals are the files whose restore it cannot honour, and must hear so.
	refusals []file
	outbox   []delivery
	// storedAt is when each event, by its id, was first published.
	storedAt map[string]time.Time
}

func (a *app) tick() time.Time {
	a.now = a.world.Now()
	return a.now
}

func (a *app) next() int {
	a.serial++
	return a.serial
}

func (a *app) oneIn(n int) bool { return a.random.IntN(n) == 0 }

func (a *app) upTo(d time.Duration) time.Duration {
	return time.Duration(a.random.Int64N(int64(d) + 1))
}

// pick draws one of the candidates that fit, or nil.
func pick[T any](a *app, candidates []*T, fits func(*T) bool) *T {
	var chosen *T
	seen := 0
	for _, c := range candidates {
		if !fits(c) {
			continue
		}
		seen++
		if a.oneIn(seen) {
			chosen = c
		}
	}
	return chosen
}

func (a *app) say(text string, event events.Event) {
	if a.story.Broken == "" {
		a.story.lines = append(a.story.lines, line{a.now.Sub(a.began), text, event})
	}
}

// did counts a behaviour and tells of it.
func (a *app) did(behaviour, subject string) {
	a.story.Did[behaviour]++
	a.say(behaviour+": "+subject, nil)
}
