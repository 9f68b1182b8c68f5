package console

import "testing"

func marked(spans []span) (text string) {
	for _, s := range spans {
		if s.Matched {
			s.Text = "[" + s.Text + "]"
		}
		text += s.Text
	}
	return text
}

func TestCommandsAndNamesAreFoundInProse(t *testing.T) {
	for prose, want := range map[string]string{
		"Run `reaper replay`, then `reaper resume`.": "Run [reaper replay], then [reaper resume].",
		"Run `reaper purge --file 'a`b'`.":           "Run [reaper purge --file 'a`b'].",
		"`a --file 'b'\\''c'` or `d --file 'e'`":     "[a --file 'b'\\''c'] or [d --file 'e']",
		"File a`b`c is gone.":                        "File a`b`c is gone.",
	} {
		if got := marked(spans(prose)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got, want := marked(runs("hold אב  גד, 3 of t1/אב.jpg.")), "hold [אב  גד], 3 of [t1/אב.jpg]."; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatIsSpelledOutCanBeReadBack(t *testing.T) {
	for _, text := range []string{"a\u202eb\t\x1b", `C:\u0041\x41`, "\U000e0041"} {
		if got := unspell(spellOut(text)); got != text {
			t.Errorf("%+q came back as %+q", text, got)
		}
	}
}
