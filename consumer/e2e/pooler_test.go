//go:build conformance

package e2e

import (
	"errors"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store"
)

// Reaper's connections end at the pooler, so they outlive the change of the server behind it.
func TestAStandbyThatTurnsUpBehindAPoolerIsNotBelieved(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	postgres := stacktest.OwnPostgres(t)
	pooler, err := postgres.StartPgBouncer(ctx, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer pooler.Stop()
	w := worldOn(t, postgres.URL("postgres"))
	_, err = consumer.Migrate(ctx, w.cfg)
	w.must(err)
	db, err := store.Open(pooler.URL("postgres"), 1)
	w.must(err)
	defer db.Close()
	app, err := store.OpenApplication(pooler.URL("postgres"), time.Minute)
	w.must(err)
	defer app.Close()
	reads := map[string]func() error{
		"references": func() error { _, err := app.InUse(ctx, `SELECT unnest($1::text[])`, []string{"a"}); return err },
		"pins":       func() error { _, err := db.Pins(ctx, []int64{1}, time.Now()); return err },
		"record":     func() error { _, err := db.Referrers(ctx, []int64{1}); return err },
		"uploads":    func() error { _, err := db.OpenUploadNames(ctx, 1); return err },
		"outbox":     func() error { _, err := db.LookAtWholeOutbox(ctx); return err },
	}
	for _, read := range reads {
		w.must(read())
	}

	w.db.MustExec(`COPY (SELECT) TO '` + w.text(`SELECT current_setting('data_directory')`) + `/standby.signal'`)
	postgres.Stop()
	w.must(postgres.Start(ctx))
	for name, read := range reads {
		if err := read(); !errors.Is(err, store.ErrStandby) {
			t.Errorf("%s: got %v from a standby", name, err)
		}
	}
	// A new connection would have been refused, so the old one carried those reads.
	_, err = db.Now(ctx)
	w.must(err)
}
