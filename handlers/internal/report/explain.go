package report

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
)

// maxListed bounds each list in an explanation.
const maxListed = 100

// Question names a tenant's file or project, a bucket's key, or a tenant alone.
type Question struct {
	Tenant string `json:"tenant_id,omitempty"`
	FileID string `json:"file_id,omitempty"`
	Bucket string `json:"bucket,omitempty"`
	Key    string `json:"key,omitempty"`
	// Verify also asks storage what is there now.
	Verify    bool   `json:"verified"`
	ProjectID string `json:"project_id,omitempty"`
}

// Title names what is asked about, for a reader.
func (q Question) Title() string {
	switch {
	case q.Key != "":
		return "Key " + q.Key + " in bucket " + q.Bucket
	case q.FileID != "":
		return "File " + q.FileID + " of tenant " + q.Tenant
	case q.ProjectID != "":
		return "Project " + q.ProjectID + " of tenant " + q.Tenant
	}
	return "Tenant " + q.Tenant
}

func (q Question) scope() store.Scope { return store.Scope{Tenant: q.Tenant, ProjectID: q.ProjectID} }

func (q Question) place() store.Place {
	return store.Place{Bucket: q.Bucket, Key: q.Key, Prefix: strings.HasSuffix(q.Key, "/")}
}

// covers reports whether inner is outer, or lies under it.
func covers(outer, inner store.Place) bool {
	return outer.Bucket == inner.Bucket &&
		(outer.Key == inner.Key || outer.Prefix && strings.HasPrefix(inner.Key, outer.Key))
}

func overlap(a, b store.Place) bool { return covers(a, b) || covers(b, a) }

// Explanation answers whether something is really gone, and if not, why not.
type Explanation struct {
	Question
	// At is the database's clock.
	At      time.Time `json:"at"`
	Verdict Verdict   `json:"verdict"`
	// Summary is the answer in a sentence or two.
	Summary string `json:"summary"`
	// Stories are those of a file and its uploads and failed transcodes, of
	// whatever named a key, or of a project's or tenant's own deletion.
	Stories []Story `json:"stories"`
	// Stored is what storage holds at a key, if it was asked.
	Stored *Stored `json:"stored,omitempty"`
	// UsedBy is what names a key now.
	UsedBy []Holder `json:"used_by,omitempty"`
	// Whole is set for a question about a project, or a tenant alone.
	Whole *Whole `json:"tenant,omitempty"`
	// DeadLetters are unresolved events about it, which were never applied.
	DeadLetters []store.Letter `json:"dead_letters"`
	// Enqueued are events about it that wait in the outbox.
	Enqueued []store.Pending `json:"enqueued,omitempty"`
	// Notes say what the answer cannot speak for.
	Notes []string `json:"notes"`
	// Steps are those that belong to no story.
	Steps []Step `json:"steps"`
	// NATSError is why NATS could not be asked. The summary says so too.
	NATSError string `json:"nats_error,omitempty"`
}

// Unanswered reports that storage was asked about something and could not say.
func (x Explanation) Unanswered() bool {
	answers := []*Stored{x.Stored}
	for _, s := range x.Stories {
		for _, f := range s.Artifacts {
			answers = append(answers, f.Stored)
		}
	}
	if x.Whole != nil {
		for _, b := range x.Whole.Buckets {
			answers = append(answers, b.Stored)
		}
	}
	return slices.ContainsFunc(answers, func(s *Stored) bool { return s != nil && s.Error != "" })
}

// ErrQuestion marks a question that cannot be asked as it stands.
var ErrQuestion = errors.New("cannot explain")

// Explain changes nothing, in Postgres or in storage.
func (r *Reporter) Explain(ctx context.Context, q Question) (Explanation, error) {
	x := Explanation{Question: q, Stories: []Story{}, DeadLetters: []store.Letter{}, Notes: []string{}, Steps: []Step{}}
	if err := r.checkQuestion(&x.Question); err != nil {
		return x, err
	}
	var err error
	if x.At, err = r.DB.Now(ctx); err != nil {
		return x, err
	}
	x.At = x.At.UTC()
	switch {
	case q.Key != "":
		err = r.explainKey(ctx, &x)
	case q.FileID != "":
		err = r.explainFile(ctx, &x)
	default:
		err = r.explainScope(ctx, &x)
	}
	if err != nil {
		return x, err
	}
	for i := range x.Stories {
		if err := r.addRemovals(ctx, &x.Stories[i], x.At); err != nil {
			return x, err
		}
	}
	return x, r.addCaveats(ctx, &x)
}

type questionError struct{ string }

func (e questionError) Error() string { return e.string }
func (questionError) Unwrap() error   { return ErrQuestion }

