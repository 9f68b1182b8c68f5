package purge

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

var errThrottled = &blob.Error{Status: 429}

func TestAFileCostsOneHeadAndItsPrimaryGoesLast(t *testing.T) {
	inRig(t, func(r *rig) {
		r.put("t/a", "t/f/1", "t/f/2", "t/thumb")
		j := r.attempt(r.file("t/f/", "t/thumb"))
		r.wantLeft(j, "")
		r.wantCounted(j, 4)
		if r.heads != 1 || r.deleted[3] != "t/a" {
			t.Errorf("%d HEADs, and the deletes %q", r.heads, r.deleted)
		}
	})
}

func TestASlowPurgeAsksAgain(t *testing.T) {
	slowness := map[string]func(*rig){
		"under a rate limit": func(r *rig) { r.perSecond = 1 },
		"one key at a time":  func(r *rig) { r.deleteTime = time.Second },
	}
	for how, slow := range slowness {
		for reason, useAgain := range map[string]func(*rig){
			guard.Rewritten:  func(r *rig) { r.put("t/a") },
			guard.Referenced: func(r *rig) { r.named["t/a"] = true },
		} {
			t.Run(how+"/"+reason, func(t *testing.T) {
				inRig(t, func(r *rig) {
					slow(r)
					thumbs := numbered("t/thumb%02d", 20)
					r.put(append(thumbs, "t/a")...)
					r.after(1, func() { useAgain(r) })
					j := r.purge(r.file(thumbs...))
					// Evidence lasts 5 s, and one delete may be on its way by then.
					if len(r.deleted) > 6 {
						t.Errorf("deleted %q", r.deleted)
					}
					r.wantLeft(j, reason, append([]string{"t/a"}, thumbs[len(r.deleted):]...)...)
					r.wantCounted(j, len(r.deleted))
				})
			})
		}
	}
}

func TestNoDeleteGoesOnEvidenceFromBeforeALongWait(t *testing.T) {
	inRig(t, func(r *rig) {
		r.put("t/a")
		c := r.file()
		r.rateWait = func() {
			r.put("t/a")
			time.Sleep(guard.MaxEvidenceAge)
		}
		r.perSecond = 1
		r.wantLeft(r.purge(c), guard.Rewritten, "t/a")
	})
}

func TestAHoldStopsARunningPurge(t *testing.T) {
	inRig(t, func(r *rig) {
		r.put("t/a", "t/f/1")
		r.after(0, func() { r.holds = []store.Hold{{Tenant: "t", ID: "h"}} })
		j := r.attempt(r.file("t/f/"))
		if j.wait == nil || j.wait.Reason != guard.Hold || !slices.Equal(r.keys(), []string{"t/a"}) {
			t.Errorf("waits for %+v, with %q left", j.wait, r.keys())
		}
	})
}

func TestAWriteToAnOutputStopsASlowPurge(t *testing.T) {
	keys := numbered("t/f/%04d", 2500)
	// A new attempt may write a key that is still to come, or begin with one that has gone.
	for _, rewritten := range []string{keys[1200], keys[0]} {
		inRig(t, func(r *rig) {
			r.put(keys...)
			r.after(5, func() { r.put(rewritten) })
			j := r.purge(r.claim(store.Transcode, artifacts(store.Output, "t/f/")))
			if len(r.keys()) < 1500 || len(j.kept()) != 1 || j.kept()[0].Key != "t/f/" {
				t.Errorf("after a write to %s, %d keys are left and %v is kept", rewritten, len(r.keys()), j.kept())
			}
		})
	}
}

func TestAnOutputIsKeptWholeForAWriteBeyondItsFirstPage(t *testing.T) {
	inRig(t, func(r *rig) {
		r.put(numbered("t/f/%04d", 1500)...)
		c := r.claim(store.Transcode, artifacts(store.Output, "t/f/"))
		r.put("t/f/last")
		if r.purge(c); len(r.deleted) > 0 {
			t.Errorf("deleted %d objects", len(r.deleted))
		}
	})
}

func TestATenantThatIsBackKeepsWhatItWrites(t *testing.T) {
	inRig(t, func(r *rig) {
		r.perSecond = 1
		keys := numbered("t/%d", 9)
		r.put(keys...)
		r.after(1, func() { r.put(keys[8]) })
		r.wantLeft(r.purge(r.claim(store.Tenant, artifacts(store.Derivative, "t/"))), guard.Rewritten, keys[8])
	})
}

func TestAFailedListingDeletesNothingMore(t *testing.T) {
	inRig(t, func(r *rig) {
		r.put("t/a", "t/f/1")
		r.after(0, func() { r.listErr = errThrottled })
		j := r.attempt(r.file("t/f/"))
		if j.wait == nil || j.wait.Reason != guard.StorageError || !slices.Equal(r.keys(), []string{"t/a"}) {
			t.Errorf("waits for %+v, with %q left", j.wait, r.keys())
		}
	})
}

