package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/config"
)

// Lag is how far one durable consumer is behind its stream.
type Lag struct {
	Stream   string `json:"stream"`
	Consumer string `json:"consumer"`
	// Pending messages are not yet delivered; Unacked ones are in a process's hands.
	Pending uint64 `json:"pending"`
	Unacked int    `json:"unacked"`
}

// Lags creates nothing: a consumer that no service has set up yet is left out.
func Lags(ctx context.Context, js jetstream.JetStream, cfg config.NATS, sources []config.Source) ([]Lag, error) {
	names := NamesFor(cfg)
	byStream, err := FindRoutes(ctx, js, cfg, sources)
	if err != nil {
		return nil, err
	}
	var wanted, lags []Lag
	adopt(byStream, names.Events)
	for _, stream := range slices.Sorted(maps.Keys(byStream)) {
		wanted = append(wanted,
			Lag{Stream: stream, Consumer: names.KeepConsumer},
			Lag{Stream: stream, Consumer: names.DeleteConsumer})
	}
	for _, lag := range append(wanted, Lag{Stream: names.Work, Consumer: names.PurgeConsumer}) {
		c, err := js.Consumer(ctx, lag.Stream, lag.Consumer)
		if errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("consumer %s on stream %s: %w", lag.Consumer, lag.Stream, err)
		}
		lag.Pending, lag.Unacked = c.CachedInfo().NumPending, c.CachedInfo().NumAckPending
		lags = append(lags, lag)
	}
	return lags, nil
}