// checkQuestion also fills in the bucket where there is only one, and the tenant where no namespace has one.
func (r *Reporter) checkQuestion(q *Question) error {
	if q.Key != "" && q.Bucket == "" && len(r.Layout) == 1 {
		q.Bucket = r.Layout[0].Name
	}
	perTenant := slices.ContainsFunc(r.Layout, func(b events.Bucket) bool { return !b.Shared() })
	if q.Tenant == "" && q.Key == "" && !perTenant {
		q.Tenant = events.DefaultTenant
	}
	_, configured := r.Buckets[q.Bucket]
	switch all := q.Tenant + q.ProjectID + q.FileID + q.Bucket + q.Key; {
	case store.Text(all) != all:
		return questionError{"no id or key holds NUL or invalid UTF-8"}
	case (q.Key != "") == (q.Tenant != ""), q.Key != "" && q.FileID+q.ProjectID != "", q.Key == "" && q.Bucket != "",
		q.FileID != "" && q.ProjectID != "":
		return questionError{"give a tenant, a tenant and a file or a project, or a bucket and a key"}
	case q.Key != "" && q.Bucket == "":
		return questionError{"give the key's bucket too"}
	case q.Tenant == events.AllTenants || strings.Contains(q.Tenant, "/"):
		return questionError{`a tenant's id is not "*" and contains no "/"`}
	case q.Key != "" && !configured:
		_, err := r.Bucket(q.Bucket)
		return questionError{err.Error()}
	}
	return nil
}

func (r *Reporter) explainFile(ctx context.Context, x *Explanation) error {
	related, err := r.DB.RelatedTo(ctx, x.Tenant, x.FileID)
	if err != nil {
		return err
	}
	refs := []store.Ref{{Tenant: x.Tenant, Kind: store.File, Name: x.FileID}}
	for _, other := range related {
		refs = append(refs, store.Ref{Tenant: x.Tenant, Kind: store.Upload, Name: other.UploadID},
			store.Ref{Tenant: x.Tenant, Kind: store.Transcode, Name: ledger.AttemptName(x.FileID, other.AttemptID)})
	}
	items, err := r.DB.Items(ctx, refs)
	if err != nil {
		return err
	}
	slices.SortStableFunc(items, func(a, b *store.Item) int { return strings.Compare(string(a.Kind), string(b.Kind)) })
	if x.Stories, err = r.stories(ctx, x, items); err != nil {
		return err
	}
	x.Verdict, x.Summary = judgeStories(x.Stories, x.Verify)
	if x.Verdict != Active && slices.ContainsFunc(x.Stories, sparesSomething) {
		x.Notes = append(x.Notes, "What is marked spared does not go with the file, and this answer does not cover it. "+
			"Ask about its key.")
	}
	return nil
}

func sparesSomething(s Story) bool {
	return slices.ContainsFunc(s.Artifacts, func(f Fate) bool { return f.Fate == fateSpared })
}

func (r *Reporter) explainKey(ctx context.Context, x *Explanation) error {
	asked := x.place()
	places := append(asked.Covering(), store.Place{Bucket: x.Bucket, Key: x.Key})
	var names []int64
	for _, p := range places {
		names = append(names, p.Name())
	}
	items, err := r.DB.ItemsNaming(ctx, names, maxListed)
	if err != nil {
		return err
	}
	if len(items) == maxListed {
		x.Notes = append(x.Notes, "Only the latest things that named this key are shown.")
	}
	if x.Stories, err = r.stories(ctx, x, items); err != nil {
		return err
	}
	// A tenant that is back may have written anything to its namespace since.
	x.Stories = slices.DeleteFunc(x.Stories, func(s Story) bool { return s.Kind == store.Tenant && s.DeletedAt.IsZero() })
	holders, refs, err := r.holdersOf(ctx, []store.Place{asked}, x.At)
	if err != nil {
		return err
	}
	if x.Verify {
		x.Stored = r.probe(ctx, store.Artifact{Place: asked})
	}
	x.UsedBy = slices.DeleteFunc(holders[asked], func(h Holder) bool { return onlySpares(h, x.Stories) })
	x.Verdict, x.Summary = judgeKey(asked, x.Stories, x.UsedBy, x.Stored)
	if err := refs.Failure(x.Bucket); err != nil {
		x.Notes = append(x.Notes, "The application may still use it: "+err.Error())
	}
	return nil
}

// onlySpares reports whether a holder is an item that protects a key without having it, as after a deletion was undone.
func onlySpares(h Holder, stories []Story) bool {
	return slices.ContainsFunc(stories, func(s Story) bool {
		has := slices.ContainsFunc(s.Artifacts, func(f Fate) bool { return f.Fate != fateSpared })
		return h.Is(s.Ref) && sparesSomething(s) && !has
	})
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
