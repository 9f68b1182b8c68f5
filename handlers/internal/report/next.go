package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

var passNames = map[store.Pass]string{
	store.Main:     "the purge",
	store.Second:   "the second pass over its prefixes",
	store.Late:     "the purge of what was named late",
	store.Leftover: "the purge of what was kept",
	store.Retry:    "the retry pass over what was kept as rewritten",
}

func capitalized(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

const noWorkLeft = "Nothing. Reaper has no work left for it."

func (s *Story) suggest(text string, c Command) {
	step := Step{Text: text, Command: c}
	if !slices.ContainsFunc(s.Steps, step.Equal) {
		s.Steps = append(s.Steps, step)
	}
}

// say adds a sentence to Next, where it replaces the word that nothing is to be done.
func (s *Story) say(sentence string) {
	s.Next = strings.TrimSpace(strings.TrimPrefix(s.Next, noWorkLeft) + " " + sentence)
}

// addNext says what happens next, and gives the way out of whatever Reaper has left for good.
func (s *Story) addNext(open []*outlook, st state.State) error {
	switch {
	case len(open) > 0:
		// The main cleanup speaks if it is open, and else the first.
		s.await(open[max(0, slices.IndexFunc(open, func(o *outlook) bool { return state.IsMain(o.Part) }))], st)
	case s.Status == "":
		s.Next = "Nothing. No event has registered or deleted it."
	default:
		s.Next = noWorkLeft
	}
	rewritten := slices.ContainsFunc(s.Artifacts, func(f Fate) bool {
		return f.Fate == fateKept && f.Reason == guard.Rewritten
	})
	if rewritten && s.Status == store.Purged {
		s.say("What was kept as rewritten stays, as it may be someone's new content.")
	}
	if rewritten && s.Status == store.Purged && s.Kind != store.Upload && s.Kind != store.Transcode {
		s.suggest("Only if the bytes were merely copied, as in a move to another bucket, "+
			"delete them; TIME is when the copy ended", reaper("purge").about(s.Ref).with("--written-before", "TIME"))
	}
	switch {
	case !s.isAbandoned():
		return nil
	case s.Status == store.SoftDeleted:
		return s.reopen()
	}
	return s.deleteByKey()
}

// await speaks of one open cleanup.
func (s *Story) await(o *outlook, st state.State) {
	s.pass = o.Plan.Pass
	switch {
	case o.supposed:
		s.Next = "Nothing, until it is deleted."
		return
	case o.inHand:
		s.Next = "A process is purging it now."
		return
	}
	for _, w := range o.waits {
		s.suggestFor(w)
	}
	var until time.Time
	for _, w := range o.waits {
		if w.Until.IsZero() || w.Reason == guard.StorageError || w.Reason == guard.IntakeBehind {
			s.Next = wayOut(w.Reason)
			return
		} else if w.Until.After(until) {
			until = w.Until
		}
	}
	pass := capitalized(passNames[s.pass])
	if until.IsZero() {
		s.Next = pass + " is due, and the next free worker takes it."
		s.needsWorker = true
		s.suggest("If it stays so, check that the service is up", reaper("status"))
		return
	}
	s.Next = fmt.Sprintf("%s starts at %s.", pass, stamp(until))
	if s.pass != store.Main || o.Claimed() || s.Kind != store.File && s.Kind != store.Object {
		return
	}
	if !deletedWithScope(st) {
		s.say("A restore before then takes the deletion back.")
		s.suggest("To take the deletion back", reaper("restore").about(s.Ref))
	}
	if !o.due {
		s.suggest("To end the grace period now", reaper("purge").about(s.Ref))
	}
}

// deletedWithScope reports whether a deletion of the item's project or tenant stands.
func deletedWithScope(st state.State) bool {
	return slices.ContainsFunc(st.Lives[len(st.Lives)-1].Deletions, func(d state.Deletion) bool {
		return d.End == nil && (d.Subject == events.SubjectProjectDeleted || d.Subject == events.SubjectTenantDeleted)
	})
}

// proseWaysOut replace those of guard.Reasons that spell out a command, which a story gives as a Step.
var proseWaysOut = map[string]string{
	guard.IntakeBehind:    "It goes on once intake has caught up.",
	guard.HistoryGap:      "It goes on once the missing events are replayed and an operator resumes.",
	guard.Paused:          "It goes on once an operator resumes, in a process that has purge.enabled set.",
	guard.UnreadableEvent: "It goes on once the dead letter is retried or discarded.",
	guard.Hold:            "It stays until every hold on it is released.",
	guard.Snapshot:        "It stays until the backup catalog lets it go.",
	guard.NeedsApproval:   "It goes on once an operator has checked and approved it.",
	guard.StorageError:    "Reaper keeps trying.",
}

func wayOut(reason string) string {
	if prose, found := proseWaysOut[reason]; found {
		return prose
	}
	return guard.About(reason).WayOut
}

// suggestFor adds the commands that end a wait or show its cause.
func (s *Story) suggestFor(w guard.Wait) {
	switch w.Reason {
	case guard.Hold:
		s.suggestRelease(w)
	case guard.IntakeBehind:
		s.suggest("To see how far behind intake is", reaper("status"))
	case guard.HistoryGap:
		s.suggest("To apply the missing events; TIME is before the gap began", reaper("replay", "--since", "TIME"))
		s.suggest("Then, to end the gap", reaper("resume"))
	case guard.Paused:
		s.suggestResume(w)
	case guard.UnreadableEvent:
		s.suggest("To see the dead letters", reaper("dead", "list"))
	case guard.Snapshot:
		s.suggest("To see the snapshots", reaper("snapshot", "list", "--tenant", s.Tenant))
	case guard.NeedsApproval:
		if s.Kind == store.File {
			s.suggest("To approve it", reaper("approve").about(s.Ref))
		} else {
			s.suggest("To see all that an approval would let go", reaper("approve", "--tenant", s.Tenant, "--dry-run"))
		}
	case guard.StorageError:
		s.suggest("To check the bucket and the database", reaper("doctor"))
	case guard.Unregistered:
		s.suggest("If its key is lost for good, close the cleanup without a delete",
			reaper("abandon").about(s.Ref).with("--note", "its key is not known"))
	}
}

// suggestRelease finds the hold's id in what would wake the cleanup. Another tenant's hold is not offered.
func (s *Story) suggestRelease(w guard.Wait) {
	id, own := strings.CutPrefix(w.Wake, guard.Wake(store.Ref{Tenant: s.Tenant, Kind: store.HoldKind}))
	if !own {
		s.suggest("To see the holds", reaper("hold", "list"))
		return
	}
	release := reaper("hold", "release", "--tenant", s.Tenant)
	if strings.HasPrefix(id, "-") {
		release = release.with("--")
	}
	s.suggest("To release hold "+id+", from all that it covers", release.with(id))
}

func (s *Story) suggestResume(w guard.Wait) {
	switch w.Wake {
	case guard.WakePause(events.AllTenants):
		s.suggest("To end the pause of all tenants", reaper("resume"))
	case guard.WakePause(s.Tenant):
		s.suggest("To end the tenant's pause", reaper("resume", "--tenant", s.Tenant))
	}
}

// deleteByKey gives the way out of a cleanup that was abandoned after the purge began, which no deletion reopens.
func (s *Story) deleteByKey() error {
	s.say("An operator abandoned its cleanup after the purge began, so its objects stay until an event names their keys.")
	for _, f := range s.Artifacts {
		if f.Reason != guard.Abandoned || f.Prefix || !f.Deletable() || len(s.Steps) >= maxSample {
			continue
		}
		if err := s.suggestRemoval(f.Place); err != nil {
			return err
		}
	}
	return nil
}

func (s *Story) suggestRemoval(p store.Place) error {
	meta := events.Meta{TenantID: s.Tenant}
	command, err := publishing(events.ObjectSuperseded{Meta: meta, Bucket: p.Bucket, Key: p.Key})
	s.suggest("To delete "+p.Key+", after a grace period", command)
	return err
}

// reopen gives the way out of a cleanup that was abandoned before the purge began, which is another deletion.
func (s *Story) reopen() error {
	s.say("An operator abandoned its cleanup, so Reaper does no more until it is deleted again.")
	meta := events.Meta{TenantID: s.Tenant}
	var deletion events.Event
	switch s.Kind {
	case store.File:
		deletion = events.FileDeleted{Meta: meta, FileID: s.Name}
	case store.Object:
		bucket, key, _ := strings.Cut(s.Name, "/")
		deletion = events.ObjectSuperseded{Meta: meta, Bucket: bucket, Key: key}
	case store.Project:
		deletion = events.ProjectDeleted{Meta: meta, ProjectID: s.Name}
	case store.Tenant:
		deletion = events.TenantDeleted{Meta: meta}
	default:
		return nil
	}
	command, err := publishing(deletion)
	s.suggest("To open a cleanup again, once its objects can be reached", command)
	return err
}

// addRemovals says how to remove what storage holds where a purge has finished. What is in use or was kept is left out.
func (r *Reporter) addRemovals(ctx context.Context, s *Story, now time.Time) error {
	var found []store.Place
	var versions, uploads bool
	for _, f := range s.Artifacts {
		if !f.stillStored() {
			continue
		}
		versions = versions || f.Stored.Versions > 0
		uploads = uploads || f.Role == store.Multipart
		for _, key := range f.Stored.Keys() {
			p := store.Place{Bucket: f.Bucket, Key: key}
			kept := slices.ContainsFunc(s.Artifacts, func(k Fate) bool {
				return k.Fate == fateKept && covers(k.Place, p)
			})
			if !kept && !slices.Contains(found, p) && len(found) < maxSample {
				found = append(found, p)
			}
		}
	}
	if versions {
		s.say("Old versions stay until the bucket's lifecycle rules, or you, remove them.")
	}
	if uploads {
		s.say("An unfinished upload stays until a sweep of uploads aborts it.")
	}
	if len(found) == 0 {
		return nil
	}
	holders, _, err := r.holdersOf(ctx, found, now)
	if err != nil {
		return err
	}
	for _, p := range found {
		if len(holders[p]) > 0 {
			s.say(p.Key + " is stored again, and in use by " + describeHolders(holders[p]) + ".")
			continue
		}
		s.say(p.Key + " is in storage after the purge, and stays until an event deletes it.")
		if err := s.suggestRemoval(p); err != nil {
			return err
		}
	}
	return nil
}
