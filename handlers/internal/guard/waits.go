package guard

import (
	"errors"
	"hash/fnv"
	"strconv"
	"time"

	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// WakeEnabled is woken by every process that has purge.enabled set.
const WakeEnabled = "enabled"

// WakeItem is woken when an item stops referring to something.
func WakeItem(id int64) string { return "item/" + strconv.FormatInt(id, 10) }

func grace(c Case) *Wait {
	if !c.Now.Before(c.Cleanup.Deadline) {
		return nil
	}
	return &Wait{Reason: Grace, Detail: "the deadline has not passed", Until: c.Cleanup.Deadline}
}

// unregistered needs no wake: the event that names a key changes the plan.
func unregistered(c Case) *Wait {
	if !c.Cleanup.Plan.Unregistered {
		return nil
	}
	if len(c.Cleanup.Plan.Artifacts) > 0 {
		return &Wait{Reason: Unregistered, Detail: "events have named derivatives, but not the file's own key; " +
			"for a file that is only a folder, give one object in it, such as its playlist"}
	}
	return &Wait{Reason: Unregistered,
		Detail: "the deletion gave only an id, and no event that stands has named the file's key"}
}

// nameReused needs no wake: a restore or a newer deletion changes the plan.
func nameReused(c Case) *Wait {
	switch kind := c.Cleanup.Plan.NameReused; kind {
	case "":
		return nil
	case store.File:
		return &Wait{Reason: NameReused, Detail: "the file's id was registered at another key after its deletion"}
	default:
		return &Wait{Reason: NameReused,
			Detail: "the file is newer than the deletion of its " + string(kind) + ", whose id may be in use again"}
	}
}

// FirstWait is what a cleanup waits for when its plan is new, before any evidence is collected.
func FirstWait(c *store.Cleanup, now time.Time) Wait {
	if w := nameReused(Case{Cleanup: c}); w != nil {
		return *w
	}
	if c.Plan.Pass == store.Leftover {
		w := Awaiting(c, now, Referrer{})
		if c.Progress.InUse {
			w.Detail = "a pin or a references query names it"
		}
		return w
	}
	return Wait{Reason: Grace, Until: c.Deadline}
}

// intakeBehind lets a restore or hold that was stored before the deadline win.
func intakeBehind(c Case) *Wait {
	switch {
	case c.Intake == nil:
		return nil
	case c.Intake.Behind != "":
		return &Wait{Reason: IntakeBehind, Detail: c.Intake.Behind, Until: c.Now.Add(time.Second)}
	case c.Intake.At.Before(c.Cleanup.Deadline):
		return &Wait{Reason: IntakeBehind, Detail: "intake was last checked before the deadline", Until: c.Now}
	case c.Now.Sub(c.Intake.At) >= MaxLookAge:
		return &Wait{Reason: IntakeBehind, Detail: "the last check of intake is too old", Until: c.Now}
	}
	return nil
}

func paused(c Case) *Wait {
	if c.PurgeEnabled {
		return nil
	}
	return &Wait{Reason: Paused, Detail: "purge.enabled is false", Wake: WakeEnabled}
}

// positionBehind waits for events that were on their way when the references
// were asked: one of them may be all that names a key. It looks again less often
// the longer intake lags.
func positionBehind(c Case) *Wait {
	if c.Evidence == nil || c.Evidence.Behind == "" {
		return nil
	}
	pause := time.Second
	if awaited := c.Cleanup.Progress.Awaited; awaited != nil && !awaited.Position.At.IsZero() {
		pause = min(max(pause, c.Now.Sub(awaited.Position.At)/4), 30*time.Second)
	}
	return &Wait{Reason: IntakeBehind, Detail: c.Evidence.Behind, Until: c.Now.Add(pause)}
}

// stillUploading extends an upload's grace while bytes arrive. A staging object
// that arrived after the upload was given up counts as a part.
func stillUploading(c Case) *Wait {
	plan := &c.Cleanup.Plan
	if c.Evidence == nil || plan.Kind != store.Upload {
		return nil
	}
	var last Span
	for _, s := range c.Evidence.Sightings {
		if s.Receiving(plan) && (s.Role == store.Multipart || s.Written.MayBeAfter(plan.Cutoff)) {
			last = last.Join(s.Written)
		}
		if c.Evidence.Referrers[s.Place].Uploading {
			last = last.Join(Span{c.Now, c.Now})
		}
	}
	quiet := last.To.Add(plan.Quiet)
	if !c.Now.Before(quiet) {
		return nil
	}
	return &Wait{Reason: Grace, Detail: "the upload is still receiving bytes", Until: quiet}
}

// stillReferenced leaves a leftover unclaimed while nothing of it is free.
func stillReferenced(c Case) *Wait {
	if c.Evidence == nil || !StillReferenced(c.Cleanup, c.Evidence) {
		return nil
	}
	w := Awaiting(c.Cleanup, c.Now, c.Evidence.Referrer())
	return &w
}

// unanswered waits when storage or a references query could not be asked.
func unanswered(c Case) *Wait {
	if c.Evidence == nil || c.Evidence.Err == nil {
		return nil
	}
	w := Failed(c.Cleanup, c.Now, c.Evidence.Err)
	return &w
}

// QueryError is a references query that failed, and so keeps the bytes.
type QueryError struct{ Err error }

func (e QueryError) Error() string { return e.Err.Error() }

// Failed is the wait after storage or a query failed, or a key was not confirmed.
func Failed(c *store.Cleanup, now time.Time, err error) Wait {
	reason, delay := StorageError, backoff(c, 5*time.Minute)
	if e, ok := errors.AsType[*blob.Error](err); ok {
		delay = max(delay, min(e.RetryAfter, time.Hour))
	} else if errors.As(err, &QueryError{}) {
		reason = Referenced
	}
	return Wait{Reason: reason, Detail: err.Error(), Until: now.Add(delay), Backoff: true}
}

// Awaiting is a leftover's wait for its last reference to end. It is also asked
// again with backoff, since nothing announces the end of some references.
func Awaiting(c *store.Cleanup, now time.Time, who Referrer) Wait {
	w := Wait{Reason: Referenced, Detail: "another file or an open upload names it",
		Until: now.Add(backoff(c, time.Hour)), Backoff: true}
	switch {
	case who.Queried:
		w.Detail = "a references query names it"
	case who.Pinned:
		w.Detail = "it is pinned"
		if who.PinnedUntil.After(now) {
			w.Until = who.PinnedUntil
		}
	case who.ItemID != 0:
		// The wake may have fired just before this wait is recorded, so the next
		// two looks come soon. After them the wake can be relied on.
		w.Wake = WakeItem(who.ItemID)
		if c.Attempts > 2 {
			w.Until = now.Add(Backoff(3*c.Attempts, c.ID, time.Hour))
		}
	}
	return w
}

// backoff takes its jitter from the cleanup's id, which spreads retries and keeps the guards pure.
func backoff(c *store.Cleanup, most time.Duration) time.Duration {
	return Backoff(c.Attempts, c.ID, most)
}

// Backoff doubles from one second up to most, and adds up to a quarter that depends on the seed.
func Backoff(attempts int, seed int64, most time.Duration) time.Duration {
	delay := min(time.Second<<min(attempts, 20), most)
	h := fnv.New32a()
	_, _ = h.Write(strconv.AppendInt(nil, seed+int64(attempts), 10))
	return delay + delay/4096*time.Duration(h.Sum32()%1024)
}
