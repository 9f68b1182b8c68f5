package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
)

// ReplayOptions select stored events. Times are when JetStream stored them.
type ReplayOptions struct {
	Since, Until time.Time
	// FromSeq, if set, is where each stream of events is read from, in place of Since.
	FromSeq  uint64
	Tenant   string
	Subjects []string
	DryRun   bool
	// Progress, if set, gets the number of messages read so far.
	Progress func(read int)
}

// Replayed says what a replay changed, or would change.
type Replayed struct {
	DryRun bool `json:"dry_run"`
	Read   int  `json:"read"`
	// New counts the events, and Purges the purge receipts, that the database lacked.
	New         int `json:"new"`
	DeadLetters int `json:"dead_letters"`
	Purges      int `json:"purges"`
	// Skipped counts the events whose records were pruned or whose dead letters were resolved.
	Skipped int `json:"skipped"`
	// Incomplete names what could not be read.
	Incomplete []string `json:"incomplete"`
}

// Replay applies stored events again, through consumers of its own. Every batch
// commits by itself, so it can be interrupted and run again.
func (o *Operator) Replay(ctx context.Context, opts ReplayOptions) (Replayed, error) {
	if !opts.DryRun {
		if _, err := o.db.Migrate(ctx); err != nil {
			return Replayed{}, err
		}
	}
	streams, err := o.attach(ctx, opts.DryRun)
	if err != nil {
		return Replayed{}, err
	}
	r := &replay{Operator: o, streams: streams, opts: opts}
	r.result = Replayed{DryRun: opts.DryRun, Incomplete: []string{}}
	from := map[string]uint64{}
	for _, name := range streams.Streams() {
		from[name] = opts.FromSeq
	}
	if _, err = r.run(ctx, from); err == nil && r.result.New+r.result.Purges > 0 && !opts.DryRun {
		err = errors.Join(o.finishCascades(ctx), streams.RecordCommit(ctx, "", nil))
	}
	if err == nil && !opts.DryRun {
		read := r.result.Read
		r.opts.Progress = nil
		err = r.receipts(ctx, []string{events.ReceiptFileSoftDeleted}, func(batch []events.Receipt) error {
			return o.handlers.ReplayDeadlines(ctx, batch)
		})
		r.result.Read = read
	}
	return r.result, err
}

// finishCascades takes the steps that the service would, in case none is running.
func (o *Operator) finishCascades(ctx context.Context) error {
	for {
		if stepped, err := o.handlers.Cascade(ctx); !stepped {
			return err
		}
	}
}

type replay struct {
	*Operator
	streams *stream.Binding
	opts    ReplayOptions
	result  Replayed
}

// run reads each stream from its sequence, or with zero from opts.Since, and
// returns the streams as they were when it began.
//
// Purges come first, so that nothing is reported restored whose bytes are gone.
// Deletions come last, so that none stands for a moment without its restore or hold.
func (r *replay) run(ctx context.Context, from map[string]uint64) (map[string]*jetstream.StreamInfo, error) {
	infos := map[string]*jetstream.StreamInfo{}
	names := r.streams.Streams()
	for _, name := range names {
		info, err := r.streams.Info(ctx, name)
		if err != nil {
			return nil, err
		}
		infos[name] = info
		r.noteLimits(info, from[name])
		if from[name] > 0 || !r.opts.Since.Before(info.Created) {
			continue
		}
		if recreated, err := r.streams.WasLost(ctx, name); err != nil {
			return nil, err
		} else if recreated {
			r.result.Incomplete = append(r.result.Incomplete,
				fmt.Sprintf("stream %s was recreated at %s, and no longer holds what came before",
					name, info.Created.UTC().Format(time.RFC3339)))
		}
	}
	if err := r.purges(ctx); err != nil {
		return nil, err
	}
	for _, protecting := range []bool{true, false} {
		for _, name := range names {
			if err := r.events(ctx, infos[name], from[name], protecting); err != nil {
				return nil, err
			}
		}
	}
	return infos, nil
}

