package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
)

// Whole is the state of everything that one tenant or project has. No list in it is nil.
type Whole struct {
	Census  []store.KindCount `json:"census"`
	Usage   store.Quota       `json:"usage"`
	Waiting []store.Tally     `json:"waiting"`
	Holds   []store.Hold      `json:"holds"`
	// NotGone has the first of the items that are active, wait, or left something behind.
	NotGone []Story `json:"not_gone"`
	// Buckets is empty unless storage was asked.
	Buckets []Holding `json:"buckets"`
}

// maxNotGone bounds the stories in a tenant's report; the census counts all.
const maxNotGone = 25

func (r *Reporter) explainScope(ctx context.Context, x *Explanation) error {
	w := &Whole{Buckets: []Holding{}}
	scope, self := x.scope(), store.Ref{Tenant: x.Tenant, Kind: store.Tenant}
	if x.ProjectID != "" {
		self.Kind, self.Name = store.Project, x.ProjectID
	}
	own, err := r.DB.Items(ctx, []store.Ref{self})
	if err != nil {
		return err
	}
	if x.Stories, err = r.stories(ctx, x, own); err != nil {
		return err
	}
	if w.Census, err = r.DB.CensusOf(ctx, scope); err != nil {
		return err
	}
	if w.Usage, err = r.DB.UsageIn(ctx, scope); err != nil {
		return err
	}
	if w.Waiting, err = r.DB.TalliesIn(ctx, scope); err != nil {
		return err
	}
	if w.Holds, err = r.DB.HoldsOver(ctx, scope); err != nil {
		return err
	}
	owed, err := r.DB.OwedIn(ctx, scope)
	if err != nil {
		return err
	}
	notGone, keyless, err := r.notGone(ctx, scope, w.Census)
	if err != nil {
		return err
	}
	if len(notGone) > maxNotGone {
		notGone = notGone[:maxNotGone]
		x.Notes = append(x.Notes, fmt.Sprintf("Only the first %d things that are not gone are listed.", maxNotGone))
	}
	if keyless > 0 {
		x.Notes = append(x.Notes, fmt.Sprintf("No event named the key of %s, which the counts show as unregistered. "+
			"The tenant's purge emptied every folder in which one can have been.",
			english.Plural(int(keyless), "file", "")))
	}
	if w.NotGone, err = r.stories(ctx, x, notGone); err != nil {
		return err
	}
	if x.Verify {
		if w.Buckets, err = r.holdings(ctx, scope); err != nil {
			return err
		}
	}
	w.Census = append([]store.KindCount{}, w.Census...)
	w.Waiting = append([]store.Tally{}, w.Waiting...)
	w.Holds = append([]store.Hold{}, w.Holds...)
	x.Whole = w
	x.Verdict, x.Summary = judgeScope(scopeCase{Whole: w, kind: self.Kind, own: x.Stories, owed: owed, keyless: keyless,
		shared: r.sharedBuckets()})
	switch {
	case x.Verdict == Remains:
		x.followHoldings()
	case x.Verdict == Gone && !x.Verify:
		return r.addUndoneTranscodes(ctx, x)
	}
	return nil
}

func (r *Reporter) sharedBuckets() []string {
	var names []string
	for _, b := range r.Layout {
		if b.Shared() {
			names = append(names, b.Name)
		}
	}
	return names
}

// notGone returns the first items of a scope that are not gone, and one more if there is one. It passes over those
// that went with the tenant's namespaces: it takes them out of the census's Remains, or counts them as keyless.
func (r *Reporter) notGone(
	ctx context.Context, scope store.Scope, census []store.KindCount,
) (first []*store.Item, keyless int64, err error) {
	c, err := r.cleaningOf(ctx, scope.Tenant)
	if err != nil {
		return nil, 0, err
	}
	if len(c.namespaces) == 0 {
		first, err = r.DB.NotGoneIn(ctx, scope, store.Ref{}, maxNotGone+1)
		return first, 0, err
	}
	const page = 1000
	for after := (store.Ref{}); ; {
		items, err := r.DB.NotGoneIn(ctx, scope, after, page)
		if err != nil {
			return nil, 0, err
		}
		states, err := ledger.StatesOf(ctx, r.DB, items)
		if err != nil {
			return nil, 0, err
		}
		for i, item := range items {
			after = item.Ref
			switch {
			case c.tookKeyless(item, states[i]):
				keyless++
			case c.tookRest(states[i]):
				forgetRemains(census, item)
			case len(first) <= maxNotGone:
				first = append(first, item)
			}
		}
		if len(items) < page {
			return first, keyless, nil
		}
	}
}

func forgetRemains(census []store.KindCount, item *store.Item) {
	for i, c := range census {
		if item.Remains && c.Kind == item.Kind && c.Status == item.Status && c.Remains > 0 {
			census[i].Remains--
		}
	}
}

// followHoldings leads from what storage still holds to its removal: by the story of the
// namespace's purge if there is one, and else by a question about each key.
func (x *Explanation) followHoldings() {
	for _, b := range x.Whole.Buckets {
		if f := x.cleanedNamespace(b.Bucket); f != nil {
			f.Stored = b.Stored
			continue
		}
		for _, key := range b.Stored.Keys() {
			x.Steps = append(x.Steps, Step{Text: "To see why " + key + " is there",
				Command: Question{Bucket: b.Bucket, Key: key}.verifying()})
		}
	}
}

