package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/events"
)

// safeReplicas is the fewest that keep a majority when one server is lost.
const safeReplicas = 3

func (d Deployment) stream(ctx context.Context, js jetstream.JetStream, s usedStream) []Finding {
	n := &notes{subject: "stream " + s.name}
	// A stream that does not exist is judged as Reaper would create it.
	cfg, own := s.own, true
	if s.info != nil {
		cfg, own = s.info.Config, s.info.Config.Metadata[stream.OwnerKey] != ""
	}
	d.capture(n, s, own)
	if len(s.events)+len(s.adopted) > 0 {
		d.retention(ctx, n, js, s, cfg)
		d.age(n, cfg, own)
		n.size(cfg)
	}
	if s.info != nil {
		n.writable(s.info, own)
		n.durability(s.info, own, js.Conn().ConnectedClusterName() != "")
	}
	return n.findings
}

// writable fails a stream that takes no more messages, and warns of one that may be behind others.
func (n *notes) writable(info *jetstream.StreamInfo, own bool) {
	mend := "Raise the stream's limits, or lower its max_age."
	if own {
		mend = `Raise nats.max_bytes, or lower nats.max_age, and restart "reaper run".`
	}
	if stream.Full(info) {
		n.fail("room", "It is full, and refuses new messages.", mend)
	}
	if info.Config.Sealed {
		n.fail("room", "It is sealed, and refuses new messages.", "Move its subjects to a new stream.")
	}
	if len(info.Config.Sources) > 0 {
		n.warn("sources",
			"It also copies messages from other streams. A restore or hold counts only once it has arrived here.",
			"Publish restores and holds to this stream, or keep retention.grace well above the copy's lag.")
	}
}

func (d Deployment) capture(n *notes, s usedStream, own bool) {
	list := func(names []string) string {
		if len(d.Config.Sources) == 0 && len(names) == len(events.Subjects()) {
			return "every event subject"
		}
		return strings.Join(names, ", ")
	}
	if len(s.events) > 0 {
		n.ok("subjects", fmt.Sprintf("It captures %s.", list(s.events)))
	}
	switch {
	case s.rival != "":
		n.fail("subjects",
			fmt.Sprintf("Reaper cannot create it, because stream %s captures %s.", s.rival, s.own.Subjects[0]),
			fmt.Sprintf("Narrow the subjects of %s so that they leave out %s.", s.rival,
				events.WithPrefix(d.Config.NATS.Deployment, "reaper.>")))
	case len(s.adopted) > 0 && !own:
		n.fail("subjects", fmt.Sprintf("No stream captures %s, and Reaper will not change this one, "+
			"which it did not create.", list(s.adopted)), "Add those subjects to a stream.")
	case len(s.adopted) > 0 && s.info != nil:
		n.ok("subjects", fmt.Sprintf(`"reaper run" will add %s.`, list(s.adopted)))
	case len(s.adopted) > 0:
		n.ok("subjects", fmt.Sprintf(`It does not exist yet; "reaper run" will create it for %s.`, list(s.adopted)))
	case s.info == nil:
		n.ok("subjects", `It does not exist yet; "reaper run" will create it.`)
	}
}

func (d Deployment) retention(
	ctx context.Context, n *notes, js jetstream.JetStream, s usedStream, cfg jetstream.StreamConfig,
) {
	const mend = "Capture these subjects in a stream with limits retention."
	const noReplay = `drops each event once it is acked, so "reaper replay" cannot bring it back after a restore of ` +
		`the database.`
	switch cfg.Retention {
	case jetstream.LimitsPolicy:
		n.ok("retention", "Events stay after they are acked, so they can be replayed.")
	case jetstream.InterestPolicy:
		n.warn("retention", "An interest stream keeps nothing for Reaper before its first start, and "+noReplay, mend)
	case jetstream.WorkQueuePolicy:
		rivals, err := ask(ctx, d.Timeout, func(ctx context.Context) ([]string, error) {
			return d.rivalConsumers(ctx, js, s)
		})
		if len(rivals) > 0 {
			n.fail("retention", fmt.Sprintf("A work queue allows one consumer for each subject, "+
				"and Reaper's are taken by %s.", strings.Join(rivals, ", ")), mend)
			return
		}
		n.warn("retention", "A work queue "+noReplay, mend)
		if err != nil {
			n.warn("retention", fmt.Sprintf("Cannot tell whether another consumer has taken Reaper's subjects: %v.",
				withRefusal(js.Conn(), err)),
				"Let the user publish to $JS.API.CONSUMER.LIST."+s.name+".")
		}
	}
}

