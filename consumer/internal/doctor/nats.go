package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/reaper/reaper/consumer/internal/stream"
)

// usedStream is one that Reaper uses or would create.
type usedStream struct {
	name string
	// own is how Reaper would create it.
	own jetstream.StreamConfig
	// durables are the consumers that Reaper needs on it.
	durables []string
	// info is nil if it does not exist.
	info  *jetstream.StreamInfo
	clock reading
	// events are the subjects of events and sources that it captures, and adopted those that Reaper would add to it.
	events, adopted []string
	// rival is another stream that has taken the subjects of an internal one.
	rival string
}

func (d Deployment) nats(ctx context.Context) ([]Finding, reading) {
	n := &notes{subject: "nats"}
	session, end := context.WithCancel(ctx)
	defer end()
	js, err := ask(ctx, d.Timeout, func(context.Context) (jetstream.JetStream, error) {
		nc, err := stream.Connect(d.Config.NATS)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(session, nc.Close)
		return stream.JetStream(nc, d.Config.NATS)
	})
	if err != nil {
		n.fail("connection", fmt.Sprintf("NATS cannot be used: %v.", err),
			"Check that the server runs, nats.url, and the credentials and TLS settings under nats.")
		return n.findings, reading{}
	}
	nc := js.Conn()
	var major, minor int
	version := nc.ConnectedServerVersion()
	_, parseErr := fmt.Sscanf(version, "%d.%d", &major, &minor)
	if parseErr == nil && slices.Compare([]int{major, minor}, []int{2, 10}) < 0 {
		n.fail("connection", fmt.Sprintf("NATS %s is too old for a consumer with several subjects.", version),
			"Upgrade to NATS 2.10 or later.")
		return n.findings, reading{}
	}
	n.ok("connection", fmt.Sprintf("NATS %s answers.", version))

	var account answer[*jetstream.AccountInfo]
	account.value, account.err = ask(ctx, d.Timeout, js.AccountInfo)
	if errors.Is(account.err, jetstream.ErrJetStreamNotEnabled) ||
		errors.Is(account.err, jetstream.ErrJetStreamNotEnabledForAccount) {
		n.fail("jetstream", "JetStream is not enabled for this account.",
			"Start the server with --jetstream, enable JetStream for the account, and check nats.domain.")
		return n.findings, reading{}
	}
	account.err = withRefusal(nc, account.err)
	binding := stream.New(js, d.DB, d.Config, zerolog.Nop())
	_, conflict := ask(ctx, d.Timeout, binding.Check)
	if c, ok := errors.AsType[stream.Conflict](conflict); ok {
		n.fail("conflict", c.Cause, c.Mend)
		return n.findings, reading{}
	}
	streams, err := ask(ctx, d.Timeout, func(ctx context.Context) ([]usedStream, error) {
		return d.survey(ctx, js, binding)
	})
	if err != nil {
		n.fail("jetstream", fmt.Sprintf("The streams cannot be looked up: %v.", withRefusal(nc, err)),
			"Check that JetStream has a leader, and that the user may publish to $JS.API.STREAM.NAMES and "+
				"$JS.API.STREAM.INFO.* and subscribe to _INBOX.>.")
		return n.findings, reading{}
	}
	if conflict != nil {
		n.warn("conflict", fmt.Sprintf("Cannot tell whether the streams are another deployment's: %v.", conflict),
			"Mend the other findings, and run this again.")
	} else {
		d.copies(ctx, n, binding, streams)
	}
	d.account(n, account, streams)
	d.permissions(ctx, n, js, streams)
	d.cluster(n, nc, streams)
	findings := n.findings
	for _, s := range streams {
		findings = append(findings, d.stream(ctx, js, s)...)
	}
	return findings, farthestClock(streams)
}

// withRefusal names the permission behind a timeout: NATS does not answer a request that it forbids.
func withRefusal(nc *nats.Conn, err error) error {
	if last := nc.LastError(); errors.Is(err, errSilent) && errors.Is(last, nats.ErrPermissionViolation) {
		return last
	}
	return err
}

