package doctor

import (
	"context"
	"fmt"

	"github.com/reaper/reaper/internal/tables"
)

// tables compares the application's database with the buckets' tables, as "reaper watch" does.
func (d Deployment) tables(ctx context.Context) []Finding {
	watched := d.Config.Watched()
	if len(watched) == 0 {
		return nil
	}
	n := &notes{subject: "references database"}
	plan, err := ask(ctx, 2*d.Timeout, func(ctx context.Context) (tables.Plan, error) {
		plan, err := tables.Examine(ctx, d.App.Pool(), watched)
		if err != nil {
			return plan, err
		}
		return plan, d.tryQueries(ctx, watched)
	})
	if err != nil {
		n.fail("tables", fmt.Sprintf("The tables cannot be asked, so their bucket purges nothing: %v.", err),
			"Mend the setting, or the role's right to read the table. Under row-level security it needs BYPASSRLS.")
		return n.findings
	}
	n.ok("tables", "Every expression of the tables is valid and immutable.")
	if !plan.HasEnqueue {
		n.warn("triggers", "This database has no reaper.enqueue, so the tables serve as references alone: "+
			"only a sweep finds what they let go.",
			`If it is the one at database.url, run "reaper watch --apply". Otherwise set the bucket's sweep.every.`)
	}
	for _, change := range plan.Changes {
		noteChange(n, change, plan.HasEnqueue)
	}
	return n.findings
}

// tryQueries asks as a purge does, but reads no row. It finds row-level security, which the other checks pass.
func (d Deployment) tryQueries(ctx context.Context, watched []tables.Bucket) error {
	for _, b := range watched {
		references := tables.NewReferences(d.App.Pool(), b.Tables, 0)
		for _, query := range []string{references.Keys, references.Folders} {
			if query == "" {
				continue
			}
			if _, err := d.App.InUse(ctx, query+" LIMIT 0", nil); err != nil {
				return fmt.Errorf("bucket %s: %w", b.Name, err)
			}
		}
	}
	return nil
}

func noteChange(n *notes, c tables.Change, hasEnqueue bool) {
	const apply = `Run "reaper watch --apply" as the tables' owner.`
	switch {
	case c.Kind == tables.Triggers && c.Done:
		n.ok("triggers", fmt.Sprintf("The triggers on %s for bucket %s are up to date.", c.Table, c.Bucket))
	case c.Kind == tables.Triggers && hasEnqueue:
		n.warn("triggers", fmt.Sprintf("The triggers on %s for bucket %s are missing, disabled or out of date, "+
			"so objects may outlive their rows until a sweep.", c.Table, c.Bucket), apply)
	case c.Kind == tables.Index && !c.Done:
		mend := apply
		if !hasEnqueue {
			mend = "Run, for each partition if it has any: " + c.Statements[len(c.Statements)-1].SQL
		}
		n.warn("indexes", fmt.Sprintf("Table %s has no index for its setting %s, so every purge reads the whole table.",
			c.Table, c.Setting), mend)
	case c.Kind == tables.ObsoleteTriggers:
		n.warn("triggers",
			fmt.Sprintf("Table %s has triggers that are out of date: no setting calls for them.", c.Table), apply)
	case c.Kind == tables.ObsoleteIndex:
		n.warn("indexes", fmt.Sprintf("Table %s has an index that no setting calls for.", c.Table), apply)
	}
}
