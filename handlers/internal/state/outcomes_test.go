package state

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

func TestOutcomes(t *testing.T) {
	d := fact(deleted, 1, ofKey)
	purged := func(part string, second int, keptAs ...string) store.Purge {
		p := store.Purge{Part: part, ClaimedAt: at(second), FinishedAt: at(second + 1)}
		for _, reason := range keptAs {
			p.Kept = append(p.Kept, events.Kept{Bucket: "b", Key: "t/a", Reason: reason})
		}
		return p
	}
	kept := purged("main", 200, rewritten)
	retried := expedite(300, d, writtenBefore(250))
	again := fact(deleted, 400, ofKey)
	for name, c := range map[string]struct {
		facts  []store.Fact
		purges store.Purges
		want   string
	}{
		"waiting is ordinary": {[]store.Fact{d}, nil, ""},
		"purged is ordinary":  {[]store.Fact{d}, store.Purges{purged("main", 200)}, ""},
		"rewritten":           {[]store.Fact{d}, store.Purges{kept}, "1 rewritten"},
		"a retry is open":     {[]store.Fact{d, retried}, store.Purges{kept}, "1 rewritten"},
		"a retry deleted it":  {[]store.Fact{d, retried}, store.Purges{kept, purged("retry/main", 310)}, "1 finished 311"},
		"a retry kept it":     {[]store.Fact{d, retried}, store.Purges{kept, purged("retry/main", 310, rewritten)}, "1 rewritten"},
		"referenced":          {[]store.Fact{d}, store.Purges{purged("main", 200, referenced)}, "1 referenced"},
		"no longer referenced": {[]store.Fact{d},
			store.Purges{purged("main", 200, referenced), purged("leftover/main", 900)}, "1 finished 901"},
		"abandoned":              {[]store.Fact{d, fact(events.SubjectCleanupAbandoned, 3)}, nil, "1 abandoned"},
		"abandoned and restored": {[]store.Fact{d, fact(events.SubjectCleanupAbandoned, 3), fact(restored, 4)}, nil, ""},
		"an id deleted twice":    {[]store.Fact{d, again}, store.Purges{purged("main", 200)}, "1 finished 201, 400 open"},
		"an id in use again": {[]store.Fact{d, fact(events.SubjectFileCreated, 400, ofKey)},
			store.Purges{purged("main", 200)}, "1 finished 201"},
		"a later deletion took what was kept": {[]store.Fact{d, again},
			store.Purges{kept, purged(partAfter(&kept), 600)}, "1 finished 601, 400 finished 601"},
	} {
		s := Of(store.Ref{Tenant: "t", Kind: store.File, Name: "f"}, store.Record{Facts: c.facts, Purges: c.purges}, Scopes{})
		var all []string
		for _, o := range s.Outcomes(store.File) {
			text := fmt.Sprintf("%.0f %s", o.AskedAt.Sub(epoch).Seconds(), o.Reason)
			if !o.FinishedAt.IsZero() {
				text += fmt.Sprintf(" %.0f", o.FinishedAt.Sub(epoch).Seconds())
			}
			all = append(all, text)
		}
		if got := strings.Join(all, ", "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
