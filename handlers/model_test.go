package handlers

import (
	"flag"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/internal/modelapp"
)

var (
	modelStories = flag.Uint64("model.stories", 3000, "how many stories the model application plays")
	modelSeed    = flag.Uint64("model.seed", 0, "the seed of its first story")
)

func play(w *pureWorld, seed uint64) modelapp.Story {
	return modelapp.Run(w, modelapp.Settings{Seed: seed, Steps: 10 + int(seed%40), Tenant: "t",
		Grace: modelSettings.Grace, OrphanAge: modelSettings.OrphanAge,
		UploadSafety: modelSettings.UploadSafety, TranscodeSafety: modelSettings.TranscodeSafety})
}

func TestTheModelApplicationLosesNothingAndLeavesNothing(t *testing.T) {
	stories := map[string]uint64{}
	var broken []modelapp.Story
	for i := range *modelStories {
		story := play(newPureWorld(t), *modelSeed+i)
		if story.Broken != "" {
			broken = append(broken, story)
		}
		for behaviour := range story.Did {
			stories[behaviour]++
		}
	}
	if len(broken) > 0 {
		slices.SortStableFunc(broken, func(a, b modelapp.Story) int { return len(a.String()) - len(b.String()) })
		for _, story := range broken[:min(len(broken), 10)] {
			t.Logf("seed %d: %s", story.Seed, story.Broken)
		}
		t.Fatalf("%d of %d stories break a promise. The shortest is %s", len(broken), *modelStories, broken[0])
	}
	for _, behaviour := range modelapp.Behaviours() {
		t.Logf("%5d stories: %s", stories[behaviour], behaviour)
		if stories[behaviour] < *modelStories/100 {
			t.Errorf("too few stories in which the application %s", behaviour)
		}
	}
}

func TestOrderAndRepeatsOfAStoryGiveTheSameState(t *testing.T) {
	for seed := range uint64(300) {
		played := newPureWorld(t)
		story := play(played, seed)
		random := rand.New(rand.NewPCG(seed, 1))
		mixed := slices.Concat(played.messages, played.messages[:random.IntN(len(played.messages)+1)])
		random.Shuffle(len(mixed), func(i, j int) { mixed[i], mixed[j] = mixed[j], mixed[i] })

		inOrder := unclaimed(t, played.messages)
		shuffled := unclaimed(t, mixed)
		for _, item := range inOrder.items {
			want := outlineOf(item.state)
			got := outlineOf(shuffled.item(item.ref).state)
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("%v depends on the order:\n got %+v\nwant %+v\n%s", item.ref, got, want, story)
			}
		}
	}
}

// unclaimed is a world that has applied the messages and purged nothing.
func unclaimed(t *testing.T, messages []Message) *pureWorld {
	w := newPureWorld(t)
	for _, m := range messages {
		w.apply(m)
	}
	w.settle()
	return w
}

// outlineOf leaves out the facts that a state points to, since they hold the time at which each was applied.
func outlineOf(s state.State) state.State {
	outline := state.State{Summary: s.Summary, Cleanups: s.Cleanups}
	for _, n := range s.Notices {
		n.Cause = nil
		outline.Notices = append(outline.Notices, n)
	}
	return outline
}
