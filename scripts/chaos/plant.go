package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

// plant is a bug of one line. It exists only in the binary that a run builds.
type plant struct {
	file, sound, broken string
	caughtBy            []check
}

var plants = map[string]*plant{
	// Holds cover nothing.
	"hold": {"handlers/internal/guard/retention.go", "if covers {", "if covers && false {", []check{needed}},
	// A storage error is not tried again.
	"retry": {"handlers/internal/guard/waits.go", "Until: now.Add(delay), Backoff", "Until: now.Add(delay + 999*time.Hour), Backoff", []check{left}},
	// A batch is acked although its commit failed.
	"ack": {"consumer/loop.go", "err := handle()", "_ = handle(); var err error", []check{left, needed, quota, shares}},
	// The order of arrival decides, not the events' times.
	"order": {"handlers/internal/state/deletions.go", "!restores[i].Time().Before(d.Time())", "!restores[i].Stored.Before(d.Stored)", []check{needed}},
	// A reservation is never given back.
	"quota": {"store/usage.go", "reserved_bytes + n.reserved", "reserved_bytes + greatest(0, n.reserved)", []check{quota}},
	// A claim does not wait for restores and holds that are stored and not applied.
	"intake": {"consumer/internal/stream/position.go", "return through >= last, err", "return true || through > 0, err", []check{needed}},
	// A key that storage refused counts as deleted.
	"report": {"store/blob/delete.go", "d.settle(c.refused(d.Key, why).orChanged(conditional && d.ETag != \"\"))", "d.settle(nil)", []check{honest}},
}

func plantNames() []string { return slices.Sorted(maps.Keys(plants)) }

func moduleRoot(ctx context.Context) (string, error) {
	out, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("find Reaper's source: %w; run this inside the repository", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// build compiles Reaper into dir, with the plant if there is one.
func build(ctx context.Context, dir string, p *plant) (string, error) {
	root, err := moduleRoot(ctx)
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, "reaper")
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", program}
	// Built like its caller, Reaper shares that build's cache, and is checked for races too.
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if p != nil {
		overlay, err := p.overlay(root, dir)
		if err != nil {
			return "", err
		}
		args = append(args, "-overlay", overlay)
	}
	cmd := exec.CommandContext(ctx, "go", append(args, "./consumer/cmd/reaper")...)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build Reaper: %w\n%s", err, out)
	}
	return program, nil
}

// overlay writes the changed file into dir, and returns the argument for go build -overlay.
func (p *plant) overlay(root, dir string) (string, error) {
	original, changed := filepath.Join(root, p.file), filepath.Join(dir, "planted.go")
	source, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), p.sound); n != 1 {
		return "", fmt.Errorf("%s has %q %d times, not once; update the plant in scripts/chaos/plant.go", p.file, p.sound, n)
	}
	if err := os.WriteFile(changed, []byte(strings.Replace(string(source), p.sound, p.broken, 1)), 0o600); err != nil {
		return "", err
	}
	index, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: changed}})
	if err != nil {
		return "", err
	}
	name := filepath.Join(dir, "overlay.json")
	return name, os.WriteFile(name, index, 0o600)
}
