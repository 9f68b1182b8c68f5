package sweep

import (
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
)

// These keep a result's size apart from the bucket's.
const (
	maxSample  = 10
	maxFolders = 100
)

// FindingKind says what a sweep made of a key.
type FindingKind string

// Only the first two are candidates. The others are reported and left alone.
const (
	foundOrphan    FindingKind = "orphan"
	foundUpload    FindingKind = "upload"
	foundOutside   FindingKind = "outside_namespace"
	foundUnsafeKey FindingKind = "unsafe_key"
	foundMarker    FindingKind = "folder_marker"
	// foundMissing is an active file whose primary object is not in storage.
	foundMissing FindingKind = "missing"
)

// Finding is one key that a sweep has something to say about.
type Finding struct {
	Kind     FindingKind `json:"kind"`
	Key      string      `json:"key"`
	Tenant   string      `json:"tenant_id,omitempty"`
	FileID   string      `json:"file_id,omitempty"`
	UploadID string      `json:"multipart_id,omitempty"`
	Size     int64       `json:"bytes,omitempty"`
	Modified time.Time   `json:"modified,omitzero"`
	// WaitsFor is why a candidate's cleanup would wait after its grace, as things stand.
	WaitsFor string `json:"waits_for,omitempty"`
}

// Tally counts findings, and keeps the first few.
type Tally struct {
	Count  int       `json:"count"`
	Sample []Finding `json:"sample"`
}

// FolderTotal adds up the candidates below one top-level folder; "" is the top itself.
type FolderTotal struct {
	Folder     string `json:"folder"`
	Candidates int    `json:"candidates"`
	Bytes      int64  `json:"bytes"`
}

// SweepResult is a sweep's plan, and how much of it was recorded.
type SweepResult struct {
	Bucket    string          `json:"bucket"`
	Prefix    string          `json:"prefix,omitempty"`
	OlderThan events.Duration `json:"older_than"`
	Grace     events.Duration `json:"grace"`
	DryRun    bool            `json:"dry_run"`
	Include   []string        `json:"include,omitempty"`
	Exclude   []string        `json:"exclude,omitempty"`

	// Usage is nil for a sweep of uploads.
	Usage *Usage `json:"usage,omitempty"`

	Scanned    int `json:"scanned"`
	Candidates int `json:"candidates"`
	// Bytes leaves out uploads, which storage lists without a size.
	Bytes  int64     `json:"bytes"`
	Sample []Finding `json:"sample"`
	// WouldWait counts the candidates that a guard would hold after their grace, by reason.
	WouldWait map[string]int `json:"would_wait"`
	// Folders has the first folders with candidates, and OtherFolders the sum of the rest.
	Folders      []FolderTotal `json:"folders"`
	OtherFolders FolderTotal   `json:"other_folders,omitzero"`
	LeftAlone    Tally         `json:"left_alone"`
	Missing      Tally         `json:"missing,omitzero"`

	// Recorded counts the cleanups created.
	Recorded int    `json:"recorded"`
	Refused  string `json:"refused,omitempty"`
}

func newSweepResult(s Sweep) SweepResult {
	return SweepResult{
		Bucket: s.Bucket, Prefix: s.Prefix, OlderThan: events.Duration(s.Age), Grace: events.Duration(s.Grace),
		DryRun: !s.Apply, WouldWait: map[string]int{}, Sample: []Finding{}, Folders: []FolderTotal{},
		LeftAlone: Tally{Sample: []Finding{}},
	}
}

func (r *SweepResult) add(f Finding) {
	switch f.Kind {
	case foundOrphan, foundUpload:
		r.Candidates++
		r.Bytes += f.Size
		r.Sample = sampled(r.Sample, f)
		if f.WaitsFor != "" {
			r.WouldWait[f.WaitsFor]++
		}
		total := r.folder(f.Key[:strings.IndexByte(f.Key, '/')+1])
		total.Candidates++
		total.Bytes += f.Size
	case foundMissing:
		r.Missing = Tally{r.Missing.Count + 1, sampled(r.Missing.Sample, f)}
	default:
		r.LeftAlone = Tally{r.LeftAlone.Count + 1, sampled(r.LeftAlone.Sample, f)}
	}
}

func (r *SweepResult) folder(name string) *FolderTotal {
	if i := slices.IndexFunc(r.Folders, func(t FolderTotal) bool { return t.Folder == name }); i >= 0 {
		return &r.Folders[i]
	}
	if len(r.Folders) == maxFolders {
		return &r.OtherFolders
	}
	r.Folders = append(r.Folders, FolderTotal{Folder: name})
	return &r.Folders[len(r.Folders)-1]
}

func sampled(sample []Finding, f Finding) []Finding {
	if len(sample) == maxSample {
		return sample
	}
	return append(sample, f)
}
