package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
)

type check string

const (
	needed  check = "needed"  // nothing needed was deleted, at any moment
	left    check = "left"    // nothing due is left
	quota   check = "quota"   // the counters are exact
	shares  check = "shares"  // exactly the right shares are live
	reports check = "reports" // each purge has one audit row and a receipt
	honest  check = "honest"  // no report hides an object
	sound   check = "sound"   // no deadlock, gap, dead letter or lost event, and the run drained
	covered check = "covered" // every fault and behaviour that was asked for occurred
)

// margin is how long before a purge a restore or hold wins, although the deadline has passed.
const margin = 5 * time.Second

type violation struct {
	check check
	text  string
}

// checker holds an observation against the stories, by the promises alone.
type checker struct {
	*observation
	purges map[ref][]purge
	found  []violation
}

func (c *checker) fail(which check, format string, args ...any) {
	c.found = append(c.found, violation{which, fmt.Sprintf(format, args...)})
}

// judgeModel passes on the verdicts that the model application reached by its own truth.
func judgeModel(stories []toldStory) (found []violation) {
	for _, s := range stories {
		which := left
		if s.Lost {
			which = needed
		}
		if s.Broken != "" {
			found = append(found, violation{which, fmt.Sprintf("%s; see %s.story", s.Broken, s.tenant)})
		}
	}
	return found
}

func judge(stories []*story, holdings []*holding, seen *observation) []violation {
	c := &checker{observation: seen, purges: map[ref][]purge{}}
	for _, trouble := range seen.troubles {
		c.fail(sound, "%s", trouble)
	}
	c.checkReports()
	want, strangers := map[string]usage{}, maps.Clone(seen.deleted)
	for _, s := range stories {
		for _, step := range s.steps {
			if id := step.event.Metadata().ID; c.stored[id].IsZero() {
				c.fail(sound, "JetStream acked event %s and does not have it", id)
			}
		}
		for _, t := range s.things {
			c.checkThing(t)
			want[t.tenant] = c.charge(want[t.tenant], t)
		}
		for _, o := range s.objects {
			c.checkObject(o)
			delete(strangers, o.name())
		}
	}
	for _, h := range holdings {
		c.checkHolding(h)
		delete(strangers, h.key)
	}
	for key := range strangers {
		if !strings.HasPrefix(key, modelPrefix) {
			c.fail(needed, "storage was asked to delete %q, which no event named", key)
		}
	}
	for key := range seen.hidden {
		c.fail(left, "a delete marker hides %q, where every version was to be erased", key)
	}
	for tenant, u := range want {
		if c.usage[tenant] != u {
			c.fail(quota, "tenant %s has %+v, not %+v", tenant, c.usage[tenant], u)
		}
	}
	return c.found
}

func (c *checker) checkHolding(h *holding) {
	d, asked := c.deleted[h.key]
	switch {
	case h.fate == inUse && (asked || !c.present[h.key]):
		c.fail(needed, "%q is in use, and is gone or storage was asked to delete it", h.key)
	case h.fate != givenUp:
	case asked && d.asked.Before(h.until):
		c.fail(needed, "storage was asked to delete %q, which could be read for %s more", h.key, h.until.Sub(d.asked))
	case c.present[h.key]:
		c.fail(left, "%q was given up and is still there", h.key)
	case c.served[h.key]:
		c.fail(left, "%q is deleted, and the CDN still serves it", h.key)
	}
}

func (o *object) name() string {
	if o.multipart {
		return uploadName(o.key)
	}
	return o.key
}

func (p purge) ref() ref {
	d := p.data
	ids := map[string]string{
		events.ReceiptFilePurged:       d.FileID,
		events.ReceiptUploadCleaned:    d.UploadID,
		events.ReceiptTranscodeCleaned: d.AttemptID,
		events.ReceiptObjectPurged:     d.Key,
		events.ReceiptProjectPurged:    d.ProjectID,
	}
	return ref{p.action, d.TenantID, ids[p.action]}
}

// identity tells a purge from the follow-ups of the same thing.
func (p purge) identity() string {
	return fmt.Sprint(p.ref(), " ", p.data.FileID, " ", p.data.UploadID, " ", p.data.Cleanup,
		" at ", p.data.StartedAt.UTC())
}

func (c *checker) checkReports() {
	rows, receipts := map[string]int{}, map[string]string{}
	for _, r := range c.receipts {
		if id, again := receipts[r.identity()]; again && id != r.receiptID {
			c.fail(reports, "%s has receipts with different ids", r.identity())
		}
		receipts[r.identity()] = r.receiptID
	}
	for _, p := range c.audit {
		c.purges[p.ref()] = append(c.purges[p.ref()], p)
		rows[p.identity()]++
	}
	for purge, n := range rows {
		if n > 1 || receipts[purge] == "" {
			c.fail(reports, "%s has %d audit rows and the receipt %q", purge, n, receipts[purge])
		}
	}
	for purge := range receipts {
		if rows[purge] == 0 {
			c.fail(reports, "%s has a receipt and no audit row", purge)
		}
	}
}

