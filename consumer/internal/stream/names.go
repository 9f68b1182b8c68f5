package stream

import (
	"strings"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/events"
)

// OwnerKey, in a stream's metadata, marks the streams that Reaper created and may change.
const OwnerKey = "reaper.owner"

// Names are what one deployment calls its streams, subjects and consumers.
type Names struct {
	// Events captures the events that no stream of the application does.
	Events string
	// Work is the queue of cleanup messages. It captures WorkSubjects; the relay sends to WorkSubject.
	Work, WorkSubjects, WorkSubject string
	// Receipts captures every subject under ReceiptPrefix.
	Receipts, ReceiptPrefix string
	// Commits holds the latest commit token, which the stored names call a witness.
	Commits, CommitSubject string
	// KeepConsumer reads the events that protect data, DeleteConsumer the others, and PurgeConsumer reads Work.
	KeepConsumer, DeleteConsumer, PurgeConsumer string
}

// NamesFor is the one source of a deployment's names. A nats.deployment goes before each.
func NamesFor(cfg config.NATS) Names {
	var stream, subject, consumer string
	if name := cfg.Deployment; name != "" {
		stream, subject, consumer = strings.ToUpper(name)+"_", name+".", name+"-"
	}
	return Names{
		Events:         stream + "REAPER_EVENTS",
		Work:           stream + "REAPER_WORK",
		WorkSubjects:   subject + "reaper.cleanup.>",
		WorkSubject:    subject + "reaper.cleanup.batch",
		Receipts:       events.ReceiptStream(cfg.Deployment),
		ReceiptPrefix:  events.ReceiptSubject(cfg.Deployment, ""),
		Commits:        stream + "REAPER_WITNESS",
		CommitSubject:  subject + "reaper.witness",
		KeepConsumer:   consumer + "reaper-keep",
		DeleteConsumer: consumer + "reaper-delete",
		PurgeConsumer:  consumer + "reaper-purge",
	}
}

// deploymentOf returns the deployment that would give one of its streams this name, if any would.
func deploymentOf(stream string) (string, bool) {
	before, _, _ := strings.Cut(stream, "_")
	for _, deployment := range []string{"", strings.ToLower(before)} {
		n := NamesFor(config.NATS{Deployment: deployment})
		if stream == n.Events || stream == n.Work || stream == n.Receipts || stream == n.Commits {
			return deployment, true
		}
	}
	return "", false
}
