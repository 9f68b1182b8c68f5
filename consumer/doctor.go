package consumer

import (
	"context"
	"time"

	"github.com/reaper/reaper/consumer/internal/doctor"
	"github.com/reaper/reaper/store/blob"
)

// doctorRequests is how many requests the doctor has in flight for one bucket.
const doctorRequests = 5

// Doctor examines the deployment and changes nothing. It waits up to timeout for each answer.
func (o *Operator) Doctor(ctx context.Context, timeout time.Duration) (doctor.Report, error) {
	d := doctor.Deployment{Config: o.cfg, DB: o.db, App: o.app, Timeout: timeout}
	for _, settings := range o.cfg.Buckets {
		// With a shared limiter, a bucket that hangs would make the others seem to.
		b, err := openBucket(o.cfg, settings, blob.NewLimiter(doctorRequests))
		if err != nil {
			return doctor.Report{}, err
		}
		d.Stores = append(d.Stores, b.Store)
	}
	report := d.Examine(ctx)
	return report, ctx.Err()
}
