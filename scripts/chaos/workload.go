package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/internal/modelapp"
)

const (
	plotEvery  = 400 * time.Millisecond
	sceneEvery = 900 * time.Millisecond
	// mostOverdue is the number of overdue cleanups at which plots and scenes wait, so that a slow machine keeps up.
	mostOverdue = 25
	// beforeUpgrade starts the names of the stories that the released program is given.
	beforeUpgrade = "old"
)

// errCaught ends a run with a planted bug as soon as the model application has lost something.
var errCaught = errors.New("the model application lost an object")

// workload plays the application in three ways at once: the model's stories, timed plots, and scenes.
type workload struct {
	*stack
	options
	playing *errgroup.Group
	// stop closes when no more is to be started.
	stop <-chan struct{}

	stories []*story
	scenes  []*scene
	mu      sync.Mutex
	told    []toldStory
}

// toldStory is a story of the model application, with its own verdict.
type toldStory struct {
	modelapp.Story
	tenant string
}

// run returns when all that was started has ended.
func (w *workload) run(ctx context.Context) error {
	w.playing, ctx = errgroup.WithContext(ctx)
	w.playing.Go(func() error {
		w.every(ctx, plotEvery, len(plots), func(n int) { w.startPlot(ctx, n) })
		return nil
	})
	// The released program has known defects, so it gets nothing but the plots.
	select {
	case <-w.upToDate:
	case <-ctx.Done():
	}
	w.playing.Go(func() error {
		w.every(ctx, sceneEvery, len(scenes), func(n int) { w.startScene(ctx, n) })
		return nil
	})
	var started atomic.Uint64
	for range w.tellers {
		w.playing.Go(func() error {
			for {
				if err := w.tellModelStory(ctx, started.Add(1)); err != nil || closed(w.stop) {
					return err
				}
			}
		})
	}
	return w.playing.Wait()
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// every starts all of a set in quick succession, and then one at each interval until the workload stops.
func (w *workload) every(ctx context.Context, interval time.Duration, set int, start func(n int)) {
	n := 0
	for ; n < set && pause(ctx, interval/4); n++ {
		start(n)
	}
	for pause(ctx, interval) && !closed(w.stop) {
		if w.keepsUp(ctx) {
			start(n)
			n++
		}
	}
}

func (w *workload) keepsUp(ctx context.Context) bool {
	var overdue int
	err := w.db.GetContext(ctx, &overdue, `SELECT count(*) FROM reaper.cleanups
		WHERE reason IN ('', 'grace', 'intake_behind') AND deadline < now()`)
	return err != nil || overdue < mostOverdue
}

func (w *workload) actor(ctx context.Context, tenant, bucket string, n uint64) *actor {
	return &actor{stack: w.stack, ctx: ctx, random: rand.New(rand.NewPCG(w.seed, n)), tenant: tenant, bucket: bucket}
}

// bucketOf puts one story in three on the second store.
func bucketOf(n uint64) string {
	if n%3 == 2 {
		return archive
	}
	return media
}

func (w *workload) tellModelStory(ctx context.Context, n uint64) error {
	world := &modelWorld{actor: w.actor(ctx, fmt.Sprint(modelPrefix, n), bucketOf(n), n), uploads: map[string]string{}}
	told := toldStory{tenant: world.tenant}
	if err := world.play(func() { told.Story = world.tell(w.seed*1_000_000+n, w.steps) }); err != nil {
		return err
	}
	for behaviour, times := range told.Did {
		w.did.addTimes(behaviour, times)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.told = append(w.told, told)
	if w.plant != nil && told.Lost && w.plant.shows(needed) {
		return errCaught
	}
	return nil
}

func (w *workload) startScene(ctx context.Context, n int) {
	script := scenes[n%len(scenes)]
	s := &scene{actor: w.actor(ctx, fmt.Sprint("scene", n), script.bucket, uint64(n))}
	w.scenes = append(w.scenes, s)
	w.did.add(script.name)
	w.playing.Go(func() error { return s.play(func() { script.play(s) }) })
}

func (w *workload) startPlot(ctx context.Context, n int) {
	name, bucket := fmt.Sprint("s", n), bucketOf(uint64(n/len(plots)+n))
	if !closed(w.upToDate) {
		name, bucket = fmt.Sprint(beforeUpgrade, n), media
	}
	// The plot is drawn twice: the times of its events must follow the writing of its objects.
	draft, s := compose(w.seed, n, name, time.Now()), new(story)
	w.stories = append(w.stories, s)
	w.did.add(plots[n%len(plots)].name)
	a := w.actor(ctx, draft.tenant, bucket, uint64(n))
	w.playing.Go(func() error {
		return a.play(func() {
			multipartID := a.writeAll(draft.objects)
			*s = *compose(w.seed, n, name, time.Now().Add(5*time.Millisecond))
			s.nameUpload(multipartID)
			a.tell(s)
		})
	})
}

func (a *actor) writeAll(objects []*object) (multipartID string) {
	for _, o := range objects {
		if o.multipart {
			multipartID = a.startUpload(o.key)
			continue
		}
		a.put(o.key, 1)
		if a.bucket == archive {
			// An erasure must take the older version too.
			a.put(o.key, 2)
		}
	}
	return multipartID
}

func (a *actor) tell(s *story) {
	// No event may be stored before its own time, which would then be cut back.
	a.sleepUntil(s.meta().Time)
	for _, now := range []phase{first, anyTime, last} {
		var sending errgroup.Group
		for _, step := range s.steps {
			if step.phase != now {
				continue
			}
			for _, delay := range step.delays {
				sending.Go(func() error {
					pause(a.ctx, delay)
					return a.publish(a.ctx, a.bucket, step.event)
				})
			}
		}
		a.must(sending.Wait())
	}
}
