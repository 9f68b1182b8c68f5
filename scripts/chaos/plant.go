package main

import (
	"cmp"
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

// plant is a bug of a line or two. It exists only in the binary that a run builds.
type plant struct {
	caughtBy []check
	edits    []edit
}

type edit struct{ file, sound, broken string }

func (p *plant) shows(c check) bool { return slices.Contains(p.caughtBy, c) }

func bug(file, sound, broken string, caughtBy ...check) *plant {
	return &plant{caughtBy, []edit{{file, sound, broken}}}
}

const (
	guardFolder = "handlers/internal/guard/"
	stateFolder = "handlers/internal/state/"
	positions   = "consumer/internal/stream/position.go"
)

var plants = map[string]*plant{
	// Holds cover nothing.
	"hold": bug(guardFolder+"retention.go", "if covers {", "if covers && false {", needed),
	// A storage error is not tried again.
	"retry": bug(guardFolder+"waits.go", "now.Add(delay), Backoff", "now.Add(delay + 999*time.Hour), Backoff", left),
	// A batch is acked although its commit failed.
	"ack": bug("consumer/loop.go", "err := handle()", "_ = handle(); var err error", left, needed, quota, shares),
	// The order of arrival decides, not the events' times.
	"order": bug(stateFolder+"deletions.go",
		"!restores[i].Time().Before(deletion.Time())", "!restores[i].Stored.Before(deletion.Stored)", needed),
	// A reservation is never given back.
	"quota": bug("store/usage.go", "reserved_bytes + n.reserved", "reserved_bytes + greatest(0, n.reserved)", quota),
	// No purge waits for events that are stored and not applied.
	"intake": bug(positions, "return through >= last, err", "return true || through > 0, err", needed),
	// A key that storage refused counts as deleted.
	"report": bug("store/blob/delete.go",
		`d.settle(c.refused(d.Key, why).orChanged(conditional && d.ETag != ""))`, "d.settle(nil)", honest),

	// The rest are defects of the first release.

	// A deletion that is still unread protects nothing.
	"unread": bug(positions,
		"outbox: b.db.LookAtWholeOutbox, lanes: b.Lanes}", "outbox: b.db.LookAtOutbox, lanes: nil}", needed),
	// A new file that takes a deleted one's id counts as that file.
	"reused-id": {[]check{needed}, []edit{
		{stateFolder + "reuse.go", "u.reused = store.File", ""},
		{stateFolder + "reuse.go", "if registration == nil {", "if true {"},
	}},
	// A new tenant or project that takes a deleted one's name counts as deleted.
	"reused-tenant": bug(stateFolder+"reuse.go", "u.reused = scopeKind(u.scope)", "", needed),
	// The keys of a deletion that was undone go with the next.
	"undone": bug(stateFolder+"keys.go",
		"if givesArtifacts(f) && k.takenBack[f] == nil {", "if givesArtifacts(f) {", needed),
	// A superseded object's derivative goes although it was written again.
	"derivative": bug(guardFolder+"written.go",
		"return s.Timed(plan) && ", "return s.Timed(plan) && (plan.Kind != store.Object || s.IsPrimary()) && ", needed),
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
func build(ctx context.Context, root, dir string, p *plant) (string, error) {
	program := filepath.Join(dir, "reaper")
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", program}
	// Built like its caller, Reaper shares that build's cache, and is checked for races too.
	info, ok := debug.ReadBuildInfo()
	if ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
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

func buildReleased(ctx context.Context, root string) (string, error) {
	script := exec.CommandContext(ctx, filepath.Join(root, "scripts", "released.sh"))
	script.Stderr = os.Stderr
	folder, err := script.Output()
	if err != nil {
		return "", fmt.Errorf("build the first release: %w", err)
	}
	return filepath.Join(strings.TrimSpace(string(folder)), "reaper"), nil
}

// overlay writes the changed files into dir, and returns the argument for go build -overlay.
func (p *plant) overlay(root, dir string) (string, error) {
	replace := map[string]string{}
	for i, e := range p.edits {
		original := filepath.Join(root, e.file)
		source, err := os.ReadFile(cmp.Or(replace[original], original))
		if err != nil {
			return "", err
		}
		if n := strings.Count(string(source), e.sound); n != 1 {
			return "", fmt.Errorf("%s has %q %d times, not once; update scripts/chaos/plant.go", e.file, e.sound, n)
		}
		replace[original] = filepath.Join(dir, fmt.Sprintf("planted%d.go", i))
		changed := strings.Replace(string(source), e.sound, e.broken, 1)
		if err := os.WriteFile(replace[original], []byte(changed), 0o600); err != nil {
			return "", err
		}
	}
	index, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	name := filepath.Join(dir, "overlay.json")
	return name, os.WriteFile(name, index, 0o600)
}
