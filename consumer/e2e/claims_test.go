package e2e

import (
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/reaper/reaper/store"
)

// While a cleanup is under a lease, a pin finds its tombstones through reaper.claims alone.
func TestPinIsRefusedWhileADeleteIsInFlight(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/x/a")
	arrived, release := make(chan struct{}), make(chan struct{})
	noteArrival, letGo := sync.OnceFunc(func() { close(arrived) }), sync.OnceFunc(func() { close(release) })
	defer letGo()
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if isDelete(r) {
			noteArrival()
			<-release
		}
		next.ServeHTTP(rw, r)
	})
	w.publish("file.deleted", `"file_id":"a","key":"t1/x/a"`)
	w.awaitRows("1", `SELECT count(*) FROM reaper.claims`)
	<-arrived

	db, err := store.Open(w.cfg.Database.URL, 1)
	w.must(err)
	defer db.Close()
	w.must(db.ForgetLapsed(t.Context()))
	for key, want := range map[string]string{"t1/x/a": "false", "t1/x/": "false", "t1/x/b": "true"} {
		w.want(want, pinOf, w.bucket.Name, key, "1ms")
	}
	going := store.Place{Bucket: w.bucket.Name, Key: "t1/x/a"}.Name()
	purging, err := db.Purging(t.Context(), []int64{going, going + 1})
	w.must(err)
	if len(purging) != 1 || purging[0] != going {
		t.Errorf("being purged: %v, want only %d", purging, going)
	}

	letGo()
	w.awaitStatus("a", "purged")
	w.want("0", `SELECT count(*) FROM reaper.claims`)
	w.want("true", pinOf, w.bucket.Name, "t1/x/a", "1ms")
}

func TestTheMigrationFindsTheTombstonesOfClaimedCleanups(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.bucket.Put("t1/a")
	w.inject(refuse(isDelete))
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.awaitWait("a", "storage_error")
	p.stop()
	w.db.MustExec(pastFence + `UPDATE reaper.cleanups SET token = 'of a process that died', lease_until = now();
		DROP TABLE reaper.claims; DROP FUNCTION reaper.tombstoned; DELETE FROM reaper.migrations WHERE version_id >= 14`)

	db, err := store.Open(w.cfg.Database.URL, 3)
	w.must(err)
	defer db.Close()
	_, err = db.Migrate(t.Context())
	w.must(err)
	w.want("false", pinOf, w.bucket.Name, "t1/a", "1ms")

	w.inject(nil)
	w.start()
	w.awaitStatus("a", "purged")
	w.must(db.ForgetLapsed(t.Context()))
	w.want("0", `SELECT count(*) FROM reaper.claims`)
}

// Every pin reads all the claims, so a cleanup that waits must be found without one.
func TestACleanupThatIsHandedBackKeepsItsTombstonesButNoClaim(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.bucket.Put("t1/a")
	w.inject(refuse(isDelete))
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.awaitWait("a", "storage_error")
	p.stop()
	db, err := store.Open(w.cfg.Database.URL, 1)
	w.must(err)
	defer db.Close()
	var id, item int64
	w.must(w.db.QueryRow(`SELECT id, item_id FROM reaper.cleanups`).Scan(&id, &item))
	ctx, ids := t.Context(), []int64{id}

	for token, handBack := range map[string]func(token string) error{
		"postponed": func(token string) error { return db.Postpone(ctx, id, token, "storage_error", "", time.Hour) },
		"split":     func(token string) error { return db.Split(ctx, ids, token) },
	} {
		want := func(leases int) {
			t.Helper()
			w.must(db.ForgetLapsed(ctx))
			w.want(strconv.Itoa(leases), `SELECT count(*) FROM reaper.claims`)
			renewed, err := db.Renew(ctx, ids, token, time.Minute)
			w.must(err)
			purging, err := db.Purging(ctx, []int64{store.Place{Bucket: w.bucket.Name, Key: "t1/a"}.Name()})
			w.must(err)
			if renewed != leases || len(purging) != 1 {
				t.Errorf("%s: renewed %d leases, want %d; %d keys are being purged, want 1", token, renewed, leases, len(purging))
			}
			w.want("false", pinOf, w.bucket.Name, "t1/a", "1ms")
		}
		w.must(db.InTx(ctx, store.Items, func(tx *store.Tx) error {
			cleanups, err := tx.LockCleanups(ctx, []int64{item})
			w.must(err)
			cleanups[0].Token, cleanups[0].LeaseUntil = token, time.Now().Add(time.Minute)
			return tx.UpdateCleanups(ctx, cleanups)
		}))
		want(1)
		w.must(handBack(token))
		want(0)
	}
}
