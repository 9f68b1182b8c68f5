package stream

import (
	"context"
	"crypto/rand"

	"github.com/reaper/reaper/store"
)

// RecordCommit follows every commit and comes before its ack: it journals a new
// commit token in Postgres and then stores that token in JetStream. A database that
// lacks JetStream's token has been restored or has lost commits. That is
// checked first, so the new token never hides it.
func (b *Binding) RecordCommit(ctx context.Context, stream string, sequences []int64) error {
	if _, err := b.checkCommitToken(ctx); err != nil {
		return err
	}
	token := rand.Text()
	journal := func(tx *store.Tx) error { return tx.Journal(ctx, token, stream, sequences) }
	if err := b.db.InTx(ctx, store.Queue, journal); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, PublishTimeout)
	defer cancel()
	_, err := b.js.Publish(ctx, b.Names.CommitSubject, []byte(token))
	return err
}

// checkCommitToken returns the latest token if the database has it, and else opens a gap.
func (b *Binding) checkCommitToken(ctx context.Context) (string, error) {
	m, found, err := b.stored(ctx, b.Names.Commits, getRequest{LastBy: b.Names.CommitSubject})
	if !found {
		return "", err
	}
	token := store.Text(string(m.Data))
	if known, err := b.db.Journaled(ctx, token); known || err != nil {
		return token, err
	}
	return "", b.openGap(ctx, b.db.Reader, lostCommitsEvidence+token,
		"the database lacks commits that were acked: it was restored, replaced or failed over")
}