func TestAConditionSavesAWriteInTheLastInstant(t *testing.T) {
	inRig(t, func(r *rig) {
		r.conditional = true
		r.put("t/a")
		r.after(0, func() { r.put("t/a") })
		j := r.attempt(r.file())
		r.wantLeft(j, guard.Rewritten, "t/a")
		r.wantCounted(j, 0)
	})
}

func TestAStoreThatAlwaysReportsAChangeShowsAnError(t *testing.T) {
	inRig(t, func(r *rig) {
		r.put("t/a")
		r.beforeDelete = func(string) error { return blob.ErrChanged }
		if j := r.attempt(r.file()); !errors.Is(j.err, blob.ErrChanged) {
			t.Errorf("ended with %v", j.err)
		}
	})
}

func TestAThrottledPurgeGoesOnWhereItStopped(t *testing.T) {
	inRig(t, func(r *rig) {
		thumbs := numbered("t/thumb%04d", 1500)
		r.put(slices.Concat(thumbs, numbered("t/f/%04d", 1500), []string{"t/a"})...)
		allowed := 0
		r.beforeDelete = func(string) error {
			if len(r.deleted) >= allowed {
				return errThrottled
			}
			return nil
		}
		c := r.file(append([]string{"t/f/"}, thumbs...)...)
		var j *job
		for range 11 {
			allowed += 300
			j = r.attempt(c)
		}
		r.wantLeft(j, "")
		r.wantCounted(j, 3001)
		if !j.done() || len(r.deleted) != 3001 {
			t.Errorf("done: %t, after %d deletes", j.done(), len(r.deleted))
		}
	})
}

func TestAnAttemptEndsAfterItsTime(t *testing.T) {
	inRig(t, func(r *rig) {
		r.perSecond = 10
		r.put(numbered("t/f/%03d", 500)...)
		c := r.file("t/f/")
		began := time.Now()
		j := r.attempt(c)
		if took := time.Since(began); j.done() || j.err != nil || took > attemptTime+time.Second {
			t.Errorf("after %s: done %t, %v", took, j.done(), j.err)
		}
	})
}

func TestAnAttemptThatGetsNowhereShowsWhy(t *testing.T) {
	inRig(t, func(r *rig) {
		r.put("t/a")
		r.deleteTime = time.Second
		r.beforeDelete = func(string) error { return blob.ErrUnsent }
		if j := r.attempt(r.file()); !errors.Is(j.err, errNoHeadway) {
			t.Errorf("ended with %v", j.err)
		}
	})
}

func TestAPrefixThatKeepsFillingShowsWhy(t *testing.T) {
	inRig(t, func(r *rig) {
		r.put("t/f/0")
		r.beforeDelete = func(key string) error {
			r.put(key + "0")
			return nil
		}
		if j := r.attempt(r.file("t/f/")); !errors.Is(j.err, errRefilled) {
			t.Errorf("ended with %v", j.err)
		}
	})
}

func TestWhatADeleteUncoversGoesToo(t *testing.T) {
	for name, c := range map[string]struct {
		stored, derivatives []string
	}{
		"the primary has the folder's name": {[]string{"t/a", "t/a/1"}, []string{"t/a/"}},
		"a derivative has":                  {[]string{"t/f", "t/f/1"}, []string{"t/f", "t/f/"}},
		"an object inside hides another":    {[]string{"t/f/x", "t/f/x/y", "t/f/x/y/z"}, []string{"t/f/"}},
		"a named key inside hides another":  {[]string{"t/a", "t/a/1"}, []string{"t/"}},
		"an object hides an inner prefix":   {[]string{"t/f/x", "t/f/x/1"}, []string{"t/f/", "t/f/x/"}},
		"the primary hides a deeper folder": {[]string{"t/a", "t/a/hls/1"}, []string{"t/a/hls/"}},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.put(c.stored...)
				j := r.purge(r.file(c.derivatives...))
				r.wantLeft(j, "")
				r.wantCounted(j, len(c.stored))
				if j.hidden() {
					t.Error("the receipt says that objects may remain")
				}
			})
		})
	}
}

func TestAPrefixHiddenByAnothersObjectIsNotCalledEmpty(t *testing.T) {
	inRig(t, func(r *rig) {
		r.put("t/f", "t/f/1")
		if j := r.purge(r.file("t/f/")); !j.hidden() {
			t.Error("the receipt does not say that objects may remain")
		}
	})
}

func TestAnInterruptedErasureKeepsTheCurrentVersionCurrent(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 9))
	for range 20 {
		inRig(t, func(r *rig) {
			r.versioned = true
			keys := []string{"t/a", "t/f/1", "t/f/2", "t/thumb"}
			for range 40 {
				r.put(keys[random.IntN(len(keys))])
			}
			current := map[string]string{}
			for key, versions := range r.versions {
				current[key] = versions[0].VersionID
			}
			r.beforeDelete = func(string) error {
				for key, versions := range r.versions {
					if versions[0].VersionID != current[key] {
						t.Errorf("version %s of %s became current", versions[0].VersionID, key)
					}
				}
				if random.IntN(3) == 0 {
					return errThrottled
				}
				return nil
			}
			j := r.purge(r.file("t/f/", "t/thumb"))
			r.wantLeft(j, "")
			r.wantCounted(j, 40)
		})
	}
}

