package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// BlocksEveryTenant reports that a dead letter may have been meant to keep anything at all.
func BlocksEveryTenant(d store.Letter) bool {
	return d.TenantID == "" && d.FileID == "" && slices.Contains(guard.KeepingSubjects, d.Subject)
}

// BlockingLetters returns, for each subject, one unresolved dead letter that blocks every tenant.
func (r *Reporter) BlockingLetters(ctx context.Context) ([]store.Letter, error) {
	blockers, err := r.DB.Blockers(ctx, guard.KeepingSubjects, nil, nil)
	if err != nil {
		return nil, err
	}
	var blocking []store.Letter
	for _, b := range blockers {
		if !BlocksEveryTenant(store.Letter{Subject: b.Subject, TenantID: b.Tenant, FileID: b.FileID}) {
			continue
		}
		letters, err := r.DB.Letters(ctx, store.LetterFilter{After: b.ID - 1, Limit: 1})
		if err != nil {
			return nil, err
		}
		blocking = append(blocking, letters...)
	}
	// One may have been resolved between the two queries.
	return slices.DeleteFunc(blocking, func(d store.Letter) bool { return !BlocksEveryTenant(d) }), nil
}

// Remedy says how to resolve a dead letter, with commands between backticks.
// It offers a retry only where something other than the message may be at fault.
func Remedy(d store.Letter) string {
	retry := fmt.Sprintf("`reaper dead retry %d`", d.ID)
	discard := fmt.Sprintf("`reaper dead discard %d`", d.ID)
	save := fmt.Sprintf("`reaper dead show %d --raw > event.json`", d.ID)
	correct := fmt.Sprintf("run %s, correct that file, send it with `reaper publish %s event.json`, "+
		"and only then run %s.",
		save, d.Subject, discard)
	switch {
	case d.Source != "":
		return "If the source's program or another setting is wrong, mend it, restart, and run " + retry +
			". If the message is wrong, have it sent again corrected, and only then run " + discard + "."
	case !slices.Contains(events.Subjects(), d.Subject):
		return "Its subject is no event's. Keep a copy with " + save + ", then run " + discard + "."
	case d.Setting != "":
		return "If the setting " + d.Setting + " is wrong, mend it, restart, and run " + retry + ". Otherwise " + correct
	case d.Field == "":
		return "Once the cause is removed, run " + retry + ". Otherwise " + correct
	}
	return "The event itself is at fault: " + correct
}
