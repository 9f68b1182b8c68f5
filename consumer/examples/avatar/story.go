package main

import (
	"bytes"
	"context"
	"database/sql" //nolint:depguard // The example plays the application.
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"slices"
	"sync"

	"github.com/minio/minio-go/v7" //nolint:depguard // The example plays the application.

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store/pointer"
)

var user = pointer.Row{Tenant: "t1", ID: "1"}

type story struct {
	out     io.Writer
	db      *sql.DB
	client  *minio.Client
	bucket  events.Bucket
	avatars *pointer.Store
	// first is the avatar in the backup, and winner the one that replaces it.
	first, winner string
}

func play(ctx context.Context, out io.Writer, databaseURL string, client *minio.Client, bucket events.Bucket) error {
	db, err := sql.Open("postgres", databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	avatars, err := pointer.New(db, client, pointer.Config{
		Bucket: bucket,
		Column: pointer.Column{Table: "users", Key: "avatar_key", ID: "id", Tenant: "tenant_id"},
		Folder: "avatars",
	})
	if err != nil {
		return err
	}
	s := &story{out: out, db: db, client: client, bucket: bucket, avatars: avatars}
	for _, step := range []func(context.Context) error{s.signUp, s.backUp, s.race, s.restore, s.expire} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) signUp(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, `
		CREATE TABLE users (tenant_id text, id bigint, avatar_key text, PRIMARY KEY (tenant_id, id));
		INSERT INTO users VALUES ('t1', 1, NULL)`)
	if err != nil {
		return err
	}
	if s.first, err = s.upload(ctx, ""); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "The first avatar is %s.\n", s.first)
	return nil
}

func (s *story) backUp(ctx context.Context) error {
	fmt.Fprintln(s.out, "The table is backed up, and Reaper is told.")
	_, err := s.db.ExecContext(ctx, `
		CREATE TABLE backup AS TABLE users;
		SELECT reaper.enqueue('snapshot.taken', '{"tenant_id": "t1", "snapshot_id": "nightly"}')`)
	return err
}

func (s *story) race(ctx context.Context) error {
	var keys [2]string
	var errs [2]error
	var uploads sync.WaitGroup
	for i := range keys {
		uploads.Go(func() { keys[i], errs[i] = s.upload(ctx, s.first) })
	}
	uploads.Wait()
	won := slices.Index(errs[:], nil)
	if won < 0 {
		return errors.Join(errs[:]...)
	}
	s.winner = keys[won]
	if lost, ok := errors.AsType[*pointer.LostRaceError](errs[1-won]); !ok || lost.Current != s.winner {
		return fmt.Errorf("one upload should have lost to %s; the results were %v", s.winner, errs)
	}
	fmt.Fprintf(s.out, "Two uploads race. %s wins, and the other is told that it lost.\n", s.winner)
	fmt.Fprintln(s.out, "Reaper deletes the loser's object, and keeps the first avatar for the backup.")
	return s.expect(ctx, s.first, s.winner)
}

func (s *story) restore(ctx context.Context) error {
	// The restore takes back the first avatar's deletion. It also strands the
	// winner, whose deletion must come after it so as not to be taken back too.
	_, err := s.db.ExecContext(ctx, `
		SELECT reaper.enqueue('snapshot.restored', '{"tenant_id": "t1", "snapshot_id": "nightly"}');
		SELECT reaper.enqueue('object.superseded', jsonb_build_object('tenant_id', tenant_id, 'key', u.avatar_key))
		FROM users u JOIN backup b USING (tenant_id, id)
		WHERE u.avatar_key IS NOT NULL AND u.avatar_key IS DISTINCT FROM b.avatar_key;
		UPDATE users u SET avatar_key = b.avatar_key FROM backup b WHERE (u.tenant_id, u.id) = (b.tenant_id, b.id)`)
	if err != nil {
		return err
	}
	restored, err := s.avatars.Current(ctx, user)
	if err != nil {
		return err
	}
	if err := s.avatars.Validate(ctx, user.Tenant, restored); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "The backup is restored. %s is the tenant's own, and still there.\n", restored)
	return nil
}

func (s *story) expire(ctx context.Context) error {
	fmt.Fprintln(s.out, "The backup expires. Only the avatar in use remains.")
	_, err := s.db.ExecContext(ctx,
		`SELECT reaper.enqueue('snapshot.expired', '{"tenant_id": "t1", "snapshot_id": "nightly"}')`)
	if err != nil {
		return err
	}
	return s.expect(ctx, s.first)
}

func (s *story) upload(ctx context.Context, seen string) (string, error) {
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64, 64))); err != nil {
		return "", err
	}
	return s.avatars.Replace(ctx, user, seen, &picture)
}

// expect waits until the bucket holds exactly these keys.
func (s *story) expect(ctx context.Context, want ...string) error {
	slices.Sort(want)
	var have []string
	err := await(ctx, fmt.Sprintf("the bucket to hold %q", want), func() (bool, error) {
		have = nil
		for object := range s.client.ListObjectsIter(ctx, s.bucket.Name, minio.ListObjectsOptions{Recursive: true}) {
			if object.Err != nil {
				return false, object.Err
			}
			have = append(have, object.Key)
		}
		return slices.Equal(have, want), nil
	})
	fmt.Fprintf(s.out, "  in the bucket: %q\n", have)
	return err
}
