package discover

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// mostRules is how many entries one column may get. One that needs more has a layout that no rule describes.
const mostRules = 5

// entry is a rule for a column, or with keyless only derivatives that its values name.
type entry struct {
	rule
	column   *column
	keyless  bool
	patterns []pattern
	// keys are the sampled ones that it explains.
	keys set
}

// findings is what is known of one bucket.
type findings struct {
	sample  *sample
	entries []*entry
	// endings gives, for each way that a sampled key ends, the folders that come before.
	endings map[string][]string
	// undescribed holds keys that are in use in a way that no entry can say.
	undescribed []undescribed
	warnings    []string
}

type undescribed struct {
	reason string
	keys   set
}

// match finds the rules by which the columns' values are sampled keys.
func match(s *sample, columns []*column) *findings {
	f := &findings{sample: s, endings: map[string][]string{}, warnings: []string{}}
	for _, key := range s.keys.sorted() {
		for _, folder := range append([]string{""}, foldersOf(key)...) {
			f.endings[key[len(folder):]] = append(f.endings[key[len(folder):]], folder)
		}
	}
	var all []*entry
	for _, c := range columns {
		all = append(all, f.matchColumn(c)...)
	}
	slices.SortStableFunc(all, func(a, b *entry) int { return len(a.folder) - len(b.folder) })
	for _, e := range all {
		if !f.isEcho(e) {
			f.entries = append(f.entries, e)
		}
	}
	slices.SortStableFunc(f.entries, func(a, b *entry) int { return cmp.Compare(a.column.String(), b.column.String()) })
	return f
}

// isEcho recognises a column of display names, beside one that holds more of the same keys.
func (f *findings) isEcho(e *entry) bool {
	return slices.ContainsFunc(f.entries, func(other *entry) bool {
		return other.column.Table == e.column.Table && len(other.folder) < len(e.folder) &&
			e.keys.without(other.keys) == 0
	})
}

// matchColumn chooses the fewest rules that explain a column's keys.
func (f *findings) matchColumn(c *column) []*entry {
	candidates := map[rule]set{}
	embedded, encoded := set{}, set{}
	for _, v := range c.values {
		embedded.add(f.keysInside(v.Text)...)
		if c.Kind == kindContainer {
			continue
		}
		for r, key := range f.rulesFor(v) {
			if yielded, _ := r.key(v); yielded != key {
				encoded.add(key)
				continue
			}
			if candidates[r] == nil {
				candidates[r] = set{}
			}
			candidates[r].add(key)
		}
	}
	f.cannotDescribe(embedded, "%s has keys inside an array, JSON or longer text", c)

	rules := slices.SortedFunc(maps.Keys(candidates), simplerRule)
	var chosen []*entry
	covered := set{}
	for len(rules) > 0 {
		best := slices.MaxFunc(rules, func(a, b rule) int {
			return candidates[a].without(covered) - candidates[b].without(covered)
		})
		if candidates[best].without(covered) == 0 {
			break
		}
		if len(chosen) == mostRules {
			for _, keys := range candidates {
				maps.Copy(covered, keys)
			}
			f.cannotDescribe(covered, "%s has the ends of keys, whose folders differ from row to row", c)
			return nil
		}
		chosen = append(chosen, &entry{rule: best, column: c, keys: candidates[best]})
		maps.Copy(covered, candidates[best])
		encoded.add(f.encodedKeys(best, c)...)
	}
	f.cannotDescribe(encoded, "%s has URLs with percent-encoding that SQL cannot undo in an index", c)
	return chosen
}

// encodedKeys returns the keys of URLs that a rule misreads, whether or not they were sampled from the bucket.
func (f *findings) encodedKeys(r rule, c *column) []string {
	var keys []string
	for _, v := range c.values {
		key, ok := r.key(v)
		if !ok || r.base == "" || f.sample.keys[key] {
			continue
		}
		if decoded, err := url.PathUnescape(key); err == nil && decoded != key {
			keys = append(keys, decoded)
		} else if strings.Contains(key, "+") {
			// S3 reads a plus in a URL as a space.
			keys = append(keys, strings.ReplaceAll(key, "+", " "))
		}
	}
	return keys
}

// simplerRule orders rules by how little they assume. A row's id is shorter than any folder that it stands for.
func simplerRule(a, b rule) int {
	return cmp.Or(len(a.folder)-len(b.folder), len(a.base)-len(b.base),
		cmp.Compare(a.folder, b.folder), cmp.Compare(a.base, b.base))
}

// mostFolders bounds the work for a name such as "original.jpg", which every folder may have.
const mostFolders = 50

// rulesFor returns each rule that leads from a value to a sampled key, and that key.
func (f *findings) rulesFor(v value) map[rule]string {
	rules := map[rule]string{}
	for _, r := range readings(v.Text) {
		folders := f.endings[r.name]
		for _, folder := range folders[:min(len(folders), mostFolders)] {
			if folder != "" && !looksLikeKey(r.name) {
				continue
			}
			rules[rule{r.base, folder}] = folder + r.name
			if v.ID == "" {
				continue
			}
			if at := strings.LastIndex("/"+folder, "/"+v.ID+"/"); at >= 0 {
				rules[rule{r.base, folder[:at] + idMark + folder[at+len(v.ID):]}] = folder + r.name
			}
		}
		// A shorter ending of the same URL would only match other folders by chance.
		if len(rules) > 0 {
			break
		}
	}
	return rules
}

// keysInside returns the sampled keys that are parts of a longer value.
func (f *findings) keysInside(text string) []string {
	var keys []string
	for _, separators := range []string{`"`, "\"'{}[](),<>\\ \t\r\n"} {
		for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
			if part == text || !looksLikeKey(part) {
				continue
			}
			for _, key := range f.rulesFor(value{Text: part}) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func (f *findings) cannotDescribe(keys set, format string, c *column) {
	if len(keys) > 0 {
		f.undescribed = append(f.undescribed, undescribed{fmt.Sprintf(format, c), keys})
	}
}

func (f *findings) explained() set {
	keys := set{}
	for _, e := range f.entries {
		maps.Copy(keys, e.keys)
	}
	return keys
}
