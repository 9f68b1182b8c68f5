package embedded

import (
	"fmt"

	"github.com/rs/zerolog"
)

// serverLog passes the server's messages on to Reaper's log. It also keeps the
// first fatal one, which is the only way the server says why it did not start.
type serverLog struct {
	log   zerolog.Logger
	fatal chan error
}

func newServerLog(log zerolog.Logger) serverLog {
	return serverLog{log: log.With().Str("from", "embedded NATS").Logger(), fatal: make(chan error, 1)}
}

func (l serverLog) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

func (l serverLog) Errorf(format string, args ...any)  { l.log.Error().Msgf(format, args...) }
func (l serverLog) Warnf(format string, args ...any)   { l.log.Warn().Msgf(format, args...) }
func (l serverLog) Noticef(format string, args ...any) { l.log.Debug().Msgf(format, args...) }

// Debugf and Tracef say nothing, since they would show what clients send.
func (serverLog) Debugf(string, ...any) {}
func (serverLog) Tracef(string, ...any) {}
