package handlers

import (
	"cmp"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// Preview is what one event would delete if it were stored now, and no other event were known.
type Preview struct {
	Subject string `json:"subject"`
	store.Ref
	// Deadline is zero if the event deletes nothing.
	Deadline time.Time `json:"deadline,omitzero"`
	// Deletes is what the event itself names. What was registered for a file, project or tenant goes too.
	Deletes []store.Artifact `json:"deletes"`
}

// Previewer reads events as intake does, with no database and no storage.
type Previewer struct{ h *Handlers }

// NewPreviewer does not use the buckets' stores. With no bucket, keys are not checked against any.
func NewPreviewer(settings Settings, buckets []Bucket) Previewer {
	h := &Handlers{settings: settings, buckets: map[string]evidence.Bucket{}}
	for _, b := range buckets {
		h.layout = append(h.layout, b.Bucket)
		h.buckets[b.Name] = evidence.Bucket{NoMultipart: b.NoMultipart}
	}
	return Previewer{h}
}

// Preview fails for an event that would become a dead letter whatever else is known.
func (p Previewer) Preview(event events.Event, now time.Time) (Preview, error) {
	if len(p.h.layout) > 0 {
		var err error
		if event, err = p.h.layout.Resolve(event); err != nil {
			return Preview{}, err
		}
	}
	meta := event.Metadata()
	tenant := cmp.Or(meta.TenantID, events.DefaultTenant)
	e := p.h.effectOf(event, tenant, store.Fact{Subject: event.Subject(), Stated: meta.Time, Stored: now, Seen: now})
	if err := cmp.Or(e.refusal, p.h.checkMultipart(e)); err != nil {
		return Preview{}, err
	}
	preview := Preview{Subject: event.Subject(), Ref: store.Ref{Tenant: tenant}, Deletes: []store.Artifact{}}
	if len(e.facts) == 0 {
		return preview, nil
	}
	about := e.facts[0]
	preview.Ref = about.ref
	for _, c := range state.Of(about.ref, store.Record{Facts: []store.Fact{about.fact}}, state.Scopes{}).Cleanups {
		preview.Deadline = c.Deadline
		for _, a := range c.Plan.Artifacts {
			if a.Deletable() || a.Role == store.Multipart {
				preview.Deletes = append(preview.Deletes, a)
			}
		}
	}
	return preview, nil
}
