package store

import (
	"strings"
	"time"
)

// A small record is stored packed: in a third of the bytes of its JSON, and several times as quick to read.
// This is a stored format. A new field goes at the end of its function here, and none is moved or removed.

// commonTexts are stored as their index, so the list never changes.
var commonTexts = [...]string{
	"primary", "derivative", "staging", "output", "multipart", "source",
	"file.created", "file.deleted", "file.restored", "file.soft_deleted", "object.superseded",
	"upload.started", "upload.abandoned", "transcode.completed", "transcode.failed",
}

func packRecord(p *packer, r *Record) {
	packList(p, &r.Facts, packFact)
	packList(p, &r.Parents, packFact)
	packList(p, &r.Told, packTold)
	p.end()
}

func packFact(p *packer, f *Fact) {
	p.text(&f.Hash)
	p.text(&f.Subject)
	p.text(&f.EventID)
	p.time(&f.Stated)
	p.time(&f.Stored)
	p.time(&f.Seen)
	p.text(&f.ProjectID)
	p.text(&f.FileID)
	p.text(&f.UploadID)
	p.text(&f.AttemptID)
	p.text(&f.Reason)
	packList(p, &f.Artifacts, packArtifact)
	packOptional(p, &f.Size)
	p.time(&f.CreatedAt)
	p.time(&f.StartedAt)
	p.time(&f.TakenAt)
	p.time(&f.ExpiresAt)
	p.time(&f.PurgeAfter)
	packOptional(p, &f.Grace)
	p.flag(&f.Erase)
	p.flag(&f.Shares)
	p.flag(&f.Unowned)
	p.duration(&f.Quiet)
	p.text(&f.Trace)
	p.text(&f.Object)
	p.text(&f.Deletion)
	p.time(&f.WrittenBefore)
	p.text(&f.Part)
	p.duration(&f.DefaultGrace)
	p.duration(&f.MinGrace)
	p.duration(&f.Safety)
	p.duration(&f.UploadSafety)
	packNumber(p, &f.Rules)
}

func packArtifact(p *packer, a *Artifact) {
	p.text(&a.Bucket)
	p.text(&a.Key)
	p.flag(&a.Prefix)
	p.text((*string)(&a.Role))
	p.text(&a.UploadID)
	packNumber(p, &a.CutoffMicros)
}

// packTold cuts "action:hash" in two, since both have occurred before.
func packTold(p *packer, told *string) {
	action, hash, _ := strings.Cut(*told, ":")
	if hash == "" {
		action = *told
	}
	p.text(&action)
	p.text(&hash)
	if !p.reading {
		return
	}
	*told = action
	if hash != "" {
		*told += ":" + hash
	}
}

// firstTexts has the item's name, which most of its facts repeat, and room for the usual number of others.
func firstTexts(name string) []string { return append(make([]string, 0, 12), name) }

// appendPacked appends all but the purges of the record of the item with this name.
func (r *Record) appendPacked(to []byte, name string) []byte {
	p := packer{bytes: to, texts: firstTexts(name)}
	packRecord(&p, r)
	return p.bytes
}

func (r *Record) unpack(packed []byte, name string) error {
	p := packer{reading: true, bytes: packed, texts: firstTexts(name)}
	packRecord(&p, r)
	if len(p.bytes) > 0 {
		return errDamaged
	}
	return p.err
}

// isSmall reports whether the record's JSON would have about 4096 bytes at most. Any other
// record stays JSON, whose length tells how much memory it takes; see LargeItems.
func (r *Record) isSmall() bool {
	const limit, perFact, perArtifact = 4096, 250, 50
	size := 0
	for _, facts := range [...][]Fact{r.Facts, r.Parents} {
		for i := 0; i < len(facts) && size <= limit; i++ {
			size += perFact + perArtifact*len(facts[i].Artifacts) + facts[i].TextBytes()
		}
	}
	for _, told := range r.Told {
		size += len(told)
	}
	return size <= limit
}

// lastEventAt is the latest time at which one of the record's events was stored or applied.
func (r *Record) lastEventAt() (last time.Time) {
	for i := range r.Facts {
		for _, at := range [...]time.Time{r.Facts[i].Stored, r.Facts[i].Seen} {
			if at.After(last) {
				last = at
			}
		}
	}
	return last
}
