package store

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
)

const cleanupColumns = `c.id, c.item_id, c.tenant_id, c.part, c.plan, c.deadline, c.progress, c.due_at,
	c.sent_at IS NOT NULL, c.reason, c.detail, coalesce(c.wake, ''), c.attempts, coalesce(c.token, ''),
	c.lease_until, c.tombstones`

// parsedPlan is a plan, and the hash of the JSON that it was parsed from.
type parsedPlan struct {
	Plan
	sum [sha256.Size]byte
}

// cleanupScanner reads rows that begin with cleanupColumns.
type cleanupScanner struct {
	cleanup Cleanup
	plan    sql.RawBytes
	into    []any
	parsed  readPlans
}

// readPlans has the plans that were read before, by their cleanup's id.
type readPlans map[int64]*parsedPlan

// newCleanupScanner takes a place for each further column.
func newCleanupScanner(readBefore *readPlans, more ...any) *cleanupScanner {
	s := &cleanupScanner{}
	if readBefore != nil {
		s.parsed = *readBefore
	}
	c := &s.cleanup
	s.into = append([]any{
		&c.ID, &c.ItemID, &c.Tenant, &c.Part, &s.plan, &c.Deadline, &c.Progress, (*timeOrZero)(&c.DueAt),
		&c.Sent, &c.Reason, &c.Detail, &c.Wake, &c.Attempts, &c.Token,
		(*timeOrZero)(&c.LeaseUntil), (*nameList)(&c.Tombstones),
	}, more...)
	return s
}

// scan reads a row into s.cleanup.
func (s *cleanupScanner) scan(rows *sql.Rows) error {
	s.cleanup = Cleanup{}
	if err := rows.Scan(s.into...); err != nil {
		return err
	}
	sum := sha256.Sum256(s.plan)
	read := s.parsed[s.cleanup.ID]
	if read == nil || read.sum != sum {
		read = &parsedPlan{sum: sum}
		if err := read.Scan([]byte(s.plan)); err != nil {
			return fmt.Errorf("read the plan of cleanup %d: %w", s.cleanup.ID, err)
		}
	}
	s.cleanup.Plan, s.cleanup.read = read.Plan, read
	return nil
}

func (s *cleanupScanner) next(rows *sql.Rows) (*Cleanup, error) {
	err := s.scan(rows)
	return new(s.cleanup), err
}
