package e2e

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// order acts on all of tenant t1, and also returns the size of the largest batch.
func (w *world) order(order handlers.Order, timeout time.Duration) (counts consumer.Counts, largest int, err error) {
	options := consumer.OrderOptions{Order: order, Selector: store.Selector{Tenant: "t1"}, Timeout: timeout}
	counts, err = w.operator().Order(w.t.Context(), options, func(steps []handlers.OrderStep) error {
		largest = max(largest, len(steps))
		return nil
	})
	return counts, largest, err
}

func TestARestoreGoesInBatchesAndCountsWithoutAService(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	const files = 1100
	w.publishMany(files, "file.deleted", `"file_id":%[1]d,"key":"t1/%[1]d","grace":"1h"`)
	w.publish("file.created", `"file_id":"shared","key":"t1/shared"`)
	w.publish("share.created", `"file_id":"shared","share_id":"s"`)
	w.publish("file.deleted", `"file_id":"shared","grace":"1h"`)
	w.applied()
	p.stop()

	counts, largest, err := w.order(handlers.Order{Verb: handlers.VerbRestore, Shares: true}, 0)
	w.must(err)
	if !maps.Equal(counts, consumer.Counts{handlers.StepPending: files + 1}) || largest >= files {
		t.Fatalf("got %v, in batches of up to %d", counts, largest)
	}
	w.start()
	w.idle()
	w.want("active", `SELECT DISTINCT status FROM reaper.file_status`)
	w.want("s", `SELECT share_id FROM reaper.live_shares`)
}

func TestPurgeNamesTheGrantThatTheReleasedPermissionsLack(t *testing.T) {
	c := newConfined(t, true)
	c.start()
	c.publish("file.deleted", `"file_id":"a","key":"t1/a","grace":"1h"`)
	c.applied()
	c.refusals.expect()
	_, _, err := c.order(handlers.Order{Verb: handlers.VerbPurge}, time.Minute)
	if err == nil || !strings.Contains(err.Error(), `"cleanup.*"`) {
		t.Errorf("got %v", err)
	}
	counts, _, err := c.order(handlers.Order{Verb: handlers.VerbRestore}, time.Minute)
	if c.must(err); counts[handlers.StepRestored] != 1 {
		t.Errorf("a restore needs no new grant, but got %v", counts)
	}
}
