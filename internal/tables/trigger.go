package tables

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/reaper/reaper/events"
)

// namePrefix starts the name of every function, trigger and index that watch makes.
const namePrefix = "reaper_watch_"

// nameFor ends in a hash of the definition, so that what is out of date has another name.
func nameFor(definition ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(definition, "\x00")))
	return fmt.Sprintf("%s%x", namePrefix, sum[:8])
}

// bodyFormat is the trigger function. The trigger has no column list and no WHEN,
// as those would make the application's ALTER TABLE fail. For a row, nothing is written inside
// the block that catches errors: over 64 such blocks in one transaction slow the whole server.
// Each query over the row mentions the table, so that it is planned again when a column's type changes.
const bodyFormat = `
#variable_conflict use_column
DECLARE
    reaper_row record;
    reaper_event jsonb;
    reaper_events jsonb[];
BEGIN
    BEGIN
        IF TG_OP = 'UPDATE' AND %[6]s AND %[1]s THEN
            RETURN NULL;
        ELSIF TG_OP = 'TRUNCATE' THEN
            FOR reaper_row IN EXECUTE 'SELECT * FROM ONLY ' || TG_RELID::regclass LOOP
                PERFORM reaper.enqueue('object.superseded', event)
                FROM (%[3]s) AS before,
                    unnest(reaper.superseded_events(%[2]s, before.tenant, before.owner, before.keys, before.prefixes, NULL, NULL)) AS event;
            END LOOP;
            RETURN NULL;
        END IF;
        SELECT reaper.superseded_events(%[2]s, before.tenant, before.owner, before.keys, before.prefixes, after.keys, after.prefixes)
        INTO reaper_events
        FROM (%[4]s) AS before
        LEFT JOIN (%[5]s) AS after ON TG_OP = 'UPDATE';
    EXCEPTION WHEN OTHERS THEN
        RAISE WARNING 'Reaper was not told of this change to %%: %%', TG_RELID::regclass, SQLERRM
            USING HINT = 'The objects stay. Run "reaper doctor".';
    END;
    FOREACH reaper_event IN ARRAY coalesce(reaper_events, '{}') LOOP
        PERFORM reaper.enqueue('object.superseded', reaper_event);
    END LOOP;
    RETURN NULL;
END
`

func (d described) body(b events.Bucket) string {
	unchanged := []string{"true"}
	for _, column := range d.columns {
		unchanged = append(unchanged,
			fmt.Sprintf("OLD.%[1]s::text IS NOT DISTINCT FROM NEW.%[1]s::text%s", pq.QuoteIdentifier(column), bytewise))
	}
	if len(unchanged) > 1 {
		unchanged = unchanged[1:]
	}
	grace := "NULL"
	if d.Grace != nil {
		grace = pq.QuoteLiteral(events.Duration(*d.Grace).String())
	}
	settings := fmt.Sprintf("%s, %s, %t, %s", pq.QuoteLiteral(b.Name), pq.QuoteLiteral(b.Namespace), b.AnyPrefix, grace)
	return fmt.Sprintf(bodyFormat, strings.Join(unchanged, " AND "), settings,
		d.namedBy("reaper_row"), d.namedBy("OLD"), d.namedBy("NEW"), d.mention())
}

// mention is always true, and makes a query's plan depend on the table.
func (d described) mention() string { return pq.QuoteLiteral(d.qualified()) + "::regclass IS NOT NULL" }

// namedBy is the query for what a row names. It returns nothing for a row that does not use its key.
func (d described) namedBy(row string) string {
	columns := slices.Clone(d.columns)
	if d.owner != "" && !slices.Contains(columns, d.owner) {
		columns = append(columns, d.owner)
	}
	for i, column := range columns {
		columns[i] = row + "." + pq.QuoteIdentifier(column)
	}
	tenant := "NULL::text"
	if d.Tenant != "" {
		tenant = expression{sql: d.Tenant}.exact()
	}
	// The key is always the first of the keys.
	keys := append([]string{d.keySQL()}, texts(numbered("", d.Derivatives))...)
	const indent = "\n                "
	return fmt.Sprintf("SELECT %s AS tenant, %s AS owner,"+indent+"ARRAY[%s] AS keys, ARRAY[%s]::text[] AS prefixes"+
		indent+"FROM (SELECT %s) AS %s WHERE %s AND %s",
		tenant, d.ownerSQL(), strings.Join(keys, ", "), strings.Join(texts(d.prefixes()), ", "),
		strings.Join(columns, ", "), d.alias(), d.mention(), d.where().enclosed())
}

