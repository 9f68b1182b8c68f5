package consumer

import (
	"context"

	"github.com/reaper/reaper/consumer/internal/telemetry"
)

// gauges reads the status for a scrape, with whichever of Postgres and NATS answers.
func (s *Service) gauges(ctx context.Context) telemetry.Status {
	status, err := s.Reports().Status(ctx)
	read := telemetry.Status{NATS: status.NATSError == ""}
	for _, lag := range status.Consumers {
		read.Consumers = append(read.Consumers, telemetry.Lag(lag))
	}
	if err != nil {
		s.log.Warn().Err(err).Msg("the database did not answer a scrape; its gauges are left out")
		return read
	}
	read.Database = &telemetry.Database{At: status.At, Waiting: status.Waiting, Kept: status.Kept,
		Backlogs: status.Backlogs, Paused: status.Paused, Gaps: len(status.Gaps), CDN: status.CDN}
	return read
}
