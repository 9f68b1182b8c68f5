package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// What became of an artifact.
const (
	fateInUse   = "in_use"
	fateWaiting = "waiting"
	fatePurging = "purging"
	fateDeleted = "deleted"
	fateAborted = "aborted"
	fateKept    = "kept"
	// fateSpared is what an event named, and is not the item's to delete.
	fateSpared = "spared"
)

// Fate is one artifact and what became of it.
type Fate struct {
	store.Artifact
	Fate string `json:"fate"`
	// At is when a purge deleted or kept it.
	At time.Time `json:"at,omitzero"`
	// Reason is why it is kept, or would be if the purge ran now.
	Reason string `json:"reason,omitempty"`
	// Versions says that a version of it may remain.
	Versions bool `json:"versions_may_remain,omitempty"`
	// GivenBy is the last event that gave it to the item.
	GivenBy Origin `json:"given_by,omitzero"`
	// Rule says why it will or will not go, where that is not simply with its item.
	Rule string `json:"rule,omitempty"`
	// Stored is nil unless storage was asked.
	Stored *Stored `json:"stored,omitempty"`
	// Namespace says that it is a tenant's whole folder in its bucket, or was found there.
	Namespace bool `json:"namespace,omitempty"`
	// UsedBy is what names it, if its reason is "referenced". It is a pointer, so that a Fate can be compared.
	UsedBy *[]Holder `json:"used_by,omitempty"`
	// StaysWith is else the kept key that it derives from.
	StaysWith string `json:"stays_with,omitempty"`
	// Unchecked says that it was deleted without a look, under unique_keys, and so need not have existed.
	Unchecked bool `json:"unchecked,omitempty"`
}

// Tag is the fate for a reader: "still_stored" where storage contradicts "deleted" or "aborted".
func (f Fate) Tag() string {
	if f.stillStored() {
		return "still_stored"
	}
	return f.Fate
}

func (f Fate) stillStored() bool {
	return (f.Fate == fateDeleted || f.Fate == fateAborted) && f.Stored != nil && f.Stored.Error == "" &&
		!f.Stored.Empty()
}

// RoleName is the role for a reader.
func (f Fate) RoleName() string {
	if f.Namespace {
		return "namespace"
	}
	return string(f.Role)
}

// Note is the rest of the fate, in words.
func (f Fate) Note() string {
	said := []string{f.outcome(), "", f.Rule}
	if f.GivenBy.What != "" {
		said[1] = "named by " + f.GivenBy.String()
	}
	return strings.Join(slices.DeleteFunc(said, func(text string) bool { return text == "" }), "; ")
}

func (f Fate) outcome() string {
	why := guard.About(f.Reason).WhyKept
	if f.UsedBy != nil {
		why = "in use by " + describeHolders(*f.UsedBy)
	} else if f.StaysWith != "" {
		why = "it stays with " + f.StaysWith
	}
	switch {
	case f.stillStored() && len(f.Stored.Keys()) > 0:
		return "storage holds " + f.Stored.sample() + " although the purge has finished"
	case f.Fate == fateKept:
		return f.Reason + ": " + why
	case f.Reason != "":
		return "would be kept: " + why
	case f.Versions && f.Prefix:
		return "a version, or something that no listing shows, may remain"
	case f.Versions:
		return "a version may remain"
	case f.Unchecked:
		return "with unique_keys, Reaper did not look whether it existed"
	}
	return ""
}