func texts(expressions []expression) []string {
	all := make([]string, len(expressions))
	for i, e := range expressions {
		all[i] = e.exact()
	}
	return all
}

func (d described) alias() string { return pq.QuoteIdentifier(d.Bare) }

func (d described) keySQL() string {
	if d.Key == "" {
		return "NULL::text"
	}
	return expression{sql: d.Key}.exact()
}

func (d described) ownerSQL() string {
	if d.owner == "" {
		return "NULL::text"
	}
	return pq.QuoteIdentifier(d.owner) + "::text" + bytewise
}

// dollarQuoted quotes a body with a tag that it does not contain.
func dollarQuoted(body string) string {
	tag := "$reaper$"
	for strings.Contains(body, tag) {
		tag = strings.Replace(tag, "r$", "rr$", 1)
	}
	return tag + body + tag
}

// revokeFormat takes back what ALTER DEFAULT PRIVILEGES has granted on a function. A role
// that may execute it could put it on a table of its own, where it would run with its owner's rights.
const revokeFormat = `
DECLARE
    grantee regrole;
BEGIN
    FOR grantee IN SELECT a.grantee FROM pg_proc, aclexplode(proacl) a WHERE oid = %[1]s::regprocedure AND a.grantee <> proowner LOOP
        EXECUTE 'REVOKE ALL ON FUNCTION ' || %[1]s || ' FROM ' || grantee;
    END LOOP;
END
`

// triggers is the change that makes a table's function and triggers. Postgres
// copies a row trigger to every partition, but not one for TRUNCATE, and none to a table that inherits.
func (d described) triggers(ctx context.Context, db *sqlx.DB, b events.Bucket, tree []relation) (Change, error) {
	body := d.body(b)
	name := nameFor(d.qualified(), body)
	function := d.beside(name) + "()"
	c := Change{Kind: Triggers, Bucket: b.Name, Table: d.Name, names: []string{name}}
	c.add("DROP FUNCTION IF EXISTS %s CASCADE", function)
	// With row_security off, a policy that would hide rows from TRUNCATE's trigger gives a warning.
	c.add("CREATE FUNCTION %s RETURNS trigger\n"+
		"LANGUAGE plpgsql SECURITY DEFINER SET search_path = %s SET row_security = off AS %s",
		function, fixedPath, dollarQuoted(body))
	c.add("REVOKE ALL ON FUNCTION %s FROM PUBLIC", function)
	c.add("DO %s", dollarQuoted(fmt.Sprintf(revokeFormat, pq.QuoteLiteral(function))))
	if d.Partitioned {
		// The table's owner needs this to add a partition.
		c.add("DO %s", dollarQuoted(fmt.Sprintf(
			" BEGIN EXECUTE %s || (SELECT relowner::regrole FROM pg_class WHERE oid = %s::regclass); END ",
			pq.QuoteLiteral("GRANT EXECUTE ON FUNCTION "+function+" TO "), pq.QuoteLiteral(d.qualified()))))
	}
	for _, r := range tree {
		if d.needsOwn(r) {
			c.add("CREATE TRIGGER %s AFTER UPDATE OR DELETE ON %s\n    FOR EACH ROW EXECUTE FUNCTION %s", name,
				r.qualified(), function)
		}
		c.add("CREATE TRIGGER %s_truncate BEFORE TRUNCATE ON %s\n    FOR EACH STATEMENT EXECUTE FUNCTION %s", name,
			r.qualified(), function)
	}
	// A function whose owner may not enqueue only warns, so it counts as out of date.
	err := db.GetContext(ctx, &c.Done, `SELECT count(*) = $3 FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
		WHERE p.oid = to_regprocedure($1) AND p.prosrc = $2 AND p.prosecdef AND t.tgenabled IN ('O', 'A')
		AND EXISTS (`+selectEnqueue+` AND has_function_privilege(p.proowner, f.oid, 'EXECUTE')
			AND has_schema_privilege(p.proowner, n.oid, 'USAGE'))`, function, body, 2*len(tree))
	return c, err
}

// selectEnqueue finds reaper.enqueue, also for a role that has no rights on its schema.
const selectEnqueue = `SELECT FROM pg_proc f JOIN pg_namespace n ON n.oid = f.pronamespace
	WHERE n.nspname = 'reaper' AND f.proname = 'enqueue'`
