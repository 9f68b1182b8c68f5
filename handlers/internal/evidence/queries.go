package evidence

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// query is SQL that returns those of some names that are in use.
type query struct {
	title, sql string
	// keys and folders say which places it is asked about.
	keys, folders bool
	// indexed says that "reaper watch" makes an index for it.
	indexed bool
}

func (b Bucket) queries() []query {
	var all []query
	for i, sql := range b.References {
		all = append(all, query{title: fmt.Sprintf("references query %d", i+1), sql: sql, keys: true, folders: true})
	}
	// A row's key never protects a folder of that name.
	if b.Tables != nil && b.Tables.Keys != "" {
		all = append(all, query{title: "the query for the tables' keys", sql: b.Tables.Keys, keys: true, indexed: true})
	}
	if b.Tables != nil && b.Tables.Folders != "" {
		all = append(all, query{title: "the query for the tables' prefixes", sql: b.Tables.Folders, folders: true, indexed: true})
	}
	return all
}

// spellings returns the places to ask about, by the text that stands for them.
// A folder is offered with and without its final slash.
func (q query) spellings(bucket string, places map[store.Place]int64) map[string][]store.Place {
	spelt := map[string][]store.Place{}
	for p := range places {
		if p.Bucket != bucket || p.Prefix && !q.folders || !p.Prefix && !q.keys {
			continue
		}
		// No text column can hold what is not UTF-8.
		if !utf8.ValidString(p.Key) || strings.Contains(p.Key, "\x00") {
			continue
		}
		spelt[p.Key] = append(spelt[p.Key], p)
		if bare := strings.TrimSuffix(p.Key, "/"); p.Prefix && bare != "" {
			spelt[bare] = append(spelt[bare], p)
		}
	}
	return spelt
}

// askQueries runs a bucket's queries, its own and those of its tables.
func (c *Collector) askQueries(ctx context.Context, b Bucket, refs *References) error {
	type origin struct {
		title string
		spelt map[string][]store.Place
	}
	var questions []store.Question
	var origins []origin
	for _, q := range b.queries() {
		spelt := q.spellings(b.Name, refs.hashes)
		for some := range slices.Chunk(slices.Collect(maps.Keys(spelt)), askedAtOnce) {
			questions = append(questions, store.Question{Query: q.sql, Keys: some, Indexed: q.indexed})
			origins = append(origins, origin{q.title, spelt})
		}
	}
	if len(questions) == 0 {
		return nil
	}
	if b.Tables != nil {
		if err := b.Tables.Check(ctx); err != nil {
			return guard.QueryError{Err: fmt.Errorf("the tables of bucket %s cannot be asked: %w", b.Name, err)}
		}
	}
	answers, err := c.App.Ask(ctx, questions)
	if err != nil {
		return guard.QueryError{Err: fmt.Errorf("%s of bucket %s failed: %w", origins[len(answers)].title, b.Name, err)}
	}
	for i, inUse := range answers {
		for _, name := range inUse {
			for _, p := range origins[i].spelt[name] {
				refs.queried[p] = true
			}
		}
	}
	return nil
}
