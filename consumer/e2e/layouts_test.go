package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/handlers"
)

// sweepAway applies a sweep that must find so many orphans, and waits for their purge.
func (w *world) sweepAway(bucket string, orphans int) {
	w.t.Helper()
	r, err := w.operator().SweepOrphans(w.t.Context(), handlers.Sweep{Bucket: bucket, MaxShare: 1, Apply: true})
	if w.must(err); r.Recorded != orphans {
		w.t.Fatalf("the sweep found %+v, want %d orphans", r.Sample, orphans)
	}
	w.idle()
}

func TestLayoutOfMastodon(t *testing.T) {
	w := newWorld(t)
	w.adopt(w.blocks("layouts.md", "Mastodon", "yaml", 1)[0])
	w.cfg.Retention.OrphanAge = time.Millisecond
	w.db.MustExec(w.blocks("layouts.md", "Mastodon", "sql", 1)[0])
	w.db.MustExec(`CREATE TABLE accounts (id bigint PRIMARY KEY, domain varchar, avatar_file_name varchar,
			avatar_storage_schema_version int);
		CREATE TABLE media_attachments (id bigint PRIMARY KEY, file_file_name varchar, remote_url varchar NOT NULL,
			file_storage_schema_version int);
		INSERT INTO accounts VALUES (1234, NULL, 'old.gif', 1), (7, 'remote.example', 'r.png', 1), (-99, NULL, 'i.png', 1);
		INSERT INTO media_attachments VALUES (109000001, 'gone.mp4', '', 1), (109000001222333444, 'long.jpg', '', 1),
			(99000001222333444, 'odd.mp4', '', NULL), (5, 'early.jpg', 'https://remote.example/5', NULL),
			(6, 'evicted.jpg', 'https://remote.example/6', 1), (8, 'cached.jpg', 'https://remote.example/8', 1)`)
	w.watch()
	const files, avatars = "media_attachments/files/", "accounts/avatars/"
	live := []string{
		files + "109/000/001/222/333/444/original/long.jpg", files + "109/000/001/222/333/444/small/long.jpg",
		files + "990/000/012/223/334/original/odd.mp4", files + "990/000/012/223/334/small/odd.png",
		files + "000/000/005/original/early.jpg",
		"cache/" + files + "000/000/008/original/cached.jpg", "cache/" + files + "000/000/008/small/cached.jpg",
		avatars + "000/001/234/original/new.gif", avatars + "000/001/234/static/new.png",
		avatars + "000/000/original/i.png", "cache/" + avatars + "000/000/007/original/r.png",
		"custom_emojis/images/000/000/001/original/undescribed.png",
	}
	givenUp := []string{
		files + "109/000/001/original/gone.mp4", files + "109/000/001/small/gone.png",
		"cache/" + files + "000/000/006/original/evicted.jpg", "cache/" + files + "000/000/006/small/evicted.jpg",
		avatars + "000/001/234/original/old.gif", avatars + "000/001/234/static/old.png",
	}
	orphans := []string{"cache/" + files + "000/000/009/small/lost.jpg", avatars + "000/001/234/original/older.png"}
	w.bucket.Put(slices.Concat(live, givenUp, orphans)...)
	tick()
	w.start()
	w.db.MustExec(`DELETE FROM media_attachments WHERE id = 109000001;
		UPDATE media_attachments SET file_file_name = NULL WHERE id = 6;
		UPDATE accounts SET avatar_file_name = 'new.gif' WHERE id = 1234`)
	w.drained()
	w.idle()
	w.wantKeys(slices.Concat(live, orphans)...)
	w.sweepAway(w.bucket.Name, len(orphans))
	w.wantKeys(live...)
}

func TestLayoutOfPeerTube(t *testing.T) {
	w := newWorld(t)
	playlists, videos := w.bucket, stacktest.ChooseBucket(t)
	w.cfg.Buckets = w.load(w.blocks("layouts.md", "PeerTube", "yaml", 1)[0]).Buckets
	w.cfg.Buckets[0].Name, w.cfg.Buckets[1].Name = playlists.Name, videos.Name
	w.cfg.Retention.OrphanAge = time.Millisecond
	const kept, gone, lost = "0b1f6d0e-5c3a-4e57-9a41-000000000001", "0b1f6d0e-5c3a-4e57-9a41-000000000002",
		"0b1f6d0e-5c3a-4e57-9a41-000000000003"
	w.db.MustExec(`CREATE TABLE video (id int PRIMARY KEY, uuid uuid UNIQUE NOT NULL, remote boolean NOT NULL);
		CREATE TABLE "videoFile" (id serial PRIMARY KEY, filename varchar(255) UNIQUE,
			"videoId" int REFERENCES video ON DELETE CASCADE);
		INSERT INTO video VALUES (1, '` + kept + `', false), (2, '` + gone + `', false);
		INSERT INTO "videoFile" (filename, "videoId")
		VALUES ('a-720.mp4', 1), ('old-480.mp4', 1), ('b-720.mp4', 2), ('a-720-fragmented.mp4', NULL), (NULL, 1)`)
	w.watch()
	folder := func(uuid string) []string {
		at := "hls/" + uuid + "/"
		return []string{at + "master.m3u8", at + "segments-sha256.json", at + "a-720.m3u8", at + "a-720-fragmented.mp4"}
	}
	wantVideos := func(keys ...string) {
		t.Helper()
		if got := videos.Keys(); !slices.Equal(got, keys) {
			t.Fatalf("the web videos are %q, want %q", got, keys)
		}
	}
	playlists.Put(slices.Concat(folder(kept), folder(gone), folder(lost))...)
	videos.Put("a-720.mp4", "old-480.mp4", "new-480.mp4", "b-720.mp4", "lost-720.mp4")
	tick()
	w.start()
	w.db.MustExec(`DELETE FROM video WHERE id = 2;
		UPDATE "videoFile" SET filename = 'new-480.mp4' WHERE filename = 'old-480.mp4'`)
	w.drained()
	w.idle()
	w.wantKeys(slices.Concat(folder(kept), folder(lost))...)
	wantVideos("a-720.mp4", "lost-720.mp4", "new-480.mp4")
	w.sweepAway(playlists.Name, len(folder(lost)))
	w.sweepAway(videos.Name, 1)
	w.wantKeys(folder(kept)...)
	wantVideos("a-720.mp4", "new-480.mp4")
}
