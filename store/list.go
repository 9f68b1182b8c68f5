package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Selector chooses among what is already deleted. A zero field matches all, and the others must all hold.
type Selector struct {
	Tenant string `json:"tenant_id,omitempty"`
	// ProjectID, FileID and HoldID are ids within Tenant.
	ProjectID string `json:"project_id,omitempty"`
	FileID    string `json:"file_id,omitempty"`
	// HoldID chooses the cleanups that name this hold as what they wait for.
	HoldID string `json:"hold_id,omitempty"`
	Bucket string `json:"bucket,omitempty"`
	// Key is a whole key, or a prefix as an event named it.
	Key string `json:"key,omitempty"`
	// Reason is one that a Tally can have.
	Reason    string    `json:"reason,omitempty"`
	DueBefore time.Time `json:"due_before,omitzero"`
}

// Kept reports whether it chooses deletions that ended with bytes left, in place of open cleanups.
func (s Selector) Kept() bool { return s.Reason == OutcomeRewritten || s.Reason == OutcomeAbandoned }

// Listed is one row of a list: an open cleanup, or a deletion that left bytes.
type Listed struct {
	// ID orders the list.
	ID int64 `db:"id" json:"-"`
	Ref
	Part      string `db:"part" json:"cleanup"`
	ProjectID string `db:"project_id" json:"project_id"`
	// Bucket and Key are those of its main object, or empty if no event has named one.
	Bucket string `db:"bucket" json:"bucket"`
	Key    string `db:"key" json:"key"`
	// Bytes is the size that events declared.
	Bytes    int64     `db:"bytes" json:"bytes"`
	Deadline time.Time `db:"deadline" json:"deadline"`
	Reason   string    `db:"reason" json:"reason"`
	Detail   string    `db:"detail" json:"detail"`
	// Deletions are the hashes by which cleanup.expedited names the deletions that stand.
	// They follow from the item's state, so Reader.List leaves them out.
	Deletions []string `db:"-" json:"deletions"`
}

// Cursor asks for the Limit rows that follow the ID After, or if Before is set, for those that precede that ID.
type Cursor struct {
	After, Before int64
	Limit         int
}

// parameters collects the values of a query that is put together from parts.
type parameters []any

// add returns the value's placeholder.
func (p *parameters) add(value any) string {
	*p = append(*p, value)
	return "$" + strconv.Itoa(len(*p))
}

// ownArtifacts is what the plan of row c removes, each as a. That must be
// the name of a column: as a table's, it would yield to a column a of an outer query.
const ownArtifacts = `json_array_elements(c.plan->'artifacts') own (a) WHERE a->>'role' NOT IN ('witness', 'source')`

// conditions is the SQL, on a row c, for all but the reason.
func (s Selector) conditions(p *parameters) string {
	conditions := []string{"true"}
	add := func(format string, values ...any) {
		for i, value := range values {
			values[i] = p.add(value)
		}
		conditions = append(conditions, fmt.Sprintf(format, values...))
	}
	if s.Tenant != "" {
		add(`tenant_id = %s`, s.Tenant)
	}
	if s.ProjectID != "" {
		add(`project_id = %s`, s.ProjectID)
	}
	if s.FileID != "" {
		add(`item_id = (SELECT id FROM reaper.items WHERE (tenant_id, kind, name) = (%s, 'file', %s))`, s.Tenant, s.FileID)
	}
	if s.HoldID != "" {
		add(`wake = %s`, string(HoldKind)+"/"+s.Tenant+"/"+s.HoldID)
	}
	if s.Key != "" {
		place := Place{s.Bucket, s.Key, strings.HasSuffix(s.Key, "/")}
		table := "reaper.cleanups"
		if s.Kept() {
			table = "reaper.outcomes"
		}
		// OFFSET 0 keeps Postgres from parsing any plans but those of the items that named the key.
		add(`id = ANY (ARRAY(SELECT c.id FROM reaper.names n,
			LATERAL (SELECT id, plan FROM `+table+` WHERE item_id = n.item_id OFFSET 0) c WHERE n.name = %s
			AND (SELECT true FROM `+ownArtifacts+` AND (a->>'bucket', a->>'key') = (%s, %s) LIMIT 1)))`,
			place.Name(), s.Bucket, s.Key)
	} else if s.Bucket != "" {
		// Searching is many times faster than parsing. No key can match, since its quotes are escaped.
		add(`strpos(plan::text, '"bucket":' || to_json(%s::text)) > 0`, s.Bucket)
	}
	if !s.DueBefore.IsZero() {
		add(`deadline < %s`, s.DueBefore)
	}
	return strings.Join(conditions, " AND ")
}

