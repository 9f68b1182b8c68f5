package store

import (
	"bytes"
	"context"
	"fmt"

	"github.com/reaper/reaper/events"
)

// Outgoing is a message that is committed and waits to be published.
type Outgoing struct {
	Subject string
	// ID lets JetStream drop a copy that is published again.
	ID   string
	Body []byte
}

// QueueReceipts stores receipts for the relay, as lines of "subject id JSON"
// in rows of about passBytes.
func (tx *Tx) QueueReceipts(ctx context.Context, receipts []events.Receipt) error {
	batch := make([]byte, 0, min(640*len(receipts), passBytes))
	for i, r := range receipts {
		body, err := r.MarshalJSON()
		if err != nil {
			return err
		}
		batch = fmt.Appendf(batch, "%s %s %s\n", r.Subject(), r.ID, body)
		if len(batch) < passBytes && i < len(receipts)-1 {
			continue
		}
		if _, err := tx.exec(ctx, `INSERT INTO reaper.receipts (batch) VALUES ($1)`, batch); err != nil {
			return err
		}
		batch = batch[:0]
	}
	return nil
}

// HasReceipts reports whether any receipt waits to be published.
func (r Reader) HasReceipts(ctx context.Context) (bool, error) {
	return one[bool](ctx, r, `SELECT min(id) IS NOT NULL FROM reaper.receipts`)
}

// TakeReceipts removes the oldest receipts, about passBytes of them.
// The caller commits once JetStream has them.
func (tx *Tx) TakeReceipts(ctx context.Context) ([]Outgoing, error) {
	batches, err := all[[]byte](ctx, tx.Reader, `
		WITH next AS (SELECT id, octet_length(batch) AS size FROM reaper.receipts
			ORDER BY id LIMIT 4 FOR UPDATE SKIP LOCKED),
		sized AS (SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM next),
		taken AS (DELETE FROM reaper.receipts WHERE id = ANY (ARRAY(SELECT id FROM sized WHERE before < $1))
			RETURNING id, batch)
		SELECT batch FROM taken ORDER BY id`, passBytes)
	var receipts []Outgoing
	for _, batch := range batches {
		for line := range bytes.Lines(batch) {
			subject, rest, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
			id, body, _ := bytes.Cut(rest, []byte(" "))
			receipts = append(receipts, Outgoing{string(subject), string(id), body})
		}
	}
	return receipts, err
}
