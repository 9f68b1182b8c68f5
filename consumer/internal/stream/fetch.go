package stream

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// BatchEvents is the most events that are fetched at once.
	BatchEvents = 1000
	// fetchWait is how long a fetch waits for its first message.
	fetchWait = time.Second
)

// Fetch waits for one message and then takes what else is there. A single
// larger request would hold a short batch back until it expired.
func Fetch(from jetstream.Consumer, size int) ([]jetstream.Msg, error) {
	var batch []jetstream.Msg
	take := func(b jetstream.MessageBatch, err error) error {
		if err != nil {
			return err
		}
		for m := range b.Messages() {
			batch = append(batch, m)
		}
		return b.Error()
	}
	err := take(from.Fetch(1, jetstream.FetchMaxWait(fetchWait)))
	if err == nil && len(batch) == 1 && size > 1 {
		err = take(from.FetchNoWait(size - 1))
	}
	return batch, err
}