// sources returns the FROM clauses that together have the chosen rows, each as c. Every
// one fits a partial index, and they give the reasons as Tallies and KeptTallies do.
func (s Selector) sources(p *parameters) []string {
	where := " c WHERE " + s.conditions(p)
	if s.Kept() {
		return []string{"reaper.outcomes" + where + " AND " + keptOutcomes + " AND reason = " + p.add(s.Reason)}
	}
	ready := "reaper.cleanups" + where + " AND due_at IS NULL"
	timed := "reaper.cleanups" + where + " AND due_at IS NOT NULL"
	switch s.Reason {
	case "":
		return []string{ready, timed}
	case Queued:
		return []string{ready, timed + " AND sent_at IS NOT NULL"}
	case InHand:
		return []string{timed + " AND sent_at IS NULL AND reason = ''"}
	default:
		return []string{timed + " AND sent_at IS NULL AND reason = " + p.add(s.Reason)}
	}
}

// shownCleanups has the cleanups with the reason that Tallies gives them. One that is queued
// has the detail of a wait that is over, which is left out.
const shownCleanups = `(SELECT id, item_id, tenant_id, project_id, part, bytes, deadline, plan,
		CASE WHEN queued THEN '` + Queued + `' WHEN reason = '' THEN '` + InHand + `' ELSE reason END AS reason,
		CASE WHEN queued THEN '' ELSE detail END AS detail
	FROM reaper.cleanups, LATERAL (SELECT due_at IS NULL OR sent_at IS NOT NULL AS queued) q)`

// List returns one page, in the order of the IDs, in one statement.
func (r Reader) List(ctx context.Context, s Selector, at Cursor) ([]Listed, error) {
	var p parameters
	bound, order := " AND id > %s", " ORDER BY id"
	if at.Before != 0 {
		bound, order, at.After = " AND id < %s", " ORDER BY id DESC", at.Before
	}
	bound = fmt.Sprintf(bound, p.add(at.After))
	order += " LIMIT " + p.add(at.Limit)
	var parts []string
	for _, source := range s.sources(&p) {
		parts = append(parts, "(SELECT id FROM "+source+bound+order+")")
	}
	table := shownCleanups
	if s.Kept() {
		table = "reaper.outcomes"
	}
	rows, err := all[Listed](ctx, r, `SELECT c.id, c.tenant_id, i.kind, i.name, c.part, c.project_id,
			coalesce(main.a->>'bucket', '') AS bucket, coalesce(main.a->>'key', '') AS key,
			c.bytes, c.deadline, c.reason, c.detail
		FROM `+table+` c
		CROSS JOIN LATERAL (SELECT kind, name FROM reaper.items WHERE id = c.item_id LIMIT 1) i
		LEFT JOIN LATERAL (SELECT a FROM `+ownArtifacts+`
			ORDER BY a->>'role' <> 'primary', a->>'cutoff' IS NOT NULL LIMIT 1) main ON true
		WHERE c.id = ANY (ARRAY(SELECT id FROM (`+strings.Join(parts, " UNION ALL ")+`) ids`+order+`))
		ORDER BY c.id`, p...)
	for i := range rows {
		rows[i].Deadline = rows[i].Deadline.UTC()
	}
	return rows, err
}

// Total counts all that a selector chooses.
func (r Reader) Total(ctx context.Context, s Selector) (Tally, error) {
	var p parameters
	var parts []string
	for _, source := range s.sources(&p) {
		parts = append(parts, "SELECT count(*) AS count, sum(bytes) AS bytes, min(deadline) AS oldest FROM "+source)
	}
	total, err := one[Tally](ctx, r, `SELECT sum(count)::bigint AS count,
		least(coalesce(sum(bytes), 0), 9e18)::bigint AS bytes, coalesce(min(oldest), '0001-01-01 00:00:00+00') AS oldest
		FROM (`+strings.Join(parts, " UNION ALL ")+`) parts`, p...)
	total.Reason = s.Reason
	return total, err
}
