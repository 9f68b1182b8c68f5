package discover

import (
	"regexp"
	"slices"
	"strings"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/internal/tables"
)

// Merge adds the proposal to a bucket's settings, and warns where they overrule it. What the user wrote stays.
func (p *Proposal) Merge(b config.Bucket) config.Bucket {
	isDescribed := len(b.Tables)+len(b.References) > 0 || b.Namespace != config.DefaultBucket(b.Name).Namespace
	if !isDescribed {
		b.Namespace = p.Namespace
	} else if b.Namespace != p.Namespace {
		p.warn("the configured namespace %q stays, in place of %q; no key outside it is deleted", b.Namespace,
			p.Namespace)
	}
	configured := b.Tables
	b.Tables = slices.Clone(configured)
	for _, e := range p.Tables {
		if !slices.ContainsFunc(configured, e.isIn) {
			b.Tables = append(b.Tables,
				tables.Table{Name: e.Name, Key: e.Key, Where: e.Where, Derivatives: e.Derivatives, Prefixes: e.Prefixes})
		}
	}
	exclude := set{}
	exclude.add(b.Sweep.Exclude...)
	exclude.add(p.Exclude...)
	b.Sweep.Exclude = exclude.sorted()
	if b.Sweep.Apply {
		p.warn("sweep.apply is on, so scheduled sweeps will act on these tables")
	}
	return b
}

var sqlString = regexp.MustCompile(`'[^']*'`)

// isIn reports whether a configured entry already names objects by this column.
func (e Entry) isIn(t tables.Table) bool {
	sql := t.Key
	if e.Key == "" {
		sql = strings.Join(slices.Concat(t.Derivatives, t.Prefixes), " ")
	}
	mention := regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(strings.ReplaceAll(e.Column, `"`, `""`)) + `(\W|$)`)
	return strings.TrimPrefix(t.Name, "public.") == e.Name && mention.MatchString(sqlString.ReplaceAllString(sql, ""))
}
