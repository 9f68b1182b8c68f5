// Package embedded hosts JetStream inside `reaper run`, for an application that has
// only Postgres. Of the project it imports only config.
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/reaper/reaper/consumer/internal/config"
)

// ErrInUse refuses a second server on one folder, as the two would corrupt its streams.
var ErrInUse = errors.New("another reaper runs on this folder; stop it, or move to a NATS server to run several")

// Server is a running JetStream server.
type Server struct {
	nats *server.Server
	lock *flock.Flock
}

// Start listens at nats.url, and keeps the streams in nats.embedded_dir.
func Start(cfg config.NATS, log zerolog.Logger) (*Server, error) {
	if err := os.MkdirAll(cfg.EmbeddedDir, 0o700); err != nil {
		return nil, err
	}
	// The system releases the lock when the process ends, however it ends.
	lock := flock.New(filepath.Join(cfg.EmbeddedDir, "reaper.lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, ErrInUse
	}
	nats, err := serve(cfg, log)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return &Server{nats: nats, lock: lock}, nil
}

func serve(cfg config.NATS, log zerolog.Logger) (*server.Server, error) {
	address := cfg.EmbeddedURL()
	port, err := strconv.Atoi(cmp.Or(address.Port(), strconv.Itoa(server.DEFAULT_PORT)))
	if err != nil {
		return nil, fmt.Errorf("the port of nats.url: %w", err)
	}
	nats, err := server.NewServer(&server.Options{
		Host: address.Hostname(), Port: port, NoSigs: true,
		Username: cfg.User, Password: cfg.Password, Authorization: cfg.Token,
		JetStream: true, JetStreamDomain: cfg.Domain, StoreDir: cfg.EmbeddedDir,
		// There is no replica, so an event must be on the disk before it is acked.
		SyncAlways: true,
	})
	if err != nil {
		return nil, err
	}
	messages := newServerLog(log)
	nats.SetLogger(messages, false, false)
	nats.Start()
	for !nats.ReadyForConnections(50 * time.Millisecond) {
		select {
		case err := <-messages.fatal:
			nats.Shutdown()
			return nil, err
		default:
		}
	}
	return nats, nil
}

// Stop shuts the server down, and frees the folder.
func (s *Server) Stop() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	_ = s.lock.Unlock() // The end of the process frees it too.
}
