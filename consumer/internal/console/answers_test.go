package console

import (
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/handlers"
)

const green = `class="verdict gone"`

func (s *site) keyPage(key string) answer {
	return s.get(link(handlers.Question{Bucket: s.bucket.Name, Key: key}))
}

func TestPagesSayWhatAPurgeLeft(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(c *config.Config) { c.Retention.Grace = 0 }).start()
	s.bucket.Put("t1/shared", "bye/copied", "bye/by-id")
	hourAgo := time.Now().Add(-time.Hour).Format(time.RFC3339)
	s.publish("file.created", event{"tenant_id": "t1", "file_id": "other", "key": "t1/shared"})
	s.publish("file.deleted", event{"tenant_id": "t1", "file_id": "twin", "key": "t1/shared"})
	s.publish("file.deleted", event{"tenant_id": "t1", "file_id": "once", "key": "t1/again"})
	s.enqueue("file.deleted", `{"tenant_id":"t1","file_id":"video","key":"t1/v","derivatives":[{"prefix":"t1/hls/v"}]}`)
	s.publish("file.deleted", event{"tenant_id": "bye", "file_id": "copied", "key": "bye/copied", "time": hourAgo})
	s.publish("file.deleted", event{"tenant_id": "bye", "file_id": "by-id"})
	s.awaitCount(4, `reaper.file_status WHERE status = 'purged'`)

	s.get(linkTo("t1", "video")).expect(200, "Gone", "a second pass over its prefixes", "for the second pass")
	s.get(linkTo("t1", "twin")).expect(200, "Not entirely gone", "referenced: in use by file other", "kept")
	s.keyPage("t1/shared").expect(200, "Not deleted", "It belongs to file other of tenant t1")
	s.get(linkTo("bye", "copied")).expect(200, "Not entirely gone", "rewritten")

	s.publish("file.deleted", event{"tenant_id": "t1", "file_id": "twice", "key": "t1/again", "grace": "soon"})
	s.publish("tenant.deleted", event{"tenant_id": "bye"})
	s.awaitCount(1, `reaper.dead_letters`)
	s.awaitCount(1, `reaper.items WHERE kind = 'tenant' AND status = 'purged'`)
	s.keyPage("t1/again").expect(200, "Not entirely gone", "Dead letters", "file.deleted").without(green)
	for _, file := range []string{"", "copied", "by-id"} {
		s.get(linkTo("bye", file)).expect(200, "Gone", "namespace").without("Not entirely gone", "Not gone yet", "derivative")
	}
	s.keyPage("bye/typo").expect(200, "Unknown", "About tenant bye purged").without(green)
}

func TestPagesClaimNoMoreThanASharedNamespaceWithUniqueKeysShows(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(c *config.Config) {
		c.Retention.Grace = 0
		c.Buckets[0].Namespace = "blobs/"
		c.Buckets[0].UniqueKeys = true
	}).start()
	s.enqueue("file.deleted", `{"tenant_id":"t1","file_id":"a","key":"blobs/never-there","size_bytes":700}`)
	s.publish("tenant.deleted", event{"tenant_id": "t1"})
	s.awaitCount(2, `reaper.items WHERE status = 'purged'`)

	const caveat = "objects there that no event named cannot be checked"
	tenant := s.get(linkTo("t1", "")).expect(200, "Gone", caveat).without("were cleaned")
	s.get(tenant.link("Verify in storage")).expect(200, caveat, "the keys that events named").without("of this tenant")
	s.get(linkTo("t1", "a")).expect(200, "did not look whether it existed", "700 bytes declared")
	s.get("/report").expect(200, "Reclaimed, measured: 0 B", "Reclaimed, declared: 700 B")
}
