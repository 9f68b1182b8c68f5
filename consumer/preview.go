package consumer

import (
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/handlers"
)

// Previewer reads events under the configuration, and needs no server and no credentials.
func Previewer(cfg config.Config) handlers.Previewer {
	var buckets []handlers.Bucket
	for i, rules := range cfg.Layout() {
		buckets = append(buckets, handlers.Bucket{Bucket: rules, NoMultipart: lacksMultipart(cfg.Buckets[i])})
	}
	return handlers.NewPreviewer(settingsOf(cfg), buckets)
}
