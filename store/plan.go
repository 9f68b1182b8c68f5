package store

import (
	"slices"
	"strings"
	"time"
)

// Pass says why a cleanup exists.
type Pass string

// The passes. Only the main one changes an item's status and quota.
const (
	Main Pass = "main"
	// Second cleans prefixes again, for what a transcoder wrote after the purge.
	Second Pass = "second"
	// Late cleans artifacts that turned up after the claim.
	Late Pass = "late"
	// Leftover cleans what was kept as referenced, once the last reference ends.
	Leftover Pass = "leftover"
	// Retry cleans what was kept as rewritten, once an operator has given a later cut-off.
	Retry Pass = "retry"
)

// Revisits reports whether the pass cleans what an earlier one kept. It comes so
// late that any of its names may be in use again.
func (p Pass) Revisits() bool { return p == Leftover || p == Retry }

// Plan is what one cleanup deletes, and what the guards need to judge it. Its
// JSON is a stored format: fields may be added, never renamed.
type Plan struct {
	Kind      Kind       `json:"kind"`
	Pass      Pass       `json:"pass"`
	Artifacts []Artifact `json:"artifacts,omitempty"`
	ProjectID string     `json:"project,omitempty"`
	FileID    string     `json:"file,omitempty"`
	UploadID  string     `json:"upload,omitempty"`
	AttemptID string     `json:"attempt,omitempty"`
	EventID   string     `json:"event,omitempty"`
	Trace     string     `json:"trace,omitempty"`
	// Size is the size that events declared.
	Size      *int64    `json:"size,omitempty"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	// An object written before StartedAt or after Cutoff is someone else's.
	StartedAt time.Time `json:"started_at,omitzero"`
	Cutoff    time.Time `json:"cutoff,omitzero"`
	// Quiet is how long an upload must have received nothing.
	Quiet time.Duration `json:"quiet,omitempty"`
	Erase bool          `json:"erase,omitempty"`
	// Unowned says that it could be any tenant's, so every tenant's holds and snapshots count.
	Unowned bool `json:"unowned,omitempty"`
	// Swept says that a sweep found the upload, and no event has named it.
	Swept        bool `json:"swept,omitempty"`
	Unregistered bool `json:"unregistered,omitempty"`

	// Rules is CurrentRules in a plan that was made under them.
	Rules int `json:"rules,omitempty"`
	// NameReused says whose id has been given to something new: the file's, its project's or its tenant's.
	NameReused Kind `json:"name_reused,omitempty"`
	// KeySize is the size that events declared for the object at the current key.
	KeySize *int64 `json:"key_size,omitempty"`
	// An object under one of its prefixes that was written after PrefixCutoff is someone else's.
	PrefixCutoff time.Time `json:"prefix_cutoff,omitzero"`
	// FreedFrom are the files that a superseded object belonged to. Their holds still cover it.
	FreedFrom []string `json:"freed_from,omitempty"`
	// SparesUploads says that a tenant was deleted by a release that left its unfinished uploads alone.
	SparesUploads bool `json:"spares_uploads,omitempty"`
	// KeptBefore is what an earlier cleanup kept under this one's prefixes. It stays that one's to deal with.
	KeptBefore []Place `json:"kept_before,omitempty"`
}

// CutoffOf is the time after which an object at one of the plan's keys is someone else's.
func (p *Plan) CutoffOf(a Artifact) time.Time {
	if a.CutoffMicros != 0 {
		return time.UnixMicro(a.CutoffMicros).UTC()
	}
	return p.Cutoff
}

// CurrentKey is the primary object that a receipt names: the current one, if the plan has it.
func (p *Plan) CurrentKey() Place {
	var key Place
	for _, a := range p.Artifacts {
		if a.IsPrimary() && (key.Key == "" || a.CutoffMicros == 0) {
			key = a.Place
		}
	}
	return key
}

// IsOfFile reports whether the plan's objects are, or were, those of a file.
func (p *Plan) IsOfFile(id string) bool { return id == p.FileID || slices.Contains(p.FreedFrom, id) }

// Scan reads the column cleanups.plan.
func (p *Plan) Scan(src any) error { return scanJSON(src, p) }

// Equal reports whether two plans are the same in every field.
func (p Plan) Equal(o Plan) bool {
	return p.Kind == o.Kind && p.Pass == o.Pass && slices.Equal(p.Artifacts, o.Artifacts) &&
		p.ProjectID == o.ProjectID && p.FileID == o.FileID && p.UploadID == o.UploadID &&
		p.AttemptID == o.AttemptID && p.EventID == o.EventID && p.Trace == o.Trace && sameSize(p.Size, o.Size) &&
		p.CreatedAt.Equal(o.CreatedAt) && p.StartedAt.Equal(o.StartedAt) && p.Cutoff.Equal(o.Cutoff) &&
		p.Quiet == o.Quiet && p.Erase == o.Erase && p.Unowned == o.Unowned && p.Swept == o.Swept && p.Unregistered == o.Unregistered &&
		p.Rules == o.Rules && p.NameReused == o.NameReused && sameSize(p.KeySize, o.KeySize) &&
		p.PrefixCutoff.Equal(o.PrefixCutoff) && slices.Equal(p.FreedFrom, o.FreedFrom) && p.SparesUploads == o.SparesUploads &&
		slices.Equal(p.KeptBefore, o.KeptBefore)
}

func sameSize(a, b *int64) bool { return a == b || a != nil && b != nil && *a == *b }

// BatchWeight is the number of keys in a full batch of cleanups.
const BatchWeight = 1000

// Weight estimates the work and memory that the plan needs, in ordinary keys, to cut
// batches by. A long key counts as several, and so does a deep one: each of its folders is asked about.
func (p Plan) Weight() int {
	const (
		perPrefix     = 25
		bytesPerKey   = 256
		foldersPerKey = 8
	)
	if p.Kind == Tenant {
		return BatchWeight // a whole namespace holds no other cleanup up
	}
	weight := len(p.KeptBefore)
	for _, a := range p.Artifacts {
		weight += 1 + a.textBytes()/bytesPerKey + strings.Count(a.Key, "/")/foldersPerKey
		if a.Prefix {
			weight += perPrefix
		}
	}
	return max(weight, 1)
}
