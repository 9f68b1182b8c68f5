package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/store/blob"
)

// tolerance is how far two clocks may differ, beyond the error of reading them.
const tolerance = time.Second

// reading is how far a clock is ahead of this host's, give or take margin. The
// zero reading is of a service that did not answer, which has a finding of its own.
type reading struct {
	name           string
	offset, margin time.Duration
	// unknown says why a service that answers did not tell the time, and mend what to do.
	unknown, mend string
}

var host = reading{name: "this host"}

// readingOf places a time, cut down to resolution, within the request that began then and has just ended.
func readingOf(name string, at, began time.Time, resolution time.Duration) reading {
	half := time.Since(began) / 2
	return reading{name: name, offset: at.Add(resolution / 2).Sub(began.Add(half)), margin: half + resolution/2}
}

func (d Deployment) readClock(
	ctx context.Context, name string, resolution time.Duration, now func(context.Context) (time.Time, error),
) reading {
	began := time.Now()
	switch at, err := ask(ctx, d.Timeout, now); {
	case err != nil:
		return reading{}
	case at.IsZero():
		return reading{name: name, unknown: "its replies carry no time",
			mend: "Check on that server that its clock is synchronised."}
	default:
		return readingOf(name, at, began, resolution)
	}
}

func (d Deployment) storageClock(ctx context.Context, b config.Bucket, s blob.Store) reading {
	name := "storage"
	if b.Provider == "infrai" {
		name = "Infrai"
	} else if b.S3.Endpoint != "" {
		name = "the storage of " + bucketSubject(b)
	}
	return d.readClock(ctx, name, time.Second, s.Clock)
}

// clocks compares the pairs whose times meet in a decision.
func clocks(database, nats reading, storage []reading) []Finding {
	n := &notes{subject: "clocks"}
	n.readable("nats_clock", nats)
	// A deadline runs from JetStream's stored time, and the database says when it has passed.
	n.compare("database_nats", database, nats,
		"grace periods end that much early, so a restore in their last moments can come too late",
		"purges start that much late")
	n.compare("host_database", host, database,
		"a time such as --since 1h, given on this host, starts that much late",
		"a time such as --since 1h, given on this host, starts that much early")
	seen := map[string]bool{}
	for _, s := range storage {
		if seen[s.name] {
			continue
		}
		seen[s.name] = true
		n.readable("storage_clock", s)
		// An event's time defaults to the stored time and is never later.
		n.compare("storage_nats", s, nats,
			"an object deleted that soon after it was written is kept as rewritten",
			"a key written again that soon after its deletion passes for the old object, and is deleted")
		const signing = "S3 refuses every request once the two are 15 minutes apart"
		n.compare("host_storage", host, s, signing,
			"an event timed on this host can make its object look rewritten, and "+signing)
	}
	return n.findings
}

func (n *notes) readable(check string, r reading) {
	if r.unknown != "" {
		n.warn(check, fmt.Sprintf("Cannot tell the clock of %s: %s.", r.name, r.unknown), r.mend)
	}
}

// compare says what follows if a is ahead of b, or behind it.
func (n *notes) compare(check string, a, b reading, ahead, behind string) {
	if a.name == "" || b.name == "" || a.unknown != "" || b.unknown != "" {
		return
	}
	const mend = "Run NTP or chrony on both."
	skew, margin := a.offset-b.offset, a.margin+b.margin
	switch about := span(skew.Abs().Round(time.Second)); {
	case skew > margin+tolerance:
		n.warn(check, fmt.Sprintf("The clock of %s is about %s ahead of that of %s: %s.", a.name, about, b.name, ahead),
			mend)
	case -skew > margin+tolerance:
		n.warn(check, fmt.Sprintf("The clock of %s is about %s behind that of %s: %s.", a.name, about, b.name, behind),
			mend)
	default:
		const step = 100 * time.Millisecond
		n.ok(check, fmt.Sprintf("The clocks of %s and %s agree within %s.", a.name, b.name,
			(skew.Abs()+margin).Truncate(step)+step))
	}
}
