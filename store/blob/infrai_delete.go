package blob

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"
)

// Delete implements Store. Keys go one by one: a batch's reply is not known to
// name them, and a head for each would cost more requests than the batch saves.
// Infrai has no conditional delete, so ETags are ignored.
func (s *Infrai) Delete(ctx context.Context, sendBy time.Time, targets []Target) []error {
	all := make([]deletion, len(targets))
	for i, t := range targets {
		all[i].Target = t
	}
	ctx = withSendBy(ctx, sendBy)
	p := dispatch{slots: s.limit.Limit(), sendBy: sendBy}
	p.singly(all, func(t Target) error { return s.deleteOne(ctx, t) })
	results := make([]error, len(all))
	for i, d := range all {
		results[i] = d.err
	}
	return results
}

func (s *Infrai) deleteOne(ctx context.Context, t Target) error {
	if err := checkKey(opDelete, s.bucket, t.Key); err != nil {
		return err
	}
	if t.VersionID != "" {
		e := s.failure(opDelete, t.Key, "a version is named, but provider infrai has none")
		e.kind = ErrUnsupported
		return e
	}
	if untidy(t.Key) {
		return s.deleteByBody(ctx, t.Key)
	}
	reply, e := s.send(ctx, infraiRequest{op: opDelete, key: t.Key, method: http.MethodDelete, target: s.route("delete", t.Key)})
	if e != nil && e.Status != http.StatusNotFound && e.Status != http.StatusNoContent {
		return e
	}
	if reply.Data.Deleted {
		return nil
	}
	return s.confirmGone(ctx, t.Key, e == nil || e.Unanswered)
}

// deleteByBody names the key in JSON, and only if a listing shows that very
// spelling, since the store behind Infrai may take it for another.
func (s *Infrai) deleteByBody(ctx context.Context, key string) error {
	if _, found, err := s.lookUp(ctx, opDelete, key); !found {
		return err
	}
	body, err := json.Marshal(struct {
		Keys []string `json:"keys"`
	}{[]string{key}})
	if err != nil {
		return s.failure(opDelete, key, err.Error())
	}
	request := infraiRequest{op: opDelete, key: key, method: http.MethodPost, target: s.route("delete_batch", ""), body: body}
	if _, e := s.send(ctx, request); e != nil {
		return e
	}
	return s.confirmGone(ctx, key, true)
}

// confirmGone looks for the key. A delete that was accepted and is not seen to
// be done may still take effect.
func (s *Infrai) confirmGone(ctx context.Context, key string, accepted bool) error {
	_, found, err := s.Head(withoutSendBy(ctx), key)
	if found {
		err = s.failure(opDelete, key, "the object is still there after the delete")
	}
	if e, ok := errors.AsType[*Error](err); ok {
		e.Unanswered = accepted
	}
	return err
}
