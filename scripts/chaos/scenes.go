package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/events"
)

// scenes use what the model application does not know, such as Postgres, the commands and a CDN,
// or has in too few of its stories. They race the purge, and each has a tenant to itself.
var scenes = []struct {
	name, bucket string
	play         func(*scene)
}{
	{"shares a key between unregistered rows", media, (*scene).shareByRows},
	{"pins a key that is about to go", media, (*scene).pinDeletedKey},
	{"changes a watched table", watched, (*scene).changeWatchedTable},
	{"restores by command", media, (*scene).restoreByCommand},
	{"shares a key between unregistered rows", archive, (*scene).shareByRows},
	{"purges by command", archive, (*scene).purgeByCommand},
	{"pins a key that is about to go", archive, (*scene).pinDeletedKey},
	{"abandons by command", media, (*scene).abandonByCommand},
	{"leaves an orphan and an upload to sweeps", media, (*scene).leaveOrphans},
	{"deletes the right key after an undo", media, (*scene).undoWrongKey},
	{"uses an id again before a sweep", media, (*scene).reuseIDAndSweep},
	{"serves a file through the CDN", watched, (*scene).serveThroughCDN},
}

// How a race in a scene came out.
const (
	pinInTime      = "takes up a key with a pin"
	pinTooLate     = "finds a pinned key refused or gone"
	restoreInTime  = "wins a restore command against a purge command"
	restoreTooLate = "loses a restore command to a purge command"
)

// longGrace outlasts the run.
const longGrace = 24 * time.Hour

// fate is what the application expects of an object at the end of the run.
type fate int

const (
	inUse fate = iota
	givenUp
	// unknown may stay or go, as after a command that failed before it could say what it had done.
	unknown
)

// holding is a scene's own truth about one object.
type holding struct {
	key  string
	fate fate
	// until is how long an object that was given up can still be read.
	until time.Time
	// cached says that a visitor has fetched it through the CDN.
	cached bool
}

func (h *holding) giveUp(until time.Time) {
	h.fate = givenUp
	h.until = until
}

type scene struct {
	*actor
	holdings []*holding
	sent     int
}

func (s *scene) write(name string) *holding {
	h := &holding{key: s.tenant + "/" + name}
	s.put(h.key, 1)
	s.holdings = append(s.holdings, h)
	return h
}

func (s *scene) meta() events.Meta {
	// Storage dates objects to the millisecond, and doubt keeps them.
	time.Sleep(2 * time.Millisecond)
	s.sent++
	return events.Meta{ID: fmt.Sprintf("%s-e%d", s.tenant, s.sent), TenantID: s.tenant, Time: time.Now()}
}

func (s *scene) deletion(id string, h *holding, grace time.Duration) events.FileDeleted {
	return events.FileDeleted{Meta: s.meta(), FileID: id, Key: h.key, Grace: events.NewDuration(grace)}
}

// sleepUntilAround returns within half a second of a time.
func (s *scene) sleepUntilAround(at time.Time) {
	s.sleepUntil(at.Add(time.Duration(s.random.IntN(1000)-500) * time.Millisecond))
}

// transact commits at least once. A commit that got no answer is repeated, so work must bear that.
func (s *scene) transact(work func(context.Context, *sqlx.Tx) error) {
	s.until(func(ctx context.Context) error {
		tx, err := s.db.BeginTxx(ctx, nil)
		if err != nil {
			return err
		}
		if err := work(ctx, tx); err != nil {
			return errors.Join(err, tx.Rollback())
		}
		return tx.Commit()
	})
}

func (s *scene) exec(statement string, args ...any) {
	s.until(func(ctx context.Context) error {
		_, err := s.db.ExecContext(ctx, statement, args...)
		return err
	})
}

