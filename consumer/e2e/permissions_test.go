package e2e

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/lifecycle"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
)

func TestLeastPermissions(t *testing.T) {
	newConfined(t, false).doesAllAndNoMore()
}

func TestUpgradeUnderTheReleasedPermissions(t *testing.T) {
	c := newConfined(t, true)
	c.startReleased().stop()
	c.doesAllAndNoMore()
}

func (c *confined) doesAllAndNoMore() {
	service := c.start()
	c.purges()
	c.applicationReads()
	c.operates()
	c.publishesEveryEvent()

	service.stop()
	c.cfg.NATS.MaxAge = time.Hour
	c.start().stop()

	c.refusals.expect()
	c.storageRefuses()
	c.natsRefuses()
	c.postgresRefuses()
}

func (c *confined) appPublishes(subject, fields string, args ...any) {
	c.t.Helper()
	_, err := c.app.js.Publish(c.t.Context(), subject, body(fields, args...))
	c.must(err)
}

func (c *confined) purges() {
	ctx := c.t.Context()
	c.bucket.Put("t1/a", "t1/hls/a/0.ts", "t1/hls/a/1.ts", "t1/erased", "t1/held", "t1/used", "t1/retained", "t1/locked")
	c.bucket.Put("t1/erased")
	c.must(c.bucket.Client.PutObjectRetention(ctx, c.bucket.Name, "t1/retained",
		minio.PutObjectRetentionOptions{Mode: new(minio.Governance), RetainUntilDate: new(time.Now().Add(time.Hour))}))
	c.must(c.bucket.Client.PutObjectLegalHold(ctx, c.bucket.Name, "t1/locked", minio.PutObjectLegalHoldOptions{Status: new(minio.LegalHoldEnabled)}))
	upload := c.bucket.StartMultipart("t1/upload", 1)
	tick()

	c.appPublishes("hold.placed", `"hold_id":"h","file_id":"held"`)
	c.appPublishes("file.deleted", `"file_id":"a","key":"t1/a","derivatives":[{"prefix":"t1/hls/a/"}]`)
	c.appPublishes("upload.abandoned", `"upload_id":"u","key":"t1/upload","multipart_id":%q`, upload)
	for _, file := range []string{"erased", "held", "retained", "locked"} {
		c.appPublishes("file.deleted", `"file_id":%q,"key":"t1/%[1]s","erase":true`, file)
	}
	_, err := c.app.db.Exec(`SELECT reaper.enqueue('file.deleted', $1)`, string(body(`"file_id":"used","key":"t1/used"`)))
	c.must(err)

	c.awaitWait("held", "hold")
	c.awaitWait("retained", "object_lock")
	c.awaitWait("locked", "object_lock")
	c.must(c.operator().Publish(ctx, events.HoldReleased{Meta: events.Meta{TenantID: "t1"}, HoldID: "h"}))
	for _, file := range []string{"a", "erased", "held"} {
		c.awaitStatus(file, "purged")
	}
	c.wantKept(c.receipt(events.ReceiptFilePurged, "used"), "t1/used referenced")
	c.receipt(events.ReceiptUploadCleaned, "")
	c.wantKeys("t1/used", "t1/retained", "t1/locked")
	wantEach(c.t, c.openUploads(), strings.TrimSpace)
	c.explain(verified(aboutFile("erased")), handlers.Gone)
}

func (c *confined) applicationReads() {
	ctx := c.t.Context()
	_, err := c.app.db.Exec(`SELECT reaper.pin($1, 't1/new', '1 minute'), (SELECT count(*) FROM reaper.file_status),
		(SELECT count(*) FROM reaper.live_shares), (SELECT count(*) FROM reaper.usage)`, c.bucket.Name)
	c.must(err)
	reader, err := c.app.js.CreateOrUpdateConsumer(ctx, "REAPER_DONE",
		jetstream.ConsumerConfig{Durable: "app", FilterSubject: events.ReceiptPrefix + events.ReceiptFilePurged})
	c.must(err)
	receipt, err := reader.Next()
	c.must(err)
	c.must(receipt.DoubleAck(ctx))
	_, err = reader.Info(ctx)
	c.must(err)
}

func (c *confined) operates() {
	ctx, operator := c.t.Context(), c.operator()
	if status, err := operator.Reports().Status(ctx); err != nil || len(status.Consumers) != 3 {
		c.t.Fatalf("status: %+v, %v", status, err)
	}
	if report, err := operator.Doctor(ctx, time.Minute); err != nil || report.Errors > 0 {
		c.t.Fatalf("doctor: %+v, %v", report, err)
	}
	if r, err := operator.Replay(ctx, consumer.ReplayOptions{FromSeq: 1}); err != nil || r.Read == 0 || len(r.Incomplete) > 0 {
		c.t.Fatalf("replay: %+v, %v", r, err)
	}

	c.bucket.Put("t1/orphan")
	c.bucket.StartMultipart("t1/forgotten", 1)
	c.wantSwept(handlers.Sweep{MaxShare: 1, Apply: true}, "orphan t1/orphan")
	c.await("the upload is swept", func() bool {
		r, err := operator.SweepUploads(ctx, handlers.Sweep{Bucket: c.bucket.Name, Apply: true})
		c.must(err)
		return r.Recorded == 1
	})
	c.await("the sweeps' cleanups", func() bool { return !c.bucket.Has("t1/orphan") && len(c.openUploads()) == 0 })

	_, err := operator.Undo(ctx, consumer.UndoOptions{Since: time.Now().Add(-time.Hour)}, func(handlers.TooLate) {})
	c.must(err)
	c.awaitStatus("locked", "active")
}

