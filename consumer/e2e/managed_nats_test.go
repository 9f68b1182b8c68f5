package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/events"
)

func (w *world) awaitUnready(p process, reason string) {
	w.t.Helper()
	w.await("the service is not ready: "+reason, func() bool {
		err := p.Ready(w.t.Context())
		return err != nil && strings.Contains(err.Error(), reason)
	})
}

func TestUpstreamStreamsThatWouldHideAHold(t *testing.T) {
	w := newWorld(t)
	create := func(cfg jetstream.StreamConfig) {
		_, err := w.js.CreateOrUpdateStream(t.Context(), cfg)
		w.must(err)
	}
	app := jetstream.StreamConfig{Name: "APP", Subjects: []string{"hold.*", "orders.*"},
		SubjectTransform: &jetstream.SubjectTransformConfig{Source: "hold.*", Destination: "legal.{{wildcard(1)}}"}}
	create(app)
	w.wantConflict("subject_transform from hold.*")
	app.SubjectTransform.Source = "orders.*"
	create(app)

	hub := &jetstream.ExternalStream{APIPrefix: "$JS.hub.API"}
	create(jetstream.StreamConfig{Name: "COPY", Mirror: &jetstream.StreamSource{Name: "HUB", FilterSubject: "file.>", External: hub}})
	w.wantConflict("Stream COPY gets file.")
	w.must(w.js.DeleteStream(t.Context(), "COPY"))

	// Neither a backup of a stream that Reaper reads nor a copy of other subjects is in the way.
	create(jetstream.StreamConfig{Name: "BACKUP", Mirror: &jetstream.StreamSource{Name: "APP"}})
	create(jetstream.StreamConfig{Name: "OTHER", Sources: []*jetstream.StreamSource{{Name: "HUB", External: hub}}})
	w.start()
	w.publish("hold.placed", `"hold_id":"h","file_id":"a"`)
	w.deleteNow("t1", "a")
	w.awaitWait("a", "hold")
}

func TestADomainWithTightLimits(t *testing.T) {
	w := newWorld(t)
	w.cfg.NATS.Domain, w.cfg.NATS.User, w.cfg.NATS.Password = "hub", "reaper", "pw"
	w.moveTo(`jetstream { domain: hub, limits { max_ack_pending: 100, max_request_batch: 20 } }
		accounts { A { jetstream { max_bytes_required: true, max_ack_pending: 50, max_file: 64MB },
			users: [{user: reaper, password: pw}] } }`)
	w.doctor().has("nats/jetstream error", "requires max_bytes")
	w.cfg.NATS.MaxBytes = 32 << 20
	w.doctor().has("nats/jetstream error", "no room to reserve")
	w.cfg.NATS.MaxBytes = 16 << 20
	w.doctor().works()

	w.must(w.operator().Publish(t.Context(), events.HoldPlaced{Meta: events.Meta{TenantID: "t2"}, HoldID: "h"}))
	w.publishMany(120, "file.created", `"file_id":"f%d","key":"t1/f%[1]d"`)
	w.start()
	w.wantPurging("a")
	if r, err := w.operator().Replay(t.Context(), consumer.ReplayOptions{FromSeq: 1}); err != nil || r.Read < 122 {
		t.Errorf("replay: %+v, %v", r, err)
	}
	w.cfg.NATS.Domain = "elsewhere"
	w.doctor().has("nats/jetstream error", "")
}

func TestAFullStreamRefusesAndKeepsWhatItHas(t *testing.T) {
	w := newWorld(t)
	w.cfg.NATS.MaxBytes = 20_000
	w.must(ensureStreams(w))
	stored := 0
	for ; stored < 1000; stored++ {
		if _, err := w.js.Publish(t.Context(), "hold.placed", body(`"hold_id":"h%d"`, stored)); err != nil {
			break
		}
	}
	if state := w.stream("REAPER_EVENTS").CachedInfo().State; state.FirstSeq != 1 || int(state.Msgs) != stored || stored == 1000 {
		t.Fatalf("after %d events the stream is %+v", stored, state)
	}
	p := w.launch()
	w.awaitUnready(p, "stream REAPER_EVENTS is full")
	w.doctor().has("stream REAPER_EVENTS/room error", "full")
	p.stop()

	w.cfg.NATS.MaxBytes = 10_000
	w.wantConflict("would drop its oldest")
	w.cfg.NATS.MaxBytes = 0
	w.start()
	w.publish("hold.placed", `"hold_id":"more"`)
}

func TestNotReadyWhileWritesAreRefused(t *testing.T) {
	t.Parallel()
	const user = `accounts { A { jetstream { max_file: 20000 }, users: [{user: reaper, password: pw, permissions: {publish: {deny: "SUBJECT"}}}] } }`
	denying := func(t *testing.T, subject string) *world {
		w := newWorld(t)
		w.cfg.NATS.User, w.cfg.NATS.Password = "reaper", "pw"
		w.moveTo(strings.Replace(user, "SUBJECT", subject, 1))
		return w
	}
	t.Run("a denied commit", func(t *testing.T) {
		w := denying(t, "reaper.witness")
		w.doctor().has("nats/permissions error", "reaper.witness")
		w.awaitUnready(w.launch(), "publish to reaper.witness")
	})
	t.Run("a denied receipt", func(t *testing.T) {
		w := denying(t, "reaper.done.>")
		p := w.start()
		w.deleteNow("t1", "a")
		w.awaitUnready(p, "loop receipts")
	})
	t.Run("a full account", func(t *testing.T) {
		w := denying(t, "nothing")
		p := w.start()
		other, err := w.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "OTHER"})
		w.must(err)
		_, err = w.js.Publish(t.Context(), "OTHER", make([]byte, 19_500))
		w.must(err)
		w.awaitUnready(p, "storage is full")
		w.doctor().has("nats/jetstream error", "storage is full")
		w.must(other.Purge(t.Context()))
		w.await("the service is ready", func() bool { return p.Ready(t.Context()) == nil })
	})
	t.Run("a read-only database", func(t *testing.T) {
		w := newWorld(t)
		p := w.start()
		w.db.MustExec(`ALTER DATABASE "` + w.text(`SELECT current_database()`) + `" SET default_transaction_read_only = on`)
		w.db.MustExec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE datname = current_database() AND pid <> pg_backend_pid()`)
		w.awaitUnready(p, "refuses writes")
	})
}

// A single server of NATS 2.10 or 2.12 gives the stream another time of creation here.
func TestNoGapAfterMaxAgeChangesBetweenRestarts(t *testing.T) {
	w := newWorld(t)
	for i, age := range []time.Duration{time.Hour, 2 * time.Hour, 2 * time.Hour} {
		w.cfg.NATS.MaxAge = age
		p := w.start()
		w.wantPurging(numbered("f%d", 3)[i])
		p.stop()
		w.nats.Stop()
		w.must(w.nats.Start())
	}
	w.want("0", `SELECT count(*) FROM reaper.gaps`)
}
