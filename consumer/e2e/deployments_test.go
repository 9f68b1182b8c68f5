package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/events"
)

// neighbour is a world with its own database and bucket, on this one's NATS.
func (w *world) neighbour(deployment, prefix string) *world {
	n := worldOn(w.t, stacktest.Database(w.t))
	n.cfg.NATS, n.js = w.cfg.NATS, w.js
	n.cfg.NATS.Deployment, n.cfg.NATS.SubjectPrefix = deployment, prefix
	return n
}

// moveTo gives the world a NATS server with a configuration of its own. Set the world's user first.
func (w *world) moveTo(configuration string) {
	w.nats = stacktest.NATS(w.t, func(o *server.Options) { w.must(o.ProcessConfigString(configuration)) })
	w.cfg.NATS.URL = w.nats.URL()
	nc, err := consumer.Connect(w.cfg.NATS)
	w.must(err)
	w.t.Cleanup(nc.Close)
	w.js, err = stream.JetStream(nc, w.cfg.NATS)
	w.must(err)
}

// setUpState is the configuration of every stream and consumer.
func (w *world) setUpState() string {
	var state strings.Builder
	for name := range w.js.StreamNames(w.t.Context()).Name() {
		s := w.stream(name)
		fmt.Fprintln(&state, name, s.CachedInfo().Config.Subjects, s.CachedInfo().Config.MaxAge)
		for c := range s.ListConsumers(w.t.Context()).Info() {
			fmt.Fprintln(&state, c.Name, c.Config.FilterSubjects, c.Config.Metadata)
		}
	}
	return state.String()
}

// wantConflict shows that the service stops, that the doctor gives the same cause, and that nothing changes.
func (w *world) wantConflict(cause string) {
	w.t.Helper()
	before := w.setUpState()
	service, err := consumer.New(w.cfg, w.log())
	w.must(err)
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	if err := service.Run(ctx); !stream.IsConflict(err) || !strings.Contains(err.Error(), cause) {
		w.t.Fatalf("Run gave %v, want a conflict about %q", err, cause)
	}
	w.doctor().has("nats/conflict error", cause)
	if after := w.setUpState(); after != before {
		w.t.Fatalf("the streams were\n%s\nand are now\n%s", before, after)
	}
}

// purgesUnderPrefix is wantPurging for any prefix.
func (w *world) purgesUnderPrefix(file string) {
	w.t.Helper()
	w.bucket.Put("t1/" + file)
	tick()
	w.publish(events.WithPrefix(w.cfg.NATS.SubjectPrefix, "file.deleted"), `"file_id":%q,"key":"t1/%[1]s"`, file)
	w.awaitStatus(file, "purged")
}

