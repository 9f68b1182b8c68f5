package source

import (
	"slices"
	"strings"
)

// Covers reports whether every subject that inner matches is matched by outer. Either may have wildcards.
func Covers(outer, inner string) bool {
	outers, inners := strings.Split(outer, "."), strings.Split(inner, ".")
	for i, token := range outers {
		switch {
		case i == len(inners):
			return false
		case token == ">":
			return true
		case inners[i] == ">", token != "*" && token != inners[i]:
			return false
		}
	}
	return len(outers) == len(inners)
}

// Overlap reports whether some subject matches both.
func Overlap(a, b string) bool {
	as, bs := strings.Split(a, "."), strings.Split(b, ".")
	for i := range min(len(as), len(bs)) {
		if as[i] == ">" || bs[i] == ">" {
			return true
		}
		if as[i] != bs[i] && as[i] != "*" && bs[i] != "*" {
			return false
		}
	}
	return len(as) == len(bs)
}

// Disjoint returns sorted subjects that match all that the given ones do, and of
// which no two overlap, as JetStream asks of a stream's subjects and a consumer's filters.
func Disjoint(subjects []string) []string {
	var apart []string
	for _, subject := range slices.Sorted(slices.Values(subjects)) {
		for {
			i := slices.IndexFunc(apart, func(other string) bool { return Overlap(subject, other) })
			if i < 0 {
				break
			}
			subject = widen(subject, apart[i])
			apart = slices.Delete(apart, i, i+1)
		}
		apart = append(apart, subject)
	}
	slices.Sort(apart)
	return apart
}

// widen returns the narrowest subject that covers two that overlap.
func widen(a, b string) string {
	as, bs := strings.Split(a, "."), strings.Split(b, ".")
	for i := range as {
		if as[i] == ">" || bs[i] == ">" {
			return strings.Join(append(as[:i], ">"), ".")
		}
		if as[i] != bs[i] {
			as[i] = "*"
		}
	}
	return strings.Join(as, ".")
}
