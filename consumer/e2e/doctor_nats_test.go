package e2e

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
)

func TestDoctorJudgesAStream(t *testing.T) {
	w := newWorld(t)
	const day = 24 * time.Hour
	w.cfg.Retention.Grace = 7 * day
	for _, c := range []struct {
		stream     jetstream.StreamConfig
		start, has string
	}{
		{jetstream.StreamConfig{MaxAge: 7 * day}, "max_age ok", "7d"},
		{jetstream.StreamConfig{MaxAge: 6 * day}, "max_age warning", "retention.grace"},
		{jetstream.StreamConfig{MaxAge: 401 * day}, "max_age warning", "outlive retention.history"},
		{jetstream.StreamConfig{}, "max_age warning", "never expire"},
		{jetstream.StreamConfig{}, "subjects ok", "file.deleted"},
		{jetstream.StreamConfig{MaxBytes: 1 << 20}, "max_size warning", "1.0 MiB, and then drops"},
		{jetstream.StreamConfig{MaxMsgs: 9, Discard: jetstream.DiscardNew}, "max_size warning", "9 messages, and then refuses"},
		{jetstream.StreamConfig{MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew}, "max_size warning", "a subject, and then drops"},
		{jetstream.StreamConfig{Storage: jetstream.MemoryStorage}, "storage warning", "memory"},
		{jetstream.StreamConfig{Retention: jetstream.InterestPolicy}, "retention warning", "interest"},
		{jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy}, "retention warning", "work queue"},
	} {
		c.stream.Name, c.stream.Subjects = "APP", []string{"file.>"}
		stream, err := w.js.CreateStream(t.Context(), c.stream)
		w.must(err)
		w.doctor().works().has("stream APP/"+c.start, c.has).has("stream REAPER_EVENTS/subjects ok", "upload.abandoned")
		info, err := stream.Info(t.Context())
		if w.must(err); info.State.Consumers > 0 {
			t.Error("a consumer was created")
		}
		w.must(w.js.DeleteStream(t.Context(), "APP"))
	}
}

func TestDoctorFindsWhatStopsTheSetUp(t *testing.T) {
	w := newWorld(t)
	create := func(cfg jetstream.StreamConfig) jetstream.Stream {
		stream, err := w.js.CreateStream(t.Context(), cfg)
		w.must(err)
		return stream
	}
	queue := create(jetstream.StreamConfig{Name: "APP", Subjects: []string{"file.>"}, Retention: jetstream.WorkQueuePolicy})
	read := func(name, filter string) {
		_, err := queue.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: name, FilterSubject: filter})
		w.must(err)
	}
	read("thumbnails", "file.viewed")
	read("reaper-delete", "file.deleted")
	w.doctor().works()
	read("indexer", "*.created")
	create(jetstream.StreamConfig{Name: "ALL", Subjects: []string{"reaper.*"}})
	create(jetstream.StreamConfig{Name: "REAPER_EVENTS", Subjects: []string{"hold.>"}})
	w.cfg.NATS.Replicas = 3
	w.doctor().has("stream APP/retention error", "taken by indexer.").has("stream REAPER_WITNESS/subjects error", "stream ALL").
		has("stream REAPER_EVENTS/subjects error", "did not create").has("nats/replicas error", "no cluster")
}

func TestDoctorJudgesTheAccount(t *testing.T) {
	w := newWorld(t)
	w.cfg.NATS.URL = stacktest.NATS(t, func(o *server.Options) { o.JetStream = false }).URL()
	w.doctor().has("nats/jetstream error", "not enabled")

	w.cfg.NATS.URL = stacktest.NATS(t, func(o *server.Options) {
		o.Users = []*server.User{{Username: "reaper", Password: "hunter2", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Allow: []string{"$JS.API.INFO"}}}}}
	}).URL()
	w.cfg.NATS.User, w.cfg.NATS.Password = "reaper", "hunter2"
	w.doctorWithin(2*time.Second).has("nats/jetstream error", `Publish to "$JS.API.STREAM.NAMES"`)

	for limit, want := range map[string]string{"max_streams: 3": "allows 3 streams", "max_bytes_required: true": "requires max_bytes", "max_streams: 4": ""} {
		w.cfg.NATS.URL = stacktest.NATS(t, func(o *server.Options) {
			w.must(o.ProcessConfigString(`accounts { A { jetstream { ` + limit + ` }, users: [{user: reaper, password: hunter2}] } }`))
		}).URL()
		if d := w.doctor(); want == "" {
			d.works()
		} else {
			d.has("nats/jetstream error", want)
		}
	}
}

func TestDoctorCountsReplicas(t *testing.T) {
	w := newWorld(t)
	nodes, err := devstack.StartNATSCluster(t.TempDir(), 3)
	w.must(err)
	for _, node := range nodes {
		t.Cleanup(node.Stop)
	}
	w.cfg.NATS.URL, w.cfg.NATS.Replicas = nodes[0].URL(), 5
	w.doctor().works().has("nats/replicas warning", "only 3 servers")
	w.cfg.NATS.Replicas = 1
	w.doctor().works().has("nats/replicas warning", "cluster of 3")

	nc, err := consumer.Connect(w.cfg.NATS)
	w.must(err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	w.must(err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "APP", Subjects: []string{"file.>"}})
	w.must(err)
	w.cfg.NATS.Replicas = 3
	w.must(consumer.EnsureStreams(t.Context(), js, w.cfg.NATS))
	w.await("every replica is online", func() bool { return w.doctor().finds("stream REAPER_EVENTS/replicas ok", "3 replicas") })
	w.doctor().works().has("nats/replicas ok", "").has("stream APP/replicas warning", "1 replica")
}
