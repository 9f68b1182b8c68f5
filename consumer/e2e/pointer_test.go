package e2e

import (
	"bytes"
	"errors"
	"image"
	"image/png"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reaper/reaper/store/pointer"
)

func TestRacingPointerSwaps(t *testing.T) {
	const users, rivals, rounds = 2, 4, 40
	w := newWorld(t)
	// No references query stands behind the helper: a wrong event would delete a live avatar.
	w.cfg.Buckets[0].UniqueKeys = true
	w.start()
	w.db.MustExec(`CREATE TABLE users (id bigint PRIMARY KEY, tenant_id text, avatar_key text);
		INSERT INTO users VALUES (0, 't0', NULL), (1, 't1', NULL)`)
	avatars, err := pointer.New(w.db.DB, w.bucket.Client, pointer.Config{
		Bucket: w.cfg.Layout()[0], Column: pointer.Column{Table: "users", Key: "avatar_key", ID: "id", Tenant: "tenant_id"},
	})
	w.must(err)
	var picture bytes.Buffer
	w.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))

	// The pointer is read again after a miss, since it may have moved on. It never moves back.
	intact := func(row pointer.Row) {
		key, err := avatars.Current(t.Context(), row)
		if err == nil {
			err = avatars.Validate(t.Context(), row.Tenant, key)
		}
		if errors.Is(err, pointer.ErrMissing) {
			if now, again := avatars.Current(t.Context(), row); again == nil && now != key {
				return
			}
		}
		if err != nil {
			t.Errorf("the pointer of %v: %v", row, err)
		}
	}
	for round := range rounds {
		var racers sync.WaitGroup
		var wins atomic.Int32
		for _, id := range numbered("%d", users) {
			row := pointer.Row{Tenant: "t" + id, ID: id}
			seen, err := avatars.Current(t.Context(), row)
			w.must(err)
			for range rivals {
				racers.Go(func() {
					_, err := avatars.Replace(t.Context(), row, seen, bytes.NewReader(picture.Bytes()))
					if err == nil {
						wins.Add(1)
					} else if _, lost := errors.AsType[*pointer.LostRaceError](err); !lost {
						t.Error(err)
					}
					intact(row)
				})
			}
		}
		racers.Wait()
		if wins.Load() != users {
			t.Fatalf("round %d had %d winners for %d users", round, wins.Load(), users)
		}
		if round == 0 {
			w.receipt("object.purged", "") // From here on, purges run beside the swaps.
		}
	}

	w.drained()
	w.idle()
	w.wantKeys(w.rows(`SELECT avatar_key FROM users`)...)
	w.want("true", `SELECT count(*) = $1 FROM reaper.audit WHERE action = 'object.purged'`, users*(rivals*rounds-1))
}
