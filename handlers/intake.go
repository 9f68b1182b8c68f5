package handlers

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
)

// Message is an event as JetStream stored it.
type Message struct {
	// Subject has no prefix.
	Subject  string
	Header   store.Header
	Body     []byte
	Stream   string
	Sequence uint64
	Stored   time.Time
	// Source is set if Body has upstream's own shape, and is then the subject that it
	// was published on. The message stands for the Subject events that it yields.
	Source string
}

func (m Message) position() store.Stored {
	position := store.Stored{Stream: m.Stream, Sequence: m.Sequence, At: m.Stored}
	if m.Source != "" {
		position.MappedTo = m.Subject
	}
	return position
}

// Applied counts what a batch of messages did.
type Applied struct {
	// New counts the events that were not known before.
	New int
	// Dead counts the new dead letters.
	Dead int
	// Skipped counts those that were pruned or resolved, and are not applied again.
	Skipped int
}

// effect is what one message asks for: facts on items, a share, or a dead letter.
type effect struct {
	message Message
	// mapped is the event that a source made of the message.
	mapped []byte
	// facts[0] is on the item that the event is about.
	facts   []placed
	share   *store.Share
	eventID string
	unknown []string
	refusal error
	tenant  string
	trace   string
	// news is set by record: the event was not known before.
	news bool
	// replayed says that the event is being read again, long after it was stored.
	replayed bool
	// deadLetter is the unresolved dead letter that the message already has, if any.
	deadLetter int64
	// full is set by record: the item that the event would take past a limit.
	full *store.Item
}

// wide reports whether the effect bears on many items, and so needs the scope lock to itself.
func (e effect) wide() bool { return len(e.facts) > 0 && e.facts[0].ref.Kind.Wide() }

// refs returns the items that the effect puts a fact on.
func (e effect) refs() []store.Ref {
	refs := make([]store.Ref, len(e.facts))
	for i, p := range e.facts {
		refs[i] = p.ref
	}
	return refs
}

type placed struct {
	ref  store.Ref
	fact store.Fact
}

// Apply records a batch of events in one or two transactions, and those about whole scopes or large
// items in others. Once it returns nil every message is committed, as a fact or as a dead letter, and may be acked.
func (h *Handlers) Apply(ctx context.Context, messages []Message) (Applied, error) {
	var total Applied
	err := h.readAll(ctx, messages, func(effects []effect) error { return h.applyAll(ctx, effects, false, &total) })
	return total, err
}

func (h *Handlers) applyAll(ctx context.Context, effects []effect, dryRun bool, total *Applied) error {
	var wide, narrow []effect
	for _, e := range effects {
		if e.wide() {
			wide = append(wide, e)
		} else {
			narrow = append(narrow, e)
		}
	}
	if err := h.apply(ctx, store.Scopes, wide, dryRun, total); err != nil {
		return err
	}
	return h.apply(ctx, store.Items, narrow, dryRun, total)
}

func (h *Handlers) apply(ctx context.Context, mode store.Mode, effects []effect, dryRun bool, total *Applied) error {
	var counting sync.Mutex
	commit := func(batch []effect) error {
		var admitted []effect
		var dead []store.DeadLetter
		var news int
		began := time.Now()
		err := h.db.InTx(ctx, mode, func(tx *store.Tx) (err error) {
			if admitted, err = admit(ctx, tx, batch); err != nil {
				return err
			}
			if news, err = h.record(ctx, tx, admitted); err != nil {
				return err
			}
			if err = resolveAccepted(ctx, tx, admitted); err != nil {
				return err
			}
			if dead, err = h.bury(ctx, tx, admitted); err == nil && dryRun {
				return store.ErrRollBack
			}
			return err
		})
		if err != nil {
			return err
		}
		if !dryRun {
			h.logDead(dead)
			h.observer.Applied(began, arrivals(batch, admitted, dead))
		}
		counting.Lock()
		defer counting.Unlock()
		total.New += news
		total.Dead += len(dead)
		total.Skipped += len(batch) - len(admitted)
		return nil
	}
	return ledger.InHalves(ctx, h.db.Reader, effects, effect.refs, commit, func(e effect, err error) error {
		refusal := fmt.Errorf("the database refused this event: %w", err)
		return commit([]effect{{message: e.message, mapped: e.mapped, trace: e.trace, refusal: refusal}})
	})
}

// recordFacts applies effects that come from no message, in one transaction, and returns how many were news.
func (h *Handlers) recordFacts(ctx context.Context, effects []effect) (news int, err error) {
	err = h.db.InTx(ctx, store.Items, func(tx *store.Tx) (err error) {
		news, err = h.record(ctx, tx, effects)
		return err
	})
	return news, err
}

// read decodes and checks the body of a message, or of an event that it yields. It needs no database.
func (h *Handlers) read(m Message, body []byte) effect {
	decoded, err := events.Decode(m.Subject, map[string][]string(m.Header), body)
	if err != nil {
		return effect{message: m, refusal: err}
	}
	event, err := h.layout.Resolve(decoded.Event)
	if err != nil {
		return effect{message: m, trace: decoded.Traceparent, refusal: err}
	}
	meta := event.Metadata()
	f := store.Fact{Subject: m.Subject, EventID: meta.ID, Stated: meta.Time.UTC(), Stored: m.Stored.UTC(), Trace: decoded.Traceparent}
	if f.Hash, err = identity(m, decoded.Event); err != nil {
		return effect{message: m, refusal: err}
	}
	e := h.effectOf(event, meta.TenantID, f)
	if err := h.checkMultipart(e); err != nil {
		return effect{message: m, trace: f.Trace, refusal: err}
	}
	e.message, e.tenant, e.eventID, e.unknown, e.trace = m, meta.TenantID, meta.ID, decoded.Unknown, f.Trace
	return e
}

