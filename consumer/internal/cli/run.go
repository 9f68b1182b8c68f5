package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/consumer/internal/console"
	"github.com/reaper/reaper/consumer/internal/embedded"
)

func (a *app) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run the service",
		Long: `Run the service. It waits for NATS, Postgres and storage, migrates the schema, sets up its
streams and consumes events. The first SIGINT or SIGTERM drains; the second exits at once.

"reaper help settings" lists the settings.`,
		Example: `  reaper run --config reaper.yaml
  REAPER_DATABASE_URL=postgres://reaper@db/app REAPER_BUCKETS=media reaper run --retention.grace 30d`,
		Args: cobra.NoArgs,
		RunE: a.configured(config.NeedDatabase|config.NeedBuckets, a.run),
	}
}

func (a *app) run(ctx context.Context, _ []string) error {
	service, err := consumer.New(a.cfg, a.log)
	if err != nil {
		return misuse(err)
	}
	if a.cfg.NATS.EmbeddedDir != "" {
		jetStream, err := a.hostJetStream()
		if err != nil {
			return err
		}
		defer jetStream.Stop()
	}
	listener, err := a.listen()
	if err != nil {
		return err
	}
	return a.serve(ctx, service, listener)
}

func (a *app) hostJetStream() (*embedded.Server, error) {
	jetStream, err := embedded.Start(a.cfg.NATS, a.log)
	if err == nil {
		return jetStream, nil
	}
	err = fmt.Errorf("nats.embedded_dir: %w", err)
	if errors.Is(err, embedded.ErrInUse) {
		return nil, misuse(err)
	}
	return nil, err
}

func (a *app) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", a.cfg.HTTP.Listen)
	if err != nil {
		return nil, fmt.Errorf("http.listen: %w; choose another address with --http.listen", err)
	}
	return listener, nil
}

// routes leaves open what probes and scrapers ask for. The console guards the rest.
func (a *app) routes(service *consumer.Service, addr net.Addr) http.Handler {
	mux := http.NewServeMux()
	probes := service.Handler()
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		mux.Handle(path, probes)
	}
	mux.Handle("/", console.New(service.Reports(), a.cfg, addr, a.log))
	return mux
}

// serve answers HTTP from before the service starts until after it has drained.
func (a *app) serve(ctx context.Context, service *consumer.Service, listener net.Listener) error {
	server := &http.Server{
		Handler:           a.routes(service, listener.Addr()),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		IdleTimeout:       time.Minute,
	}
	a.log.Info().Str("version", buildInfo().Version).Stringer("listen", listener.Addr()).Msg("starting")
	stopWatching := context.AfterFunc(ctx, func() { a.log.Info().Msg("draining; a second signal exits at once") })
	defer stopWatching()

	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve http.listen: %w", err)
		}
		return nil
	})
	tasks.Go(func() error {
		defer server.Close()
		return service.Run(ctx)
	})
	return tasks.Wait()
}
