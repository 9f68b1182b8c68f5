package stream

import (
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

// NamesFor is the one source of a deployment's names. No setting changes them yet.
func NamesFor(config.NATS) Names {
	return Names{
		Events:         "REAPER_EVENTS",
		Work:           "REAPER_WORK",
		WorkSubjects:   "reaper.cleanup.>",
		WorkSubject:    "reaper.cleanup.batch",
		Receipts:       "REAPER_DONE",
		ReceiptPrefix:  events.ReceiptPrefix,
		Commits:        "REAPER_WITNESS",
		CommitSubject:  "reaper.witness",
		KeepConsumer:   "reaper-keep",
		DeleteConsumer: "reaper-delete",
		PurgeConsumer:  "reaper-purge",
	}
}
