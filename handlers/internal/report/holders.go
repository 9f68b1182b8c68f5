package report

import (
	"context"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// Holder is one thing that names a key.
type Holder = evidence.Holder

// describeHolders is a list in words, such as "file a of tenant t1 and a pin".
func describeHolders(holders []Holder) string {
	var said []string
	for _, h := range holders {
		text := describeHolder(h)
		if h.Folder != "" {
			text += " (which names the folder " + h.Folder + ")"
		}
		said = append(said, text)
	}
	return english.WordSeries(said, "and")
}

func describeHolder(h Holder) string {
	switch {
	case h.Kind == evidence.ByPin && h.Until.IsZero():
		return "a pin in an open transaction"
	case h.Kind == evidence.ByPin:
		return "a pin until " + stamp(h.Until)
	case h.Kind == evidence.ByQuery:
		return "references query " + h.Name
	case h.Kind == evidence.ByTable:
		return "a row of table " + h.Name
	}
	return h.Kind + " " + h.Name + " of tenant " + h.Tenant
}

// holdersOf also returns the answer behind them, which knows whether a query failed.
func (r *Reporter) holdersOf(
	ctx context.Context, places []store.Place, now time.Time,
) (map[store.Place][]Holder, *evidence.References, error) {
	refs, err := r.References(ctx, places, now)
	if err != nil {
		return nil, nil, err
	}
	holders, err := r.Holders(ctx, refs, places)
	return holders, refs, err
}

// addHolders says who names each artifact that is, or would be, kept as referenced.
func (r *Reporter) addHolders(ctx context.Context, s *Story, now time.Time) error {
	var places []store.Place
	for _, f := range s.Artifacts {
		if f.Reason == guard.Referenced {
			places = append(places, f.Place)
		}
	}
	if len(places) == 0 {
		return nil
	}
	holders, _, err := r.holdersOf(ctx, places, now)
	keptPrimary := ""
	for i := range s.Artifacts {
		f := &s.Artifacts[i]
		if f.Reason != guard.Referenced {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(holders[f.Place]), func(h Holder) bool { return h.Is(s.Ref) })
		if len(others) > 0 {
			f.UsedBy = &others
		}
		// Primary objects come first in the list.
		if f.Role == store.Primary && f.UsedBy != nil {
			keptPrimary = f.Key
		} else if f.Role == store.Derivative && f.UsedBy == nil {
			f.StaysWith = keptPrimary
		}
	}
	return err
}
