package legible

import (
	"cmp"
	"strconv"
	"testing"
)

func TestSpellOut(t *testing.T) {
	for text, want := range map[string]string{
		"two  spaces":         "",
		"می\u200cخواهم":       "",
		"क्\u200dष":           "",
		"👩🏽\u200d💻":           "",
		"ad\u200cmin":         `ad\u200cmin`,
		"да\u200dда":          `да\u200dда`,
		"می\u200c":            `می\u200c`,
		"می\u200c\u200cخواهم": `می\u200c\u200cخواهم`,
		"می\u202eخواهم":       `می\u202eخواهم`,
		"a\u2066\x1b\n\xff":   `a\u2066\x1b\n\xff`,
	} {
		if got := SpellOut(text, strconv.IsPrint); got != cmp.Or(want, text) {
			t.Errorf("%+q is shown as %+q", text, got)
		}
	}
}