// checkMultipart refuses an event that names a multipart upload where the store has none.
func (h *Handlers) checkMultipart(e effect) error {
	for _, p := range e.facts {
		if i := slices.IndexFunc(p.fact.Artifacts, h.unsupported); i >= 0 {
			bucket := p.fact.Artifacts[i].Bucket
			return &events.FieldError{Field: "multipart_id", Setting: "buckets[" + bucket + "].provider",
				Cause: "the provider of bucket " + bucket + " has no multipart uploads that Reaper can abort; leave it out"}
		}
	}
	return nil
}

func (h *Handlers) unsupported(a store.Artifact) bool {
	return a.Role == store.Multipart && h.buckets[a.Bucket].NoMultipart
}

func (h *Handlers) effectOf(event events.Event, tenant string, f store.Fact) effect {
	switch e := event.(type) {
	case events.FileCreated:
		return fileCreated(tenant, f, e)
	case events.FileDeleted:
		return h.fileDeleted(tenant, f, e)
	case events.FileRestored:
		return fileRestored(tenant, f, e)
	case events.ShareCreated:
		return shareCreated(tenant, f, e)
	case events.UploadStarted:
		return h.uploadStarted(tenant, f, e)
	case events.UploadAbandoned:
		return h.uploadAbandoned(tenant, f, e)
	case events.TranscodeCompleted:
		return h.transcodeCompleted(tenant, f, e)
	case events.TranscodeFailed:
		return h.transcodeFailed(tenant, f, e)
	case events.ObjectSuperseded:
		return h.objectSuperseded(tenant, f, e)
	case events.ObjectRestored:
		return objectRestored(tenant, f, e)
	case events.CleanupExpedited:
		return h.cleanupExpedited(tenant, f, e)
	case events.CleanupAbandoned:
		return cleanupAbandoned(tenant, f, e)
	}
	if e, ok := h.wideEffect(event, tenant, f); ok {
		return e
	}
	return effect{refusal: fmt.Errorf("this version of Reaper cannot apply %s", event.Subject())}
}

// identity is the same for two messages with one subject, id and data, or,
// without an id, for two deliveries of one stored message. The events that
// one message yields differ by their data, so a mended program repeats none.
func identity(m Message, event events.Event) (string, error) {
	var stored string
	if event.Metadata().ID == "" {
		stored = fmt.Sprintf("%s %d %d", m.Stream, m.Sequence, m.Stored.UnixMicro())
		if m.Source == "" {
			return ledger.Digest(stored), nil
		}
	}
	data, err := json.Marshal(event)
	return ledger.Digest(stored + m.Subject + string(data)), err
}

// record applies the effects that were accepted, and returns how many were news.
// It gives a refusal to each one that would take an item past a limit.
func (h *Handlers) record(ctx context.Context, tx *store.Tx, effects []effect) (int, error) {
	var refs []store.Ref
	var unknown []store.UnknownField
	for _, e := range effects {
		refs = append(refs, e.refs()...)
		for _, name := range e.unknown {
			field := store.UnknownField{Subject: e.message.Subject, Field: store.Text(name)}
			if len(unknown) < 100 && !slices.Contains(unknown, field) {
				unknown = append(unknown, field)
			}
		}
	}
	if err := tx.NoteUnknownFields(ctx, unknown); err != nil {
		return 0, err
	}
	news, err := recordShares(ctx, tx, effects)
	if err != nil {
		return 0, err
	}
	l, err := ledger.Lock(ctx, tx, h.cached, refs)
	if err != nil {
		return 0, err
	}
	newShares := news
	for n, e := range effects {
		// Of shares only the number is known, so the first ones stand for those that were news.
		effects[n].news = e.share != nil && newShares > 0
		if effects[n].news {
			newShares--
		}
		effects[n].checkRoom(l)
		if effects[n].refusal != nil {
			continue
		}
		for i, p := range e.facts {
			p.fact.Seen = l.Now
			if e.replayed {
				p.fact.Seen = p.fact.Stored
			}
			entry := l.Entry(p.ref)
			added := entry.Add(p.fact, i == 0)
			entry.Replayed = entry.Replayed || added && e.replayed
			if added && i == 0 {
				effects[n].news = true
				news++
			}
		}
	}
	return news, l.Commit(ctx)
}

// checkRoom refuses the whole event if one of its items is full. What a sweep
// found is no message, and so could not become a dead letter.
func (e *effect) checkRoom(l *ledger.Ledger) {
	if e.message.Subject == "" {
		return
	}
	for _, p := range e.facts {
		entry := l.Entry(p.ref)
		err := entry.CheckRoom(p.fact)
		if err == nil {
			continue
		}
		e.refusal = &events.FieldError{Field: "body", Cause: fmt.Sprintf("would give the %s %s", p.ref.Kind, err)}
		e.full = entry.Item
		if entry.ID == 0 {
			entry.Touch() // the dead letter needs a stored item to block
		}
		return
	}
}
