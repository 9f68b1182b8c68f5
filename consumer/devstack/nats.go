package devstack

import (
	"fmt"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// NATS is a JetStream server, inside this process unless StartNATSProgram started it.
type NATS struct {
	options *server.Options
	server  *server.Server
	program string
	child   *process
}

// NATSOption changes the server's options, to add authentication or TLS, say.
type NATSOption func(*server.Options)

// NATSPort listens on port in place of a free one.
func NATSPort(port int) NATSOption {
	return func(o *server.Options) { o.Port = port }
}

// StartNATS starts a server that keeps its streams in dir.
func StartNATS(dir string, options ...NATSOption) (*NATS, error) {
	n := &NATS{options: &server.Options{Host: loopback, JetStream: true, StoreDir: dir, NoSigs: true}}
	for _, option := range options {
		option(n.options)
	}
	var err error
	if n.options.Port, err = choosePort(n.options.Port); err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	if err := n.Start(); err != nil {
		return nil, err
	}
	return n, nil
}

// Start brings a stopped server back on the same port, with its streams.
func (n *NATS) Start() error {
	if n.program != "" {
		return n.startProgram()
	}
	if n.server != nil {
		return nil
	}
	s, err := server.NewServer(n.options.Clone())
	if err == nil {
		err = runNATS(s)
	}
	if err != nil {
		return fmt.Errorf("start NATS in %s: %w", n.options.StoreDir, err)
	}
	n.server = s
	return nil
}

func runNATS(s *server.Server) error {
	fatal := make(fatalLog, 1)
	s.SetLogger(fatal, false, false)
	s.Start()
	var err error
	for deadline := time.Now().Add(startTimeout); err == nil; {
		select {
		case err = <-fatal:
		default:
			if s.ReadyForConnections(pollInterval) {
				return nil
			}
			if time.Now().After(deadline) {
				err = fmt.Errorf("not ready after %s", startTimeout)
			}
		}
	}
	s.Shutdown()
	return err
}

// Stop shuts the server down. Stopping a stopped server does nothing.
func (n *NATS) Stop() {
	n.child.stop(syscall.SIGINT)
	if n.server == nil {
		return
	}
	n.server.Shutdown()
	n.server.WaitForShutdown()
	n.server = nil
}

// URL is where clients connect.
func (n *NATS) URL() string { return "nats://" + address(n.options.Port) }

// fatalLog keeps the first fatal message, which is the only way the server
// says why it did not start.
type fatalLog chan error

func (l fatalLog) Fatalf(format string, args ...any) {
	select {
	case l <- fmt.Errorf(format, args...):
	default:
	}
}

func (fatalLog) Errorf(string, ...any)  {}
func (fatalLog) Warnf(string, ...any)   {}
func (fatalLog) Noticef(string, ...any) {}
func (fatalLog) Debugf(string, ...any)  {}
func (fatalLog) Tracef(string, ...any)  {}
