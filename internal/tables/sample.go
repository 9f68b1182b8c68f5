package tables

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/reaper/reaper/events"
)

// sampledRows is how many rows the prefixes are tried on.
const sampledRows = 1000

// sample returns what a prefix is for some rows.
func (d described) sample(ctx context.Context, db *sqlx.DB, e expression) ([]sampledRow, error) {
	var rows []sampledRow
	query := fmt.Sprintf(`SELECT %s AS prefix, coalesce(%s, '') AS key, coalesce(%s, '') AS owner
		FROM (SELECT * FROM %s LIMIT %d) AS %s WHERE %s AND %[1]s <> ''`,
		e.text(), d.keySQL(), d.ownerSQL(), d.qualified(), sampledRows, d.alias(), d.where().enclosed())
	if err := db.SelectContext(ctx, &rows, query); err != nil {
		return nil, blame(d.Table, e.setting, err)
	}
	return rows, nil
}

// checkPrefixes finds on some rows the prefixes that would make dead letters.
func (d described) checkPrefixes(ctx context.Context, db *sqlx.DB, b events.Bucket) error {
	for _, e := range d.prefixes() {
		rows, err := d.sample(ctx, db, e)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if err := row.check(b); err != nil {
				return SettingError{d.Name, e.setting, err}
			}
		}
	}
	return nil
}

// checkFolders fails for a prefix that is a folder in no sampled row, and so would protect
// nothing. Unlike checkPrefixes it lets an odd row pass, since it stops a whole bucket.
func (d described) checkFolders(ctx context.Context, db *sqlx.DB) error {
	for _, e := range d.prefixes() {
		rows, err := d.sample(ctx, db, e)
		if err != nil {
			return err
		}
		if len(rows) > 0 && !slices.ContainsFunc(rows, sampledRow.isFolder) {
			return SettingError{d.Name, e.setting, rows[0].noFolder()}
		}
	}
	return nil
}

type sampledRow struct {
	Prefix string `db:"prefix"`
	Key    string `db:"key"`
	Owner  string `db:"owner"`
}

func (r sampledRow) isFolder() bool { return strings.HasSuffix(r.Prefix, "/") }

func (r sampledRow) noFolder() error {
	return fmt.Errorf(`it yields %.100q, but a prefix must end in "/"`, r.Prefix)
}

func (r sampledRow) check(b events.Bucket) error {
	if !r.isFolder() {
		return r.noFolder()
	}
	tenant, _ := b.Owner(r.Prefix)
	event := events.ObjectSuperseded{Meta: events.Meta{TenantID: tenant}, Key: r.Key, Owner: r.Owner,
		Derivatives: []events.Artifact{{Prefix: r.Prefix}}}
	if r.Key == "" {
		event.Key = r.Prefix + "(no key)"
	}
	// Other refusals are about this one row, and not about the setting.
	_, err := events.Layout{b}.Resolve(event)
	if refusal, ok := errors.AsType[*events.FieldError](err); ok && strings.HasSuffix(refusal.Setting, ".any_prefix") {
		return fmt.Errorf("it yields %.100q, in which no folder is the row's primary key or the last part of its key; "+
			"if each row has such a folder to itself, set the bucket's any_prefix", r.Prefix)
	}
	return nil
}