func TestTwoDeploymentsUnderLeastPermissions(t *testing.T) {
	admin := newWorld(t)
	template, err := os.ReadFile("../../deploy/permissions/nats-deployment.conf")
	admin.must(err)
	names := []string{"staging", "eu-prod"}
	var sets, users string
	for _, name := range names {
		upper := strings.ToUpper(name)
		sets += strings.NewReplacer("staging", name, "STAGING", upper).Replace(string(template))
		users += fmt.Sprintf("{user: %[1]s-reaper, password: pw, permissions: $%[2]s_SERVICE}\n"+
			"{user: %[1]s-app, password: pw, permissions: $%[2]s_APPLICATION}\n", name, upper)
	}
	admin.cfg.NATS.User, admin.cfg.NATS.Password = "admin", "pw"
	admin.moveTo(sets + "authorization { users: [\n{user: admin, password: pw}\n" + users + "] }")

	worlds := make([]*world, len(names))
	for i, name := range names {
		worlds[i] = admin.neighbour(name, name)
		worlds[i].cfg.NATS.User = name + "-reaper"
		worlds[i].start()
	}
	ctx := t.Context()
	for i, w := range worlds {
		name, other := names[i], names[1-i]
		nc, err := nats.Connect(w.cfg.NATS.URL, nats.UserInfo(name+"-app", "pw"), nats.CustomInboxPrefix("_INBOX_"+name+"_app"))
		w.must(err)
		t.Cleanup(nc.Close)
		w.js, err = jetstream.New(nc)
		w.must(err)
		w.purgesUnderPrefix(name)

		reader, err := w.js.CreateConsumer(ctx, events.ReceiptStream(name),
			jetstream.ConsumerConfig{Durable: "app", FilterSubject: events.ReceiptSubject(name, events.ReceiptFilePurged)})
		w.must(err)
		m, err := reader.Next()
		w.must(err)
		w.must(m.DoubleAck(ctx))
		if r, err := events.DecodeReceipt(m.Data()); err != nil || r.Data.FileID != name || m.Subject() != name+".reaper.done.file.purged" {
			t.Errorf("%s got %+v on %s, %v", name, r, m.Subject(), err)
		}
		if r, err := w.operator().Replay(ctx, consumer.ReplayOptions{FromSeq: 1}); err != nil || r.Read != 2 || r.New+r.Purges > 0 {
			t.Errorf("%s replayed %+v, %v", name, r, err)
		}
		w.doctor().works().has("nats/permissions ok", "")

		own, err := consumer.Connect(w.cfg.NATS)
		w.must(err)
		t.Cleanup(own.Close)
		c, theirs := &confined{world: w}, "$JS.API.CONSUMER.MSG.NEXT."+strings.ToUpper(other)
		for _, subject := range []string{other + ".hold.released", other + ".reaper.cleanup.batch",
			theirs + "_REAPER_EVENTS.x", theirs + "_REAPER_WORK.x", theirs + "_REAPER_DONE.x"} {
			c.wantViolation(own, subject, own.Publish(subject, nil))
		}
		_, err = own.SubscribeSync("_INBOX." + other + ".>")
		c.wantViolation(own, "_INBOX."+other+".>", err)
	}
	for i, w := range worlds {
		w.want(names[i], `SELECT file_id FROM reaper.file_status`)
		w.want("0", `SELECT count(*) FROM reaper.gaps`)
	}
	worlds[1].cfg.NATS.SubjectPrefix = "staging"
	if err := worlds[1].operator().Publish(ctx, events.HoldPlaced{Meta: events.Meta{TenantID: "t1"}, HoldID: "h"}); !stream.IsConflict(err) {
		t.Errorf("publishing to the other's stream gave %v", err)
	}
}

func TestAnotherDatabaseWithAnotherPrefixIsRefused(t *testing.T) {
	prod := newWorld(t)
	prod.cfg.NATS.SubjectPrefix = "prod"
	staging := prod.neighbour("", "staging")
	staging.cfg.NATS.MaxAge = time.Hour
	const cause = `nats.subject_prefix "prod", not "staging"`

	prod.startReleased().stop()
	staging.wantConflict(cause)
	p := prod.start()
	prod.purgesUnderPrefix("a")
	staging.wantConflict(cause)
	_, replaying := staging.operator().Replay(t.Context(), consumer.ReplayOptions{FromSeq: 1})
	if ensuring := ensureStreams(staging); !stream.IsConflict(ensuring) || !stream.IsConflict(replaying) {
		t.Errorf("the commands gave %v and %v", ensuring, replaying)
	}
	staging.cfg.NATS.Deployment, staging.cfg.NATS.SubjectPrefix = "staging", "prod"
	staging.wantConflict("Stream REAPER_EVENTS captures")

	// Production may change its own prefix, and may lose its database.
	p.stop()
	prod.cfg.NATS.SubjectPrefix = "live"
	p = prod.start()
	prod.purgesUnderPrefix("b")
	prod.loseSchema(p)
	prod.start()
}

func TestDeploymentsShareAStreamButNoSubject(t *testing.T) {
	prod := newWorld(t)
	_, err := prod.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "APP", Subjects: []string{"app.>"}})
	prod.must(err)
	prod.cfg.NATS.SubjectPrefix = "app.prod"
	prod.start()
	staging := prod.neighbour("staging", "app.prod")
	staging.wantConflict("already reads app.prod.")

	staging.cfg.NATS.SubjectPrefix = "app.staging"
	staging.start()
	staging.purgesUnderPrefix("s")
	prod.purgesUnderPrefix("p")
	prod.want("p", `SELECT file_id FROM reaper.file_status`)
	staging.want("s", `SELECT file_id FROM reaper.file_status`)
}
