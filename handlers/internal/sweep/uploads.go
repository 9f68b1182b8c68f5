package sweep

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// SweepUploads finds the multipart uploads that have been quiet for the age and
// that no upload's record names. Their cleanups abort them, and touch no object.
func (w *Sweeper) SweepUploads(ctx context.Context, request Sweep) (SweepResult, error) {
	s, err := w.begin(ctx, request)
	if err != nil {
		return SweepResult{}, err
	}
	if s.bucket.NoMultipart {
		return s.result, nil
	}
	for page, err := range s.bucket.Store.Uploads(ctx) {
		if err == nil {
			err = s.sweepUploads(ctx, page)
		}
		if err != nil {
			return s.result, err
		}
	}
	return s.result, ctx.Err()
}

func (s *run) sweepUploads(ctx context.Context, page []blob.Upload) error {
	var old, spared []Finding
	for _, u := range page {
		if !s.inScope(u.Key) {
			continue
		}
		s.result.Scanned++
		f := Finding{Key: u.Key, UploadID: u.ID, Modified: u.Started}
		f.Tenant, f.Kind = s.owner(u.Key)
		if f.Kind != "" {
			spared = append(spared, f)
		} else if s.old(toTheSecond(u.Started)) {
			f.Kind = foundUpload
			old = append(old, f)
		}
	}
	unknown, err := s.unknownUploads(ctx, old)
	if err != nil {
		return err
	}
	stale, err := s.confirm(unknown, func(f *Finding) (bool, error) {
		at, found, err := s.bucket.Store.LastPart(ctx, f.Key, f.UploadID)
		if at.After(f.Modified) {
			f.Modified = at
		}
		return found && s.old(toTheSecond(f.Modified)), err
	})
	if err == nil {
		stale, err = s.foresee(ctx, stale, s.uploadFact)
	}
	if err == nil {
		err = s.note(slices.Concat(stale, spared))
	}
	if err == nil && s.Apply {
		err = s.record(ctx, stale, s.uploadFact)
	}
	if err != nil {
		return err
	}
	return s.progress(ctx, "listing uploads", s.result.Scanned, 0)
}

// unknownUploads goes by the key, because upload.started need not give the multipart id.
// An open cleanup, such as a held file's, may name the upload and has its own guards.
func (s *run) unknownUploads(ctx context.Context, uploads []Finding) ([]Finding, error) {
	names := make([]int64, len(uploads))
	for i, f := range uploads {
		names[i] = s.place(f.Key).Name()
	}
	mentions, err := s.DB.Mentions(ctx, names)
	known := map[int64]bool{}
	for _, m := range mentions {
		known[m.Name] = known[m.Name] || m.Kind == store.Upload || m.Open
	}
	return slices.DeleteFunc(uploads, func(f Finding) bool { return known[s.place(f.Key).Name()] }), err
}

func toTheSecond(t time.Time) guard.Span {
	return guard.WrittenAt(blob.Object{Modified: t, Resolution: time.Second})
}

func (s *run) uploadFact(u Finding, now time.Time) Placed {
	name := "sweep/" + ledger.Digest(fmt.Sprintf("%q %q %q", s.Bucket, u.Key, u.UploadID))
	f := store.Fact{Subject: state.SweptUpload, UploadID: name, Hash: ledger.Digest(s.id + name), Stored: now,
		Unowned: s.bucket.Shared(), MinGrace: s.Retention.MinGrace, Safety: s.Grace, Quiet: s.Age,
		Artifacts: []store.Artifact{
			{Place: s.place(u.Key), Role: store.Source},
			{Place: s.place(u.Key), Role: store.Multipart, UploadID: u.UploadID},
		}}
	return Placed{store.Ref{Tenant: u.Tenant, Kind: store.Upload, Name: name}, f}
}
