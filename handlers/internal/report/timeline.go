package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// Moment is one line of a timeline.
type Moment struct {
	// At is an event's own time, which is what orders events.
	At time.Time `json:"at"`
	// What is an event's subject, "purge.started", or a receipt's type.
	What    string `json:"what"`
	Detail  string `json:"detail,omitempty"`
	EventID string `json:"event_id,omitempty"`
	// part names the cleanup that finished at this moment, if one did.
	part string
}

func timeline(item *store.Item, st state.State) []Moment {
	facts := slices.Concat(item.Record.Facts, item.Record.Parents)
	for _, life := range st.Lives {
		for _, d := range life.Deletions {
			facts = append(facts, d.Fact)
			if d.End != nil {
				facts = append(facts, *d.End)
			}
		}
	}
	moments, seen := []Moment{}, map[string]bool{}
	withKeys := item.Kind == store.File && nameSeveralKeys(facts)
	for _, f := range facts {
		if !seen[f.Hash] {
			seen[f.Hash] = true
			detail := describeFact(f, withKeys)
			moments = append(moments, Moment{At: f.Time().UTC(), What: f.Subject, Detail: detail, EventID: f.EventID})
		}
	}
	for _, p := range item.Record.Purges {
		detail := passes[passOf(p.Part)]
		if item.Kind.Wide() && state.IsMain(p.Part) {
			detail = "from here on a restore brings nothing back, and only frees the name"
		}
		moments = append(moments, Moment{At: p.ClaimedAt, What: "purge.started", Detail: detail})
	}
	for _, d := range st.Done {
		var said []string
		if len(d.Kept) > 0 {
			said = append(said, fmt.Sprintf("%d kept", len(d.Kept)))
		}
		if d.Versions {
			said = append(said, "versions may remain")
		}
		if d.Unlisted {
			said = append(said, "unfinished uploads or unlisted objects may remain")
		}
		moments = append(moments,
			Moment{At: d.FinishedAt, What: ledger.ReceiptFor(d.Plan), Detail: strings.Join(said, ", "), part: d.Part})
	}
	return inTimeOrder(moments)
}

var passes = map[store.Pass]string{
	store.Main:     "a restore is refused from here on",
	store.Second:   "a second pass, for what a transcoder wrote late",
	store.Late:     "for artifacts that were named after the purge",
	store.Leftover: "for what was kept while something else named it",
	store.Retry:    "a retry pass, for what was kept as rewritten, with a later cut-off",
}

func passOf(part string) store.Pass {
	if state.IsMain(part) {
		return store.Main
	}
	pass, _, _ := strings.Cut(part, "/")
	return store.Pass(pass)
}

func inTimeOrder(moments []Moment) []Moment {
	slices.SortStableFunc(moments, func(a, b Moment) int { return a.At.Compare(b.At) })
	return moments
}

// primaryKey is empty for an event that names none.
func primaryKey(f store.Fact) string {
	for _, a := range f.Artifacts {
		if a.Role == store.Primary {
			return a.Key
		}
	}
	return ""
}

// nameSeveralKeys reports whether a reader needs each event's key to tell the events apart.
func nameSeveralKeys(facts []store.Fact) bool {
	keys := map[string]bool{}
	for _, f := range facts {
		if key := primaryKey(f); key != "" {
			keys[key] = true
		}
	}
	return len(keys) > 1
}

func describeFact(f store.Fact, withKey bool) string {
	var said []string
	say := func(when bool, text string) {
		if when {
			said = append(said, text)
		}
	}
	say(f.Subject == events.SubjectProjectDeleted || f.Subject == events.SubjectProjectRestored, "project "+f.ProjectID)
	if f.Subject == events.SubjectObjectSuperseded && f.FileID != "" {
		say(true, "key "+primaryKey(f)+" of file "+f.FileID)
	} else {
		say(withKey && primaryKey(f) != "", "key "+primaryKey(f))
	}
	say(f.UploadID != "", "upload "+f.UploadID)
	say(f.AttemptID != "", "attempt "+f.AttemptID)
	if f.Size != nil {
		say(true, fmt.Sprintf("%d bytes", *f.Size))
	}
	if f.Grace != nil {
		say(true, "grace "+events.Duration(*f.Grace).String())
	}
	say(!f.PurgeAfter.IsZero(), "purge after "+stamp(f.PurgeAfter))
	say(f.Subject == events.SubjectCleanupExpedited, "an operator ended the grace period")
	say(!f.WrittenBefore.IsZero(), "also for what was written before "+stamp(f.WrittenBefore))
	say(f.Subject == events.SubjectCleanupAbandoned, "an operator closed the cleanup without a delete: "+f.Reason)
	say(f.Erase, "erase every version")
	say(f.Shares, "with its shares")
	say(f.Stored.Sub(f.Time()) > time.Minute, "stored "+stamp(f.Stored))
	return strings.Join(said, ", ")
}

// logOf returns a file's latest audit rows, newest first.
func (r *Reporter) logOf(ctx context.Context, tenant, fileID string) ([]store.AuditRow, error) {
	return r.DB.AuditLatest(ctx, store.AuditFilter{Tenant: tenant, FileID: fileID}, 10*maxListed)
}

// addLog adds what only the audit log knows of a file.
func (r *Reporter) addLog(s *Story, log []store.AuditRow) error {
	for _, row := range slices.Backward(log) {
		d, err := row.Details()
		if err != nil {
			return err
		}
		m := Moment{At: row.At.UTC(), What: row.Action, EventID: row.EventID}
		switch {
		case d.Outcome != nil:
			isReceipt := func(m Moment) bool { return m.part == d.Cleanup && m.What == row.Action }
			if i := slices.IndexFunc(s.Timeline, isReceipt); i >= 0 {
				s.Timeline[i].Detail = strings.TrimSuffix(r.describeDeletes(d)+", "+s.Timeline[i].Detail, ", ")
			}
			continue
		case d.ShareID != "":
			m.Detail = "share " + d.ShareID
		case d.DeadLetter != 0:
			m.Detail = fmt.Sprintf("dead letter %d", d.DeadLetter)
		case row.Action == events.ReceiptFileRestoreRefused, row.Action == ActionApproved:
			m.Detail = d.Reason
		case row.Action == events.ReceiptFileSoftDeleted:
			m.Detail = "until " + stamp(d.PurgeAfter)
			if d.RevokedShares != nil && *d.RevokedShares > 0 {
				m.Detail += fmt.Sprintf(", shares revoked: %d", *d.RevokedShares)
			}
		default:
			continue
		}
		s.Timeline = append(s.Timeline, m)
	}
	return nil
}

// describeDeletes claims no more than a purge knew: with unique_keys it saw neither the objects nor their sizes.
func (r *Reporter) describeDeletes(d store.Detail) string {
	if !r.Buckets[d.Bucket].UniqueKeys || d.ObjectsDeleted == 0 {
		return english.Plural(int(d.ObjectsDeleted), "object", "") + " deleted"
	}
	said := english.Plural(int(d.ObjectsDeleted), "key", "") + " deleted, with no look at whether each existed"
	if d.SizeBytes != nil {
		said += fmt.Sprintf(", %d bytes declared", *d.SizeBytes)
	}
	return said
}
