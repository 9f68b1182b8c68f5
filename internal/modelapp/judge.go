package modelapp

import (
	"fmt"
	"slices"
)

func (a *app) broken(format string, args ...any) {
	if a.story.Broken == "" {
		a.story.Broken = fmt.Sprintf("at %s ", a.now.Sub(a.began)) + fmt.Sprintf(format, args...)
	}
}

func (a *app) lost(format string, args ...any) {
	a.story.Lost = a.story.Lost || a.story.Broken == ""
	a.broken("LOST "+format, args...)
}

// checkNothingLost is the first promise: nothing that the application can still read is deleted.
func (a *app) checkNothingLost() {
	stored := a.world.Keys()
	a.tick()
	for _, f := range a.needed() {
		for _, o := range f.objects() {
			if a.intact(o) && !slices.Contains(stored, o.key) {
				a.lost("%s, which %s can still read", o.key, f)
			}
		}
	}
	for _, u := range a.uploads {
		wanted := !u.tenant.deleted() || a.now.Before(u.tenant.deletedAt.Add(a.Grace))
		if wanted && u.leeway != untold && !slices.Contains(a.world.Uploads(), u.id) {
			a.lost("the open upload to %s", u.key)
		}
	}
}

// leftBehind is the second: all that it gave up is gone, or listed with a reason.
// It returns the first thing that is neither.
func (a *app) leftBehind() string {
	needed := a.needed()
	for _, key := range a.world.Keys() {
		o := a.written[key]
		if o.leeway == untold || holds(needed, o) {
			continue
		}
		switch reason := a.world.Reason(key); {
		case reason == "":
			return fmt.Sprintf("LEFT %s, with no reason", key)
		case o.leeway == mustGo, o.leeway == mayStay && reason == Active:
			return fmt.Sprintf("LEFT %s as %q, which nothing in the story calls for", key, reason)
		}
	}
	for _, u := range a.uploads {
		if !u.tenant.deleted() || u.leeway == untold || !slices.Contains(a.world.Uploads(), u.id) {
			continue
		}
		if u.leeway == mustGo || !a.world.UploadsMayRemain(u.tenant.tenant) {
			return "LEFT the open upload to " + u.key
		}
	}
	for _, f := range a.refusals {
		if !a.world.Refused(f.tenant.tenant, f.id) {
			return fmt.Sprintf("LOST %s, whose restore was not refused", &f)
		}
	}
	return ""
}

// realTimeTries is how many more times a world in real time may work before what is left counts.
const realTimeTries = 20

// end deletes about half of the files, lets every grace and snapshot run out, and judges what remains.
func (a *app) end() {
	for _, f := range a.files {
		if f.lives() && a.oneIn(2) {
			a.trash(f)
		}
	}
	for range 3 {
		a.wait(a.Grace + a.lag())
	}
	left := a.leftBehind()
	for try := 0; left != "" && a.RealTime && try < realTimeTries; try++ {
		a.wait(a.Grace)
		left = a.leftBehind()
	}
	if left != "" {
		a.broken("%s", left)
	}
	if sweeper, ok := a.world.(Sweeper); ok && a.registersAll {
		a.say("sweeps", nil)
		sweeper.Sweep()
		a.wait(2 * a.Grace)
	}
}
