package blob

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

const (
	opDelete = "delete"
	// maxBatchBytes of keys keep a reply, escaped, within the 5 MiB that
	// minio-go reads.
	maxBatchBytes = 800 << 10
)

// A deletion is one distinct target and what became of it.
type deletion struct {
	Target
	settled bool
	err     error
}

func (d *deletion) settle(err error) { d.settled, d.err = true, err }

// Delete implements Store. Targets go in batches where that is safe. The rest,
// and any that a batch's reply passes over, go one by one. No request asks to
// bypass a lock.
func (s *S3) Delete(ctx context.Context, sendBy time.Time, targets []Target) []error {
	ctx, cancel := withDeadline(ctx)
	defer cancel()

	// Duplicates are sent once: MinIO confirms the second without a name.
	byTarget := make(map[Target]*deletion, len(targets))
	distinct := make([]deletion, 0, len(targets))
	for _, t := range targets {
		if byTarget[t] != nil {
			continue
		}
		distinct = append(distinct, deletion{Target: t})
		d := &distinct[len(distinct)-1]
		byTarget[t] = d
		if err := checkKey(opDelete, s.bucket, t.Key); err != nil {
			d.settle(err)
		}
	}

	var workers errgroup.Group
	workers.SetLimit(s.limit.size())
	for _, batch := range batches(distinct) {
		workers.Go(func() error { s.deleteBatch(ctx, batch); return nil })
	}
	_ = workers.Wait() // results are in the deletions
	singly(s.limit, sendBy, distinct, func(t Target) error { return s.deleteOne(ctx, t) })

	results := make([]error, len(targets))
	for i, t := range targets {
		results[i] = byTarget[t].err
	}
	return results
}

// singly settles the open deletions with a request each. After sendBy it begins
// one only if nothing else is settled, so that every call gets somewhere.
func singly(limit *Limiter, sendBy time.Time, all []deletion, remove func(Target) error) {
	owed := !slices.ContainsFunc(all, func(d deletion) bool { return d.settled })
	var workers errgroup.Group
	workers.SetLimit(limit.size())
	for i := range all {
		if all[i].settled {
			continue
		}
		workers.Go(func() error {
			err := ErrUnsent
			if owed && i == 0 || time.Now().Before(sendBy) {
				err = remove(all[i].Target)
			}
			all[i].settle(err)
			return nil
		})
	}
	_ = workers.Wait() // results are in the deletions
	shareOutage(all)
}

// shareOutage fails the unsent deletions too if storage throttled, failed or
// hung, so that the caller backs off and does not send them at once.
func shareOutage(all []deletion) {
	var outage *Error
	for _, d := range all {
		e, ok := errors.AsType[*Error](d.err)
		if ok && (e.Unanswered || errors.Is(e, context.DeadlineExceeded) ||
			e.Status == http.StatusTooManyRequests || e.Status >= http.StatusInternalServerError) {
			outage = e
		}
	}
	for i, d := range all {
		if outage != nil && errors.Is(d.err, ErrUnsent) {
			all[i].settle(outage.unsent(d.Key))
		}
	}
}

// unsent is the failure of a delete that is held back because of e.
func (e *Error) unsent(key string) *Error {
	own := *e
	own.Op, own.Key, own.Unanswered = opDelete, key, false
	return &own
}

func batches(all []deletion) [][]*deletion {
	var out [][]*deletion
	var size int
	for i := range all {
		d := &all[i]
		if d.settled || !batchable(d.Key) {
			continue
		}
		size += len(d.Key)
		if len(out) == 0 || len(out[len(out)-1]) == pageSize || size > maxBatchBytes {
			out, size = append(out, nil), len(d.Key)
		}
		out[len(out)-1] = append(out[len(out)-1], d)
	}
	return out
}

// deleteBatch settles the deletions that storage answers for by name, or all of
// them if the request fails.
func (s *S3) deleteBatch(ctx context.Context, batch []*deletion) {
	if s.noBatch.Load() {
		return
	}
	ctx, c := s.begin(ctx, opDelete, "", "DeleteResult")
	defer c.end()

	byTarget := make(map[Target]*deletion, len(batch))
	objects := make(chan minio.ObjectInfo, 16)
	for _, d := range batch {
		byTarget[d.Target] = d
	}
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

	if err := c.batchFailure(results); err != nil {
		if errors.Is(err, ErrUnsupported) {
			s.noBatch.Store(true)
			return
		}
		for _, d := range batch {
			own := *err
			own.Key = d.Key
			d.settle(&own)
		}
		return
	}
	for _, r := range results {
		d := byTarget[Target{Key: r.ObjectName, VersionID: r.ObjectVersionID}]
		if d == nil || d.err != nil {
			continue
		}
		reply := minio.ToErrorResponse(r.Err)
		if why := (refusal{reply.Code, reply.Message}); r.Err != nil && !why.missing() {
			d.settle(c.refused(d.Key, why))
		} else {
			d.settle(nil)
		}
	}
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

func (s *S3) deleteOne(ctx context.Context, t Target) error {
	if untidy(t.Key) {
		if ok, err := s.spelled(ctx, opDelete, t); !ok {
			return err
		}
	}
	ctx, c := s.begin(ctx, opDelete, t.Key)
	defer c.end()
	err := s.client.RemoveObject(ctx, s.bucket, t.Key, minio.RemoveObjectOptions{VersionID: t.VersionID})
	if c.last.status == http.StatusNoContent || c.last.refusal.missing() {
		return nil
	}
	return c.explain(err)
}
