package discover

import (
	"maps"
	"slices"
)

// set is a set of keys or names.
type set map[string]bool

func (s set) add(names ...string) {
	for _, name := range names {
		s[name] = true
	}
}

func (s set) sorted() []string {
	names := slices.AppendSeq([]string{}, maps.Keys(s))
	slices.Sort(names)
	return names
}

// without counts the names that other lacks.
func (s set) without(other set) int {
	count := 0
	for name := range s {
		if !other[name] {
			count++
		}
	}
	return count
}
