package report

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

func TestAShellReadsACommandAsItWasMeant(t *testing.T) {
	words := []string{"plain", "", "two  spaces", "it's", `"$HOME" \n *`, "`a`;b|c", "~", "a=b", "line\nbreak\x1b1", "می\u200cخواهم"}
	c := Command{Args: words, Input: `{"key":"it's \"%s\" \\"}`}
	line := c.String()
	if strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }) {
		t.Errorf("%q is not one printable line", line)
	}
	const standIn = `reaper() { cat; printf '\0%s' "$@"; }; `
	out, err := exec.CommandContext(t.Context(), "bash", "-c", standIn+line).Output()
	if want := c.Input + "\x00" + strings.Join(words, "\x00"); err != nil || string(out) != want {
		t.Errorf("%s gave %q, %v; want %q", line, out, err, want)
	}
}
