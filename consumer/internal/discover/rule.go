package discover

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/lib/pq"

	"github.com/reaper/reaper/events"
)

// idMark stands for the row's primary key in a rule's folder. No key holds it.
const idMark = "\x00"

// rule turns a column's value into a key.
type rule struct {
	// base is taken off the front of a URL or a path. It is empty for a bare name.
	base string
	// folder is put in front of what remains.
	folder string
}

// reading is one way to read a value as the end of a key.
type reading struct{ base, name string }

var urlStart = regexp.MustCompile(`^(?:[a-zA-Z][a-zA-Z0-9+.-]*:)?//[^/]*/|^/`)

// mostReadings is how many of a URL's leading folders may be no part of the key.
const mostReadings = 6

// readings returns the value itself or, for a URL, each ending of its path.
func readings(text string) []reading {
	base := urlStart.FindString(text)
	if base == "" {
		return []reading{{name: text}}
	}
	// A base is printed, so it must not hold a password.
	if strings.Contains(base, "@") {
		return nil
	}
	path := withoutQuery(text[len(base):])
	var all []reading
	for len(all) < mostReadings && path != "" {
		name, err := url.PathUnescape(path)
		if err != nil {
			name = path
		}
		all = append(all, reading{base, name})
		folder, rest, _ := strings.Cut(path, "/")
		base += folder + "/"
		path = rest
	}
	return all
}

func withoutQuery(path string) string {
	if end := strings.IndexAny(path, "?#"); end >= 0 {
		return path[:end]
	}
	return path
}

// key is what keySQL yields for a value, if whereSQL holds.
func (r rule) key(v value) (key string, ok bool) {
	name := v.Text
	if r.base != "" {
		name, ok = strings.CutPrefix(name, r.base)
		if !ok {
			return "", false
		}
		name = strings.ReplaceAll(withoutQuery(name), "%20", " ")
	}
	return strings.ReplaceAll(r.folder, idMark, v.ID) + name, name != ""
}

func (r rule) keySQL(c *column) string {
	name := c.text()
	if r.base != "" {
		name = fmt.Sprintf("replace(split_part(split_part(substr(%s, %d), '?', 1), '#', 1), '%%20', ' ')",
			name, utf8.RuneCountInString(r.base)+1)
	}
	if before, after, hasID := strings.Cut(r.folder, idMark); hasID {
		return joinSQL(before, c.ID+"::text", after) + " || " + name
	}
	return joinSQL(r.folder, name, "")
}

func (r rule) whereSQL(c *column) string {
	if r.base != "" {
		return fmt.Sprintf("starts_with(%s, %s)", c.text(), literal(r.base))
	}
	return c.text() + " <> ''"
}

// fixedFolder is the part of the folder that all rows share.
func (r rule) fixedFolder() string {
	fixed, _, _ := strings.Cut(r.folder, idMark)
	return fixed
}

// joinSQL puts text before and after an expression.
func joinSQL(before, sql, after string) string {
	if before != "" {
		sql = literal(before) + " || " + sql
	}
	if after != "" {
		sql += " || " + literal(after)
	}
	return sql
}

func literal(text string) string { return strings.TrimSpace(pq.QuoteLiteral(text)) }

// longName is a length from which a name is unlikely to match by chance.
const longName = 16

// looksLikeKey tells a file's name or a random id from a word or a number.
func looksLikeKey(name string) bool { return strings.ContainsAny(name, "./") || len(name) >= longName }

func isSafeKey(key string) bool { return events.CheckKey(key) == nil && !strings.HasSuffix(key, "/") }

func lastSegment(key string) string { return key[strings.LastIndex(key, "/")+1:] }

// foldersOf returns the folders that hold a key, the outermost first.
func foldersOf(key string) []string {
	var folders []string
	for i, r := range key {
		if r == '/' {
			folders = append(folders, key[:i+1])
		}
	}
	return folders
}
