package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/store"
)

// oldestPostgres is the first with gen_random_uuid, which the schema uses.
const oldestPostgres = 13

func (d Deployment) database(ctx context.Context) ([]Finding, reading) {
	n := &notes{subject: "database"}
	var clock reading
	switch server, err := ask(ctx, d.Timeout, d.DB.Server); {
	case server.Standby || errors.Is(err, store.ErrStandby):
		n.fail("connection", "The server is a read-only standby, so nothing can be recorded.",
			"Point database.url at the primary, or list the primary among its hosts.")
	case err != nil:
		n.fail("connection", fmt.Sprintf("Postgres cannot be used: %v.", err),
			"Check that the server runs, and the host, user, password and sslmode in database.url.")
	default:
		clock = d.readClock(ctx, "Postgres", 0, d.DB.Now)
		n.server(server)
		if d.schema(ctx, n, server) {
			d.records(ctx, n)
			d.fileIDs(ctx, n)
		}
	}
	if !d.Config.Purge.Enabled {
		n.warn("purging", "purge.enabled is false: deletions are recorded, and no bytes are removed.",
			"Set purge.enabled to true once the dry runs look right.")
	}
	return n.findings, clock
}

func (n *notes) server(s store.Server) {
	switch {
	case s.Major < oldestPostgres:
		n.fail("connection", fmt.Sprintf("Postgres %s is too old.", s.Version),
			fmt.Sprintf("Upgrade to Postgres %d or later.", oldestPostgres))
	case s.ReadOnly:
		n.fail("connection", "Transactions are read-only, so nothing can be recorded.",
			"Turn off default_transaction_read_only for this role and database.")
	default:
		n.ok("connection", fmt.Sprintf("Postgres %s answers and accepts writes.", s.Version))
	}
	if s.Fsync {
		n.ok("fsync", "Commits are flushed to disk.")
	} else {
		n.warn("fsync",
			"fsync is off: a power failure can lose restores and holds that were acked, or corrupt the database.",
			"Set fsync = on in postgresql.conf.")
	}
}

// schema reports whether every table that this program knows is there to be read.
func (d Deployment) schema(ctx context.Context, n *notes, s store.Server) bool {
	type versions struct{ applied, known int64 }
	v, err := ask(ctx, d.Timeout, func(ctx context.Context) (v versions, err error) {
		v.applied, v.known, err = d.DB.SchemaVersion(ctx)
		return v, err
	})
	grant := fmt.Sprintf("Connect as the schema's owner, or grant %s USAGE on the schema reaper and SELECT, INSERT, "+
		"UPDATE and DELETE on its tables.", s.Role)
	switch pending := english.Plural(int(v.known-v.applied), "migration", ""); {
	case err != nil:
		n.fail("schema", fmt.Sprintf("The schema's version cannot be read: %v.", err), grant)
	case v.applied == 0 && s.MayMigrate:
		n.ok("schema", `Reaper's tables do not exist yet; "reaper run" will create them.`)
	case v.applied == 0:
		n.fail("schema", fmt.Sprintf("Reaper's tables do not exist, and role %s may not create them.", s.Role),
			fmt.Sprintf("As an administrator: CREATE SCHEMA IF NOT EXISTS reaper; ALTER SCHEMA reaper OWNER TO %s",
				s.Role))
	case v.applied < v.known && s.MayMigrate:
		n.warn("schema",
			fmt.Sprintf("The schema lacks %s, so gaps, pauses and dead letters were not looked at.", pending),
			`Run "reaper migrate", or start "reaper run", which does so.`)
	case v.applied < v.known:
		n.fail("schema", fmt.Sprintf("The schema lacks %s, which role %s may not apply.", pending, s.Role),
			`Run "reaper migrate" as the schema's owner.`)
	case !s.MayWrite:
		n.fail("schema", fmt.Sprintf("Role %s may not change Reaper's tables.", s.Role), grant)
	case v.applied > v.known:
		n.fail("schema", fmt.Sprintf("The schema is at version %d, and this program knows only %d: "+
			"a newer Reaper has migrated it, so this one will not run.", v.applied, v.known), "Upgrade this program.")
	default:
		n.ok("schema", fmt.Sprintf("The schema is up to date, at version %d.", v.applied))
		return true
	}
	return false
}
