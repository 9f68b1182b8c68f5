package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// Story is all that happened to one item, and what happens next.
type Story struct {
	store.Ref
	Status     store.Status `json:"status"`
	ProjectID  string       `json:"project_id,omitempty"`
	DeletedAt  time.Time    `json:"deleted_at,omitzero"`
	PurgeAfter time.Time    `json:"purge_after,omitzero"`
	PurgedAt   time.Time    `json:"purged_at,omitzero"`
	Timeline   []Moment     `json:"timeline"`
	Artifacts  []Fate       `json:"artifacts"`
	// Guards are all that hold it now. For what is not deleted, they are the holds that would.
	Guards []guard.Wait `json:"guards"`
	// Next says in words what happens next, and Steps has the commands that go with it.
	Next  string `json:"next"`
	Steps []Step `json:"steps"`
	// Abandoned has the cleanups that an operator closed.
	Abandoned []Abandonment `json:"abandoned,omitempty"`
	// pass is that of the cleanup that Next speaks of. needsWorker says that nothing else holds it.
	pass        store.Pass
	needsWorker bool
	// secondPass is when a second pass that is not due yet starts.
	secondPass time.Time
	// keyless says that no event named the file's key, and that it went with its tenant's namespaces.
	keyless bool
	// unnamed says that a purge is known from its receipt alone, without its
	// artifacts; versions, that it may have left some.
	unnamed, versions bool
}

// Abandonment is an operator's closing of a cleanup.
type Abandonment struct {
	At      time.Time `json:"at"`
	Cleanup string    `json:"cleanup"`
	Note    string    `json:"note"`
}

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

// stories returns one story for each item. For a key, it lists only the artifacts that overlap it.
func (r *Reporter) stories(ctx context.Context, x *Explanation, items []*store.Item) ([]Story, error) {
	states, err := ledger.StatesOf(ctx, r.DB, items)
	if err != nil {
		return nil, err
	}
	holds, err := r.holdsNear(ctx, items)
	if err != nil {
		return nil, err
	}
	cleanings := map[string]cleaning{}
	stories := make([]Story, len(items))
	for i, item := range items {
		if _, known := cleanings[item.Tenant]; !known {
			if cleanings[item.Tenant], err = r.cleaningOf(ctx, item.Tenant); err != nil {
				return nil, err
			}
		}
		if stories[i], err = r.story(ctx, x, item, states[i], cleanings[item.Tenant]); err != nil {
			return nil, err
		}
		for _, hold := range holds {
			stories[i].Timeline = append(stories[i].Timeline, holdMoments(hold, item, states[i])...)
		}
		inTimeOrder(stories[i].Timeline)
	}
	return stories, nil
}

func (r *Reporter) story(ctx context.Context, x *Explanation, item *store.Item, st state.State, c cleaning) (Story, error) {
	open, err := r.foresee(ctx, x, item, st)
	if err != nil {
		return Story{}, err
	}
	s := Story{Ref: item.Ref, Status: st.Status, ProjectID: st.ProjectID, DeletedAt: st.DeletedAt,
		PurgeAfter: st.PurgeAfter, PurgedAt: st.PurgedAt, Timeline: timeline(item, st), Guards: []guard.Wait{},
		Steps: []Step{}, unnamed: unnamed(st), versions: leftVersions(st), keyless: c.tookKeyless(item, st)}
	if s.keyless {
		s.Artifacts, open = c.fatesOfKeyless(), nil
	} else {
		s.Artifacts = withOrigins(c.overrule(fates(st, open)), item, st)
	}
	r.label(s.Artifacts, item.Kind)
	if err := r.addHolders(ctx, &s, x.At); err != nil {
		return s, err
	}
	if x.Key != "" {
		s.Artifacts = slices.DeleteFunc(s.Artifacts, func(f Fate) bool { return !overlap(f.Place, x.place()) })
	} else if x.Verify && item.Kind != store.Tenant {
		r.probeFates(ctx, s.Artifacts)
	}
	s.addGuards(open)
	for _, a := range st.Abandoned {
		s.Abandoned = append(s.Abandoned, Abandonment{At: a.By.Time().UTC(), Cleanup: a.Part, Note: a.By.Reason})
	}
	if item.Kind == store.File {
		log, err := r.logOf(ctx, item.Tenant, item.Name)
		if err = errors.Join(err, r.addLog(&s, log)); err != nil {
			return s, err
		}
	}
	return s, s.addNext(open, st)
}

// addGuards names the pass that a guard holds, unless that is the purge itself.
func (s *Story) addGuards(open []*outlook) {
	for _, o := range open {
		if o.Plan.Pass == store.Second && !o.due {
			s.secondPass = o.Deadline
		}
		for _, w := range o.waits {
			if o.Plan.Pass != store.Main && w.Reason != guard.Referenced {
				w.Detail = "for " + passNames[o.Plan.Pass] + ": " + w.Detail
			}
			if !slices.Contains(s.Guards, w) {
				s.Guards = append(s.Guards, w)
			}
		}
	}
}

func unnamed(st state.State) bool {
	return slices.ContainsFunc(st.Done, func(d state.Done) bool { return len(d.Plan.Artifacts) == 0 && !d.Plan.Kind.Wide() })
}

func timeline(item *store.Item, st state.State) []Moment {
	facts := slices.Concat(item.Record.Facts, item.Record.Parents)
	for _, life := range st.Lives {
		for _, d := range life.Deletions {
			if facts = append(facts, d.Fact); d.End != nil {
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
		moments = append(moments, Moment{At: d.FinishedAt, What: ledger.ReceiptFor(d.Plan), Detail: strings.Join(said, ", "), part: d.Part})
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
			if i := slices.IndexFunc(s.Timeline, func(m Moment) bool { return m.part == d.Cleanup && m.What == row.Action }); i >= 0 {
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

// Title names the item for a reader.
func (s Story) Title() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s", s.Kind, cmp.Or(s.Name, s.Tenant)))
}

// LongTitle names the item's tenant too.
func (s Story) LongTitle() string {
	if s.Kind == store.Tenant {
		return s.Title()
	}
	return s.Title() + " of tenant " + s.Tenant
}

// State is the status, also of an item that has none.
func (s Story) State() string { return cmp.Or(string(s.Status), "not registered") }

// Why lists the reasons for which something of the item is still there.
func (s Story) Why() string {
	var reasons []string
	for _, w := range s.Guards {
		reasons = append(reasons, w.Reason)
	}
	if len(s.Abandoned) > 0 {
		reasons = append(reasons, guard.Abandoned)
	}
	for _, f := range s.Artifacts {
		if f.Fate == fateKept {
			reasons = append(reasons, f.Reason)
		} else if f.Versions && (!f.Stored.Empty() || f.Stored.SoftDelete) {
			reasons = append(reasons, "versions")
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(reasons))), ", ")
}
