package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/nats-io/nats.go"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/internal/modelapp"
)

func TestTheModelApplicationOnTheRealStack(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			settings := modelapp.Settings{Seed: seed, Steps: 45, Tenant: "t1", RealTime: true,
				Grace: 600 * time.Millisecond, OrphanAge: 100 * time.Millisecond,
				UploadSafety: 100 * time.Millisecond, TranscodeSafety: 50 * time.Millisecond}
			w := newWorld(t)
			w.cfg.Retention.Grace = settings.Grace
			w.cfg.Retention.UploadSafety = settings.UploadSafety
			w.cfg.Retention.TranscodeSafety = settings.TranscodeSafety
			w.cfg.Retention.OrphanAge = settings.OrphanAge
			w.start()
			m := &modelWorld{world: w, commands: w.operator(), storage: minio.Core{Client: w.bucket.Client},
				started: map[string]string{}}
			w.must(m.commands.Pause(t.Context(), "t1"))

			story := modelapp.Run(m, settings)
			if story.Broken != "" {
				t.Fatal(story)
			}
			if len(w.receipts(events.ReceiptFilePurged)) == 0 {
				t.Fatalf("no file was purged in %s", story)
			}
		})
	}
}

// modelWorld gives the model application the real service. Its tenant is paused except during Work.
type modelWorld struct {
	*world
	commands *consumer.Operator
	storage  minio.Core
	// started has the key of each multipart upload, by its id.
	started map[string]string
}

func (m *modelWorld) Now() time.Time {
	tick()
	defer tick()
	return time.Now()
}

func (m *modelWorld) SleepUntil(at time.Time) { time.Sleep(time.Until(at)) }

func (m *modelWorld) Work() {
	m.applied()
	m.resume("t1")
	m.awaitRows("0", `SELECT (SELECT count(*) FROM reaper.cascades) + count(*) FROM reaper.cleanups
		WHERE reason IN ('', 'paused', 'intake_behind', 'storage_error') OR reason = 'grace' AND deadline <= now()`)
	m.must(m.commands.Pause(m.t.Context(), "t1"))
	m.awaitRows("0", `SELECT count(*) FROM reaper.cleanups WHERE lease_until > now()`)
}

func (m *modelWorld) Publish(e events.Event) {
	body, err := json.Marshal(e)
	m.must(err)
	// With no message id, JetStream stores a repeat too.
	m.publishRaw(&nats.Msg{Subject: e.Subject(), Data: body})
}

func bytesOfSize(size int64) *strings.Reader {
	return strings.NewReader(strings.Repeat("x", int(size)))
}

func (m *modelWorld) Put(key string, size int64) {
	_, err := m.bucket.Client.PutObject(m.t.Context(), m.bucket.Name, key, bytesOfSize(size), size,
		minio.PutObjectOptions{})
	m.must(err)
}

func (m *modelWorld) Remove(key string) {
	m.must(m.storage.RemoveObject(m.t.Context(), m.bucket.Name, key, minio.RemoveObjectOptions{}))
}

func (m *modelWorld) StartUpload(key string) string {
	id := m.bucket.StartMultipart(key, 1)
	m.started[id] = key
	return id
}

func (m *modelWorld) FinishUpload(key, id string, size int64) {
	ctx := m.t.Context()
	part, err := m.storage.PutObjectPart(ctx, m.bucket.Name, key, id, 1, bytesOfSize(size), size,
		minio.PutObjectPartOptions{})
	m.must(err)
	parts := []minio.CompletePart{{PartNumber: 1, ETag: part.ETag}}
	_, err = m.storage.CompleteMultipartUpload(ctx, m.bucket.Name, key, id, parts, minio.PutObjectOptions{})
	m.must(err)
}

func (m *modelWorld) Keys() []string { return m.bucket.Keys() }

func (m *modelWorld) Uploads() []string {
	var open []string
	for id, key := range m.started {
		_, err := m.storage.ListObjectParts(m.t.Context(), m.bucket.Name, key, id, 0, 1)
		if minio.ToErrorResponse(err).Code != minio.NoSuchUpload {
			m.must(err)
			open = append(open, id)
		}
	}
	return open
}

// Reason is what explain says about the key, without a look at storage.
func (m *modelWorld) Reason(key string) string {
	x, err := m.commands.Reports().Explain(m.t.Context(), handlers.Question{Bucket: m.bucket.Name, Key: key})
	m.must(err)
	for _, story := range x.Stories {
		for _, artifact := range story.Artifacts {
			switch {
			case artifact.Fate == "kept", artifact.Fate == "spared":
				return artifact.Fate
			case artifact.Fate == "waiting" && len(story.Guards) > 0:
				return story.Guards[0].Reason
			}
		}
	}
	if x.Verdict == "active" {
		return modelapp.Active
	}
	return ""
}

func (m *modelWorld) UploadsMayRemain(tenant string) bool {
	x, err := m.commands.Reports().Explain(m.t.Context(), handlers.Question{Tenant: tenant})
	m.must(err)
	return x.Verdict == "waiting" || x.Verdict == "remains"
}

func (m *modelWorld) Refused(_, fileID string) bool {
	return slices.ContainsFunc(m.receipts(events.ReceiptFileRestoreRefused), func(r events.Receipt) bool {
		return r.Data.FileID == fileID
	})
}
