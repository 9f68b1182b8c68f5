package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

const (
	chartDays       = 7
	overviewLetters = 3
	overviewFields  = 10
)

type overview struct {
	consumer.Status
	PurgeEnabled bool
	// DueLink leads to the cleanups that Due counts.
	DueLink           string
	Purged, Due       chart
	Letters, Blocking []store.Letter
}

func (c *console) overview(r *http.Request) (http.Handler, error) {
	status, err := c.reports.Status(r.Context())
	if err != nil {
		return nil, err
	}
	activity, err := c.reports.Activity(r.Context(), chartDays)
	if err != nil {
		return nil, err
	}
	letters, err := c.reports.Letters(r.Context(), store.LetterFilter{Limit: overviewLetters})
	if err != nil {
		return nil, err
	}
	blocking, err := c.reports.BlockingLetters(r.Context())
	if err != nil {
		return nil, err
	}
	o := overview{Status: status, PurgeEnabled: c.purgeEnabled, Letters: letters, Blocking: blocking}
	// An address has whole seconds, so this rounds up.
	dueBefore := status.At.Add(chartDays*day + time.Second)
	o.DueLink = listLink(store.Selector{Reason: "grace", DueBefore: dueBefore})
	o.Purged, o.Due = charts(activity)
	return page[overview]{template: "overview", Title: "Overview", Data: o}, nil
}

// AllPaused reports a pause that covers every tenant.
func (o overview) AllPaused() bool { return slices.Contains(o.Paused, events.AllTenants) }

// Tallies is what waits in the whole deployment.
func (o overview) Tallies() tallies { return tallies{Rows: o.Waiting, Now: o.At} }

// KeptTallies is what ended with bytes left.
func (o overview) KeptTallies() tallies { return tallies{Rows: o.Kept, Now: o.At} }

// Fields is the unknown fields that the page has room for.
func (o overview) Fields() []store.UnknownField {
	return o.UnknownFields[:min(len(o.UnknownFields), overviewFields)]
}

type lag struct {
	Consumer, Stream string
	Unread, InHand   int64
}

// Lags has the consumers' counts in the type that the page formats.
func (o overview) Lags() (lags []lag) {
	for _, c := range o.Consumers {
		lags = append(lags, lag{c.Consumer, c.Stream, int64(c.Pending), int64(c.Unacked)})
	}
	return lags
}

// tallies is the table of open cleanups by reason.
type tallies struct {
	Rows []store.Tally
	Now  time.Time
	// Tenant and ProjectID are the scope that was counted.
	Tenant, ProjectID string
}

// Total adds up the counts and the bytes.
func (t tallies) Total() (sum store.Tally) {
	for _, row := range t.Rows {
		sum.Count += row.Count
		sum.Bytes += row.Bytes
	}
	return sum
}