// dropRow deletes a row and enqueues its deletion, in one transaction.
func (s *scene) dropRow(e events.FileDeleted) {
	s.transact(func(ctx context.Context, tx *sqlx.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM files WHERE key = $1 AND id = $2`, e.Key, e.FileID)
		return errors.Join(err, enqueue(ctx, tx, s.bucket, e))
	})
}

// deleteAndMeetPurge returns when Reaper first asks storage about the key, which
// is just before the claim. The answer is held back until release, or for a second.
func (s *scene) deleteAndMeetPurge(e events.FileDeleted) (release func()) {
	m := s.stores[s.bucket].proxy.meet(e.Key)
	s.send(e)
	select {
	case <-m.asked:
	case <-s.ctx.Done():
		s.must(s.ctx.Err())
	case <-time.After(patience):
		s.must(fmt.Errorf("no purge asks storage about %s", e.Key))
	}
	return func() { close(m.released) }
}

// shareByRows drops the second row of a key just as the first one's purge begins.
// From then on, only an event that is still unread says that the key is needed.
func (s *scene) shareByRows() {
	blob := s.write("blob")
	s.exec(`INSERT INTO files VALUES ($1, 'b', true) ON CONFLICT DO NOTHING`, blob.key)
	release := s.deleteAndMeetPurge(s.deletion("a", blob, grace))
	second := s.deletion("b", blob, 3*grace)
	s.dropRow(second)
	release()
	blob.giveUp(second.Time.Add(3 * grace))
}

// pinDeletedKey gives a deleted file's key to a new row, in a transaction that outlasts its pin.
// Either the query sees that row, or only the registration that is enqueued with it speaks for it.
func (s *scene) pinDeletedKey() {
	blob := s.write("blob")
	first := s.deletion("a", blob, grace)
	release := s.deleteAndMeetPurge(first)
	release()
	s.sleepUntilAround(time.Now())
	// On a busy machine the pin would always win, so every other one waits for the claim.
	if s.bucket == archive {
		s.awaitStatus("purging", "purged")
	}
	queried := s.random.IntN(2) == 0
	registration := events.FileCreated{Meta: s.meta(), FileID: "b", Key: blob.key}
	s.transact(func(ctx context.Context, tx *sqlx.Tx) error {
		var pinned bool
		err := tx.GetContext(ctx, &pinned, `SELECT reaper.pin($1, $2, '200 ms')`, s.bucket, blob.key)
		if err != nil || !pinned {
			return err
		}
		_, err = s.client().StatObject(ctx, s.bucket, blob.key, minio.StatObjectOptions{})
		if minio.ToErrorResponse(err).StatusCode == http.StatusNotFound {
			return nil
		}
		if err == nil && !queried {
			err = enqueue(ctx, tx, s.bucket, registration)
		}
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO files VALUES ($1, 'b', $2) ON CONFLICT DO NOTHING`, blob.key, queried)
		pause(ctx, 600*time.Millisecond)
		return err
	})
	var taken bool
	s.until(func(ctx context.Context) error {
		return s.db.GetContext(ctx, &taken, `SELECT EXISTS (SELECT FROM files WHERE key = $1)`, blob.key)
	})
	if taken {
		s.did.add(pinInTime)
		return
	}
	s.did.add(pinTooLate)
	blob.giveUp(first.Time.Add(grace))
}

// changeWatchedTable publishes nothing: the table's triggers report what its rows let go.
func (s *scene) changeWatchedTable() {
	document := func(name string, rows ...string) []*holding {
		objects := []*holding{s.write(name), s.write(name + ".jpg")}
		for _, row := range rows {
			s.exec(`INSERT INTO documents VALUES ($1, $2) ON CONFLICT DO NOTHING`, s.tenant+row, objects[0].key)
		}
		return objects
	}
	letGo := func(objects []*holding, statement string, args ...any) {
		until := s.meta().Time.Add(grace)
		s.exec(statement, args...)
		for _, h := range objects {
			h.giveUp(until)
		}
	}
	const drop = `DELETE FROM documents WHERE id = $1`
	shared := document("shared", "a", "b")
	old := document("old", "c")
	document("kept", "d", "e")
	letGo(old, `UPDATE documents SET key = $2 WHERE id = $1`, s.tenant+"c", document("new")[0].key)
	s.exec(drop, s.tenant+"d")
	s.exec(drop, s.tenant+"a")
	s.sleepUntilAround(time.Now().Add(grace))
	letGo(shared, drop, s.tenant+"b")
}

// trash deletes a file, and returns once Reaper has applied that.
func (s *scene) trash(h *holding, grace time.Duration) {
	s.send(s.deletion("a", h, grace))
	s.awaitStatus("soft_deleted", "purging", "purged")
}

func (s *scene) awaitStatus(oneOf ...string) {
	s.until(func(ctx context.Context) error {
		var status string
		return s.db.GetContext(ctx, &status,
			`SELECT status FROM reaper.file_status WHERE tenant_id = $1 AND status = ANY ($2)`,
			s.tenant, pq.StringArray(oneOf))
	})
}

func (s *scene) purgeByCommand() {
	file := s.write("file")
	s.trash(file, longGrace)
	s.sleepUntilAround(time.Now().Add(grace))
	file.giveUp(time.Now())
	s.command("purge", "--tenant", s.tenant, "--file", "a")
}

