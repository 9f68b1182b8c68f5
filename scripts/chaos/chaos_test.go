package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/events"
)

func TestPromisesHoldInAShortRun(t *testing.T) {
	t.Parallel()
	r, err := run(t.Context(), t.TempDir(), options{seed: 1, faults: 1, tellers: 3, steps: 10, drain: 3 * time.Minute})
	t.Log(r)
	if err != nil {
		t.Fatal(err)
	}
	if len(r.violations) > 0 {
		t.Error("a check failed")
	}
}

func TestThePlotsHaveEveryEventThatTheModelLacks(t *testing.T) {
	t.Parallel()
	others := []string{events.SubjectObjectSuperseded, events.SubjectObjectRestored, events.SubjectCleanupExpedited,
		// `reaper abandon` publishes this one.
		events.SubjectCleanupAbandoned}
	for n := range 5 * len(plots) {
		for _, step := range compose(1, n, "s", time.Now()).steps {
			others = append(others, step.event.Subject())
		}
	}
	for _, subject := range events.Subjects() {
		if !slices.Contains(others, subject) {
			t.Errorf("no plot publishes %s", subject)
		}
	}
}

func TestPlantsFitTheSource(t *testing.T) {
	t.Parallel()
	root, err := moduleRoot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for name, p := range plants {
		if _, err := p.overlay(root, t.TempDir()); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	stale := bug("go.mod", "no such line", "")
	if _, err := stale.overlay(root, t.TempDir()); err == nil || !strings.Contains(err.Error(), "0 times") {
		t.Errorf("a plant whose line is gone gave %v", err)
	}
}
