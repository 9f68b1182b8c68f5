package e2e

import (
	"testing"

	"github.com/reaper/reaper/consumer"
)

func TestAQuietTenantPassesAFloodThatIsStillUnread(t *testing.T) {
	w := newWorld(t)
	release := w.stalledFlood()
	defer release()
	w.bucket.Put("t2/a")
	tick()
	w.publish("file.deleted", `"tenant_id":"t2","file_id":"quiet","key":"t2/a"`)
	w.start()
	w.awaitStatus("quiet", "purged")
	w.wantKeys()
	w.want("0", `SELECT count(*) FROM reaper.file_status WHERE tenant_id = 't1'`)

	release()
	w.applied()
	w.want("6500", `SELECT count(*) FROM reaper.file_status WHERE tenant_id = 't1'`)
	w.want("file.soft_deleted; file.purged", `SELECT action FROM reaper.audit WHERE tenant_id = 't2' ORDER BY id`)
}

// stalledFlood keeps the lane at its first batch of t1's events until it is released.
func (w *world) stalledFlood() (release func()) {
	_, err := consumer.Migrate(w.t.Context(), w.cfg)
	w.must(err)
	w.must(consumer.EnsureStreams(w.t.Context(), w.js, w.cfg.NATS))
	w.db.MustExec(`CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NEW; END $$;
		CREATE TRIGGER stall BEFORE INSERT ON reaper.audit FOR EACH ROW WHEN (NEW.tenant_id = 't1') EXECUTE FUNCTION stall()`)
	stall := w.db.MustBegin()
	stall.MustExec(`SELECT pg_advisory_xact_lock(7)`)
	w.publishMany(6500, "file.deleted", `"file_id":"f%[1]d","key":"t1/%[1]d","grace":"7d"`)
	return func() { _ = stall.Rollback() }
}

func TestOvertakingTakesAllOfATenantsBacklogOrNone(t *testing.T) {
	w := newWorld(t)
	defer w.stalledFlood()()
	w.bucket.Put("t2/blob", "t3/x")
	tick()
	w.publish("file.deleted", `"tenant_id":"t2","file_id":"copy","key":"t2/blob"`)
	w.publishMany(1000, "file.deleted", `"file_id":"g%[1]d","key":"t1/g%[1]d","grace":"7d"`)
	w.publishMany(101, "file.deleted", `"tenant_id":"t2","file_id":"h%d","key":"t2/blob","grace":"7d"`)
	w.publish("file.deleted", `"tenant_id":"t3","file_id":"last","key":"t3/x"`)
	w.start()
	w.awaitStatus("last", "purged")
	w.awaitRows("0", `SELECT count(*) FROM reaper.cleanups WHERE deadline < now() AND reason <> 'referenced'`)
	w.wantKeys("t2/blob")
}

func TestOvertakingHidesNoGap(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.publish("hold.placed", `"tenant_id":"t2","hold_id":"lost"`)
	w.loseSchema(p)
	defer w.stalledFlood()()
	w.deleteNow("t2", "a")
	w.start()
	w.awaitWait("a", "history_gap")
	w.wantKeys("t2/a")
}
