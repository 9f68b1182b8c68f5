package store

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"
)

// Role says what an artifact is to its item.
type Role string

// The roles. A cleanup deletes all but the last two.
const (
	Primary    Role = "primary"
	Derivative Role = "derivative"
	Staging    Role = "staging"
	// Output is what a failed transcode wrote.
	Output Role = "output"
	// Multipart is an upload to abort; the object at its key is not touched.
	Multipart Role = "multipart"
	// Witness is a former primary: an earlier cleanup dealt with it, and this one
	// only watches it. If its name is in use again, so may be those of the derivatives.
	Witness Role = "witness"
	// Source is a key that the cleanup must spare.
	Source Role = "source"
)

// Place is a key, or with Prefix a folder ending in "/", in a bucket.
type Place struct {
	Bucket string `json:"bucket"`
	Key    string `json:"key"`
	Prefix bool   `json:"prefix,omitempty"`
}

// Artifact is a place in storage and its role.
type Artifact struct {
	Place
	Role     Role   `json:"role"`
	UploadID string `json:"upload,omitempty"`
	// CutoffMicros is set in a plan, in Unix microseconds, on what the item had
	// before its current key. It replaces the plan's Cutoff, and is the same for a
	// former key and the derivatives that came with it.
	CutoffMicros int64 `json:"cutoff,omitempty"`
}

// AllUploads is the UploadID of a Multipart prefix, which stands for every unfinished upload under it.
const AllUploads = "*"

// Deletable reports whether a cleanup removes the objects at this place.
func (a Artifact) Deletable() bool {
	return a.Role != Multipart && a.Role != Witness && a.Role != Source
}

// IsPrimary reports whether this is a primary object, now or formerly. One that
// is kept takes the derivatives with it.
func (a Artifact) IsPrimary() bool { return a.Role == Primary || a.Role == Witness }

// Name is not a text but the hash under which references to a place are stored. A collision
// can only keep bytes. The SQL function reaper.name computes the same value.
func (p Place) Name() int64 {
	var room [256]byte // keeps the usual key off the heap
	text := append(append(append(room[:0], p.Bucket...), '/'), p.Key...)
	if p.Prefix {
		text = append(text, '/')
	}
	sum := sha256.Sum256(text)
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// Covering returns the place and every folder above it: a reference to any of
// them is a reference to the place.
func (p Place) Covering() []Place {
	places := append(make([]Place, 0, 1+strings.Count(p.Key, "/")), p)
	for i := range len(p.Key) {
		if folder := (Place{p.Bucket, p.Key[:i+1], true}); p.Key[i] == '/' && folder != p {
			places = append(places, folder)
		}
	}
	return places
}
