package stream

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// BatchEvents is the most events that are fetched at once.
	BatchEvents = 1000
	// batchBytes bounds a batch, unless its first message alone is larger.
	batchBytes = 1_500_000
	// fetchWait is how long a fetch waits for its first message.
	fetchWait = time.Second
	// restWait is how long it waits for messages that were pending, which another process may take first.
	restWait = 50 * time.Millisecond
)

// Fetch waits for one message of any size, and then takes those that were pending
// behind it, up to size messages and batchBytes in all. A single larger request would
// hold a short batch back until it expired, and never get a message above its bound.
func Fetch(from jetstream.Consumer, size int) ([]jetstream.Msg, error) {
	batch, err := collect(from.Fetch(1, jetstream.FetchMaxWait(fetchWait)))
	if err != nil || len(batch) == 0 {
		return batch, err
	}
	first := batch[0]
	meta, err := first.Metadata()
	if err != nil {
		return batch, err
	}
	count := size - 1
	limits := from.CachedInfo().Config
	if limits.MaxRequestBatch > 0 {
		count = min(count, limits.MaxRequestBatch)
	}
	if limits.MaxAckPending > 0 {
		count = min(count, limits.MaxAckPending-1)
	}
	// Messages that wait to be delivered again do not count as pending.
	if meta.NumDelivered == 1 {
		count = int(min(uint64(count), meta.NumPending))
	}
	room := batchBytes - len(first.Data())
	if count == 0 || room <= 0 {
		return batch, nil
	}
	rest, err := collect(from.Fetch(count, jetstream.FetchMaxBytes(room), jetstream.FetchMaxWait(restWait)))
	return append(batch, rest...), err
}

func collect(fetched jetstream.MessageBatch, err error) ([]jetstream.Msg, error) {
	if err != nil {
		return nil, err
	}
	var batch []jetstream.Msg
	for m := range fetched.Messages() {
		batch = append(batch, m)
	}
	return batch, fetched.Error()
}
