package console

import (
	"fmt"
	"html/template"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/reaper/reaper/consumer/internal/legible"
)

// spellOut shows the characters that would be invisible or reorder the text around them.
// It runs over the whole page, so that no field can be forgotten.
func spellOut(html string) string {
	return legible.SpellOut(html, func(r rune) bool { return r == '\n' || unicode.IsGraphic(r) })
}

// exactValue is a form field's value in character references, which spellOut leaves alone,
// so that it is sent back unchanged.
func exactValue(text string) template.HTMLAttr {
	var references strings.Builder
	for _, r := range text {
		fmt.Fprintf(&references, "&#%d;", r)
	}
	return template.HTMLAttr(`value="` + references.String() + `"`)
}

var spelled = regexp.MustCompile(`\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}|[abfrtv])`)

// unspell undoes spellOut, for text that was copied from a page.
func unspell(text string) string {
	return spelled.ReplaceAllStringFunc(text, func(escape string) string {
		character, err := strconv.Unquote(`"` + escape + `"`)
		if err != nil || spellOut(character) != escape {
			return escape
		}
		return character
	})
}

// span is a stretch of text, and whether a pattern matched it.
type span struct {
	Text    string
	Matched bool
}

var (
	// quoted is what stands between backticks that open a word. Within it, a shell's quotes may hold backticks.
	quoted = regexp.MustCompile("\\B`((?:'[^']*'|\\\\.|[^`])+)`")
	// rightToLeft is adjacent words that each have a letter of such a script, without the sentence's punctuation.
	rightToLeft = regexp.MustCompile(`((?:` + rightToLeftWord + ` +)*` + rightToLeftWord + `)`)
)

const rightToLeftWord = `[^ ]*[\p{Arabic}\p{Hebrew}\p{Syriac}\p{Thaana}\p{Nko}](?:[^ ]*[^ .,:;])?`

// spans finds the commands and settings in prose.
func spans(prose string) []span { return split(prose, quoted) }

// runs finds the names in a sentence that need a direction of their own, or they would reorder their neighbours.
func runs(sentence string) []span { return split(sentence, rightToLeft) }

// split keeps of each match only the pattern's first group.
func split(text string, pattern *regexp.Regexp) []span {
	var all []span
	from := 0
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		all = append(all, span{Text: text[from:match[0]]}, span{Text: text[match[2]:match[3]], Matched: true})
		from = match[1]
	}
	return append(all, span{Text: text[from:]})
}