// forbidden says why a purge of t could not start at that time, or "" if it could.
func (c *checker) forbidden(t *thing, start time.Time) string {
	why := "nothing deleted it"
	for _, cause := range t.causes {
		deadline := c.stored[cause.deletion].Add(cause.grace)
		wins := func(id string) bool {
			return id != "" && (c.stored[id].Before(deadline) || !c.stored[id].Add(margin).After(start))
		}
		stands := func(b block) bool { return wins(b.start) && (b.end == "" || c.stored[b.end].After(start)) }
		// Postgres rounds to microseconds.
		if early := deadline.Sub(start); early > time.Microsecond {
			why = fmt.Sprintf("its deadline was %s away", early)
		} else if wins(cause.restore) {
			why = fmt.Sprintf("restore %s was stored %s before", cause.restore, start.Sub(c.stored[cause.restore]))
		} else if i := slices.IndexFunc(t.blocks, stands); i >= 0 {
			why = fmt.Sprintf("hold or snapshot %s was stored %s before",
				t.blocks[i].start, start.Sub(c.stored[t.blocks[i].start]))
		} else {
			return ""
		}
	}
	return why
}

func (t *thing) deleted() bool {
	return slices.ContainsFunc(t.causes, func(c cause) bool { return c.restore == "" })
}

func (t *thing) blocked() bool {
	return slices.ContainsFunc(t.blocks, func(b block) bool { return b.end == "" })
}

func (c *checker) purged(t *thing) bool { return len(c.purges[t.ref]) > 0 }

// checkThing accepts either outcome of a restore or hold that came too late to be sure of winning.
func (c *checker) checkThing(t *thing) {
	purges := c.purges[t.ref]
	if len(purges) > 1 {
		c.fail(reports, "%v has %d audit rows", t.ref, len(purges))
	}
	if len(purges) > 0 {
		if why := c.forbidden(t, purges[0].data.StartedAt); why != "" {
			c.fail(needed, "%v was purged, but %s", t.ref, why)
		}
	} else if t.deleted() && !t.blocked() {
		c.fail(left, "%v is due and was not purged", t.ref)
	}
	if t.receipt != events.ReceiptFilePurged {
		return
	}
	switch status := c.status[t.ref]; {
	case (status == "purged") != c.purged(t):
		c.fail(reports, "%v is %q and has %d audit rows", t.ref, status, len(purges))
	case status != "purged" && (status == "active") == t.deleted(), status == "":
		c.fail(left, "%v ended as %q, which its events do not lead to", t.ref, status)
	}
	if reason := c.listed[t.ref]; !c.purged(t) && t.deleted() && reason != "hold" && reason != "snapshot" {
		c.fail(left, "%v is deleted and not purged, and is listed as %q", t.ref, reason)
	}
	live := !c.purged(t) && !t.deleted() && (len(t.causes) == 0 || t.sharesBack)
	if t.share != "" && c.shares[t.share] != live {
		c.fail(shares, "%s is live: %t, not %t", t.share, !live, live)
	}
}

func (c *checker) charge(u usage, t *thing) usage {
	if !c.purged(t) {
		u.Used, u.Reserved = u.Used+t.used, u.Reserved+t.reserved
		if t.deleted() {
			u.Trashed += t.used
		}
	}
	return u
}

func (c *checker) checkObject(o *object) {
	key := o.name()
	d, asked := c.deleted[key]
	switch {
	case !asked && !c.present[key]:
		c.fail(needed, "%q is gone, and the proxy saw no delete", key)
	case asked && len(o.owners) == 0:
		c.fail(needed, "storage was asked to delete the bystander %q", key)
	}
	due := len(o.owners) > 0
	for _, t := range o.owners {
		due = due && c.purged(t)
		if !c.purged(t) {
			// Only a late hold or snapshot leaves a purge half done for good.
			if asked && (c.status[t.ref] == "active" || !t.deleted()) {
				c.fail(needed, "storage was asked to delete %q, which %v still needs", key, t.ref)
			} else if why := c.forbiddenThroughout(t, d.asked); asked && why != "" {
				c.fail(needed, "storage was asked to delete %q, but %s", key, why)
			}
			continue
		}
		p := c.purges[t.ref][0]
		if asked && d.asked.Before(p.data.StartedAt) {
			c.fail(needed, "storage was asked to delete %q %s before the purge of %v started",
				key, p.data.StartedAt.Sub(d.asked), t.ref)
		}
		kept := slices.ContainsFunc(p.data.Kept, func(k events.Kept) bool { return k.Key == key })
		if there := d.done.IsZero() || d.done.After(p.at); there && (!kept || !p.data.Recoverable) {
			c.fail(honest, "%v was reported purged while %q was still there", t.ref, key)
		}
	}
	if due && c.present[key] {
		c.fail(left, "%q is due and still there", key)
	}
}

// forbiddenThroughout is for a purge that never finished, whose start no report gives.
// A purge could first start at a deadline, so it tries those up to the delete.
func (c *checker) forbiddenThroughout(t *thing, asked time.Time) string {
	for _, cause := range t.causes {
		deadline := c.stored[cause.deletion].Add(cause.grace)
		if !deadline.After(asked) && c.forbidden(t, deadline) == "" {
			return ""
		}
	}
	return c.forbidden(t, asked)
}