func (r *replay) noteLimits(info *jetstream.StreamInfo, from uint64) {
	name, state := info.Config.Name, info.State
	var note string
	switch lost := stream.LastDropped(info); {
	case info.Config.Retention == jetstream.WorkQueuePolicy:
		note = fmt.Sprintf("stream %s is a work queue and cannot be replayed; publish its events again", name)
	case info.Config.Retention == jetstream.InterestPolicy:
		note = fmt.Sprintf("stream %s has interest retention, so the events that were acked are gone from it", name)
	case from > 0 && from <= lost:
		note = fmt.Sprintf("stream %s no longer holds sequences %d to %d", name, from, lost)
	case from == 0 && lost > 0 && state.Msgs > 0 && r.opts.Since.Before(state.FirstTime):
		note = fmt.Sprintf("stream %s no longer holds sequences up to %d, stored before %s",
			name, lost, state.FirstTime.UTC().Format(time.RFC3339))
	case from == 0 && lost > 0 && state.Msgs == 0 && (state.LastTime.IsZero() || !state.LastTime.Before(r.opts.Since)):
		note = fmt.Sprintf("stream %s no longer holds sequences up to %d, and is empty", name, lost)
	default:
		return
	}
	r.result.Incomplete = append(r.result.Incomplete, note)
}

func (r *replay) how() handlers.Replaying {
	return handlers.Replaying{Tenant: r.opts.Tenant, DryRun: r.opts.DryRun}
}

// purges ignores opts.Until and opts.Subjects: bytes that are gone are gone.
func (r *replay) purges(ctx context.Context) error {
	return r.receipts(ctx, slices.Clone(handlers.PurgeReceipts), func(batch []events.Receipt) error {
		news, err := r.handlers.ReplayPurges(ctx, batch, r.how())
		r.result.Purges += news
		return err
	})
}

func (r *replay) receipts(ctx context.Context, subjects []string, take func([]events.Receipt) error) error {
	info, err := r.streams.Info(ctx, r.streams.Names.Receipts)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	for i := range subjects {
		subjects[i] = r.streams.Names.ReceiptPrefix + subjects[i]
	}
	return r.read(ctx, info, subjects, 0, time.Time{}, func(batch []jetstream.Msg) error {
		var receipts []events.Receipt
		note := "stream " + r.streams.Names.Receipts + " holds messages that are not receipts"
		for _, m := range batch {
			if receipt, err := events.DecodeReceipt(m.Data()); err == nil {
				receipts = append(receipts, receipt)
			} else if !slices.Contains(r.result.Incomplete, note) {
				r.result.Incomplete = append(r.result.Incomplete, note)
			}
		}
		return take(receipts)
	})
}

func (r *replay) events(ctx context.Context, info *jetstream.StreamInfo, from uint64, protecting bool) error {
	routes := slices.DeleteFunc(r.streams.RoutesOf(info.Config.Name, protecting), func(route stream.Route) bool {
		return len(r.opts.Subjects) > 0 && !slices.Contains(r.opts.Subjects, route.Event)
	})
	if len(routes) == 0 || info.Config.Retention == jetstream.WorkQueuePolicy {
		return nil
	}
	return r.read(ctx, info, routes.Subjects(), from, r.opts.Until, func(batch []jetstream.Msg) error {
		messages, err := routes.Messages(batch)
		if err != nil {
			return err
		}
		applied, err := r.handlers.Replay(ctx, messages, r.how())
		r.result.New += applied.New
		r.result.DeadLetters += applied.Dead
		r.result.Skipped += applied.Skipped
		return err
	})
}

// read is scan within the replay's range, with its progress.
func (r *replay) read(
	ctx context.Context, info *jetstream.StreamInfo, subjects []string, from uint64, until time.Time,
	take func([]jetstream.Msg) error,
) error {
	extent := stream.Extent{Subjects: subjects, From: from, Since: r.opts.Since, Until: until}
	return r.streams.Scan(ctx, info, extent, func(batch []jetstream.Msg) error {
		if err := take(batch); err != nil {
			return err
		}
		r.result.Read += len(batch)
		if r.opts.Progress != nil {
			r.opts.Progress(r.result.Read)
		}
		return nil
	})
}
