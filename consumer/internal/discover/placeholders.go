package discover

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A value that manyRows share is taken for a placeholder, up to mostPlaceholders in a column.
const (
	manyRows         = 5
	mostPlaceholders = 10
)

var (
	textDefault = regexp.MustCompile(`^'((?:[^']|'')+)'(?:::[\w ."]+)?$`)
	// placeholderName finds a default that is kept in code, and that few rows have yet.
	placeholderName = regexp.MustCompile(`(?i)(^|[/_-])(default|placeholder)([._-][^/]*)?$|(^|/)(defaults|placeholders)/`)
)

// placeholders returns the values that probably stand for "no file", and whose objects must never go.
func (e *entry) placeholders() []value {
	if e.keyless || strings.Contains(e.folder, idMark) {
		return nil
	}
	rows := map[string]int{}
	for _, v := range e.column.values {
		rows[v.Text]++
	}
	texts := slices.DeleteFunc(slices.Sorted(maps.Keys(rows)), func(text string) bool {
		return rows[text] < manyRows && !placeholderName.MatchString(text)
	})
	slices.SortStableFunc(texts, func(a, b string) int { return rows[b] - rows[a] })
	if parts := textDefault.FindStringSubmatch(e.column.Default); parts != nil {
		texts = slices.Insert(texts, 0, strings.ReplaceAll(parts[1], "''", "'"))
	}
	var values []value
	for _, text := range texts {
		v := value{Text: text}
		if key, ok := e.key(v); ok && isSafeKey(key) && len(values) < mostPlaceholders {
			values = append(values, v)
		}
	}
	return values
}
