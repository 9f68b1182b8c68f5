// Package legible prepares users' text for a terminal or a page. It imports nothing of the project.
package legible

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	nonJoiner = '\u200c'
	joiner    = '\u200d'
)

// SpellOut writes as escapes, such as \u202e, the invalid bytes and the characters that are not safe.
// A joiner stays where it is part of the spelling, as in Persian, Hindi or an emoji.
func SpellOut(text string, safe func(rune) bool) string {
	var out strings.Builder
	var before rune
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		after, _ := utf8.DecodeRuneInString(text[size:])
		joins := (r == joiner || r == nonJoiner) && takesJoiner(before) && takesJoiner(after)
		if joins || safe(r) && r != utf8.RuneError {
			out.WriteRune(r)
		} else {
			quoted := strconv.Quote(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		before, text = r, text[size:]
	}
	return out.String()
}

// joiningScripts are those in which a joiner changes what is seen. In others it could only make two names look alike.
var joiningScripts = []*unicode.RangeTable{
	unicode.Arabic, unicode.Syriac, unicode.Nko, unicode.Mongolian, unicode.Devanagari, unicode.Bengali,
	unicode.Gurmukhi, unicode.Gujarati, unicode.Oriya, unicode.Tamil, unicode.Telugu, unicode.Kannada,
	unicode.Malayalam, unicode.Sinhala, unicode.Myanmar, unicode.Khmer,
}

func takesJoiner(r rune) bool {
	isEmoji := r > unicode.MaxLatin1 && r != utf8.RuneError && unicode.In(r, unicode.So, unicode.Sk)
	return isEmoji || unicode.In(r, joiningScripts...) || unicode.Is(unicode.Mn, r)
}