// rivalConsumers names the consumers, other than Reaper's, that read any of its subjects.
func (d Deployment) rivalConsumers(ctx context.Context, js jetstream.JetStream, s usedStream) ([]string, error) {
	found, err := js.Stream(ctx, s.name)
	if err != nil {
		return nil, err
	}
	subjects := s.events
	takes := func(filter string) bool {
		return filter != "" && slices.ContainsFunc(subjects, func(subject string) bool {
			return server.SubjectsCollide(filter, subject)
		})
	}
	var rivals []string
	consumers := found.ListConsumers(ctx)
	for c := range consumers.Info() {
		one, many := c.Config.FilterSubject, c.Config.FilterSubjects
		if !slices.Contains(s.durables, c.Name) &&
			(one == "" && len(many) == 0 || takes(one) || slices.ContainsFunc(many, takes)) {
			rivals = append(rivals, c.Name)
		}
	}
	return rivals, consumers.Err()
}

func (d Deployment) age(n *notes, cfg jetstream.StreamConfig, own bool) {
	setting, kept := "the stream's max_age", "Events never expire"
	if own {
		setting = "nats.max_age"
	}
	if cfg.MaxAge > 0 {
		kept = "Events expire after " + span(cfg.MaxAge)
	}
	switch r := d.Config.Retention; {
	case cfg.MaxAge > 0 && cfg.MaxAge < r.Grace:
		n.warn("max_age", fmt.Sprintf("%s, sooner than retention.grace (%s): a restore can be lost, "+
			"in an outage or with the database, while its deletion still waits.", kept, span(r.Grace)),
			fmt.Sprintf("Raise %s above the grace period and the age of your oldest database backup.", setting))
	case cfg.Retention == jetstream.LimitsPolicy && r.History > 0 && (cfg.MaxAge == 0 || cfg.MaxAge > r.History):
		n.warn("max_age", fmt.Sprintf("%s, so they outlive retention.history (%s): "+
			"one that is published again after that long counts as new.", kept, span(r.History)),
			fmt.Sprintf("Keep retention.history longer than %s, or set it to 0s.", setting))
	default:
		n.ok("max_age", kept+", which suits retention.grace and retention.history.")
	}
}

func (n *notes) size(cfg jetstream.StreamConfig) {
	var limits []string
	if cfg.MaxBytes > 0 {
		limits = append(limits, humanize.IBytes(uint64(cfg.MaxBytes)))
	}
	if cfg.MaxMsgs > 0 {
		limits = append(limits, english.Plural(int(cfg.MaxMsgs), "message", ""))
	}
	if cfg.MaxMsgsPerSubject > 0 {
		limits = append(limits, english.Plural(int(cfg.MaxMsgsPerSubject), "message", "")+" a subject")
	}
	const mend = "Remove the limit and let max_age bound the stream, or make sure that it holds more than a grace " +
		"period of events."
	switch most := "It holds at most " + strings.Join(limits, " or "); {
	case len(limits) == 0:
		n.ok("max_size", "It has no limit on bytes or messages.")
	case cfg.Discard == jetstream.DiscardOld || cfg.MaxMsgsPerSubject > 0 && !cfg.DiscardNewPerSubject:
		n.warn("max_size",
			most+", and then drops the oldest events, even unread ones or those within their grace period.", mend)
	default:
		n.warn("max_size", most+", and then refuses new events, restores and holds included.", mend)
	}
}

func (n *notes) durability(info *jetstream.StreamInfo, own, clustered bool) {
	if info.Config.Storage == jetstream.MemoryStorage {
		n.warn("storage", "It is kept in memory, so its messages are lost when its servers restart.",
			"Create the stream again with file storage.")
	} else {
		n.ok("storage", "It is kept on disk.")
	}
	if !clustered || info.Cluster == nil {
		return
	}
	var offline []string
	for _, peer := range info.Cluster.Replicas {
		if peer.Offline {
			offline = append(offline, peer.Name)
		}
	}
	mend := "Give the stream 3 replicas, on as many servers."
	if own {
		mend = `Set nats.replicas to 3, with as many servers, and restart "reaper run".`
	}
	switch replicas := english.Plural(info.Config.Replicas, "replica", ""); {
	case info.Cluster.Leader == "":
		n.fail("replicas", "It has no leader, so it stores nothing.", "Bring a majority of its servers back.")
	case len(offline) > 0:
		n.warn("replicas", fmt.Sprintf("It has %s, but these servers are offline: %s.", replicas,
			strings.Join(offline, ", ")), "Bring them back.")
	case info.Config.Replicas < safeReplicas:
		n.warn("replicas", fmt.Sprintf("It has %s in a cluster, so the loss of one server can stop it.", replicas), mend)
	default:
		n.ok("replicas", fmt.Sprintf("It has %s, all online.", replicas))
	}
}
