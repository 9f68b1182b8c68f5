package report

import (
	"context"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// addCaveats adds what Reaper was told and has not applied, has forgotten, or did not ask.
func (r *Reporter) addCaveats(ctx context.Context, x *Explanation) error {
	if err := r.addLetters(ctx, x); err != nil {
		return err
	}
	if err := r.addEnqueued(ctx, x); err != nil {
		return err
	}
	gaps, err := r.DB.Gaps(ctx)
	if err != nil {
		return err
	} else if len(gaps) > 0 {
		x.Notes = append(x.Notes, "The database may lack events: "+gaps[0].Cause+".")
	}
	horizon, err := r.DB.Horizon(ctx)
	if !horizon.IsZero() && (x.Verdict == Unknown || x.Whole != nil) {
		x.Notes = append(x.Notes, "Records of purges before "+stamp(horizon)+" have been pruned (retention.history).")
	}
	if !x.Verify && (x.Verdict == Gone || x.Verdict == Remains) {
		x.Summary += " This is Reaper's record: storage was not asked."
		x.Steps = append(x.Steps, Step{Text: "To ask storage what is there now", Command: x.verifying()})
	}
	if x.Verdict == Gone {
		x.Notes = append(x.Notes, "Replicas, backups and caches outside the configured buckets are not covered.")
	}
	return err
}

// verifying is the command that puts the question to storage too.
func (q Question) verifying() Command {
	c := reaper("explain")
	for _, flag := range [][2]string{{"--tenant", q.Tenant}, {"--project", q.ProjectID}, {"--file", q.FileID},
		{"--bucket", q.Bucket}, {"--key", q.Key}} {
		if flag[1] != "" {
			c = c.with(flag[:]...)
		}
	}
	return c.with("--verify")
}

// NoteOutage adds to an answer that NATS could not be asked.
func (x *Explanation) NoteOutage(cause error) {
	x.NATSError = cause.Error()
	x.Summary += " NATS does not answer, so newer events may not be applied, and no purge starts."
	x.Notes = append(x.Notes, "NATS could not be asked: "+x.NATSError)
	x.Steps = append(x.Steps, Step{Text: "To check the connection to NATS", Command: reaper("doctor")})
	lists := [][]Story{x.Stories}
	if x.Whole != nil {
		lists = append(lists, x.Whole.NotGone)
	}
	for _, stories := range lists {
		for i := range stories {
			stories[i].noteOutage()
		}
	}
}

func (s *Story) noteOutage() {
	if s.needsWorker {
		s.Next = capitalized(passNames[s.pass]) + " is due, but no worker can get it until NATS answers."
	}
}

func (r *Reporter) addLetters(ctx context.Context, x *Explanation) error {
	letters, err := r.lettersAbout(ctx, x)
	if err != nil || len(letters) == 0 {
		return err
	}
	x.DeadLetters = letters
	x.Notes = append(x.Notes, "Events about it were refused and are not applied.")
	for _, d := range letters[:min(len(letters), maxSample)] {
		id := strconv.FormatInt(d.ID, 10)
		x.Steps = append(x.Steps, Step{Text: "To see dead letter " + id, Command: reaper("dead", "show", id)})
	}
	mayName := func(d store.Letter) bool { return !slices.Contains(guard.KeepingSubjects, d.Subject) }
	if x.Verdict == Gone && slices.ContainsFunc(letters, mayName) {
		x.Verdict = Remains
		x.Summary = "Perhaps not entirely gone. The purge has finished, but a refused event may speak of what is " +
			"still stored."
	}
	return nil
}

func (r *Reporter) lettersAbout(ctx context.Context, x *Explanation) ([]store.Letter, error) {
	switch {
	case x.ProjectID != "":
		return r.DB.LettersOfProject(ctx, x.scope(), maxListed)
	case x.Key == "":
		return r.DB.Letters(ctx, store.LetterFilter{Tenant: x.Tenant, FileID: x.FileID, Limit: maxListed})
	}
	var files []store.Ref
	for _, s := range x.Stories {
		if s.Kind == store.File {
			files = append(files, s.Ref)
		}
	}
	ids, err := r.unindexedLetters(ctx, x.place())
	if err != nil {
		return nil, err
	}
	return r.DB.LettersNaming(ctx, x.place(), files, ids, maxListed)
}

// unindexedLetters finds the dead letters that name a place and block nothing, whose keys are only in their bodies.
func (r *Reporter) unindexedLetters(ctx context.Context, asked store.Place) ([]int64, error) {
	const page = 50
	subjects := []string{events.SubjectObjectSuperseded, events.SubjectUploadAbandoned, events.SubjectTranscodeFailed}
	var ids []int64
	for after := int64(0); ; {
		letters, err := r.DB.LetterBodies(ctx, subjects, after, page)
		for _, d := range letters {
			after = d.ID
			if r.mayName(events.Salvage(map[string][]string(d.Header), d.Body), asked) {
				ids = append(ids, d.ID)
			}
		}
		if err != nil || len(letters) < page || len(ids) >= maxListed {
			return ids, err
		}
	}
}

func (r *Reporter) mayName(clues events.Clues, asked store.Place) bool {
	if _, known := r.Buckets[clues.Bucket]; known && clues.Bucket != asked.Bucket {
		return false
	}
	for i, key := range slices.Concat(clues.Keys, clues.Prefixes) {
		if overlap(asked, store.Place{Bucket: asked.Bucket, Key: key, Prefix: i >= len(clues.Keys)}) {
			return true
		}
	}
	return false
}

func (r *Reporter) addEnqueued(ctx context.Context, x *Explanation) (err error) {
	x.Enqueued, err = r.DB.PendingAbout(ctx, x.scope(), x.topics(), maxListed)
	var subjects []string
	for _, e := range x.Enqueued {
		if !slices.Contains(subjects, e.Subject) {
			subjects = append(subjects, e.Subject)
		}
	}
	if len(subjects) > 0 {
		x.Summary += " Enqueued and not yet applied: " + english.WordSeries(subjects, "and") + "."
	}
	return err
}

// topics match the events about the thing itself, the files in its stories, and the scopes around them.
func (x *Explanation) topics() []store.Topic {
	topics := []store.Topic{{Tenant: x.Tenant, ProjectID: x.ProjectID, FileID: x.FileID, Key: x.Key}}
	around := func(tenant, project string) {
		topics = append(topics, store.Topic{Subject: events.SubjectTenantDeleted, Tenant: tenant},
			store.Topic{Subject: events.SubjectTenantRestored, Tenant: tenant})
		if project != "" {
			topics = append(topics,
				store.Topic{Subject: events.SubjectProjectDeleted, Tenant: tenant, ProjectID: project},
				store.Topic{Subject: events.SubjectProjectRestored, Tenant: tenant, ProjectID: project})
		}
	}
	if x.Tenant != "" {
		around(x.Tenant, "")
	}
	for _, s := range x.Stories {
		around(s.Tenant, s.ProjectID)
		if s.Kind == store.File {
			topics = append(topics, store.Topic{Tenant: s.Tenant, FileID: s.Name})
		}
	}
	return topics
}
