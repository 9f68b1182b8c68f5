package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/store"
)

// Stored is what storage holds at a key, or under a prefix, when asked.
type Stored struct {
	// Objects and Bytes are what a read would find. An open multipart upload counts as one object.
	Objects int64 `json:"objects"`
	Bytes   int64 `json:"bytes"`
	// Versions are the older ones that can still be fetched by id.
	Versions      int64 `json:"versions"`
	VersionBytes  int64 `json:"version_bytes"`
	DeleteMarkers int64 `json:"delete_markers"`
	// Written is the time of the newest object.
	Written time.Time `json:"written,omitzero"`
	// Sample is read through Keys. It is a pointer, so that a Stored can be compared.
	Sample *[]string `json:"keys,omitempty"`
	// SoftDelete says that the provider may also hold deleted copies, which it does not list.
	SoftDelete bool `json:"soft_delete,omitempty"`
	// Error is why storage could not say. The counts then mean nothing.
	Error string `json:"error,omitempty"`
}

// maxSample bounds Stored.Keys.
const maxSample = 5

// Keys returns those of the first few objects.
func (s *Stored) Keys() []string {
	if s.Sample == nil {
		return nil
	}
	return *s.Sample
}

func (s *Stored) noteKey(key string) {
	if keys := s.Keys(); len(keys) < maxSample && !slices.Contains(keys, key) {
		s.Sample = new(append(keys, key))
	}
}

// sample names the first objects, in words.
func (s *Stored) sample() string {
	if more := s.Objects - int64(len(s.Keys())); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(s.Keys(), ", "), more)
	}
	return english.WordSeries(s.Keys(), "and")
}

// Empty reports that storage answered, and lists no bytes there.
func (s *Stored) Empty() bool { return s != nil && s.Error == "" && s.Objects+s.Versions == 0 }

func (s *Stored) String() string {
	switch {
	case s == nil:
		return ""
	case s.Error != "":
		return "unknown: " + s.Error
	case s.Empty() && s.SoftDelete:
		return "nothing listed; a soft-deleted copy may remain"
	case s.Empty() && s.DeleteMarkers > 0:
		return "nothing but " + english.Plural(int(s.DeleteMarkers), "delete marker", "")
	case s.Empty():
		return "nothing"
	case s.Versions == 0:
		return fmt.Sprintf("%s (%s)", english.Plural(int(s.Objects), "object", ""),
			english.Plural(int(s.Bytes), "byte", ""))
	}
	return fmt.Sprintf("%s and %s (%s)", english.Plural(int(s.Objects), "object", ""),
		english.Plural(int(s.Versions), "old version", ""), english.Plural(int(s.Bytes+s.VersionBytes), "byte", ""))
}

func (r *Reporter) probeFates(ctx context.Context, fates []Fate) {
	all := make([]*Fate, len(fates))
	for i := range fates {
		all[i] = &fates[i]
	}
	evidence.Each(r.Concurrency, all, func(f *Fate) { f.Stored = r.probe(ctx, f.Artifact) })
}

// probe only reads.
func (r *Reporter) probe(ctx context.Context, a store.Artifact) *Stored {
	var s Stored
	b, err := r.Bucket(a.Bucket)
	if err == nil {
		s.SoftDelete = b.SoftDelete
		err = s.count(ctx, b, a)
	}
	if err != nil {
		return &Stored{Error: err.Error()}
	}
	return &s
}

func (s *Stored) count(ctx context.Context, b evidence.Bucket, a store.Artifact) error {
	if a.Role == store.Multipart && a.Prefix {
		s.add(openUploads(ctx, b, a.Key))
		return nil
	}
	if a.Role == store.Multipart {
		_, open, err := b.Store.LastPart(ctx, a.Key, a.UploadID)
		if open {
			s.Objects++
		}
		return err
	}
	for page, err := range evidence.Current(ctx, b.Store, a.Place) {
		if err != nil {
			return err
		}
		for _, o := range page {
			s.Objects++
			s.Bytes += o.Size
			s.noteKey(cmp.Or(o.Key, a.Key))
			if o.Modified.After(s.Written) {
				s.Written = o.Modified.UTC()
			}
		}
	}
	versioned, err := b.Versioned(ctx)
	if err == nil && a.Prefix && s.Objects == 0 {
		err = checkVisible(ctx, b, a.Place, versioned)
	}
	if err != nil || !versioned {
		return err
	}
	for page, err := range evidence.Versions(ctx, b.Store, a.Place) {
		if err != nil {
			return err
		}
		for _, o := range page {
			if o.DeleteMarker {
				s.DeleteMarkers++
			} else {
				s.Versions++
				s.VersionBytes += o.Size
			}
		}
	}
	// Each current object is among the versions too.
	s.Versions = max(0, s.Versions-s.Objects)
	s.VersionBytes = max(0, s.VersionBytes-s.Bytes)
	return nil
}

// checkVisible fails if an empty listing proves nothing.
func checkVisible(ctx context.Context, b evidence.Bucket, prefix store.Place, versioned bool) error {
	hidden, err := evidence.HidesFolder(ctx, b.Store, prefix, versioned)
	if hidden {
		return fmt.Errorf("the object or delete marker %q can hide what lies under %q from a listing",
			strings.TrimSuffix(prefix.Key, "/"), prefix.Key)
	}
	return err
}