// cleanedNamespace is nil unless the tenant is deleted, and its folder in a bucket was purged.
func (x *Explanation) cleanedNamespace(bucket string) *Fate {
	for _, s := range x.Stories {
		for i, f := range s.Artifacts {
			if f.Namespace && f.Bucket == bucket && f.Fate == fateDeleted && f.Prefix && !s.DeletedAt.IsZero() {
				return &s.Artifacts[i]
			}
		}
	}
	return nil
}

// scopeCase is all that the verdict on a tenant or project rests on.
type scopeCase struct {
	*Whole
	kind store.Kind
	// own has the story of the scope's own deletion, if any event is about it.
	own  []Story
	owed bool
	// keyless counts the files that wait for a key, but went with the tenant's namespaces.
	keyless int64
	// shared names the buckets in which tenants share a namespace.
	shared []string
}

// judgeScope calls a tenant gone only if its namespaces were cleaned, or storage shows them empty.
func judgeScope(c scopeCase) (Verdict, string) {
	counts := map[store.Status]int64{}
	var remains, abandoned int64
	for _, n := range c.Census {
		counts[n.Status] += n.Count
		remains += n.Remains
		abandoned += n.Abandoned
	}
	var own Story
	if len(c.own) > 0 {
		own = c.own[0]
	}
	var l left
	for _, f := range own.Artifacts {
		l.add(f)
	}
	deleted := !own.DeletedAt.IsZero()
	var reasons []string
	for _, t := range c.Waiting {
		reasons = append(reasons, fmt.Sprintf("%s (%d)", t.Reason, t.Count))
	}
	open := counts[store.SoftDeleted] + counts[store.Purging] - abandoned - c.keyless
	switch {
	case !deleted && counts[store.Active] > 0:
		return Active, fmt.Sprintf("Not deleted. The %s has %s in use, and %d waiting to be purged.",
			c.kind, english.Plural(int(counts[store.Active]), "item", ""), open)
	case open+counts[store.Active] > 0, deleted && own.Status != store.Purged && !own.isAbandoned(), c.owed,
		l.waiting > 0:
		return Waiting, "Not gone yet. Open cleanups: " + cmp.Or(strings.Join(reasons, ", "), "none so far") + "."
	}
	stories := slices.Concat(c.own, c.NotGone)
	if i := slices.IndexFunc(stories, Story.isAbandoned); i >= 0 {
		return abandonedVerdict(stories[i])
	} else if abandoned > 0 {
		return Remains, "Not entirely gone. An operator abandoned " + english.Plural(int(abandoned), "cleanup", "") + "."
	}
	softDelete := false
	for _, b := range c.Buckets {
		softDelete = softDelete || b.Stored.SoftDelete
		switch {
		case b.Stored.Error != "":
			return Unverified, fmt.Sprintf("Storage could not say what bucket %s holds: %s", b.Bucket, b.Stored.Error)
		case len(b.Stored.Keys()) > 0:
			return Remains,
				fmt.Sprintf("Not entirely gone. Bucket %s still holds %s: %s.", b.Bucket, b.Stored, b.Stored.sample())
		case !b.Stored.Empty():
			return Remains, fmt.Sprintf("Not entirely gone. Bucket %s still holds %s.", b.Bucket, b.Stored)
		}
	}
	verified := len(c.Buckets) > 0
	switch {
	case len(c.own)+len(c.Census) == 0:
		return Unknown, fmt.Sprintf("Reaper has applied no event that registers or deletes anything of this %s.", c.kind)
	case c.kind == store.Project && len(c.Census) == 0:
		return Unknown, "No applied event gives this project a file, so its deletion removed nothing. Check its id."
	case softDelete:
		return Remains, fmt.Sprintf("Not entirely gone. Storage lists nothing of this %s, "+
			"but may hold soft-deleted copies.", c.kind)
	case verified:
	case remains > 0 || l.kept+l.versions > 0:
		return Remains, "Not entirely gone. Every purge has finished, but some kept an object or may have left versions."
	case !deleted && c.kind == store.Tenant:
		return Remains,
			"Everything that events named is purged. The tenant itself is not deleted, so its namespace may hold more."
	}
	return Gone, "Gone. " + c.grounds(own, verified)
}

// grounds says what a verdict of gone rests on, and what it cannot cover.
func (c scopeCase) grounds(own Story, verified bool) string {
	said := "Everything that events named is purged."
	if verified {
		said = "Storage holds no object or version at the keys that events named."
	}
	cleaned := slices.ContainsFunc(own.Artifacts, func(f Fate) bool { return f.Namespace })
	switch {
	case c.kind == store.Project:
		return said + " A project has no folder of its own, so objects that no event named cannot be checked."
	case verified && len(c.shared) == 0:
		return "Storage holds no object or version of this tenant."
	case verified && len(c.shared) < len(c.Buckets):
		said += " The tenant's own namespaces are empty."
	case !verified && cleaned:
		said += " The tenant's own namespaces were cleaned."
	}
	if len(c.shared) > 0 {
		said += " Tenants share the namespace in " + english.WordSeries(c.shared, "and") +
			", so objects there that no event named cannot be checked."
	}
	return said
}
