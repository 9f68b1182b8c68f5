package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/internal/modelapp"
)

// modelPrefix starts the tenant of each story of the model application.
const modelPrefix = "m"

// modelWorld gives one story of the model application the stack. The story reuses keys without
// pins, which no purge may race, so its tenant is paused except during Work and the final questions.
type modelWorld struct {
	*actor
	// uploads has the key of each multipart upload, by its id.
	uploads map[string]string
	// ending says that the story has begun to ask about what is left.
	ending bool
}

func (m *modelWorld) tell(seed uint64, steps int) modelapp.Story {
	m.setPaused(true)
	story := modelapp.Run(m, modelapp.Settings{Seed: seed, Steps: steps, Tenant: m.tenant, RealTime: true,
		Grace: defaultGrace, UploadSafety: safety, TranscodeSafety: safety, OrphanAge: orphanAge})
	m.setPaused(true)
	return story
}

// setPaused does what `reaper pause` and `reaper resume` do, without the cost of a process.
func (m *modelWorld) setPaused(paused bool) {
	m.until(func(ctx context.Context) error { return m.operator.SetPaused(ctx, m.tenant, paused) })
}

func (m *modelWorld) Now() time.Time {
	// Storage dates objects to the millisecond.
	const tick = 2 * time.Millisecond
	time.Sleep(tick)
	defer time.Sleep(tick)
	return time.Now()
}

func (m *modelWorld) SleepUntil(at time.Time) { m.sleepUntil(at) }

// Work reads Reaper's private tables, but only to know when to stop waiting.
func (m *modelWorld) Work() {
	var last uint64
	m.until(func(ctx context.Context) error {
		stream, err := m.js.Stream(ctx, eventStream)
		if err == nil {
			last = stream.CachedInfo().State.LastSeq
		}
		return err
	})
	m.until(func(ctx context.Context) error { return m.applied(ctx, last) })
	m.setPaused(false)
	if m.ending {
		m.until(func(ctx context.Context) error { return m.cutBackoff(ctx, m.tenant, "referenced") })
	}
	m.awaitNone(`SELECT 'a cascade' FROM reaper.cascades WHERE tenant_id = $1
		UNION ALL SELECT reason || ': ' || detail FROM reaper.cleanups WHERE tenant_id = $1
		AND (reason IN ('', 'paused', 'intake_behind', 'storage_error') OR due_at IS NULL
			OR due_at <= now() OR reason = 'grace' AND deadline <= now())`)
	m.setPaused(true)
	m.awaitNone(`SELECT 'a lease' FROM reaper.cleanups WHERE tenant_id = $1 AND lease_until > now()`)
}

func (m *modelWorld) awaitNone(query string) {
	m.until(func(ctx context.Context) error {
		var open []string
		if err := m.db.SelectContext(ctx, &open, query, m.tenant); err != nil || len(open) == 0 {
			return err
		}
		// Many stories wait at once, and asking less often leaves the machine to Reaper.
		pause(ctx, 250*time.Millisecond)
		return errors.Join(fmt.Errorf("its work does not end: %q", open), m.cutBackoff(ctx, m.tenant, "storage_error"))
	})
}

func (m *modelWorld) Publish(e events.Event) { m.send(e) }

func (m *modelWorld) Put(key string, size int64) { m.put(key, size) }

// Remove leaves no version.
func (m *modelWorld) Remove(key string) {
	for _, o := range m.list(key) {
		if o.Key == key {
			m.must(m.client().RemoveObject(m.ctx, m.bucket, key, minio.RemoveObjectOptions{VersionID: o.VersionID}))
		}
	}
}

func (m *modelWorld) list(prefix string) []minio.ObjectInfo {
	versions, err := m.versions(m.ctx, m.bucket, prefix)
	m.must(err)
	return versions
}

func (m *modelWorld) StartUpload(key string) string {
	id := m.startUpload(key)
	m.uploads[id] = key
	return id
}

func (m *modelWorld) FinishUpload(key, id string, size int64) {
	part, err := m.client().PutObjectPart(m.ctx, m.bucket, key, id, 1, filler(size), size, minio.PutObjectPartOptions{})
	m.must(err)
	parts := []minio.CompletePart{{PartNumber: 1, ETag: part.ETag}}
	_, err = m.client().CompleteMultipartUpload(m.ctx, m.bucket, key, id, parts, minio.PutObjectOptions{})
	m.must(err)
	delete(m.uploads, id)
}

// Keys has the objects that can be read. The judge looks for versions that a marker hides.
func (m *modelWorld) Keys() []string {
	var keys []string
	for _, o := range m.list(m.tenant + "/") {
		if o.IsLatest && !o.IsDeleteMarker {
			keys = append(keys, o.Key)
		}
	}
	return keys
}

func (m *modelWorld) Uploads() []string {
	var open []string
	for id, key := range m.uploads {
		_, err := m.client().ListObjectParts(m.ctx, m.bucket, key, id, 0, 1)
		if minio.ToErrorResponse(err).Code != minio.NoSuchUpload {
			m.must(err)
			open = append(open, id)
		}
	}
	return open
}

// explanation is the part of `reaper explain --json` that gives reasons.
type explanation struct {
	Verdict string
	Stories []struct {
		Artifacts []struct{ Fate string }
		Guards    []struct{ Reason string }
	}
}

func (m *modelWorld) explain(selectors ...string) (x explanation) {
	m.ending = true
	// The pause would be a reason for everything.
	m.setPaused(false)
	output, _ := m.command(append([]string{"explain", "--json"}, selectors...)...)
	m.must(json.Unmarshal(output, &x))
	return x
}

// passing are the waits that are no reason for an object to stay, once the story is over.
var passing = []string{"grace", "paused", "intake_behind", "storage_error"}

func (m *modelWorld) Reason(key string) string {
	x := m.explain("--bucket", m.bucket, "--key", key)
	for _, story := range x.Stories {
		for _, artifact := range story.Artifacts {
			if artifact.Fate == "kept" || artifact.Fate == "spared" {
				return artifact.Fate
			}
			for _, guard := range story.Guards {
				if artifact.Fate == "waiting" && !slices.Contains(passing, guard.Reason) {
					return guard.Reason
				}
			}
		}
	}
	if x.Verdict == "active" {
		return modelapp.Active
	}
	return ""
}

func (m *modelWorld) UploadsMayRemain(tenant string) bool {
	verdict := m.explain("--tenant", tenant).Verdict
	return verdict == "waiting" || verdict == "remains"
}

func (m *modelWorld) Refused(tenant, fileID string) (refused bool) {
	m.until(func(ctx context.Context) error {
		return m.db.GetContext(ctx, &refused, `SELECT EXISTS (SELECT FROM reaper.audit
			WHERE tenant_id = $1 AND action = $2 AND detail ->> 'file_id' = $3)`,
			tenant, events.ReceiptFileRestoreRefused, fileID)
	})
	return refused
}

func (m *modelWorld) Sweep() { m.sweep("orphans") }

// sweep gives cleanups to all that nothing names in the actor's tenant.
func (a *actor) sweep(what string) {
	args := []string{"sweep", what, "--bucket", a.bucket, "--prefix", a.tenant, "--apply"}
	if what == "orphans" {
		args = append(args, "--max-share", "1")
	}
	// An object that comes of age between a sweep's two listings makes it refuse.
	for range 3 {
		if _, refused := a.command(args...); !refused {
			return
		}
	}
	a.must(fmt.Errorf("reaper %q was refused three times", args))
}