// restoreByCommand races `reaper restore` against `reaper purge`. What the first says is restored must stay.
func (s *scene) restoreByCommand() {
	file := s.write("file")
	s.trash(file, longGrace)
	began := time.Now()
	purged := make(chan error, 1)
	go func() {
		_, _, err := s.stack.command(s.ctx, s.reapers[0], "purge", "--tenant", s.tenant, "--file", "a")
		purged <- err
	}()
	s.sleepUntilAround(began.Add(300 * time.Millisecond))
	output, _ := s.command("restore", "--tenant", s.tenant, "--file", "a", "--json")
	s.must(<-purged)
	switch {
	case bytes.Contains(output, []byte(`"restored"`)):
		s.did.add(restoreInTime)
	case bytes.Contains(output, []byte(`"too_late"`)):
		s.did.add(restoreTooLate)
		file.giveUp(began)
	default:
		file.fate = unknown
	}
}

// abandonByCommand closes the cleanup of a key that storage refuses, and then lifts the refusal.
func (s *scene) abandonByCommand() {
	file := s.write("file")
	s.stores[s.bucket].proxy.forbid(file.key, true)
	s.trash(file, 0)
	for giveUp := time.Now().Add(patience); time.Now().Before(giveUp); {
		s.sleepUntil(time.Now().Add(grace))
		s.command("abandon", "--tenant", s.tenant, "--file", "a", "--note", "storage refuses it")
		listed, _ := s.command("list", "--tenant", s.tenant, "--reason", "abandoned", "--json")
		if bytes.Contains(listed, []byte(file.key)) {
			s.stores[s.bucket].proxy.forbid(file.key, false)
			return
		}
	}
	s.must(errors.New("the cleanup is never listed as abandoned"))
}

func (s *scene) leaveOrphans() {
	orphan := s.write("orphan")
	upload := &holding{key: uploadName(s.tenant + "/upload")}
	s.startUpload(s.tenant + "/upload")
	s.holdings = append(s.holdings, upload)
	s.exec(`INSERT INTO files VALUES ($1, 'a', true) ON CONFLICT DO NOTHING`, s.write("queried").key)
	registered := s.write("registered")
	// A sweep knows the start of an upload only to the second.
	s.sleepUntil(time.Now().Add(2*orphanAge + time.Second))
	s.send(events.FileCreated{Meta: s.meta(), FileID: "b", Key: registered.key})
	orphan.giveUp(time.Now().Add(defaultGrace))
	s.sweep("orphans")
	upload.giveUp(time.Now().Add(defaultGrace))
	s.sweep("uploads")
}

// undoWrongKey names a bystander in a deletion, takes that back, and then deletes the file's own key.
func (s *scene) undoWrongKey() {
	right := s.write("right")
	mistake := s.deletion("a", s.write("wrong"), longGrace)
	s.send(mistake)
	s.send(events.DeletionsUndone{Meta: s.meta(), Since: mistake.Time})
	deletion := s.deletion("a", right, grace)
	right.giveUp(deletion.Time.Add(grace))
	s.send(deletion)
}

// reuseIDAndSweep registers a new file under a deleted one's id, which must not look like an orphan afterwards.
func (s *scene) reuseIDAndSweep() {
	old := s.write("old")
	old.fate = unknown
	s.send(s.deletion("a", old, 2*grace))
	successor := s.write("new")
	s.send(events.FileCreated{Meta: s.meta(), FileID: "a", Key: successor.key})
	s.sleepUntil(time.Now().Add(2 * grace))
	s.until(func(ctx context.Context) error {
		var settled bool
		err := s.db.GetContext(ctx, &settled, `SELECT EXISTS (SELECT FROM reaper.file_status WHERE tenant_id = $1)
			AND NOT EXISTS (SELECT FROM reaper.cleanups WHERE tenant_id = $1 AND reason <> 'name_reused')`, s.tenant)
		if err == nil && !settled {
			return errors.New("the old file's cleanup neither ends nor waits as name_reused")
		}
		return err
	})
	s.sweep("orphans")
}

// serveThroughCDN fills the cache again during the grace, after the purge that the soft delete sends.
func (s *scene) serveThroughCDN() {
	file := s.write("file")
	file.cached = true
	status, err := s.cdn.visit(s.ctx, file.key)
	s.must(err)
	if status != http.StatusOK {
		s.must(fmt.Errorf("the CDN answers %d for %s", status, file.key))
	}
	file.giveUp(time.Now().Add(grace))
	s.trash(file, grace)
	s.sleepUntil(time.Now().Add(grace / 2))
	_, err = s.cdn.visit(s.ctx, file.key)
	s.must(err)
}
