package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/lib/pq"
)

// Blocker is an unresolved dead letter that may have protected data. An empty
// tenant or file could be any.
//
// With an ItemID, it blocks only that item, which its event would have taken past a limit.
// With a Name, it blocks only that place; a FileID is then the file that it does not block.
type Blocker struct {
	ID      int64  `db:"id"`
	Subject string `db:"subject"`
	Tenant  string `db:"tenant_id"`
	FileID  string `db:"file_id"`
	Name    int64  `db:"name"`
	ItemID  int64  `db:"item_id"`
}

// The queries below ask for "x BETWEEN v AND v", in the order of an index. Asked for
// "x = v" with LIMIT 1, Postgres would scan the whole table once many rows are alike.

// firstLetter selects, as d, the first unresolved dead letter that meets a condition.
func firstLetter(condition string) string {
	return `LATERAL (SELECT id, subject, tenant_id, file_id FROM reaper.dead_letters
		WHERE resolution = '' AND ` + condition + ` ORDER BY subject, tenant_id, file_id LIMIT 1) d`
}

// Blockers returns dead letters of these subjects: one for each subject, tenant and
// file that could be among those given, and one more for each subject and tenant.
// It adds one of any subject for each item of these tenants that is past a limit.
func (r Reader) Blockers(ctx context.Context, subjects, tenants, files []string) ([]Blocker, error) {
	return all[Blocker](ctx, r, `
		WITH RECURSIVE by_tenant AS MATERIALIZED (
			SELECT d.* FROM unnest($1::text[]) s, unnest($2::text[] || ''::text) t,
			`+firstLetter(`subject = s AND tenant_id BETWEEN t AND t`)+`),
		files AS MATERIALIZED (
			SELECT DISTINCT f FROM unnest($3::text[]) f
			WHERE (SELECT min(file_id) FROM reaper.dead_letters WHERE resolution = '' AND file_id BETWEEN f AND f) = f),
		items (tenant_id, item_id, dead_letter) AS (
			SELECT t, 0::bigint, 0::bigint FROM unnest($2::text[]) t
			UNION ALL
			SELECT next.* FROM items i, LATERAL (SELECT tenant_id, item_id, dead_letter FROM reaper.blocked_items
				WHERE tenant_id = i.tenant_id AND item_id > i.item_id ORDER BY 2, 3 LIMIT 1) next)
		SELECT *, 0 AS item_id FROM by_tenant
		UNION SELECT d.*, 0 FROM by_tenant t, files,
			`+firstLetter(`subject = t.subject AND tenant_id = t.tenant_id AND file_id BETWEEN f AND f`)+`
		UNION SELECT dead_letter, (SELECT subject FROM reaper.dead_letters WHERE id = dead_letter), tenant_id, '', item_id
			FROM items WHERE item_id <> 0
		ORDER BY id`,
		pq.StringArray(subjects), pq.StringArray(tenants), pq.StringArray(files))
}

// AnyBlocker returns one unresolved dead letter of these subjects, if there is one.
func (r Reader) AnyBlocker(ctx context.Context, subjects []string) ([]Blocker, error) {
	return all[Blocker](ctx, r, `SELECT d.* FROM unnest($1::text[]) s,
		`+firstLetter(`subject BETWEEN s AND s`)+` LIMIT 1`, pq.StringArray(subjects))
}

// HasNamedBlockers reports whether any unresolved dead letter names a place.
func (r Reader) HasNamedBlockers(ctx context.Context) (bool, error) {
	return one[bool](ctx, r, `SELECT min(name) IS NOT NULL FROM reaper.blocked_names`)
}

// NamedBlockers returns up to three unresolved dead letters for each of the names
// that any has. If one blocks a cleanup, then one of these does: they are the first
// two and the last, in the order of the file and tenant that they do not block.
func (r Reader) NamedBlockers(ctx context.Context, names []int64) ([]Blocker, error) {
	const blocked = `SELECT name, file_id, tenant_id, dead_letter FROM reaper.blocked_names WHERE `
	return all[Blocker](ctx, r, `
		WITH first AS MATERIALIZED (
			SELECT b.* FROM (SELECT DISTINCT unnest($1::bigint[]) AS name) wanted,
			LATERAL (`+blocked+`name BETWEEN wanted.name AND wanted.name ORDER BY 1, 2, 3, 4 LIMIT 1) b)
		SELECT DISTINCT b.dead_letter AS id, b.name, b.file_id, b.tenant_id,
			(SELECT subject FROM reaper.dead_letters WHERE id = b.dead_letter) AS subject
		FROM first f, LATERAL (SELECT f.*
			UNION ALL (`+blocked+`name = f.name AND (file_id, tenant_id) > (f.file_id, f.tenant_id) ORDER BY 2, 3, 4 LIMIT 1)
			UNION ALL (`+blocked+`name = f.name ORDER BY 2 DESC, 3 DESC, 4 DESC LIMIT 1)) b
		ORDER BY id`, pq.Int64Array(names))
}

// BlockedItem ties the dead letter of a message to an item that it would have taken past a limit.
type BlockedItem struct {
	Stored
	Tenant string `json:"tenant_id"`
	ItemID int64  `json:"item_id"`
}

// BlockItems makes the items' cleanups wait until those dead letters are resolved.
func (tx *Tx) BlockItems(ctx context.Context, blocked []BlockedItem) error {
	for i := range blocked {
		blocked[i].At = blocked[i].At.Truncate(time.Microsecond)
	}
	return write(ctx, tx.Reader, `INSERT INTO reaper.blocked_items
		SELECT b.tenant_id, b.item_id, d.id
		FROM json_to_recordset($1) AS b (stream text, sequence bigint, at timestamptz, mapped_to text,
			tenant_id text, item_id bigint),
		LATERAL (SELECT id, resolution FROM reaper.dead_letters
			WHERE (stream, sequence, stored_at) = (b.stream, b.sequence, b.at) AND `+mappedTo+` = b.mapped_to LIMIT 1) d
		WHERE d.resolution = '' ON CONFLICT DO NOTHING`, blocked)
}

// markedDepth is how many of the folders above a key its dead letter marks. The key may have hundreds.
const markedDepth = 16

// folderMarks returns the names that say that something lies under the outermost folders of a place.
func (p Place) folderMarks() []int64 {
	var marks []int64
	for i := 0; i < len(p.Key) && len(marks) < markedDepth; i++ {
		if p.Key[i] == '/' {
			marks = append(marks, Place{p.Bucket, p.Key[:i+1] + "/", true}.Name())
		}
	}
	return marks
}

// BlockedNames returns the names under which a dead letter stores the places that it names.
func BlockedNames(places []Place) []int64 {
	var names []int64
	for _, p := range places {
		names = append(names, p.Name())
		names = append(names, p.folderMarks()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Overlapping returns the names under which Tombstones or BlockedNames store
// anything that is, covers or lies under one of the plan's places.
func (p Plan) Overlapping() []int64 {
	var names []int64
	for _, a := range p.Artifacts {
		if !a.Deletable() {
			continue
		}
		for _, c := range a.Covering() {
			names = append(names, c.Name())
		}
		if a.Prefix {
			names = append(names, Place{a.Bucket, a.Key + "/", true}.Name())
		}
		if a.Prefix && strings.Count(a.Key, "/") > markedDepth {
			names = append(names, a.folderMarks()[markedDepth-1])
		}
	}
	return names
}
