package purge

import (
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// job is one cleanup on its way through an attempt.
type job struct {
	evidence.Subject
	ref store.Ref

	// used is what a pin or query named before the claim.
	used []store.Place
	// judged says that the claim's answer is committed, and claimed that it was yes.
	judged, claimed bool

	// pending are the latest decision's deletes, and answered those that need not be sent again.
	pending  []*guard.Verdict
	answered map[*guard.Verdict]bool
	// pages are the listings' pages in hand, by the index of their artifact.
	pages map[int]*page
	// erased holds the versions that storage confirmed as deleted in this attempt.
	erased map[blob.Target]bool
	// folders is built when needed; see prefixesAt.
	folders map[store.Place][]int
	// referrer merges all that was seen to name its keys.
	referrer guard.Referrer
	// conflicts counts the rounds in which storage said that an object had changed.
	conflicts int
	// steps counts the keys and pages that this attempt has dealt with.
	steps int

	// wait or err ends the attempt, and leaves the cleanup open.
	wait *guard.Wait
	err  error

	// purgedMembers is set if it ends a project or tenant.
	purgedMembers *store.MemberCount
	// members is what the purges in its project or tenant kept, and memberVersions whether they left versions.
	members        []events.Kept
	memberVersions bool
	// attempt is its outcome, once that is committed.
	attempt Attempt
}

// page counts what became of the verdicts on one page of a listing.
type page struct{ unsettled, deleted int }

func newJob(w store.Work) *job {
	return &job{Subject: evidence.Subject{Cleanup: &w.Cleanup, Awaited: w.Progress.Awaited}, ref: w.Ref()}
}

func (j *job) firstBucket() string {
	if len(j.Plan.Artifacts) == 0 {
		return ""
	}
	return j.Plan.Artifacts[0].Bucket
}

// fail keeps the first error.
func (j *job) fail(err error) {
	if j.err == nil {
		j.err = err
	}
}

// going reports whether the job takes part in the next round.
func (j *job) going() bool { return j.err == nil && j.wait == nil && !j.done() }

// done reports whether every artifact is deleted or kept.
func (j *job) done() bool { return !j.anyOpen(func(store.Artifact) bool { return true }) }

func (j *job) anyOpen(chosen func(store.Artifact) bool) bool {
	for i, a := range j.Plan.Artifacts {
		if chosen(a) && guard.Open(j.Cleanup, i) {
			return true
		}
	}
	return false
}

// ready returns up to most of the deletes that can be sent now. Primary objects
// go last, so that a purge that stops half way still finds them.
func (j *job) ready(most int) []*guard.Verdict {
	if most <= 0 || j.err != nil || j.wait != nil {
		return nil
	}
	othersOpen := j.anyOpen(func(a store.Artifact) bool { return a.Role != store.Primary })
	var ready []*guard.Verdict
	for _, v := range j.pending {
		if !j.answered[v] && len(ready) < most && (v.Role != store.Primary || !othersOpen) {
			ready = append(ready, v)
		}
	}
	return ready
}

// where returns the chosen jobs in a slice of their own.
func where(jobs []*job, chosen func(*job) bool) []*job {
	var some []*job
	for _, j := range jobs {
		if chosen(j) {
			some = append(some, j)
		}
	}
	return some
}

func subjectsOf(jobs []*job) []*evidence.Subject {
	subjects := make([]*evidence.Subject, len(jobs))
	for i, j := range jobs {
		subjects[i] = &j.Subject
	}
	return subjects
}

func idsOf(jobs []*job) []int64 {
	ids := make([]int64, len(jobs))
	for i, j := range jobs {
		ids[i] = j.ID
	}
	return ids
}

func refsOf(jobs []*job) []store.Ref {
	var refs []store.Ref
	for _, j := range jobs {
		refs = append(refs, j.ref)
		// An upload's file is settled with it, as a cascade may not have reached that yet.
		if j.ref.Kind == store.Upload && j.Plan.FileID != "" {
			refs = append(refs, store.Ref{Tenant: j.Tenant, Kind: store.File, Name: j.Plan.FileID})
		}
	}
	return refs
}