// fates follows the artifacts through the finished cleanups and then the open ones. The last word counts.
func fates(st state.State, open []*outlook) []Fate {
	type identity struct {
		store.Place
		upload string
	}
	all, index := []Fate{}, map[identity]int{}
	set := func(f Fate) {
		id := identity{f.Place, f.UploadID}
		if i, known := index[id]; known {
			f.Role = all[i].Role
			f.Versions = f.Versions || all[i].Versions
			f.CutoffMicros = cmp.Or(f.CutoffMicros, all[i].CutoffMicros)
			all[i] = f
		} else {
			index[id] = len(all)
			all = append(all, f)
		}
	}
	finish := func(plan store.Plan, p store.Purge) {
		for _, a := range owned(plan) {
			if a.Role == store.Multipart {
				set(Fate{Artifact: a, Fate: fateAborted, At: p.FinishedAt, Rule: abortRule(a, p)})
			} else {
				set(Fate{Artifact: a, Fate: fateDeleted, At: p.FinishedAt,
					Versions: p.Versions || p.Unlisted && a.Prefix})
			}
		}
		for _, k := range p.Kept {
			set(Fate{Artifact: keptArtifact(k), Fate: fateKept, At: p.FinishedAt, Reason: k.Reason})
		}
	}
	for _, d := range st.Done {
		finish(d.Plan, d.Purge)
	}
	for _, o := range open {
		fate := fateWaiting
		switch {
		case o.supposed, o.Plan.Kind == store.Upload && st.Status == store.Active && len(st.Protects) > 0:
			fate = fateInUse
		case o.Plan.Pass == store.Second && !o.due:
			continue // its prefixes are empty, as far as anyone knows
		case o.Plan.Pass == store.Leftover:
			// What has left its plan went, or was kept for good, in an earlier round.
			kept := slices.Concat(o.Progress.Kept, o.Progress.KeptInside)
			finish(o.wanted, store.Purge{Kept: kept, Versions: leftVersions(st)})
		case o.Claimed():
			fate = fatePurging
		}
		for _, a := range owned(o.Plan) {
			f := Fate{Artifact: a, Fate: fate, Reason: o.keeps[a.Place]}
			if o.Plan.Pass == store.Leftover && f.Reason != "" {
				f.Fate = fateKept
			}
			set(f)
		}
	}
	for _, c := range st.Abandoned {
		for _, a := range owned(c.Plan) {
			set(Fate{Artifact: a, Fate: fateKept, At: c.By.Time().UTC(), Reason: guard.Abandoned})
		}
	}
	slices.SortStableFunc(all, func(a, b Fate) int { return rank(a.Role) - rank(b.Role) })
	return all
}

// leftVersions reports whether a finished purge may have left versions, or objects that no listing shows.
// State.Versions is wider: abandoning a multipart upload or a file with no key sets it too.
func leftVersions(st state.State) bool {
	return slices.ContainsFunc(st.Done, func(d state.Done) bool { return d.Versions || d.Unlisted })
}

// label adds what the item's kind and the buckets' settings say about its artifacts.
func (r *Reporter) label(fates []Fate, kind store.Kind) {
	for i := range fates {
		f := &fates[i]
		f.Namespace = f.Namespace || kind == store.Tenant && f.Role == store.Derivative
		f.Unchecked = f.Fate == fateDeleted && !f.Prefix && r.Buckets[f.Bucket].UniqueKeys
	}
}

// abortRule owns up where a tenant's purge may not have aborted every upload.
func abortRule(a store.Artifact, p store.Purge) string {
	if a.UploadID == store.AllUploads && p.Unlisted {
		return "some uploads may remain; a sweep of uploads looks for them"
	}
	return ""
}

// owned leaves out what a plan only watches or spares.
func owned(plan store.Plan) []store.Artifact {
	return slices.DeleteFunc(slices.Clone(plan.Artifacts), func(a store.Artifact) bool {
		return !a.Deletable() && a.Role != store.Multipart
	})
}

func keptArtifact(k events.Kept) store.Artifact {
	return store.Artifact{Place: store.Place{Bucket: k.Bucket, Key: k.Key, Prefix: k.Prefix}, Role: store.Derivative}
}

func rank(r store.Role) int {
	return slices.Index([]store.Role{store.Primary, store.Derivative, store.Output, store.Staging, store.Multipart}, r)
}
