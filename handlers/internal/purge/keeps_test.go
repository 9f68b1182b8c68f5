package purge

import (
	"slices"
	"testing"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

func TestABackdatedPrimaryKeepsItsDerivativesBeforeItsOwnTurn(t *testing.T) {
	for name, c := range map[string]struct {
		role        store.Role
		derivatives int
		declared    int64
		deletes     bool
	}{
		"more keys than a batch": {store.Primary, 1200, 500, false},
		"only watched":           {store.Witness, 3, 500, false},
		"the declared size":      {store.Witness, 3, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.versioned = true
				derivatives := numbered("t/d%04d", c.derivatives)
				r.put("t/a")
				r.put(derivatives...)
				r.versions["t/a"][0].ETag = "multipart-2"
				r.versions["t/a"][0].Size = 1
				time.Sleep(time.Minute)
				cleanup := r.claim(store.File, artifacts(c.role, "t/a"), artifacts(store.Derivative, derivatives...))
				cleanup.Plan.KeySize = &c.declared
				r.purge(cleanup)
				if deleted := len(r.deleted) > 0; deleted != c.deletes {
					t.Errorf("%d objects were deleted", len(r.deleted))
				}
			})
		})
	}
}

func TestMoreKeepsThanAReceiptNamesOutlastTheirUse(t *testing.T) {
	inRig(t, func(r *rig) {
		used := numbered("t/p/%03d", maxKeptInside+50)
		r.put(used...)
		r.put("t/a", "t/p/free")
		for _, key := range used {
			r.named[key] = true
		}
		c := r.file("t/p/")
		// The failure has the same page decided again.
		r.beforeDelete = func(string) error {
			clear(r.named)
			r.beforeDelete = nil
			return &blob.Error{Unanswered: true}
		}
		r.purge(c)
		if !slices.Equal(r.keys(), used) {
			t.Errorf("%d keys are left, want the %d that were seen in use", len(r.keys()), len(used))
		}
	})
}

func TestASecondPassSparesWhatWentWithAKeptFormerKey(t *testing.T) {
	for name, keepFormerKey := range map[string]func(*rig){
		"referenced": func(r *rig) { r.named["t/old"] = true },
		"rewritten":  func(r *rig) { r.put("t/old", "t/f/old.jpg") },
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				var record store.Record
				publish := func(subject string, named ...[]store.Artifact) {
					time.Sleep(time.Minute)
					now := time.Now()
					state.NewRecorder(&record).Add(store.Fact{Hash: now.String(), Subject: subject, FileID: "f", Stored: now,
						Seen: now, Safety: time.Hour, Rules: store.CurrentRules, Artifacts: slices.Concat(named...)})
					time.Sleep(time.Minute)
				}
				run := func(pass store.Pass) {
					wanted := state.Of(store.Ref{Tenant: "t", Kind: store.File, Name: "f"}, record, state.Scopes{}).Cleanups
					w := wanted[slices.IndexFunc(wanted, func(w state.Cleanup) bool { return w.Plan.Pass == pass })]
					time.Sleep(time.Until(w.Deadline))
					claimed := time.Now()
					j := r.purge(&store.Cleanup{Tenant: "t", Plan: w.Plan, Deadline: w.Deadline, Progress: store.Progress{ClaimedAt: claimed}})
					record.Purges = append(record.Purges, store.Purge{Part: w.Part, ClaimedAt: claimed, FinishedAt: time.Now(), Kept: j.kept()})
				}
				r.put("t/old", "t/f/old.jpg")
				publish(events.SubjectFileCreated, artifacts(store.Primary, "t/old"), artifacts(store.Derivative, "t/f/old.jpg"))
				r.put("t/new", "t/f/segment")
				publish(events.SubjectFileCreated, artifacts(store.Primary, "t/new"), artifacts(store.Derivative, "t/f/"))
				keepFormerKey(r)
				publish(events.SubjectFileDeleted)
				run(store.Main)
				r.put("t/f/late-segment")
				run(store.Second)
				if kept := record.Purges[1].Kept; len(kept) > 0 {
					t.Errorf("the second pass keeps %v, which is the first one's to deal with", kept)
				}
				if want := []string{"t/f/old.jpg", "t/old"}; !slices.Equal(r.keys(), want) {
					t.Errorf("the bucket holds %q, want %q", r.keys(), want)
				}
			})
		})
	}
}
