package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/store"
)

// MarkInterval is how often a service calls MoveMarks.
const MarkInterval = 3 * time.Second

// How the stored evidence starts for a gap in the database's own commits, and for a stream that was lost.
const (
	lostCommitsEvidence = "witness "
	lostStreamEvidence  = "lost "
)

func (b *Binding) openGap(ctx context.Context, db store.Reader, evidence, cause string) error {
	opened, err := db.OpenGap(ctx, evidence, cause)
	if opened {
		b.log.Error().Str("cause", cause).
			Msg("history_gap: nothing is purged until `reaper replay` and `reaper resume`")
	}
	return err
}

// MoveMarks is the upkeep of the marks, and of the journal behind them.
func (b *Binding) MoveMarks(ctx context.Context) error { return b.checkHistory(ctx, true) }

// checkHistory opens a gap on any sign that the database lacks events. With move
// it then advances the marks, so a gap is always noticed before they pass it.
func (b *Binding) checkHistory(ctx context.Context, move bool) error {
	// The marks are read before the streams, so they cannot be ahead of them.
	marks, err := b.db.Marks(ctx)
	if err != nil {
		return err
	}
	var moves []advance
	for name := range b.captured {
		i := slices.IndexFunc(marks, func(m store.Mark) bool { return m.Stream == name })
		info, err := b.Info(ctx, name)
		if err != nil {
			return err
		}
		// A transform may have been added since the set-up.
		if err := checkTransform(info.Config, b.captured[name]); err != nil {
			return err
		}
		if i < 0 {
			// A first start on an old stream is no gap.
			err = b.db.StartMark(ctx, MarkAt(info, LastDropped(info)))
		} else {
			moves, err = b.checkStream(ctx, marks[i], info, move, moves)
		}
		if err != nil {
			return err
		}
	}
	if err := b.checkUnbound(ctx, marks); err != nil {
		return err
	}
	token, err := b.checkCommitToken(ctx)
	if err != nil || len(moves) == 0 {
		return err
	}
	for _, m := range moves {
		if err := b.db.MoveMark(ctx, m.Mark, m.caughtUp, token); err != nil {
			return err
		}
	}
	return b.db.TrimJournal(ctx, token)
}

type advance struct {
	store.Mark
	caughtUp bool
}

// MarkAt is the mark of a stream at a sequence.
func MarkAt(info *jetstream.StreamInfo, sequence uint64) store.Mark {
	return store.Mark{Stream: info.Config.Name, Created: created(info).Truncate(time.Microsecond), Sequence: sequence}
}

// LastDropped is the last sequence that has left the front of a stream.
func LastDropped(info *jetstream.StreamInfo) uint64 {
	if info.State.Msgs == 0 {
		return info.State.LastSeq
	}
	return info.State.FirstSeq - 1
}

