package pointer

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/events"
)

const (
	// maxUpload is the most that S3 takes in one request.
	maxUpload int64 = 5 << 30
	// settleTimeout bounds the clearing up after a failure, which outlives the caller's context.
	settleTimeout = 10 * time.Second
)

// LostRaceError says that the pointer had moved since the caller read it. The
// pointer is unchanged, and the caller's upload has been handed to Reaper.
type LostRaceError struct {
	// Current is what the pointer named in place of the expected key; "" is NULL.
	Current string
}

func (e *LostRaceError) Error() string {
	return fmt.Sprintf("another change came first, and the pointer is now %q; read it again before replacing it", e.Current)
}

// Replace stores the image under a new key, points the row at it, and returns
// that key. seen is the pointer as the caller last read it; "" matches NULL and
// the empty string.
//
// The swap and the object.superseded event for the old key commit together. An
// old value that is not a key in the tenant's namespace is replaced but never
// deleted. If the pointer is no longer seen, Replace returns a [*LostRaceError]
// and does not try again, as that would overwrite an image that the user has not seen.
//
// After any failure Replace takes up to 10 seconds, even if ctx has ended, to hand
// its upload to Reaper. If the database cannot be reached for that, the error names
// the key, the pointer may name either image, and nothing in use is deleted.
func (s *Store) Replace(ctx context.Context, row Row, seen string, image io.Reader) (string, error) {
	data, format, err := readImage(image, s.cfg.MaxBytes, s.cfg.MaxPixels)
	if err != nil {
		return "", err
	}
	key := s.cfg.Bucket.Folder(row.Tenant) + s.cfg.Folder + strings.ToLower(rand.Text()) + "." + format
	if err := s.owns(row.Tenant, key); err != nil {
		return "", err
	}
	// A wrong id or column costs no upload.
	if _, err := s.Current(ctx, row); err != nil {
		return "", err
	}
	// The creation time tells Reaper that no earlier backup can name this key.
	unused := s.superseded(row, key)
	unused.CreatedAt = time.Now().UTC()

	if err := s.upload(ctx, key, data, format); err != nil {
		return s.settle(ctx, row, unused, err)
	}
	lost, err := s.swap(ctx, row, seen, unused)
	switch {
	case err != nil:
		// The swap may have committed, and a backup may name the key, whatever this host's clock says.
		return s.settle(ctx, row, s.superseded(row, key), err)
	case lost != nil:
		return "", lost
	}
	return key, nil
}

func (s *Store) upload(ctx context.Context, key string, data []byte, format string) error {
	size := int64(len(data))
	_, err := s.client.PutObject(ctx, s.cfg.Bucket.Name, key, bytes.NewReader(data), size,
		minio.PutObjectOptions{ContentType: "image/" + format, SendContentMd5: true, DisableMultipart: true})
	if err != nil {
		return fmt.Errorf("upload %q to bucket %s: %w", key, s.cfg.Bucket.Name, err)
	}
	stored, err := s.head(ctx, key)
	if err == nil && stored != size {
		err = fmt.Errorf("bucket %s holds %d bytes at %q, but %d were sent", s.cfg.Bucket.Name, stored, key, size)
	}
	return err
}

// swap commits exactly one of two things: the new pointer with the old key's
// deletion, or the deletion of the caller's own upload.
func (s *Store) swap(ctx context.Context, row Row, seen string, own events.ObjectSuperseded) (lost *LostRaceError, err error) {
	err = s.transact(ctx, func(tx *sql.Tx) error {
		current, err := s.cfg.Column.read(ctx, tx, row, rowLock)
		if err != nil {
			return err
		}
		if current != seen {
			lost = &LostRaceError{Current: current}
			return enqueue(ctx, tx, own)
		}
		if s.owns(row.Tenant, current) == nil {
			if err := enqueue(ctx, tx, s.superseded(row, current)); err != nil {
				return err
			}
		}
		return s.cfg.Column.write(ctx, tx, row, own.Key)
	})
	return lost, err
}

// settle decides what becomes of an upload after a failure. A commit that
// reported an error may still succeed; it holds the row's lock until then, so
// what is read under that lock is final.
func (s *Store) settle(ctx context.Context, row Row, own events.ObjectSuperseded, cause error) (string, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	var swapped bool
	err := s.transact(ctx, func(tx *sql.Tx) error {
		current, err := s.cfg.Column.read(ctx, tx, row, rowLock)
		if err != nil && !errors.Is(err, ErrNoRow) {
			return err
		}
		swapped = current == own.Key
		if swapped {
			return nil
		}
		return enqueue(ctx, tx, own)
	})
	switch {
	case swapped:
		return own.Key, nil
	case err != nil:
		return "", fmt.Errorf("%w; %q is left to the orphan sweep unless the row names it: %w", cause, own.Key, err)
	}
	return "", cause
}

// transact asks for READ COMMITTED, under which a locking read sees the winner's
// commit; a stricter default would fail the loser's transaction instead.
func (s *Store) transact(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := work(tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}

func (s *Store) superseded(row Row, key string) events.ObjectSuperseded {
	return events.ObjectSuperseded{Meta: events.Meta{TenantID: row.Tenant}, Bucket: s.cfg.Bucket.Name, Key: key}
}

func enqueue(ctx context.Context, tx *sql.Tx, e events.ObjectSuperseded) error {
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `SELECT reaper.enqueue($1, $2)`, e.Subject(), string(body)); err != nil {
		return fmt.Errorf("call reaper.enqueue for %q: %w", e.Key, err)
	}
	return nil
}