// survey returns the streams of events, and then the internal ones.
func (d Deployment) survey(ctx context.Context, js jetstream.JetStream, binding *stream.Binding) ([]usedStream, error) {
	byStream, err := stream.FindRoutes(ctx, js, d.Config.NATS, d.Config.Sources)
	if err != nil {
		return nil, err
	}
	names := binding.Names
	adopted := byStream[""]
	delete(byStream, "")
	if len(adopted) > 0 && byStream[names.Events] == nil {
		byStream[names.Events] = nil
	}
	var streams []usedStream
	for _, name := range append(slices.Sorted(maps.Keys(byStream)), names.Receipts, names.Commits, names.Work) {
		s := usedStream{name: name, own: binding.OwnConfig(name), events: byStream[name].Subjects()}
		routes := byStream[name]
		switch name {
		case names.Events:
			routes = slices.Concat(routes, adopted)
			s.adopted = adopted.Subjects()
		case names.Work:
			s.durables = []string{names.PurgeConsumer}
		}
		s.durables = append(s.durables, routes.Durables(names)...)
		began := time.Now()
		found, err := js.Stream(ctx, name)
		if err == nil {
			s.info = found.CachedInfo()
			// FindRoutes does not say which sources Reaper's own stream has already.
			missing := stream.Uncovered(s.info.Config.Subjects, s.adopted)
			s.events = append(s.events, stream.Uncovered(missing, s.adopted)...)
			s.adopted = missing
			s.clock = readingOf("NATS", s.info.TimeStamp, began, 0)
		} else if len(s.own.Subjects) > 0 && errors.Is(err, jetstream.ErrStreamNotFound) {
			s.rival, err = js.StreamNameBySubject(ctx, s.own.Subjects[0])
		}
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, fmt.Errorf("stream %s: %w", name, err)
		}
		streams = append(streams, s)
	}
	return streams, nil
}

// farthestClock is the worst among the streams' leaders, each of which stamps its own messages.
func farthestClock(streams []usedStream) reading {
	worst := reading{name: "NATS", unknown: "only a stream tells the time, and none exists yet",
		mend: `Run "reaper doctor" again once "reaper run" has started.`}
	for _, s := range streams {
		if s.info != nil &&
			(worst.unknown != "" || s.clock.offset.Abs()-s.clock.margin > worst.offset.Abs()-worst.margin) {
			worst = s.clock
		}
	}
	return worst
}

// cluster compares nats.replicas with the servers that a client can know of, which need not be all.
func (d Deployment) cluster(n *notes, nc *nats.Conn, streams []usedStream) {
	want, servers := d.Config.NATS.Replicas, len(nc.Servers())
	for _, s := range streams {
		if s.info != nil {
			servers = max(servers, s.info.Config.Replicas)
		}
	}
	switch alone := nc.ConnectedClusterName() == ""; {
	case alone && want > 1:
		n.fail("replicas", fmt.Sprintf("nats.replicas is %d, but the server is in no cluster, "+
			"so Reaper cannot set up its streams.", want), "Set nats.replicas to 1, or use a cluster.")
	case alone:
		n.ok("replicas", "The server is in no cluster, so its disk holds the only copy of each event.")
	case want > servers:
		n.warn("replicas", fmt.Sprintf("nats.replicas is %d, but the cluster shows only %s. If it has no more, "+
			"Reaper cannot set up its streams.", want, english.Plural(servers, "server", "")),
			"Lower nats.replicas, or add servers.")
	case want < safeReplicas && servers >= safeReplicas:
		n.warn("replicas", fmt.Sprintf("nats.replicas is %d in a cluster of %d, so the loss of one server can stop "+
			"Reaper.", want, servers), "Set nats.replicas to 3.")
	default:
		n.ok("replicas",
			fmt.Sprintf("nats.replicas is %d, and the cluster shows %s.", want, english.Plural(servers, "server", "")))
	}
}
