package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// Verdict is the answer in one word.
type Verdict string

// The verdicts.
const (
	// Unknown: no applied event has registered or deleted it.
	Unknown Verdict = "unknown"
	// Active: it is not deleted.
	Active Verdict = "active"
	// Waiting: it is deleted, and its purge has not finished.
	Waiting Verdict = "waiting"
	// Remains: the purge has finished, and an object or a version is left, or may be.
	Remains Verdict = "remains"
	// Unverified: storage was asked and did not answer.
	Unverified Verdict = "unverified"
	// Gone: every object is deleted, and no version is left.
	Gone Verdict = "gone"
)

const noKeys = "a purge is known only from its receipt, so there are no keys to ask about"

// left is what speaks against calling some artifacts gone.
type left struct {
	inUse, waiting, kept, versions, stored int
	failure                                string
	// found are the first keys at which storage holds what should be gone.
	found Stored
}

// add believes storage over the record, where storage was asked.
func (l *left) add(f Fate) {
	switch {
	case f.Fate == fateSpared:
	case f.Fate == fateInUse:
		l.inUse++
	case f.Fate == fateWaiting || f.Fate == fatePurging:
		l.waiting++
	case f.Stored.Empty() && f.Stored.SoftDelete:
		l.versions++
	case f.Stored.Empty():
	case f.Stored != nil && f.Stored.Error != "":
		l.failure = f.Stored.Error
	case f.Fate == fateKept:
		l.kept++
	case f.Stored != nil:
		l.stored++
		l.found.add(f.Stored)
	case f.Versions:
		l.versions++
	}
}

// afterPurge is the verdict on what Reaper has finished with.
func (l left) afterPurge(verified bool) (Verdict, string) {
	var said []string
	if l.kept > 0 {
		said = append(said, "it kept "+english.Plural(l.kept, "artifact", ""))
	}
	if len(l.found.Keys()) > 0 {
		said = append(said, "storage holds "+l.found.sample())
	} else if l.stored > 0 {
		said = append(said, "storage still holds objects or versions of "+english.Plural(l.stored, "artifact", ""))
	}
	if l.versions > 0 {
		said = append(said, "the bucket may hold versions of "+english.Plural(l.versions, "artifact", ""))
	}
	switch {
	case len(said) > 0:
		return Remains, "Not entirely gone. The purge has finished, but " + strings.Join(said, ", and ") + "."
	case l.failure != "":
		return Unverified, "The purge has finished, but storage could not confirm it: " + l.failure
	case verified:
		return Gone, "Gone. Storage holds no object or version of it."
	}
	return Gone, "Gone. Every delete was confirmed, and nothing was kept."
}

func waitingFor(s Story) string {
	work := "The purge of " + s.Title()
	if s.pass != "" && s.pass != store.Main {
		work = "For " + s.Title() + ", " + passNames[s.pass]
	}
	var reasons []string
	for _, w := range s.Guards {
		if !slices.Contains(reasons, w.Reason) {
			reasons = append(reasons, w.Reason)
		}
	}
	if len(reasons) == 0 {
		return fmt.Sprintf("Not gone yet. %s is due or under way.", work)
	}
	return fmt.Sprintf("Not gone yet. %s waits for: %s.", work, strings.Join(reasons, ", "))
}

// abandonedVerdict holds whatever storage says: nobody deleted what was abandoned.
func abandonedVerdict(s Story) (Verdict, string) {
	return Remains,
		fmt.Sprintf("Not entirely gone. An operator abandoned the cleanup of %s without a delete, and noted: %s",
			s.Title(), strings.TrimSuffix(s.Abandoned[0].Note, ".")+".")
}

// finalWords are what the stories add to a verdict of gone.
func finalWords(stories []Story) string {
	for _, s := range stories {
		if !s.secondPass.IsZero() {
			return " At " + stamp(s.secondPass) +
				" a second pass over its prefixes deletes what a transcoder writes late."
		}
	}
	return ""
}