// publishesEveryEvent catches a new subject that the file lacks. The bodies become dead letters.
func (c *confined) publishesEveryEvent() {
	for _, subject := range events.Subjects() {
		isOrder := strings.HasPrefix(subject, "cleanup.")
		if isOrder && c.released {
			continue
		}
		_, err := c.reaper.js.Publish(c.t.Context(), subject, nil)
		if c.must(err); subject != events.SubjectDeletionsUndone && !isOrder {
			_, err = c.app.js.Publish(c.t.Context(), subject, nil)
			c.must(err)
		}
	}
	c.applied()
}

func (c *confined) storageRefuses() {
	ctx, name := c.t.Context(), c.bucket.Name
	_, put := c.s3.PutObject(ctx, name, "t1/used", strings.NewReader("x"), 1, minio.PutObjectOptions{})
	retained, err := c.s3.StatObject(ctx, name, "t1/retained", minio.StatObjectOptions{})
	c.must(err)
	expiry := &lifecycle.Configuration{Rules: []lifecycle.Rule{{ID: "all", Status: "Enabled", Expiration: lifecycle.Expiration{Days: 1}}}}
	for what, err := range map[string]error{
		"write an object":       put,
		"bypass a retention":    c.s3.RemoveObject(ctx, name, "t1/retained", minio.RemoveObjectOptions{VersionID: retained.VersionID, GovernanceBypass: true}),
		"lift a legal hold":     c.s3.PutObjectLegalHold(ctx, name, "t1/locked", minio.PutObjectLegalHoldOptions{Status: new(minio.LegalHoldDisabled)}),
		"suspend versioning":    c.s3.SuspendVersioning(ctx, name),
		"set a lifecycle rule":  c.s3.SetBucketLifecycle(ctx, name, expiry),
		"remove the policy":     c.s3.SetBucketPolicy(ctx, name, ""),
		"remove the bucket":     c.s3.RemoveBucket(ctx, name),
		"reach a second bucket": c.s3.RemoveObject(ctx, stacktest.Bucket(c.t).Name, "t1/a", minio.RemoveObjectOptions{}),
	} {
		if minio.ToErrorResponse(err).Code != minio.AccessDenied {
			c.t.Errorf("Reaper tried to %s, and got %v", what, err)
		}
	}

	// S3 has one action for HEAD and GET, and docs/deploy.md warns of it.
	object, err := c.s3.GetObject(ctx, name, "t1/used", minio.GetObjectOptions{})
	c.must(err)
	defer object.Close()
	if content, err := io.ReadAll(object); string(content) != "t1/used" {
		c.t.Errorf("read %q, %v", content, err)
	}
}

func (c *confined) natsRefuses() {
	destructive := []string{"$JS.API.STREAM.DELETE.REAPER_EVENTS", "$JS.API.STREAM.DELETE.REAPER_DONE",
		"$JS.API.STREAM.PURGE.REAPER_EVENTS", "$JS.API.STREAM.MSG.DELETE.REAPER_EVENTS", "$JS.API.STREAM.CREATE.OTHER"}
	for nc, subjects := range map[*nats.Conn][]string{
		c.reaper.js.Conn(): slices.Concat(destructive, []string{"orders.placed", "$JS.API.CONSUMER.CREATE.OTHER.x"}),
		c.app.js.Conn(): slices.Concat(destructive, []string{"reaper.done.file.purged", "reaper.cleanup.batch", "reaper.witness", "deletions.undone",
			"$JS.API.STREAM.UPDATE.REAPER_DONE", "$JS.API.CONSUMER.MSG.NEXT.REAPER_EVENTS.reaper-keep", "$JS.API.CONSUMER.DELETE.REAPER_EVENTS.reaper-keep"}),
	} {
		for _, subject := range subjects {
			c.wantViolation(nc, subject, nc.Publish(subject, nil))
		}
	}
	_, err := c.app.js.Conn().SubscribeSync("_INBOX.>")
	c.wantViolation(c.app.js.Conn(), "_INBOX.>", err)
}

// wantViolation relies on the server answering in order: a refusal comes before the flush returns.
func (c *confined) wantViolation(nc *nats.Conn, subject string, sendErr error) {
	c.must(errors.Join(sendErr, nc.Flush()))
	if err := nc.LastError(); !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), `"`+subject+`"`) {
		c.t.Errorf("%s may use %s; the last refusal is %v", nc.Opts.User, subject, err)
	}
}

func (c *confined) postgresRefuses() {
	private := []string{`CREATE TABLE reaper.mine ()`}
	for _, table := range c.rows(`SELECT tablename FROM pg_tables WHERE schemaname = 'reaper'`) {
		private = append(private, `SELECT FROM reaper.`+table, `DELETE FROM reaper.`+table, `INSERT INTO reaper.`+table+` DEFAULT VALUES`)
	}
	for db, statements := range map[*sqlx.DB][]string{
		c.reaper.db: {`SELECT title FROM files`, `INSERT INTO files VALUES ('k')`, `UPDATE files SET key = ''`, `DELETE FROM files`,
			`CREATE TABLE public.mine ()`, `CREATE SCHEMA mine`},
		c.app.db: append(private, `UPDATE reaper.file_status SET status = 'active'`, `DELETE FROM reaper.usage`),
	} {
		for _, statement := range statements {
			_, err := db.Exec(statement)
			if refusal, ok := errors.AsType[*pq.Error](err); !ok || refusal.Code.Name() != "insufficient_privilege" {
				c.t.Errorf("%s: got %v", statement, err)
			}
		}
	}
}
