package discover

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Limits on the search for derivatives.
const (
	mostPatterns = 12
	patternDepth = 3
)

// pattern is a folder, then a name that a row holds, then an ending: "/" for a folder, or an extension.
type pattern struct{ folder, ending string }

// railsVariants is where Active Storage writes an untracked variant when it is first viewed. It is
// proposed even if the bucket has none yet, as no row would ever name one.
var railsVariants = pattern{"variants/", "/"}

// patternsOf returns, for each pattern that some of the keys have, those keys by the name in them.
func patternsOf(keys []string) map[pattern]map[string][]string {
	patterns := map[pattern]map[string][]string{}
	for _, key := range keys {
		folders := foldersOf(key)
		for _, folder := range folders[:min(len(folders), patternDepth)] {
			rest := key[len(folder):]
			name, ending := rest, ""
			if end := strings.Index(rest, "/"); end >= 0 {
				name, ending = rest[:end], "/"
			} else if end := strings.IndexAny(rest, "._"); end > 0 {
				name, ending = rest[:end], rest[end:]
			}
			p := pattern{folder, ending}
			if patterns[p] == nil {
				patterns[p] = map[string][]string{}
			}
			patterns[p][name] = append(patterns[p][name], key)
		}
	}
	return patterns
}

// holder returns those of the names that are values of a column.
type holder func(c *column, names []string) []string

// addDerivatives explains the keys that are named after a row's key or id.
func (f *findings) addDerivatives(columns []*column, holds holder) {
	explained := f.explained()
	patterns := patternsOf(slices.DeleteFunc(f.sample.keys.sorted(), func(key string) bool { return explained[key] }))
	commonest := slices.SortedFunc(maps.Keys(patterns), func(a, b pattern) int {
		return cmp.Or(len(patterns[b])-len(patterns[a]), cmp.Compare(a.folder, b.folder), cmp.Compare(a.ending, b.ending))
	})
	for _, p := range commonest[:min(len(commonest), mostPatterns)] {
		names := slices.Sorted(maps.Keys(patterns[p]))
		owner, held := f.keyOwner(names, holds)
		if owner == nil {
			owner, held = f.idOwner(p, names, columns, holds)
		}
		if owner == nil {
			continue
		}
		owner.patterns = append(owner.patterns, p)
		for _, name := range held {
			owner.keys.add(patterns[p][name]...)
		}
	}
	for _, e := range f.entries {
		isRails := strings.HasSuffix(e.column.Bare, "active_storage_blobs") && e.column.Name == "key" && e.rule == rule{}
		if isRails && !slices.Contains(e.patterns, railsVariants) {
			e.patterns = append(e.patterns, railsVariants)
		}
	}
	f.addSiblings()
}

// keyOwner finds the entry whose column holds most of the names.
func (f *findings) keyOwner(names []string, holds holder) (owner *entry, held []string) {
	for _, e := range f.entries {
		if e.keyless || e.base != "" {
			continue
		}
		if own := holds(e.column, names); len(own) > len(held) {
			owner, held = e, own
		}
	}
	return owner, held
}

// idOwner finds the table whose primary key the names are, if there is no doubt.
func (f *findings) idOwner(p pattern, names []string, columns []*column, holds holder) (*entry, []string) {
	if numberedFolder.MatchString(p.folder) {
		return nil, nil
	}
	var fitting []*column
	held := map[*column][]string{}
	for _, c := range columns {
		if c.SQL != c.ID || c.Kind == kindContainer {
			continue
		}
		held[c] = holds(c, names)
		if 2*len(held[c]) >= len(names) {
			fitting = append(fitting, c)
		}
	}
	if len(fitting) == 0 {
		return nil, nil
	}
	owners := fitting
	if len(held[fitting[0]][0]) < longName {
		owners = f.shortIDOwners(p, names, fitting)
	}
	if len(owners) != 1 {
		f.warnings = append(f.warnings, fmt.Sprintf(
			"%s<id>%s may be named after the rows of %s or another table; if so, add it to that table's entry",
			p.folder, p.ending, fitting[0].Table))
		return nil, nil
	}
	c := owners[0]
	at := slices.IndexFunc(f.entries, func(e *entry) bool { return e.keyless && e.column == c })
	if at < 0 {
		// It is an entry of its own, so that it also covers the rows that have no key.
		at = len(f.entries)
		f.entries = append(f.entries, &entry{column: c, keyless: true, keys: set{}})
	}
	return f.entries[at], held[c]
}

var (
	numberedFolder = regexp.MustCompile(`(^|/)\d+/`)
	year           = regexp.MustCompile(`^(19|20)\d\d$`)
	derivedFolder  = regexp.MustCompile(`^(hls|dash|thumb|thumbnail|preview|variant|rendition|transcode|poster)s?$`)
)

// shortIDOwners asks for more than a match. Small numbers are ids in many tables, and also years and
// versions, and the wrong table would delete live objects. So the folder's name must agree.
func (f *findings) shortIDOwners(p pattern, names []string, fitting []*column) []*column {
	if !slices.ContainsFunc(names, func(name string) bool { return !year.MatchString(name) }) {
		return nil
	}
	for _, e := range f.entries {
		for key := range e.keys {
			// The application's own uploads are here, and the numbers more likely sort those.
			if !e.keyless && !strings.Contains(e.folder, idMark) && strings.HasPrefix(key, p.folder) {
				return nil
			}
		}
	}
	word := strings.TrimSuffix(strings.ToLower(path.Base(p.folder)), "s")
	if derivedFolder.MatchString(path.Base(p.folder)) {
		return fitting
	}
	// The folder videos/ has the name of the table videos, or shop_video.
	return slices.DeleteFunc(slices.Clone(fitting), func(c *column) bool {
		return !strings.HasSuffix("_"+strings.TrimSuffix(strings.ToLower(c.Bare), "s"), "_"+word)
	})
}

// addSiblings notes the unexplained keys that are named after an explained one
// in the same folder, as a.thumb.jpg, a.jpg.webp and thumb_a.jpg are after a.jpg.
func (f *findings) addSiblings() {
	explained := f.explained()
	for _, e := range f.entries {
		stems := set{}
		for key := range e.keys {
			stems.add(strings.TrimSuffix(key, path.Ext(key)))
		}
		siblings := set{}
		for key := range f.sample.keys {
			if explained[key] || e.keyless {
				continue
			}
			folder, name := path.Split(key)
			_, unprefixed, _ := strings.Cut(name, "_")
			stem := strings.TrimSuffix(key, path.Ext(key))
			hasTwoExtensions := path.Ext(stem) != ""
			if e.keys[folder+unprefixed] || hasTwoExtensions && stems[strings.TrimSuffix(stem, path.Ext(stem))] {
				siblings.add(key)
			}
		}
		f.cannotDescribe(siblings, "%s has keys with what look like thumbnails beside them", e.column)
	}
}
