package e2e

import (
	"net/http"
	"testing"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/events"
)

func TestOrdersWorkThroughEnqueueAndOutliveTheDatabase(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.bucket.Put("t1/early", "t1/back", "t1/copied", "t1/stuck")
	tick()
	w.publish("file.deleted", `"id":"d1","file_id":"early","key":"t1/early","grace":"1h"`)
	w.publish("object.superseded", `"id":"d2","key":"t1/back","grace":"1h"`)
	w.publish("file.deleted", `"id":"d3","file_id":"copied","key":"t1/copied","grace":"1h"`)
	w.awaitRows("3", `SELECT count(*) FROM reaper.cleanups`)
	tick()
	w.bucket.Put("t1/copied")
	tick()

	order := func(subject, fields string, args ...any) {
		w.db.MustExec(`SELECT reaper.enqueue($1, $2)`, subject, string(body(fields, args...)))
	}
	order("object.restored", `"key":"t1/back"`)
	order("cleanup.expedited", `"kind":"object","name":"%s/t1/back","deletion":"d2"`, w.bucket.Name)
	order("cleanup.expedited", `"kind":"file","name":"early","deletion":"d1"`)
	order("cleanup.expedited", `"kind":"file","name":"copied","deletion":"d3"`)
	w.wantKept(w.receipt("file.purged", "copied"), "t1/copied rewritten")
	order("cleanup.expedited", `"kind":"file","name":"copied","deletion":"d3","written_before":%s`, stamp(0))
	w.drained()
	w.idle()
	w.wantKeys("t1/back", "t1/stuck")

	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if isDelete(r) {
			http.Error(rw, "", http.StatusForbidden)
			return
		}
		next.ServeHTTP(rw, r)
	})
	w.publish("file.deleted", `"file_id":"stuck","key":"t1/stuck","project_id":"p"`)
	w.awaitWait("stuck", "storage_error")
	order("cleanup.abandoned", `"kind":"file","name":"stuck","note":"no access"`)
	if r := w.receipt(events.ReceiptCleanupAbandoned, "stuck"); r.Reason != "no access" || r.Key != "t1/stuck" {
		t.Errorf("the receipt is %+v", r)
	}
	w.inject(nil)
	w.publish("project.deleted", `"project_id":"p"`)
	w.wantKept(w.receipt("project.purged", ""), "t1/stuck abandoned")
	w.idle()
	w.want("purging", statusOf, "stuck")

	w.loseSchema(p)
	w.start()
	w.replay(consumer.ReplayOptions{})
	w.want("copied purged; early purged", `SELECT file_id, status FROM reaper.file_status WHERE status = 'purged' ORDER BY 1`)
	w.want("0", `SELECT count(*) FROM reaper.cleanups c JOIN reaper.items i ON i.id = item_id WHERE i.name <> 'stuck'`)
	w.wantKeys("t1/back", "t1/stuck")
}
