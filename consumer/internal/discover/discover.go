// Package discover finds the columns that hold a bucket's keys, and proposes the setting tables. It only
// reads: the application's database in read-only transactions, and storage through blob.Reader.
package discover

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/reaper/reaper/store/blob"
)

// Bucket is a bucket to examine.
type Bucket struct {
	Name  string
	Store blob.Reader
}

// Options bound a run and let it be followed.
type Options struct {
	// Timeout limits the time in the database. What is left unread then is reported as skipped.
	Timeout time.Duration
	// Progress may be nil. A total of 0 is unknown.
	Progress func(step string, done, total int)
}

// Result is what a run found.
type Result struct {
	Buckets []Proposal `json:"buckets"`
	// Skipped says what could not be read, and why.
	Skipped []string `json:"skipped"`
	// Partial names the tables that have more rows than are searched.
	Partial []string `json:"partly_read_tables"`
}

// Proposal is the settings for one bucket, and the evidence for them.
type Proposal struct {
	Bucket    string   `json:"bucket"`
	Namespace string   `json:"namespace"`
	Tables    []Entry  `json:"tables"`
	Exclude   []string `json:"exclude"`
	// Sampled counts objects. Complete says that they are all that the bucket has.
	Sampled  int  `json:"sampled"`
	Complete bool `json:"complete"`
	// Unexplained counts the sampled objects that no entry names.
	Unexplained []Folder `json:"unexplained"`
	Warnings    []string `json:"warnings"`
}

// Entry is one entry of the setting tables.
type Entry struct {
	Name        string   `json:"name"`
	Key         string   `json:"key,omitempty"`
	Where       string   `json:"where,omitempty"`
	Derivatives []string `json:"derivatives,omitempty"`
	Prefixes    []string `json:"prefixes,omitempty"`
	// Column is the one that the entry is about, and Explains counts the sampled objects that it names.
	Column   string `json:"column"`
	Explains int    `json:"explains"`
}

// Folder is a count of sampled objects. The top of the bucket has no name.
type Folder struct {
	Name     string `json:"folder"`
	Objects  int    `json:"objects"`
	Excluded bool   `json:"excluded"`
}

// Run examines the buckets. It fails if a bucket cannot be listed or the catalog cannot be read.
func Run(ctx context.Context, pool *sqlx.DB, buckets []Bucket, options Options) (Result, error) {
	progress := options.Progress
	if progress == nil {
		progress = func(string, int, int) {}
	}
	db := &database{pool: pool, timeLeft: options.Timeout, skipped: []string{}}
	columns, err := db.columns(ctx)
	if err != nil {
		return Result{}, fmt.Errorf("reading the database's catalog: %w", err)
	}
	samples := make([]*sample, len(buckets))
	for i, b := range buckets {
		samples[i], err = sampleBucket(ctx, b.Store, func(done int) { progress("Listing "+b.Name, done, 0) })
		if err != nil {
			return Result{}, fmt.Errorf("bucket %s: %w", b.Name, err)
		}
	}
	// Every column gets its cheap sample before any gets a search, in case time runs out.
	for i, c := range columns {
		progress("Sampling columns", i, len(columns))
		db.sample(ctx, c)
	}
	for i, c := range columns {
		progress("Searching columns", i, len(columns))
		db.search(ctx, c, samples)
	}
	result := Result{Partial: partlyRead(columns)}
	for i, b := range buckets {
		err := samples[i].probe(ctx, b.Store, columns, func(done, total int) { progress("Probing "+b.Name, done, total) })
		if err != nil {
			return Result{}, fmt.Errorf("bucket %s: %w", b.Name, err)
		}
		found := match(samples[i], columns)
		for _, e := range found.entries {
			e.keys.add(db.named(ctx, e, samples[i].keys.sorted())...)
		}
		found.addDerivatives(columns, func(c *column, names []string) []string { return db.holds(ctx, c, names) })
		result.Buckets = append(result.Buckets, found.propose(b.Name))
	}
	result.Skipped = db.skipped
	if db.late > 0 {
		result.Skipped = append(result.Skipped,
			fmt.Sprintf("%d more queries, as time ran out; raise --timeout", db.late))
	}
	return result, ctx.Err()
}