func TestADeleteWhoseAnswerWasLost(t *testing.T) {
	lose := func(r *rig, lost string) {
		r.beforeDelete = func(key string) error {
			if key != lost {
				return nil
			}
			r.beforeDelete = nil
			return errors.Join(r.remove(blob.Target{Key: key}), &blob.Error{Unanswered: true})
		}
	}
	t.Run("is counted once", func(t *testing.T) {
		for _, lost := range []string{"t/a", "t/thumb", "t/f/1"} {
			inRig(t, func(r *rig) {
				r.put("t/a", "t/thumb", "t/f/1")
				lose(r, lost)
				r.wantCounted(r.purge(r.file("t/f/", "t/thumb")), 3)
			})
		}
	})
	t.Run("is not listed as kept", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.put("t/a", "t/f/1", "t/thumb")
			lose(r, "t/thumb")
			c := r.file("t/f/", "t/thumb")
			r.attempt(c)
			r.named["t/a"] = true
			r.wantLeft(r.purge(c), guard.Referenced, "t/a")
		})
	})
}

func TestManyKeptKeysDoNotStopAPrefix(t *testing.T) {
	inRig(t, func(r *rig) {
		keys := numbered("t/f/%04d", 2500)
		r.put(keys...)
		for _, key := range keys[:1200] {
			r.named[key] = true
		}
		j := r.purge(r.file("t/f/"))
		r.wantCounted(j, 1300)
		if !slices.Equal(r.keys(), keys[:1200]) || len(j.kept()) != maxKeptInside+1 || j.kept()[0].Key != "t/f/" {
			t.Errorf("%d keys are left, and the receipt names %d", len(r.keys()), len(j.kept()))
		}
	})
}

func TestAnotherCleanupsSlowListingAgesNoAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		takes    time.Duration
		useAgain func(*rig)
		goes     bool
	}{
		"left alone":                  {9 * time.Second, func(*rig) {}, true},
		"named meanwhile":             {9 * time.Second, func(r *rig) { r.named["t/a"] = true }, false},
		"written, past the age limit": {oldestEvidence, func(r *rig) { r.put("t/a") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.put("t/a", "t/thumb", "t/f/1")
				r.after(0, func() {
					r.beforeList = func() {
						r.beforeList = nil
						time.Sleep(c.takes)
						c.useAgain(r)
					}
				})
				r.attempt(r.file("t/thumb"), r.claim(store.File, artifacts(store.Derivative, "t/f/")))
				if slices.Contains(r.deleted, "t/a") != c.goes {
					t.Errorf("deleted %q", r.deleted)
				}
			})
		})
	}
}

func TestAnErasureTurnsEveryPage(t *testing.T) {
	t.Run("before a key of many versions", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.versioned = true
			r.put(append([]string{"t/f/a"}, slices.Repeat([]string{"t/f/b"}, 1001)...)...)
			r.wantLeft(r.attempt(r.file("t/f/")), "")
		})
	})
	t.Run("after many kept keys", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.versioned = true
			keys := numbered("t/f/%04d", 1048)
			r.put(keys...)
			for _, key := range keys[:998] {
				r.named[key] = true
			}
			r.wantCounted(r.attempt(r.file("t/f/")), 50)
		})
	})
}

func TestNamedKeysUnderAPrefixDoNotCountAsItsRefilling(t *testing.T) {
	inRig(t, func(r *rig) {
		keys := numbered("t/f/%05d", 1000*(maxPasses+2))
		if j := r.attempt(r.file(append([]string{"t/f/"}, keys...)...)); j.err != nil || !j.done() {
			t.Errorf("ended with %v", j.err)
		}
	})
}

func TestAnErasureThatStorageIgnoresShowsWhy(t *testing.T) {
	inRig(t, func(r *rig) {
		r.versioned, r.forgetful = true, true
		r.put("t/a", "t/a")
		if j := r.attempt(r.file()); !errors.Is(j.err, errRefilled) {
			t.Errorf("ended with %v", j.err)
		}
	})
}

func TestAnErasureReachesEveryVersionBelowOneThatStays(t *testing.T) {
	inRig(t, func(r *rig) {
		r.versioned = true
		r.put(slices.Repeat([]string{"t/x"}, 1100)...)
		c := r.claim(store.Tenant, artifacts(store.Derivative, "t/"))
		r.put("t/x")
		if j := r.attempt(c); j.Progress.Listings[0].Passes != 1 || len(r.versions["t/x"]) != 1 {
			t.Errorf("ended with %+v and %d versions", j.Progress.Listings, len(r.versions["t/x"]))
		}
	})
}

func TestAnErasureWhoseAnswerWasLostStillUncoversAPrefix(t *testing.T) {
	inRig(t, func(r *rig) {
		r.versioned = true
		r.put("t/a", "t/a/1")
		r.beforeDelete = func(key string) error {
			r.beforeDelete = nil
			return errors.Join(r.remove(blob.Target{Key: key, VersionID: "1"}), &blob.Error{Unanswered: true})
		}
		r.wantLeft(r.purge(r.file("t/a/")), "")
	})
}
