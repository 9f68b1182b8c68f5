package operator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
)

// carryOut plans one batch of an order. Unless it is a dry run, it publishes the events and waits for their outcomes.
func (r *orderRun) carryOut(ctx context.Context, targets []handlers.Target) ([]handlers.OrderStep, error) {
	if len(targets) == 0 {
		return nil, nil
	}
	steps, err := r.handlers.PlanSteps(ctx, r.order, targets)
	if err != nil || r.opts.DryRun {
		return steps, err
	}
	var batch []events.Event
	var open []*handlers.OrderStep
	for i, step := range steps {
		if len(step.Events) > 0 {
			batch = append(batch, step.Events...)
			open = append(open, &steps[i])
		}
	}
	if len(batch) == 0 {
		return steps, nil
	}
	if err := r.checkGrant(ctx, batch[0].Subject()); err != nil {
		return nil, err
	}
	if err := r.Publish(ctx, batch...); err != nil {
		return nil, fmt.Errorf("some events may be stored, and the command can be run again: %w", err)
	}
	if err := r.await(ctx, open); err != nil {
		return nil, fmt.Errorf("the events are stored, but their outcome is not known: %w", err)
	}
	return steps, nil
}

// checkGrant asks once about the subjects that the first release's permissions lack. NATS drops what it
// forbids in silence.
func (r *orderRun) checkGrant(ctx context.Context, event string) error {
	if r.granted || !strings.HasPrefix(event, "cleanup.") {
		return nil
	}
	js, err := r.jetStream()
	if err != nil {
		return err
	}
	prefix := r.cfg.NATS.SubjectPrefix
	denied, err := stream.Denied(ctx, js, events.WithPrefix(prefix, event))
	if denied {
		return fmt.Errorf("NATS does not let this user publish %s, so nothing was changed; grant it %q, as "+
			"deploy/permissions does",
			events.WithPrefix(prefix, event), events.WithPrefix(prefix, "cleanup.*"))
	}
	r.granted = err == nil
	return err
}

// await judges the steps until each has its outcome, or none has moved for the time limit.
// What has been given up on once is not waited for in later batches.
func (r *orderRun) await(ctx context.Context, open []*handlers.OrderStep) error {
	var giveUp time.Time
	before := -1
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		if err := r.handlers.JudgeSteps(ctx, r.order, open); err != nil {
			return err
		}
		open = slices.DeleteFunc(open, func(s *handlers.OrderStep) bool { return !r.awaits(s) })
		if len(open) == 0 {
			return nil
		}
		pending := 0
		for _, s := range open {
			if s.Outcome == handlers.StepPending {
				pending++
			}
		}
		if left := len(open) + pending; left != before {
			before, giveUp = left, time.Now().Add(r.opts.Timeout)
		}
		if !time.Now().Before(giveUp) {
			r.intakeStalled, r.purgesStalled = pending > 0, true
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// awaits reports whether a step's outcome is about to change.
func (r *orderRun) awaits(s *handlers.OrderStep) bool {
	if s.Outcome == handlers.StepPending {
		return !r.intakeStalled
	}
	// A project or tenant ends just after the last of its files.
	ending := s.AwaitsMembers && r.counts[handlers.StepWaiting]+r.counts[handlers.StepSkipped] == 0
	return (s.Running || ending) && !r.purgesStalled
}
