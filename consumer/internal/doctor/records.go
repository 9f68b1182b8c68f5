package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/store"
)

// records is what the service has written down that needs an operator.
type records struct {
	gaps     []store.Gap
	paused   []string
	backlogs store.Backlogs
	cdn      []store.CDNBacklog
}

func (d Deployment) readRecords(ctx context.Context) (r records, _ error) {
	var errs [4]error
	r.gaps, errs[0] = d.DB.Gaps(ctx)
	r.paused, errs[1] = d.DB.Pauses(ctx)
	r.backlogs, errs[2] = d.DB.Backlogs(ctx)
	r.cdn, errs[3] = d.DB.CDNBacklogs(ctx)
	return r, errors.Join(errs[:]...)
}

func (d Deployment) records(ctx context.Context, n *notes) {
	r, err := ask(ctx, d.Timeout, d.readRecords)
	if err != nil {
		n.fail("schema", fmt.Sprintf("Reaper's tables cannot be read: %v.", err),
			"Check the role's rights on the schema reaper, and look for a session that holds a lock.")
		return
	}
	for _, gap := range r.gaps {
		n.fail("history_gap", fmt.Sprintf("Nothing is purged, because %s.", gap.Cause),
			`Run "reaper replay", then "reaper resume".`)
	}
	if len(r.gaps) == 0 {
		n.ok("history_gap", "No gap in the history of events is open.")
	}
	switch {
	case slices.Contains(r.paused, "*"):
		n.warn("purging", "An operator has paused all purging.", `Run "reaper resume".`)
	case len(r.paused) > 0:
		n.warn("purging", fmt.Sprintf("An operator has paused purging for %s: %s.",
			english.Plural(len(r.paused), "tenant", ""), strings.Join(r.paused, ", ")),
			`Run "reaper resume --tenant" for each.`)
	case d.Config.Purge.Enabled:
		n.ok("purging", "Purging is enabled, and no tenant is paused.")
	}
	if letters := r.backlogs.DeadLetters; letters > 0 {
		n.warn("dead_letters", fmt.Sprintf("%s could not be applied. An unreadable restore, "+
			"hold or snapshot also holds up purges.", english.Plural(int(letters), "event", "")),
			`See "reaper dead list", then retry or discard each.`)
	} else {
		n.ok("dead_letters", "No dead letter is unresolved.")
	}
	for _, backlog := range r.cdn {
		n.cdn(backlog, d.Config.Buckets)
	}
}

func (n *notes) cdn(c store.CDNBacklog, buckets []config.Bucket) {
	switch {
	case !slices.ContainsFunc(buckets, func(b config.Bucket) bool { return b.Name == c.Bucket && b.CDN.Provider != "" }):
		n.warn("cdn", fmt.Sprintf("Bucket %s has no cdn setting, so %s will never be sent.", c.Bucket,
			english.Plural(int(c.Requests), "waiting CDN request", "")),
			"Give the bucket its cdn setting back until they are sent. If that cache is gone, "+
				"delete the bucket's rows from reaper.cdn_purges.")
	case c.Failing > 0:
		n.warn("cdn", fmt.Sprintf("The CDN of bucket %s has not accepted %s, so it may still serve deleted files: %s.",
			c.Bucket, english.Plural(int(c.Failing), "request", ""), c.Error),
			"Check the bucket's cdn setting and its credentials. The requests are tried again by themselves.")
	default:
		n.ok("cdn", fmt.Sprintf("The CDN of bucket %s is due %s, and none has failed.", c.Bucket,
			english.Plural(int(c.Requests), "request", "")))
	}
}