func (b *Binding) checkStream(
	ctx context.Context, mark store.Mark, info *jetstream.StreamInfo, move bool, moves []advance,
) ([]advance, error) {
	if !mark.Created.Equal(MarkAt(info, 0).Created) || info.State.LastSeq < mark.Sequence {
		cause := fmt.Sprintf("stream %s was recreated or has lost messages", mark.Stream)
		return moves, b.restartMark(ctx, mark, info, cause)
	}
	// A work-queue or interest stream drops a message when it is acked, so
	// there only having been behind for as long as its max_age is a sign.
	limits, ages := info.Config.Retention == jetstream.LimitsPolicy, info.Config.MaxAge > 0
	suspect, through := mark.Sequence, mark.Sequence
	if limits || ages && mark.Behind > info.Config.MaxAge+2*MarkInterval {
		suspect = max(suspect, LastDropped(info))
	}
	// In Reaper's own stream every message is an event, so a hole in the middle is one too.
	holes := mark.Stream == b.Names.Events && info.Config.Metadata[OwnerKey] != "" && info.State.NumDeleted > 0
	if (move || holes) && len(b.Lanes) > 0 && info.State.LastSeq > mark.Sequence {
		through = info.State.LastSeq
		for _, l := range b.Lanes {
			if l.Stream() == mark.Stream {
				var err error
				if through, err = b.appliedThrough(ctx, l, through); err != nil {
					return moves, err
				}
			}
		}
	}
	if limits && through > mark.Sequence {
		// What expired while the lanes were asked would look applied.
		now, err := b.Info(ctx, mark.Stream)
		if err != nil || !now.Created.Equal(info.Created) {
			return moves, err
		}
		suspect = max(suspect, LastDropped(now))
	}
	if holes {
		suspect = max(suspect, through)
	}
	if suspect > mark.Sequence {
		applied, err := b.db.CountApplied(ctx, mark, suspect)
		if err != nil {
			return moves, err
		}
		if missing := suspect - mark.Sequence - applied; missing > 0 {
			return moves, b.openGap(ctx, b.db.Reader, "expired "+evidence(mark),
				fmt.Sprintf("%d messages after sequence %d left stream %s before they were applied",
					missing, mark.Sequence, mark.Stream))
		}
	}
	if move && (through > mark.Sequence || !limits && ages) {
		moves = append(moves, advance{MarkAt(info, through), through >= info.State.LastSeq})
	}
	return moves, nil
}

func evidence(m store.Mark) string {
	return fmt.Sprint(m.Stream, " ", m.Created.UnixMicro(), " ", m.Sequence)
}

// restartMark opens a gap and starts the mark again from nothing, or with no info drops it.
func (b *Binding) restartMark(ctx context.Context, mark store.Mark, info *jetstream.StreamInfo, cause string) error {
	return b.db.InTx(ctx, store.Queue, func(tx *store.Tx) error {
		if err := b.openGap(ctx, tx.Reader, lostStreamEvidence+evidence(mark), cause); err != nil {
			return err
		}
		if err := tx.DropMark(ctx, mark); err != nil || info == nil {
			return err
		}
		return tx.StartMark(ctx, MarkAt(info, 0))
	})
}

// checkUnbound notices a stream that was deleted, and whose subjects another has taken over.
func (b *Binding) checkUnbound(ctx context.Context, marks []store.Mark) error {
	for _, mark := range marks {
		if b.captured[mark.Stream] != nil {
			continue
		}
		_, err := b.Info(ctx, mark.Stream)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			err = b.restartMark(ctx, mark, nil, fmt.Sprintf("stream %s was deleted", mark.Stream))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkInterest opens a gap if Reaper's consumer on an interest stream has
// gone, since such a stream keeps nothing for a consumer that is not there.
func (b *Binding) checkInterest(ctx context.Context, stream jetstream.Stream, durable string) error {
	info := stream.CachedInfo()
	if info.Config.Retention != jetstream.InterestPolicy {
		return nil
	}
	// A mark is only made once the consumers exist, so it is read first.
	marks, err := b.db.Marks(ctx)
	if err != nil || !slices.ContainsFunc(marks, func(m store.Mark) bool { return m.Stream == info.Config.Name }) {
		return err
	}
	if _, err := stream.Consumer(ctx, durable); !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	return b.openGap(ctx, b.db.Reader, "consumer "+durable+" "+evidence(MarkAt(info, info.State.LastSeq)),
		fmt.Sprintf("consumer %s on the interest stream %s was deleted", durable, info.Config.Name))
}

// LostCommits reports whether a gap says that the database lacks commits of its own.
func LostCommits(g store.Gap) bool { return strings.HasPrefix(g.Evidence, lostCommitsEvidence) }

// WasLost reports whether a stream of this name was ever found deleted or recreated.
func (b *Binding) WasLost(ctx context.Context, name string) (bool, error) {
	return b.db.HadGap(ctx, lostStreamEvidence+name+" ")
}
