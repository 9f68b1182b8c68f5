package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	alertsFile    = "../../deploy/prometheus/alerts.yml"
	dashboardFile = "../../deploy/grafana/dashboard.json"
	monitoringDoc = "../../docs/monitoring.md"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	program, err := exec.LookPath("promtool")
	if err != nil {
		cache, _ := os.UserCacheDir()
		if program, err = exec.LookPath(filepath.Join(cache, "reaper", "prometheus", "bin", "promtool")); err != nil {
			t.Fatalf("promtool is missing; run scripts/test.sh, or put it on the PATH: %v", err)
		}
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

func fileText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// captured returns what a pattern's first group matches, sorted and each once.
func captured(t *testing.T, pattern, text string) []string {
	t.Helper()
	var all []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	if len(all) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func TestAlertRulesPassPromtool(t *testing.T) {
	t.Parallel()
	const testsFile = "../../deploy/prometheus/alerts_test.yml"
	promtool(t, "", "check", "rules", alertsFile)
	promtool(t, "", "test", "rules", testsFile)
	alerts := captured(t, `- alert: (\w+)`, fileText(t, alertsFile))
	for path, pattern := range map[string]string{testsFile: `- alertname: (\w+)`, monitoringDoc: "(?m)^\\| `(Reaper\\w+)`"} {
		if got := captured(t, pattern, fileText(t, path)); !slices.Equal(got, alerts) {
			t.Errorf("%s has %v, want %v", path, got, alerts)
		}
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(fileText(t, dashboardFile)), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("%s has %d panels: %v", dashboardFile, len(dashboard.Panels), err)
	}
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"))
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "", "check", "rules", path)
}

func TestAlertsDashboardAndDocsMatchALiveScrape(t *testing.T) {
	w := newWorld(t)
	live := string(w.scrape(w.start()))
	promtool(t, live, "check", "metrics")

	// A selector such as reason=~"a|b" must find a series for each of its values.
	selector, matcher := regexp.MustCompile(`^(\w+)(.*)`), regexp.MustCompile(`(\w+)(?:=|!=|=~)"([^"$]+)"`)
	for _, path := range []string{alertsFile, dashboardFile} {
		for _, use := range captured(t, `[^:\w](reaper_\w+(?:\{.*?\})?)`, strings.ReplaceAll(fileText(t, path), `\"`, `"`)) {
			parts := selector.FindStringSubmatch(use)
			wanted := []string{`[ {]`}
			for _, m := range matcher.FindAllStringSubmatch(parts[2], -1) {
				for value := range strings.SplitSeq(m[2], "|") {
					wanted = append(wanted, fmt.Sprintf(`\{.*\b%s="%s"`, m[1], value))
				}
			}
			for _, rest := range wanted {
				if !regexp.MustCompile(`(?m)^` + parts[1] + rest).MatchString(live) {
					t.Errorf("%s uses %s, and no series matches %s", path, use, parts[1]+rest)
				}
			}
		}
	}

	var rows []string
	for _, name := range captured(t, `# TYPE (reaper_\w+)`, live) {
		row := "| `" + name + "` |"
		sample := captured(t, `(?m)^`+name+`(?:_count)?((?:\{.*\})?) `, live)[0]
		if sample != "" {
			row += " `" + strings.Join(captured(t, `(\w+)="`, sample), "`, `") + "`"
		}
		rows = append(rows, row+" |")
	}
	slices.Sort(rows)
	if got := captured(t, "(?m)^(\\| `reaper_.*?\\|.*?\\|)", fileText(t, monitoringDoc)); !slices.Equal(got, rows) {
		t.Errorf("the tables in %s should have these rows:\n%s", monitoringDoc, strings.Join(rows, "\n"))
	}

	_, waits, _ := strings.Cut(fileText(t, "../../docs/guards.md"), "## Waits")
	waits, _, _ = strings.Cut(waits, "\n## ")
	for _, reason := range captured(t, "(?m)^\\| `(\\w+)`", waits) {
		w.wantSeries(scrape(live), map[string]float64{`reaper_open_cleanups{reason="` + reason + `"}`: 0})
	}
}