// judgeStories gives the verdict on a file, whose own story comes first.
func judgeStories(stories []Story, verified bool) (Verdict, string) {
	stories = slices.DeleteFunc(slices.Clone(stories), func(s Story) bool { return s.Status == "" })
	if len(stories) == 0 {
		return Unknown, "Reaper has applied no event that registers or deletes this file."
	}
	if first := stories[0]; first.Kind == store.File && first.Status == store.Active {
		return Active, "Not deleted. The file is active."
	}
	var l left
	for _, s := range stories {
		for _, f := range s.Artifacts {
			l.add(f)
		}
		if s.unnamed && s.versions {
			l.versions++
		} else if s.unnamed && verified {
			l.failure = noKeys
		}
		if l.waiting > 0 || s.awaitsPurge() {
			return Waiting, waitingFor(s)
		}
	}
	if i := slices.IndexFunc(stories, Story.isAbandoned); i >= 0 {
		return abandonedVerdict(stories[i])
	}
	switch {
	case l.inUse > 0 && stories[0].Kind == store.File:
		return Remains, "Not entirely gone. The file is purged, but an upload or a transcode of it is not deleted."
	case l.inUse > 0:
		return Active, "Not deleted. An upload or a transcode of it is in use."
	case stories[0].Kind != store.File:
		return Unknown,
			"No event has registered or deleted the file itself. Its uploads and failed transcodes are dealt with."
	}
	verdict, summary := l.afterPurge(verified)
	switch {
	case verdict != Gone:
		return verdict, summary
	case stories[0].keyless:
		return Gone,
			"Gone. No event named its key, but its tenant's purge emptied every folder in which it can have been."
	}
	return Gone, summary + finalWords(stories)
}

func (s Story) isAbandoned() bool { return len(s.Abandoned) > 0 }

// awaitsPurge reports whether the item is deleted, and its own purge is still to finish.
func (s Story) awaitsPurge() bool {
	closed := s.keyless || s.isAbandoned() && s.pass != store.Main
	return (s.Status == store.SoftDeleted || s.Status == store.Purging) && !closed
}

// judgeKey weighs everything that named a key. Of the finished purges, the latest has the last word.
func judgeKey(asked store.Place, stories []Story, holders []Holder, stored *Stored) (Verdict, string) {
	var last *Fate
	var waiting, abandoned *Story
	named := false
	var l left
	unnamed := "No applied event names this key."
	for i, s := range stories {
		for j, f := range s.Artifacts {
			// A namespace holds any key that one can type.
			named = named || f.Role != store.Multipart && f.Fate != fateSpared &&
				(!f.Namespace || f.Fate == fateKept || covers(asked, f.Place))
			if f.Reason == guard.Abandoned {
				abandoned = &stories[i]
			}
			switch {
			case f.Role == store.Multipart:
			case f.Fate == fateSpared:
				unnamed = "No event that stands gives this key to anything. Reaper will not delete it with " +
					s.LongTitle() + "."
			case f.Fate == fateInUse:
				return Active, fmt.Sprintf("Not deleted. It belongs to %s.", s.LongTitle())
			case f.Fate == fateWaiting || f.Fate == fatePurging || f.At.IsZero() && f.Fate == fateKept:
				waiting = cmp.Or(waiting, &stories[i])
			case !covers(f.Place, asked):
				f.Stored = stored
				l.add(f) // it lies inside the folder that is asked about
			case last == nil || f.At.After(last.At) || f.At.Equal(last.At) && f.Fate == fateKept:
				f.Versions = f.Versions || last != nil && last.Versions
				stories[i].Artifacts[j] = f
				last = &stories[i].Artifacts[j]
			}
		}
	}
	byApplication := slices.ContainsFunc(holders, func(h Holder) bool { return h.Tenant == "" })
	switch {
	case byApplication:
		return Active, "In use by " + describeHolders(holders) + "."
	case waiting != nil:
		return Waiting, waitingFor(*waiting)
	case abandoned != nil && (last == nil || last.Reason == guard.Abandoned):
		return abandonedVerdict(*abandoned)
	case len(holders) > 0:
		return Active, "In use by " + describeHolders(holders) + "."
	case last == nil && stored == nil:
		return Unknown, unnamed
	case last == nil:
		return Unknown, unnamed + " In storage: " + stored.String() + "."
	}
	last.Stored = stored
	l.add(*last)
	verdict, summary := l.afterPurge(stored != nil)
	switch {
	case !named && (stored == nil || stored.Empty()):
		return Unknown, unnamed + " Its tenant's namespace was cleaned at " + stamp(last.At) + "."
	case verdict != Gone:
		return verdict, summary
	case stored == nil && last.Place != asked:
		summary = "Gone. The folder " + last.Key + " was emptied. Reaper does not record which keys it held."
	}
	return Gone, summary + finalWords(stories)
}
