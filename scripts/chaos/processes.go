package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/reaper/reaper/consumer/devstack"
	"github.com/reaper/reaper/store/cdn/cdntest"
)

//go:embed reaper.yaml.tmpl
var configTemplate string

type configValues struct {
	Grace, DefaultGrace, OrphanAge time.Duration
	CDNHost, PurgeURL, PurgeToken  string
	Archive                        devstack.S3
	SourcePrefix                   string
	Mapped                         []string
}

// addReaper starts a process that reaches every server through links of its own.
func (s *stack) addReaper(number int) error {
	r := &reaper{links: map[fault][]*link{}}
	var failure error
	via := func(kind fault, target func() string) string {
		l, err := newLink(target)
		if err != nil {
			failure = err
			return ""
		}
		s.stops = append(s.stops, l.close)
		r.links[kind] = append(r.links[kind], l)
		return l.url()
	}
	fixed := func(address string) func() string { return func() string { return address } }

	direct := via(cutPostgres, fixed(s.postgres.URL("postgres")))
	database := direct
	// One process stays direct. So do the released ones, which do not work behind a pooler.
	if s.pooler.Load() != nil && number > 1 {
		database = via(cutPostgres, func() string { return s.pooler.Load().URL("postgres") })
	}
	var servers []string
	for _, node := range s.nodes {
		servers = append(servers, via(cutNATS, fixed(node.URL())))
	}
	first, second := s.stores[media], s.stores[archive]
	// Nothing is inherited, so no setting of the caller's can point a process elsewhere.
	common := []string{
		"REAPER_NATS_URL=" + strings.Join(servers, ","),
		"REAPER_NATS_REPLICAS=3",
		"REAPER_S3_ENDPOINT=" + via(cutStorage, fixed(first.proxy.server.URL)),
		"REAPER_S3_ACCESS_KEY=" + first.AccessKey,
		"REAPER_S3_SECRET_KEY=" + first.SecretKey,
		"REAPER_HTTP_LISTEN=127.0.0.1:0",
		"REAPER_PURGE_LEASE=" + lease.String(),
		"REAPER_RETENTION_ALLOW_SHORT=true",
		"REAPER_RETENTION_UPLOAD_SAFETY=" + safety.String(),
		"REAPER_RETENTION_TRANSCODE_SAFETY=" + safety.String(),
	}
	values := configValues{Grace: grace, DefaultGrace: defaultGrace, OrphanAge: orphanAge,
		CDNHost: cdnHost, PurgeURL: s.cdn.purgeURL, PurgeToken: cdntest.Token,
		SourcePrefix: sourcePrefix, Mapped: mapped,
		Archive: devstack.S3{Endpoint: via(cutStorage, fixed(second.proxy.server.URL)),
			AccessKey: second.AccessKey, SecretKey: second.SecretKey}}
	if failure != nil {
		return failure
	}
	base := filepath.Join(s.dir, fmt.Sprint("reaper", number))
	if err := writeConfig(base+".yaml", values); err != nil {
		return err
	}
	r.currentEnv = slices.Concat(common, []string{"REAPER_DATABASE_URL=" + database, "REAPER_CONFIG=" + base + ".yaml"})
	releasedEnv := slices.Concat(common, []string{"REAPER_DATABASE_URL=" + direct, "REAPER_BUCKETS=" + media})
	r.installed = func() (string, []string) {
		if s.runsReleased.Load() {
			return s.released, releasedEnv
		}
		return s.current, r.currentEnv
	}

	var err error
	if r.log, err = os.Create(base + ".log"); err != nil {
		return err
	}
	s.stops = append(s.stops, func() { _ = r.log.Close() })
	if err := r.start(); err != nil {
		return err
	}
	s.stops = append(s.stops, r.kill)
	s.reapers = append(s.reapers, r)
	return nil
}

func writeConfig(name string, values configValues) error {
	var text strings.Builder
	if err := template.Must(template.New("").Parse(configTemplate)).Execute(&text, values); err != nil {
		return err
	}
	return os.WriteFile(name, []byte(text.String()), 0o600)
}

// upgrade replaces the released processes one by one, so that old and new run side by side under faults.
func (s *stack) upgrade(ctx context.Context) error {
	for _, r := range s.reapers {
		r.busy.Lock()
		err := r.restart()
		r.busy.Unlock()
		if err != nil {
			return err
		}
		pause(ctx, lease)
	}
	s.struck.add(upgrade)
	return s.finishSetup(ctx)
}

// finishSetup installs the triggers, and lets the workload use all that the current program has.
func (s *stack) finishSetup(ctx context.Context) error {
	if _, _, err := s.command(ctx, s.reapers[0], "watch", "--apply"); err != nil {
		return err
	}
	close(s.upToDate)
	return nil
}
