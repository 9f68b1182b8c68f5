package discover

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// mostExcluded bounds the length of sweep.exclude.
const mostExcluded = 200

// propose writes the findings as settings.
func (f *findings) propose(bucket string) Proposal {
	p := Proposal{Bucket: bucket, Namespace: f.namespace(), Tables: []Entry{}, Warnings: f.warnings,
		Sampled: len(f.sample.keys), Complete: f.sample.complete}
	placeholders, exclude := set{}, set{}
	for _, e := range f.entries {
		for _, v := range e.placeholders() {
			key, _ := e.key(v)
			if !placeholders[key] {
				p.warn("%s in %s looks like a placeholder that must never go, so it is left out", key, e.column)
			}
			placeholders.add(key)
			exclude.add(key)
			for _, derived := range e.patterns {
				exclude.add(derived.folder + v.Text + derived.ending)
			}
		}
	}
	for _, e := range f.entries {
		p.Tables = append(p.Tables, e.describe(placeholders.sorted()))
	}
	explained := f.explained()
	for _, u := range f.undescribed {
		p.protect(u, explained, exclude)
	}
	p.Unexplained = f.unexplained(explained, exclude)
	p.Exclude = p.outermost(exclude)
	if len(p.Exclude) > mostExcluded {
		p.warn("%d more folders and keys belong in sweep.exclude than the %d listed; do not apply a sweep yet",
			len(p.Exclude)-mostExcluded, mostExcluded)
		p.Exclude = p.Exclude[:mostExcluded]
	}
	for i, folder := range p.Unexplained {
		p.Unexplained[i].Excluded = slices.ContainsFunc(p.Exclude, func(excluded string) bool {
			return strings.HasSuffix(excluded, "/") && strings.HasPrefix(folder.Name, excluded)
		})
	}
	return p
}

func (p *Proposal) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// describe leaves out the placeholders of every column, since any row that named one could delete it.
func (e *entry) describe(placeholders []string) Entry {
	described := Entry{Name: e.column.Table, Column: e.column.Name, Explains: len(e.keys)}
	for _, p := range e.patterns {
		sql := joinSQL(p.folder, e.column.text(), p.ending)
		if p.ending == "/" {
			described.Prefixes = append(described.Prefixes, sql)
		} else {
			described.Derivatives = append(described.Derivatives, sql)
		}
	}
	if e.keyless {
		return described
	}
	described.Key, described.Where = e.keySQL(e.column), e.whereSQL(e.column)
	var leftOut []string
	for _, key := range placeholders {
		if strings.HasPrefix(key, e.fixedFolder()) {
			leftOut = append(leftOut, literal(key))
		}
	}
	if len(leftOut) > 0 {
		described.Where += fmt.Sprintf(" AND %s NOT IN (%s)", described.Key, strings.Join(leftOut, ", "))
	}
	return described
}

// namespace is the leading folder that every entry adds, or else the whole bucket.
func (f *findings) namespace() string {
	first := set{}
	for _, e := range f.entries {
		if !e.keyless {
			first.add(topFolder(e.fixedFolder()))
		}
		for _, p := range e.patterns {
			first.add(topFolder(p.folder))
		}
	}
	folders := first.sorted()
	if len(folders) != 1 || strings.ContainsAny(folders[0], "{}") || !isSafeKey(folders[0]+"name") {
		return ""
	}
	return folders[0]
}

func topFolder(key string) string { return key[:strings.Index(key, "/")+1] }

// protect keeps the sweep from the keys that no entry can describe, and from their neighbours.
func (p *Proposal) protect(u undescribed, explained, exclude set) {
	if u.keys.without(explained) == 0 {
		return
	}
	advice := "their folders are excluded from sweeps"
	for key := range u.keys {
		switch {
		case explained[key]:
		case topFolder(key) == "":
			exclude.add(key)
			advice = "only those sampled are excluded from sweeps, as they are in no folder"
		default:
			exclude.add(topFolder(key))
		}
	}
	p.warn("%s. No entry describes them, and %s; name them in derivatives or a references query", u.reason, advice)
}

// unexplained counts the keys that no entry names by their outermost folder that has no explained key,
// and excludes that folder. The other keys lie among explained ones, and are the likely orphans.
func (f *findings) unexplained(explained, exclude set) []Folder {
	inUse := set{}
	for key := range explained {
		inUse.add(foldersOf(key)...)
	}
	// Each inner folder of these belongs to a row, so one that nothing explains has lost its row.
	perRow := set{}
	for _, e := range f.entries {
		if strings.Contains(e.folder, idMark) {
			perRow.add(e.fixedFolder())
		}
		for _, p := range e.patterns {
			if p.ending == "/" {
				perRow.add(p.folder)
			}
		}
	}
	counts := map[string]int{}
	for key := range f.sample.keys {
		if explained[key] || exclude[key] {
			continue
		}
		place := ""
		for _, folder := range foldersOf(key) {
			if perRow[place] {
				break
			}
			place = folder
			if !inUse[folder] && !perRow[folder] {
				exclude.add(folder)
				break
			}
		}
		counts[place]++
	}
	folders := []Folder{}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		folders = append(folders, Folder{Name: name, Objects: counts[name]})
	}
	slices.SortStableFunc(folders, func(a, b Folder) int { return b.Objects - a.Objects })
	return folders
}

// outermost leaves out what lies in another of the folders. For a name
// that the setting would refuse, it takes the nearest folder that it accepts.
func (p *Proposal) outermost(exclude set) []string {
	accepted := set{}
	for _, name := range exclude.sorted() {
		choices := slices.DeleteFunc(append(foldersOf(name), name), func(choice string) bool {
			return strings.Contains(choice, "*") || !isSafeKey(strings.TrimSuffix(choice, "/"))
		})
		if len(choices) == 0 {
			p.warn("sweep.exclude cannot hold %s, so a sweep may take it for unused", name)
			continue
		}
		accepted.add(choices[len(choices)-1])
	}
	return slices.DeleteFunc(accepted.sorted(), func(name string) bool {
		return slices.ContainsFunc(foldersOf(name), func(folder string) bool {
			return folder != name && accepted[folder]
		})
	})
}
