package state

import (
	"cmp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// life is one use of an id. A claim closes it, and the id may then be used again.
type life struct {
	// part names the life's main cleanup.
	part  string
	facts []*store.Fact
	// late facts belong to this life but were applied after its claim.
	late  []*store.Fact
	purge *store.Purge
	// reborn is when the id was used again, and zero for its first life.
	reborn time.Time
	// last says that the id was not used again after this life's purge.
	last bool
}

// IsMain reports whether a cleanup's part is the one that closes a life.
func IsMain(part string) bool { return strings.HasPrefix(part, string(store.Main)) }

// lives sorts an item's facts into its lives, oldest first, and the orders about them.
func lives(kind store.Kind, record store.Record) ([]life, orders) {
	facts := inOrder(record.Facts)
	ordered := ordersOf(facts)
	return splitLives(kind, slices.DeleteFunc(facts, isOrder), record.Purges), ordered
}

func splitLives(kind store.Kind, facts []*store.Fact, purges store.Purges) []life {
	var all []life
	for i, p := range purges {
		if IsMain(p.Part) {
			all = append(all, life{part: p.Part, purge: &purges[i]})
		}
	}
	slices.SortFunc(all, func(a, b life) int { return a.purge.ClaimedAt.Compare(b.purge.ClaimedAt) })

	open := life{part: string(store.Main)}
	for _, f := range facts {
		// applied is the first life that was still open when the fact was applied,
		// and timed the first that was open at the fact's own time.
		applied := firstOpenAt(all, f.Seen)
		timed := firstOpenAt(all, f.Time())
		switch {
		case timed < applied && !needsOwnGrace(kind, f, all[applied-1].purge):
			all[timed].late = append(all[timed].late, f)
		case applied < len(all):
			all[applied].facts = append(all[applied].facts, f)
		default:
			open.facts = append(open.facts, f)
		}
	}
	if len(all) == 0 {
		return []life{open}
	}
	last := &all[len(all)-1]
	first := slices.IndexFunc(open.facts, func(f *store.Fact) bool { return startsLife(kind, f) })
	if first < 0 {
		last.late, last.last = append(last.late, open.facts...), true
		return all
	}
	open.reborn = open.facts[first].Time()
	open.facts = slices.DeleteFunc(open.facts, func(f *store.Fact) bool {
		tooLate := f.Subject == events.SubjectFileRestored && f.Time().Before(open.reborn)
		if tooLate {
			last.late = append(last.late, f)
		}
		return tooLate
	})
	open.part = partAfter(last.purge)
	return append(all, open)
}

// partAfter names the main cleanup of the life that follows a purge.
func partAfter(p *store.Purge) string {
	return string(store.Main) + "@" + strconv.FormatInt(p.ClaimedAt.UnixMicro(), 10)
}

// firstOpenAt returns the index of the first life that was not claimed before a time, or len(all).
func firstOpenAt(all []life, at time.Time) int {
	return sort.Search(len(all), func(i int) bool { return !at.After(all[i].purge.ClaimedAt) })
}

// needsOwnGrace reports whether a fact that was applied after a claim belongs to
// the next life, even though it is timed before. A pointer may have come back to
// an object and left it again, so this holds while the object may still be there.
func needsOwnGrace(kind store.Kind, f *store.Fact, previous *store.Purge) bool {
	finished := !previous.FinishedAt.IsZero() && !previous.FinishedAt.After(f.Seen)
	gone := finished && len(previous.Kept) == 0
	return kind == store.Object && !gone
}

func startsLife(kind store.Kind, f *store.Fact) bool {
	switch kind {
	case store.File:
		return f.Subject == events.SubjectFileCreated || f.Subject == events.SubjectFileDeleted
	case store.Upload:
		return f.Subject != events.SubjectFileCreated
	case store.Project, store.Tenant:
		return f.Subject == events.SubjectProjectDeleted || f.Subject == events.SubjectTenantDeleted
	default:
		return !isRestore(f)
	}
}

// inOrder points to the facts in order of time. Facts are large, so they are not copied.
func inOrder(facts []store.Fact) []*store.Fact {
	ordered := make([]*store.Fact, len(facts))
	for i := range facts {
		ordered[i] = &facts[i]
	}
	slices.SortFunc(ordered, compareFacts)
	return ordered
}

// compareFacts orders by time. The hash settles ties, so arrival never does.
func compareFacts(a, b *store.Fact) int {
	return cmp.Or(a.Time().Compare(b.Time()), strings.Compare(a.Hash, b.Hash))
}

// distinct drops repeated artifacts. Where one place has several roles, the
// more careful one stays: a primary is checked and goes last. A source stays
// beside any other role, so that the receipt names it as kept.
func distinct(artifacts []store.Artifact) []store.Artifact {
	sorted := slices.Clone(artifacts)
	slices.SortFunc(sorted, compareArtifacts)
	return slices.CompactFunc(sorted, func(a, b store.Artifact) bool {
		return a.Place == b.Place && a.UploadID == b.UploadID && (a.Role == store.Source) == (b.Role == store.Source)
	})
}

// rolesByCare starts with the role that is treated most carefully.
var rolesByCare = []store.Role{
	store.Multipart, store.Source, store.Primary, store.Output, store.Derivative, store.Staging, store.Witness,
}

// compareArtifacts is the order of a plan's artifacts.
func compareArtifacts(a, b store.Artifact) int {
	if byPlace := comparePlaces(a, b); byPlace != 0 {
		return byPlace
	}
	return slices.Index(rolesByCare, a.Role) - slices.Index(rolesByCare, b.Role)
}

func comparePlaces(a, b store.Artifact) int {
	return cmp.Or(strings.Compare(a.Bucket, b.Bucket), strings.Compare(a.Key, b.Key),
		strings.Compare(a.UploadID, b.UploadID), order(a.Prefix, b.Prefix))
}

func order(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}

func without(artifacts []store.Artifact, drop func(store.Artifact) bool) []store.Artifact {
	return slices.DeleteFunc(slices.Clone(artifacts), drop)
}
