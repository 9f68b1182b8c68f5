package stream

import (
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/reaper/reaper/consumer/internal/config"
)

const (
	reconnectWait = 500 * time.Millisecond
	pingInterval  = 5 * time.Second
)

// Connect fails at once if NATS is down. The connection then outlasts any outage.
func Connect(cfg config.NATS) (*nats.Conn, error) {
	options := []nats.Option{nats.Name("reaper"), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(reconnectWait), nats.PingInterval(pingInterval),
		// Every loop sees its own errors; the default handler would print to standard error.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})}
	if cfg.Deployment != "" {
		// Messages are delivered to inboxes, so permissions can keep deployments apart only if theirs differ.
		options = append(options, nats.CustomInboxPrefix(nats.InboxPrefix+cfg.Deployment))
	}
	if cfg.Creds != "" {
		options = append(options, nats.UserCredentials(cfg.Creds))
	}
	if cfg.User != "" {
		options = append(options, nats.UserInfo(cfg.User, cfg.Password))
	}
	if cfg.Token != "" {
		options = append(options, nats.Token(cfg.Token))
	}
	if cfg.TLS.CA != "" {
		options = append(options, nats.RootCAs(cfg.TLS.CA))
	}
	if cfg.TLS.Cert != "" {
		options = append(options, nats.ClientCert(cfg.TLS.Cert, cfg.TLS.Key))
	}
	nc, err := nats.Connect(cfg.URL, options...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS (nats.url): %w", err)
	}
	return nc, nil
}
