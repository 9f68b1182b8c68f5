package blob

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	opDelete = "delete"
	// maxBatchBytes of keys keep a reply, escaped, within the 5 MiB that
	// minio-go reads.
	maxBatchBytes = 800 << 10
)

// Delete implements Store. Targets go in batches where that is safe. The rest,
// and any that a batch's reply passes over, go one by one. No request asks to
// bypass a lock.
func (s *S3) Delete(ctx context.Context, sendBy time.Time, targets []Target) []error {
	ctx = withSendBy(ctx, sendBy)

	// Duplicates are sent once: MinIO confirms the second without a name.
	place := make(map[Target]int, len(targets))
	places := make([]int, len(targets))
	distinct := make([]deletion, 0, len(targets))
	for i, t := range targets {
		t.ETag = s.condition(t)
		at, seen := place[t]
		if !seen {
			at = len(distinct)
			place[t] = at
			distinct = append(distinct, deletion{Target: t})
			if err := checkKey(opDelete, s.bucket, t.Key); err != nil {
				distinct[at].settle(err)
			}
		}
		places[i] = at
	}

	p := dispatch{slots: s.limit.Limit(), sendBy: sendBy}
	if !s.noBatch.Load() {
		p.inBatches(batches(distinct), func(batch []*deletion) { s.deleteBatch(ctx, batch) })
	}
	p.singly(distinct, func(t Target) error { return s.deleteOne(ctx, t) })

	results := make([]error, len(targets))
	for i, at := range places {
		results[i] = distinct[at].err
	}
	return results
}

// A name is all that a batch's reply says of a target.
type name struct{ key, versionID string }

func (t Target) name() name { return name{t.Key, t.VersionID} }

// batches takes each name once, since a reply could not tell apart two targets
// that differ only in their ETags.
func batches(all []deletion) [][]*deletion {
	var out [][]*deletion
	var size int
	taken := make(map[name]bool, len(all))
	for i := range all {
		d := &all[i]
		if d.settled || !batchable(d.Key) || taken[d.name()] {
			continue
		}
		taken[d.name()] = true
		size += len(d.Key)
		if len(out) == 0 || len(out[len(out)-1]) == pageSize || size > maxBatchBytes {
			out = append(out, nil)
			size = len(d.Key)
		}
		out[len(out)-1] = append(out[len(out)-1], d)
	}
	return out
}

// deleteBatch sends a batch, and sends again without conditions what storage
// refused for its form. Only if storage takes that were the conditions to blame:
// a store that has no batch delete refuses both, and may honour If-Match.
func (s *S3) deleteBatch(ctx context.Context, batch []*deletion) {
	if s.noBatch.Load() {
		return
	}
	conditional := !s.unconditional.Load() && slices.ContainsFunc(batch, func(d *deletion) bool { return d.ETag != "" })
	err := s.sendBatch(ctx, batch, conditional)
	if conditional {
		batch = slices.DeleteFunc(slices.Clone(batch), func(d *deletion) bool { return !refusesForm(d.err) })
		if len(batch) == 0 {
			return
		}
		reopen(batch)
		err = s.sendBatch(ctx, batch, false)
		if slices.ContainsFunc(batch, func(d *deletion) bool { return d.ETag != "" && d.settled && d.err == nil }) {
			s.unconditional.Store(true)
		}
	}
	if errors.Is(err, ErrUnsupported) {
		s.noBatch.Store(true)
		reopen(batch)
	}
}

func reopen(batch []*deletion) {
	for _, d := range batch {
		d.reopen()
	}
}

// sendBatch settles the deletions that storage answers for by name. If the
// request fails as a whole, it settles them with that failure, and returns it.
func (s *S3) sendBatch(ctx context.Context, batch []*deletion, conditional bool) error {
	ctx, c := s.begin(ctx, opDelete, "", "DeleteResult")
	defer c.end()
	c.timeLimit = limitFor(len(batch), batchLimit)
	if conditional {
		c.addConditions = func(req *http.Request) error { return addETags(req, batch) }
	}

	results := s.removeObjects(ctx, batch)
	if err := c.batchFailure(results); err != nil {
		conflict := conditional && err.conflict()
		for _, d := range batch {
			if conflict && d.ETag == "" {
				continue // it failed for another key's condition, and can go alone
			}
			own := *err
			own.Key = d.Key
			d.settle(own.orChanged(conditional))
		}
		return err
	}

	byName := make(map[name]*deletion, len(batch))
	for _, d := range batch {
		byName[d.name()] = d
	}
	for _, r := range results {
		d := byName[name{r.ObjectName, r.ObjectVersionID}]
		if d == nil || d.err != nil {
			continue
		}
		reply := minio.ToErrorResponse(r.Err)
		if why := (refusal{reply.Code, reply.Message}); r.Err != nil && !why.missing() {
			d.settle(c.refused(d.Key, why).orChanged(conditional && d.ETag != ""))
		} else {
			d.settle(nil)
		}
	}
	return nil
}

// removeObjects makes one request, which names the batch's targets in order.
func (s *S3) removeObjects(ctx context.Context, batch []*deletion) []minio.RemoveObjectResult {
	objects := make(chan minio.ObjectInfo, 16)
	go func() {
		defer close(objects)
		for _, d := range batch {
			select {
			case objects <- minio.ObjectInfo{Key: d.Key, VersionID: d.VersionID}:
			case <-ctx.Done():
				return
			}
		}
	}()
	// The channel is drained first: until it closes, minio-go may still be
	// writing to the call.
	results := make([]minio.RemoveObjectResult, 0, len(batch))
	for r := range s.client.RemoveObjectsWithResult(ctx, s.bucket, objects, minio.RemoveObjectsOptions{}) {
		results = append(results, r)
	}
	return results
}

// batchFailure is the failure of the request as a whole, if any.
func (c *call) batchFailure(results []minio.RemoveObjectResult) *Error {
	answered := c.last.err == nil && c.last.status == http.StatusOK
	for _, r := range results {
		if _, aboutKey := errors.AsType[minio.ErrorResponse](r.Err); r.Err != nil && (!answered || !aboutKey) {
			return c.explain(r.Err)
		}
	}
	return nil
}

// deleteOne sends a delete again without its condition if storage refuses its form.
func (s *S3) deleteOne(ctx context.Context, t Target) error {
	if untidy(t.Key) {
		if ok, err := s.spelled(ctx, opDelete, t); !ok {
			return err
		}
	}
	t.ETag = s.condition(t)
	err := s.sendOne(ctx, t)
	if t.ETag == "" || !refusesForm(err) {
		return err
	}
	t.ETag = ""
	err = s.sendOne(ctx, t)
	if err == nil {
		s.unconditional.Store(true)
	}
	return err
}

func (s *S3) sendOne(ctx context.Context, t Target) error {
	ctx, c := s.begin(ctx, opDelete, t.Key)
	defer c.end()
	conditional := t.ETag != ""
	if conditional {
		c.addConditions = func(req *http.Request) error {
			req.Header.Set("If-Match", `"`+t.ETag+`"`)
			return nil
		}
	}
	err := s.client.RemoveObject(ctx, s.bucket, t.Key, minio.RemoveObjectOptions{VersionID: t.VersionID})
	switch {
	case c.last.status == http.StatusNoContent, c.last.refusal.missing():
		return nil
	case conditional && c.last.bareNotFound():
		return s.Check(withoutSendBy(c.parent))
	}
	return c.explain(err).orChanged(conditional)
}
