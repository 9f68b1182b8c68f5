package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// createdKey, in a stream's metadata, keeps the time of its creation. A single server of NATS 2.10
	// or 2.12 reports another time after a restart, an update and a restart, as if it were a new stream.
	createdKey = "reaper.created"
	// limitedKey marks a max_bytes that came from nats.max_bytes. One that was set by hand outlasts a setting of 0.
	limitedKey = "reaper.limited"

	// An account reserves a stream's max_bytes, so the two that hold only a few messages ask for little.
	workBytes, commitsBytes = 8 << 20, 1 << 20

	errCodeMaxBytesRequired jetstream.ErrorCode = 10113
)

// OwnConfig returns one of the deployment's streams as Reaper creates it. Events is without its subjects.
func (b *Binding) OwnConfig(name string) jetstream.StreamConfig {
	cfg := jetstream.StreamConfig{Name: name, Metadata: map[string]string{OwnerKey: "reaper"}}
	switch name {
	case b.Names.Work:
		cfg.Subjects, cfg.Retention = []string{b.Names.WorkSubjects}, jetstream.WorkQueuePolicy
	case b.Names.Commits:
		cfg.Subjects, cfg.MaxMsgs = []string{b.Names.CommitSubject}, 1
	case b.Names.Receipts:
		cfg.Subjects = []string{b.Names.ReceiptPrefix + ">"}
	}
	return b.withSettings(cfg)
}

// withSettings applies nats.replicas, nats.max_age and nats.max_bytes.
func (b *Binding) withSettings(cfg jetstream.StreamConfig) jetstream.StreamConfig {
	cfg.Replicas, cfg.Metadata = b.cfg.Replicas, maps.Clone(cfg.Metadata)
	// A full stream refuses the new message, and its publisher learns of that. Dropping an old one tells nobody.
	limit, discard := int64(b.cfg.MaxBytes), jetstream.DiscardNew
	switch cfg.Name {
	case b.Names.Work:
		limit = min(limit, workBytes)
	case b.Names.Commits:
		limit, discard = min(limit, commitsBytes), jetstream.DiscardOld
	default:
		cfg.MaxAge = b.cfg.MaxAge
		if cfg.MaxAge > 0 {
			cfg.Duplicates = min(cfg.Duplicates, cfg.MaxAge)
		}
	}
	if limit > 0 {
		cfg.MaxBytes, cfg.Discard, cfg.Metadata[limitedKey] = limit, discard, "true"
	} else if cfg.Metadata[limitedKey] != "" {
		cfg.MaxBytes = -1
		delete(cfg.Metadata, limitedKey)
	}
	return cfg
}

// ensureStream creates a stream unless it exists.
func (b *Binding) ensureStream(ctx context.Context, want jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := b.js.Stream(ctx, want.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.js.CreateStream(ctx, want)
	}
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		// Another process has just created and changed it.
		stream, err = b.js.Stream(ctx, want.Name)
	}
	if errors.Is(err, &jetstream.APIError{ErrorCode: errCodeMaxBytesRequired}) {
		return nil,
			Conflict{Cause: "The account requires max_bytes on stream " + want.Name + ".", Mend: "Set nats.max_bytes."}
	} else if err != nil {
		return nil, fmt.Errorf("stream %s: %w", want.Name, err)
	}
	return stream, nil
}

// tune applies the settings to a stream that Reaper created.
func (b *Binding) tune(ctx context.Context, info *jetstream.StreamInfo) error {
	if info.Config.Metadata[OwnerKey] == "" {
		return nil
	}
	want := b.withSettings(info.Config)
	if want.Name == b.Names.Events {
		keepCreated(&want, info)
	}
	if reflect.DeepEqual(want, info.Config) {
		return nil
	}
	if _, err := b.js.UpdateStream(ctx, want); err != nil {
		return fmt.Errorf("update stream %s: %w", want.Name, err)
	}
	return nil
}

// checkShrinking refuses a nats.max_bytes below what a stream holds, for which JetStream would drop the oldest messages.
func (b *Binding) checkShrinking(ctx context.Context) error {
	limit := int64(b.cfg.MaxBytes)
	if limit == 0 {
		return nil
	}
	for _, name := range []string{b.Names.Events, b.Names.Receipts} {
		info, err := b.Info(ctx, name)
		if absent(err) {
			continue
		} else if err != nil {
			return err
		}
		if info.Config.Metadata[OwnerKey] != "" && info.Config.MaxBytes != limit && int64(info.State.Bytes) > limit {
			return Conflict{Mend: "Raise nats.max_bytes, or first lower nats.max_age.", Cause: fmt.Sprintf(
				"Stream %s holds %s, so nats.max_bytes would drop its oldest messages.", name,
				humanize.IBytes(info.State.Bytes))}
		}
	}
	return nil
}

// keepCreated makes an update record when the stream was created.
func keepCreated(update *jetstream.StreamConfig, info *jetstream.StreamInfo) {
	update.Metadata[createdKey] = created(info).UTC().Format(time.RFC3339Nano)
}

// created tells a stream from an earlier one of the same name.
func created(info *jetstream.StreamInfo) time.Time {
	if kept, err := time.Parse(time.RFC3339Nano, info.Config.Metadata[createdKey]); err == nil {
		return kept
	}
	return info.Created
}
