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
	case f.Versions:
		l.versions++
	}
}

// afterPurge is the verdict on what Reaper has finished with.
func (l left) afterPurge(verified bool) (Verdict, string) {
	var said []string
	if l.kept > 0 {
		said = append(said, "kept "+english.Plural(l.kept, "artifact", ""))
	}
	if l.stored > 0 {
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
	return Gone, "Gone. Storage confirmed every delete, and nothing was kept."
}

func waitingFor(s Story) string {
	var reasons []string
	for _, w := range s.Guards {
		if !slices.Contains(reasons, w.Reason) {
			reasons = append(reasons, w.Reason)
		}
	}
	if len(reasons) == 0 {
		return fmt.Sprintf("Not gone yet. The purge of %s is due or under way.", s.Title())
	}
	return fmt.Sprintf("Not gone yet. The purge of %s waits for: %s.", s.Title(), strings.Join(reasons, ", "))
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
		if l.waiting > 0 || s.Status == store.SoftDeleted || s.Status == store.Purging {
			return Waiting, waitingFor(s)
		}
	}
	switch {
	case l.inUse > 0 && stories[0].Kind == store.File:
		return Remains, "Not entirely gone. The file is purged, but an upload or a transcode of it is not deleted."
	case l.inUse > 0:
		return Active, "Not deleted. An upload or a transcode of it is in use."
	case stories[0].Kind != store.File:
		return Unknown, "No event has registered or deleted the file itself. Its uploads and failed transcodes are dealt with."
	}
	return l.afterPurge(verified)
}

// judgeKey weighs everything that named a key. Of the finished purges, the latest has the last word.
func judgeKey(asked store.Place, stories []Story, who guard.Referrer, stored *Stored) (Verdict, string) {
	var last *Fate
	var waiting *Story
	var l left
	unnamed := "No applied event names this key."
	for i, s := range stories {
		for j, f := range s.Artifacts {
			switch {
			case f.Role == store.Multipart:
			case f.Fate == fateSpared:
				unnamed = "No event that stands gives this key to anything."
			case f.Fate == fateInUse:
				return Active, fmt.Sprintf("Not deleted. It belongs to %s of tenant %s.", s.Title(), s.Tenant)
			case f.Fate == fateWaiting || f.Fate == fatePurging || f.At.IsZero() && f.Fate == fateKept:
				waiting = cmp.Or(waiting, &stories[i])
			case !covers(f.Place, asked):
				f.Stored = stored
				l.add(f) // it lies inside the folder that is asked about
			case last == nil || f.At.After(last.At) || f.At.Equal(last.At) && f.Fate == fateKept:
				f.Versions = f.Versions || last != nil && last.Versions
				stories[i].Artifacts[j], last = f, &stories[i].Artifacts[j]
			}
		}
	}
	switch {
	case who.Queried:
		return Active, "In use. A references query names it."
	case who.Pinned:
		return Active, "In use. It is pinned."
	case waiting != nil:
		return Waiting, waitingFor(*waiting)
	case who.ItemID != 0:
		return Active, "In use. A file or an open upload names it."
	case last == nil && stored == nil:
		return Unknown, unnamed
	case last == nil:
		return Unknown, unnamed + " In storage: " + stored.String() + "."
	}
	final := *last
	final.Stored = stored
	l.add(final)
	return l.afterPurge(stored != nil)
}
