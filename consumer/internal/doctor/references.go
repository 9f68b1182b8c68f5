package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

const (
	// queriesAtOnce is no more than the application's pool holds, so a query's time is its own.
	queriesAtOnce = 4
	// A probe of one key is slow if it takes this part of the time that a batch is allowed.
	slowShare = 5
)

// keyTypes are the column types whose text can be a key. "" is an extension's, such as citext.
var keyTypes = []string{"TEXT", "VARCHAR", "BPCHAR", "NAME", "UUID", ""}

// references returns the findings about the application's database, and about each bucket's queries.
func (d Deployment) references(ctx context.Context) (database []Finding, queries [][]Finding) {
	buckets := d.Config.Buckets
	queries = make([][]Finding, len(buckets))
	if !slices.ContainsFunc(buckets, func(b config.Bucket) bool { return len(b.References)+len(b.Tables) > 0 }) {
		return nil, queries
	}
	n := &notes{subject: "references database"}
	switch standby, err := ask(ctx, d.Timeout, d.App.Standby); {
	case standby || errors.Is(err, store.ErrStandby):
		n.fail("connection", "The server is a standby. While it lags, a key that has just come into use looks free, "+
			"so it is never asked, and the buckets that have a references query purge nothing.",
			"Point database.references_url at the primary, or list the primary among its hosts.")
		return n.findings, queries
	case err != nil:
		n.fail("connection",
			fmt.Sprintf("No references query can run, so the buckets that have one purge nothing: %v.", err),
			"Check database.references_url, or database.url if that is not set.")
		return n.findings, queries
	default:
		n.ok("connection", "The database for references queries answers, and is no standby.")
	}
	var group errgroup.Group
	group.SetLimit(queriesAtOnce)
	for i, b := range buckets {
		queries[i] = make([]Finding, len(b.References))
		for j := range b.References {
			group.Go(func() error { queries[i][j] = d.query(ctx, b, j); return nil })
		}
	}
	_ = group.Wait()
	return append(n.findings, d.tables(ctx)...), queries
}

// probeKey lies in the bucket's namespace and names nothing.
func probeKey(b config.Bucket) string {
	return events.Bucket{Namespace: b.Namespace}.Folder("reaper-doctor") + "probe-" + rand.Text()
}

// sampledTenants is how many tenants' namespaces a query is asked about.
const sampledTenants = 100

// namespaceNamed returns a namespace, or a folder above one, that a query says is in use. Other checks report failures.
func (d Deployment) namespaceNamed(ctx context.Context, b config.Bucket, query string, wait time.Duration) string {
	tenants, _ := ask(ctx, d.Timeout, func(ctx context.Context) ([]string, error) {
		return d.DB.SomeTenants(ctx, sampledTenants)
	})
	var folders []string
	for _, tenant := range append(tenants, events.DefaultTenant) {
		namespace := store.Place{Key: events.Bucket{Namespace: b.Namespace}.Folder(tenant), Prefix: true}
		for _, above := range namespace.Covering() {
			// A purge offers a folder with and without its final slash.
			if above.Key != "" && !slices.Contains(folders, above.Key) {
				folders = append(folders, above.Key, strings.TrimSuffix(above.Key, "/"))
			}
		}
	}
	found, _ := ask(ctx, wait, func(ctx context.Context) ([]string, error) { return d.App.InUse(ctx, query, folders) })
	if len(found) == 0 {
		return ""
	}
	return slices.Min(found)
}

// query asks through InUse, as a purge does, so what fails here fails there.
func (d Deployment) query(ctx context.Context, b config.Bucket, i int) Finding {
	query, keys, limit := b.References[i], []string{probeKey(b)}, d.Config.Database.ReferencesTimeout
	wait := d.Timeout + min(limit, d.Timeout)
	began := time.Now()
	found, err := ask(ctx, wait, func(ctx context.Context) ([]string, error) { return d.App.InUse(ctx, query, keys) })
	took := time.Since(began)
	var types []string
	if took < min(limit, wait) {
		var typesErr error
		types, typesErr = ask(ctx, wait, func(ctx context.Context) ([]string, error) {
			return d.App.ColumnTypes(ctx, query, keys)
		})
		err = cmp.Or(err, typesErr)
	}

	namespace := ""
	if err == nil && took <= limit/slowShare {
		namespace = d.namespaceNamed(ctx, b, query, wait)
	}

	const check = "references"
	const shape = "Return one text column with those keys of $1 that are in use, as in: " +
		"SELECT key FROM files WHERE key = ANY($1)"
	const index = "Index the column that is compared with $1, or raise database.references_timeout."
	n, name := &notes{subject: bucketSubject(b)}, fmt.Sprintf("Query %d", i+1)
	switch {
	case errors.Is(err, errSilent) && limit > wait:
		n.warn(check, fmt.Sprintf("%s is slow: it gave %v for one key.", name, err), index)
	case err != nil && took >= limit:
		n.fail(check, fmt.Sprintf("%s does not finish within %s, so nothing in this bucket is purged: %v.", name,
			span(limit), err), index)
	case len(types) > 1:
		n.fail(check, fmt.Sprintf("%s returns %d columns, so nothing in this bucket is purged.", name, len(types)), shape)
	case err != nil:
		n.fail(check, fmt.Sprintf("%s fails, so nothing in this bucket is purged: %v.", name, err),
			"Check the query and the role's right to read its tables. "+shape)
	case len(types) == 1 && !slices.Contains(keyTypes, types[0]):
		n.fail(check, fmt.Sprintf("%s returns a column of type %s, not text, so it will fail whenever a key is in use.",
			name, types[0]), shape)
	case len(found) > 0:
		n.warn(check, name+" says that a made-up key is in use, so it may keep every object.", shape)
	case namespace != "":
		n.warn(check,
			fmt.Sprintf("%s returns %q, which is a whole namespace, so every object in it is kept.", name, namespace),
			"A query is also asked about each folder above a key. Compare keys for equality, "+
				"and return only a folder that one row owns.")
	case took > limit/slowShare:
		n.warn(check, fmt.Sprintf("%s is slow: one key took %s, and a purge must ask about a thousand within %s.", name,
			took.Round(time.Millisecond), span(limit)), index)
	default:
		n.ok(check, fmt.Sprintf("%s runs read-only in %s, returns one text column, and does not name a made-up key.",
			name, took.Round(time.Millisecond)))
	}
	return n.findings[0]
}
