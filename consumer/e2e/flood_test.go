package e2e

import (
	"github.com/reaper/reaper/consumer"
)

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
