package e2e

import (
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
)

func TestAFileIsPurgedOnSeaweedFS(t *testing.T) {
	w := newWorld(t, stacktest.OnSeaweedFS)
	w.start()
	w.bucket.Put("t1/a", "t1/b")
	// SeaweedFS gives write times in whole seconds, and doubt would keep the object.
	written := time.Now().Truncate(time.Second)
	w.await("the next second", func() bool { return time.Since(written) > time.Second })
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.wantKept(w.receipt("file.purged", "a"))
	w.wantKeys("t1/b")
}
