package modelapp

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/reaper/reaper/events"
)

// delivery is an event on its way to JetStream.
type delivery struct {
	at     time.Time
	event  events.Event
	repeat bool
}

// lag is the most that an event is late, unless a story says otherwise.
//
// Limit: Reaper cannot act on what it has not been told. So the application restores or
// takes up an object only while its event is sure to be stored before the deadline.
func (a *app) lag() time.Duration { return a.Grace / 8 }

func (a *app) inTimeFor(deadline time.Time) bool { return a.now.Add(2 * a.lag()).Before(deadline) }

func (a *app) meta(tenant string) events.Meta {
	return events.Meta{ID: "e" + strconv.Itoa(a.next()), TenantID: tenant, Time: a.tick()}
}

// send publishes an event at once or late, and sometimes once more, much later.
func (a *app) send(e events.Event) {
	if a.oneIn(2) {
		a.publish(delivery{event: e})
	} else {
		a.enqueue(delivery{at: a.now.Add(a.upTo(a.lag())), event: e})
	}
	if a.oneIn(5) {
		a.enqueue(delivery{at: a.now.Add(a.lag() + a.upTo(2*a.Grace)), event: e, repeat: true})
	}
}

func (a *app) enqueue(d delivery) {
	a.outbox = append(a.outbox, d)
	slices.SortStableFunc(a.outbox, func(x, y delivery) int { return x.at.Compare(y.at) })
}

func (a *app) publish(d delivery) {
	overtaken := func(o delivery) bool {
		return !o.repeat && o.event.Metadata().Time.Before(d.event.Metadata().Time)
	}
	text := "    -> "
	switch {
	case d.repeat:
		a.story.Did[repeatsEvent]++
		text = "    -> again "
	case slices.ContainsFunc(a.outbox, overtaken):
		a.story.Did[overtakesEvent]++
	}
	a.world.Publish(d.event)
	a.tick()
	if !d.repeat {
		a.storedAt[d.event.Metadata().ID] = a.now
	}
	a.say(text, d.event)
}

// wait lets Reaper work. It looks at the bucket just before each file leaves the trash, and at the end.
func (a *app) wait(d time.Duration) {
	end := a.now.Add(d)
	for a.story.Broken == "" {
		stop := end
		for _, f := range a.files {
			if lastLook := a.readableUntil(f).Add(-a.Grace / 100); lastLook.After(a.now) && lastLook.Before(stop) {
				stop = lastLook
			}
		}
		if len(a.outbox) > 0 && a.outbox[0].at.Before(stop) {
			stop = a.outbox[0].at
		}
		a.world.SleepUntil(stop)
		if !a.RealTime {
			a.work()
		}
		a.tick()
		a.deliver()
		if !a.now.Before(end) {
			break
		}
	}
	if a.RealTime && d >= a.Grace {
		for len(a.outbox) > 0 {
			a.publishNext()
		}
		a.work()
	}
}

// outrun lets more than a grace pass in which events are stored and nothing is purged.
func (a *app) outrun() {
	a.did(outrunsReaper, "nothing is purged")
	a.reaperDown = true
	a.wait(a.Grace + a.upTo(a.Grace))
	a.reaperDown = false
	a.upload()
	a.leaveUpload()
}

func (a *app) work() {
	if a.reaperDown {
		return
	}
	a.world.Work()
	a.checkNothingLost()
}

func (a *app) deliver() {
	for len(a.outbox) > 0 && !a.outbox[0].at.After(a.now) {
		a.publishNext()
	}
}

func (a *app) publishNext() {
	due := a.outbox[0]
	a.outbox = a.outbox[1:]
	a.publish(due)
}

func describe(e events.Event) string {
	if e == nil {
		return ""
	}
	body, err := json.Marshal(e)
	if err != nil {
		return err.Error()
	}
	return e.Subject() + " " + string(body)
}
