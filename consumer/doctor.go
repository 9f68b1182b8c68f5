package consumer

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/doctor"
	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/store/blob"
)

// doctorRequests is how many requests the doctor has in flight for one bucket.
const doctorRequests = 5

// Doctor examines the deployment and changes nothing. It waits up to timeout for each answer.
func (o *Operator) Doctor(ctx context.Context, timeout time.Duration) (doctor.Report, error) {
	names := stream.NamesFor(o.cfg.NATS)
	d := doctor.Deployment{Config: o.cfg, DB: o.db, App: o.app, Timeout: timeout, Streams: doctor.Streams{
		Connect: func() (*nats.Conn, error) { return Connect(o.cfg.NATS) },
		Find: func(ctx context.Context, js jetstream.JetStream) (map[string][]string, error) {
			return stream.Find(ctx, js, o.cfg.NATS)
		},
		Events: names.Events,
		Internal: map[string]string{
			names.Work:     names.WorkSubject,
			names.Commits:  names.CommitSubject,
			names.Receipts: names.ReceiptPrefix + ">",
		},
		Durables: []string{names.KeepConsumer, names.DeleteConsumer},
		OwnerKey: stream.OwnerKey,
	}}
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
