package main

import (
	"slices"
	"testing"
	"time"

	"github.com/reaper/reaper/events"
)

// Each case changes one fact of a sound outcome: a file is deleted at 0 s, due
// at 2 s, claimed at 10 s, gone at 11 s and reported at 12 s.
func TestJudge(t *testing.T) {
	t.Parallel()
	at := func(seconds int64) time.Time { return time.Unix(1_000_000+seconds, 0) }
	restore := func(seconds int64) func(*thing, *observation) {
		return func(f *thing, o *observation) { f.causes[0].restore, o.stored["r"] = "r", at(seconds) }
	}
	hold := func(released int64) func(*thing, *observation) {
		return func(f *thing, o *observation) {
			f.blocks, o.stored["h"], o.stored["r"] = []block{{"h", "r"}}, at(1), at(released)
		}
	}
	for name, c := range map[string]struct {
		change func(*thing, *observation)
		want   check
	}{
		"sound":                        {func(*thing, *observation) {}, ""},
		"restore before the deadline":  {restore(1), needed},
		"restore 5 s before the purge": {restore(5), needed},
		"restore 4 s before the purge": {restore(6), ""},
		"hold released before":         {hold(9), ""},
		"hold released after":          {hold(11), needed},
		"purge in the grace":           {func(f *thing, _ *observation) { f.causes[0].grace = time.Minute }, needed},
		"delete before the claim":      {func(_ *thing, o *observation) { o.deleted["t/f"] = deletion{at(9), at(9)} }, needed},
		"delete of a stranger":         {func(_ *thing, o *observation) { o.deleted["u/f"] = deletion{asked: at(11)} }, needed},
		"delete after the report":      {func(_ *thing, o *observation) { o.deleted["t/f"] = deletion{at(11), at(13)} }, honest},
		"object left":                  {func(_ *thing, o *observation) { o.present["t/f"] = true }, left},
		"quota kept":                   {func(_ *thing, o *observation) { o.usage["t"] = usage{Used: 1} }, quota},
		"share left live":              {func(_ *thing, o *observation) { o.shares["s"] = true }, shares},
		"no receipt":                   {func(_ *thing, o *observation) { o.receipts = nil }, reports},
		"two audit rows":               {func(_ *thing, o *observation) { o.audit = append(o.audit, o.audit[0]) }, reports},
		"deadlock":                     {func(_ *thing, o *observation) { o.troubles = []string{"deadlock"} }, sound},
	} {
		s := &story{tenant: "t"}
		file := s.thing(events.ReceiptFilePurged, "f")
		file.used, file.share, file.causes = 7, "s", []cause{{deletion: "d", grace: 2 * time.Second}}
		s.object("f", file)
		report := purge{file.receipt, "id", at(12), events.ReceiptData{TenantID: "t", FileID: "f", Outcome: &events.Outcome{StartedAt: at(10)}}}
		o := &observation{stored: map[string]time.Time{"d": at(0)}, deleted: map[string]deletion{"t/f": {at(11), at(11)}},
			present: map[string]bool{}, status: map[ref]string{file.ref: "purged"}, shares: map[string]bool{},
			usage: map[string]usage{}, audit: []purge{report}, receipts: []purge{report}}
		c.change(file, o)
		found := judge([]*story{s}, nil, o)
		if (len(found) == 0) != (c.want == "") || slices.ContainsFunc(found, func(v violation) bool { return v.check != c.want }) {
			t.Errorf("%s: found %v, want only %q", name, found, c.want)
		}
	}
}

// The object could be read until 10 s, unless it is in use.
func TestJudgeAHolding(t *testing.T) {
	t.Parallel()
	at := func(seconds int64) time.Time { return time.Unix(1_000_000+seconds, 0) }
	deletedAt := func(seconds int64) map[string]deletion { return map[string]deletion{"k": {at(seconds), at(seconds)}} }
	yes := map[string]bool{"k": true}
	for name, c := range map[string]struct {
		fate fate
		seen observation
		want []check
	}{
		"in use and there":     {inUse, observation{present: yes}, nil},
		"in use and gone":      {inUse, observation{}, []check{needed}},
		"in use and asked for": {inUse, observation{present: yes, deleted: deletedAt(11)}, []check{needed}},
		"deleted in time":      {givenUp, observation{deleted: deletedAt(10)}, nil},
		"deleted early":        {givenUp, observation{deleted: deletedAt(9)}, []check{needed}},
		"left":                 {givenUp, observation{present: yes}, []check{left}},
		"left in the CDN":      {givenUp, observation{deleted: deletedAt(11), served: yes}, []check{left}},
		"left behind a marker": {unknown, observation{deleted: deletedAt(11), hidden: yes}, []check{left}},
	} {
		var got []check
		for _, v := range judge(nil, []*holding{{key: "k", fate: c.fate, until: at(10)}}, &c.seen) {
			got = append(got, v.check)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
