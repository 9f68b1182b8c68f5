package console

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

type explanation struct {
	handlers.Explanation
	// NotAsked says that the address asks to verify, and that storage was not asked.
	NotAsked bool
}

func (c *console) explain(r *http.Request) (http.Handler, error) {
	// A link on another site may open the page, but not make Reaper list a bucket.
	foreign := strings.HasSuffix(r.Header.Get("Sec-Fetch-Site"), "-site")
	verify := r.FormValue("verify") == "1"
	x, err := c.reports.Explain(r.Context(), handlers.Question{
		Tenant: r.FormValue("tenant"), ProjectID: r.FormValue("project"), FileID: r.FormValue("file"),
		Bucket: r.FormValue("bucket"), Key: r.FormValue("key"), Verify: verify && !foreign,
	})
	if err != nil {
		return nil, err
	}
	return page[explanation]{template: "explain", Title: x.Title(), Data: explanation{x, verify && foreign}}, nil
}

// link is the address at which explain answers a question.
func link(q handlers.Question) string {
	query := url.Values{
		"tenant": {q.Tenant}, "project": {q.ProjectID}, "file": {q.FileID}, "bucket": {q.Bucket}, "key": {q.Key},
	}
	if q.Verify {
		query.Set("verify", "1")
	}
	return address("/explain", query)
}

// linkTo leads to a file's page, or with no file to the tenant's.
func linkTo(tenant, file string) string { return link(handlers.Question{Tenant: tenant, FileID: file}) }

func projectLink(tenant, project string) string {
	return link(handlers.Question{Tenant: tenant, ProjectID: project})
}

// itemLink leads to the page about an item. An upload or a transcode has none of its own.
func itemLink(ref store.Ref) string {
	switch ref.Kind {
	case store.File, store.Tenant:
		return linkTo(ref.Tenant, ref.Name)
	case store.Project:
		return projectLink(ref.Tenant, ref.Name)
	case store.Object:
		bucket, key, _ := strings.Cut(ref.Name, "/")
		return link(handlers.Question{Bucket: bucket, Key: key})
	default:
		return ""
	}
}

// VerifyLink asks the same question, and storage too.
func (x explanation) VerifyLink() string {
	x.Verify = true
	return link(x.Question)
}

// Tone chooses the verdict's colour and icon. A check that was asked for and not made is never green.
func (x explanation) Tone() handlers.Verdict {
	if x.NotAsked && x.Verdict == handlers.Gone {
		return handlers.Unverified
	}
	return x.Verdict
}

// Reasoning is the summary without an opening that repeats the headline.
func (x explanation) Reasoning() string {
	return strings.TrimPrefix(x.Summary, verdictWord(x.Verdict)+". ")
}

// Tallies is what waits of a whole tenant or project.
func (x explanation) Tallies() tallies {
	return tallies{Rows: x.Whole.Waiting, Now: x.At, Tenant: x.Tenant, ProjectID: x.ProjectID}
}

// FirstHolds is the holds that the page has room for.
func (x explanation) FirstHolds() []store.Hold {
	return x.Whole.Holds[:min(len(x.Whole.Holds), perPage)]
}

// story is a handlers.Story in its place on a page.
type story struct {
	handlers.Story
	Now time.Time
	// Own says that the page is about this very item, so the story needs no heading.
	Own bool
}

// PlacedStories gives each story its place on the page.
func (x explanation) PlacedStories() []story {
	var stories []story
	for _, s := range x.Stories {
		own := x.Key == "" && (s.Kind == store.File || s.Kind == store.Project || s.Kind == store.Tenant)
		stories = append(stories, story{s, x.At, own})
	}
	return stories
}
