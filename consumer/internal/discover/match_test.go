package discover

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// textColumn has one row for each value, with ids from 1.
func textColumn(table, name string, texts ...string) *column {
	c := &column{Table: table, Bare: table, Name: name, SQL: name, ID: "id", Kind: kindText}
	for i, text := range texts {
		c.values = append(c.values, value{text, strconv.Itoa(i + 1)})
	}
	return c
}

func idColumn(table string, ids ...string) *column {
	c := textColumn(table, "id", ids...)
	c.Kind = kindInteger
	return c
}

func proposalFor(keys string, columns ...*column) Proposal {
	s := &sample{keys: set{}, complete: true}
	s.keys.add(strings.Split(keys, ",")...)
	// The values of an integer column are only looked up.
	f := match(s, slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return c.Kind == kindInteger }))
	f.addDerivatives(columns, func(c *column, names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !slices.ContainsFunc(c.values, func(v value) bool { return v.Text == name })
		})
	})
	return f.propose("media")
}

func TestProposals(t *testing.T) {
	const (
		long   = "0123456789abcdef"
		urlKey = "t: replace(split_part(split_part(substr(f, 13), '?', 1), '#', 1), '%20', ' ')"
	)
	files := func(texts ...string) *column { return textColumn("t", "f", texts...) }
	shared := func(rows int) *column { return files(append(slices.Repeat([]string{"p/s.png"}, rows), "p/a.png")...) }
	for name, test := range map[string]struct {
		got              Proposal
		entries, exclude string
	}{
		"bare":                {proposalFor("d/a.pdf,d/old.pdf,logs/1", files("d/a.pdf")), "t: f", "logs/"},
		"a leading folder":    {proposalFor("m/d/a.pdf,m/cache/x", files("d/a.pdf")), "t: 'm/' || f", "m/cache/"},
		"a word is no key":    {proposalFor("m/draft", files("draft")), "", "m/"},
		"display names":       {proposalFor("d/a.pdf", textColumn("t", "name", "a.pdf"), files("d/a.pdf")), "t: f", ""},
		"two columns":         {proposalFor("d/a.pdf", files("d/a.pdf"), textColumn("t", "g", "d/a.pdf")), "t: f; t: g", ""},
		"a folder for a row":  {proposalFor("u/1/a.png,u/2/b.png,u/7/c.png", files("a.png", "b.png")), "t: 'u/' || id::text || '/' || f", ""},
		"folders with no law": {proposalFor("u/a/1.x,u/b/2.x,u/c/3.x,u/d/4.x,u/e/5.x,u/f/6.x", files("1.x", "2.x", "3.x", "4.x", "5.x", "6.x")), "", "u/"},
		"a URL":               {proposalFor("d/a b.png", files("https://h/m/d/a%20b.png?x=1")), urlKey, ""},
		"an encoded URL":      {proposalFor("d/a.png,d/é.png", files("https://h/m/d/a.png", "https://h/m/d/%C3%A9.png")), urlKey, "d/"},
		"a plus in a URL":     {proposalFor("d/a.png,d/b c.png", files("https://h/m/d/a.png", "https://h/m/d/b+c.png")), urlKey, "d/"},
		"a password in a URL": {proposalFor("d/a.png", files("https://me:secret@h/d/a.png")), "", "d/"},
		"JSON beside a key":   {proposalFor("d/a.png,d/b.png", files("d/a.png", `{"id": "d/b.png"}`)), "t: f", "d/"},
		"four rows share":     {proposalFor("p/a.png,p/s.png", shared(4)), "t: f", ""},
		"five rows share":     {proposalFor("p/a.png,p/s.png", shared(5)), "t: f", "p/s.png"},
		"a default's name":    {proposalFor("p/default.png,default/a.png", files("p/default.png", "default/a.png")), "t: f", "p/default.png"},
		"a star":              {proposalFor("d/a.png,d/x*/b", files("d/a.png")), "t: f", "d/"},
		"a sibling":           {proposalFor("d/a.png,d/a.thumb.png", files("d/a.png")), "t: f", "d/"},
		"a prefixed sibling":  {proposalFor("d/a.png,d/thumb_a.png", files("d/a.png")), "t: f", "d/"},
		"a replaced upload":   {proposalFor("d/a.png,d/a_x7Yz.png", files("d/a.png")), "t: f", ""},
		"a key's folder":      {proposalFor("k1,v/k1/x,v/k2/x", files("k1")), "t: f 'v/' || f || '/'", ""},
		"Rails":               {proposalFor("k1", textColumn("active_storage_blobs", "key", "k1")), "active_storage_blobs: key 'variants/' || key || '/'", ""},
		"thumbnails by id":    {proposalFor("thumbs/1.jpg", idColumn("t", "1")), "t: 'thumbs/' || id::text || '.jpg'", ""},
		"segments are no ids": {proposalFor("hls/1/1.ts,hls/1/2.ts", idColumn("t", "1", "2")), "t: 'hls/' || id::text || '/'", ""},
		"ids of two tables":   {proposalFor("hls/1/a", idColumn("t", "1"), idColumn("u", "1")), "", "hls/"},
		"a table's name":      {proposalFor("clips/1/a", idColumn("t", "1"), idColumn("app_clip", "1")), "app_clip: 'clips/' || id::text || '/'", ""},
		"numbered backups":    {proposalFor("backups/1/a,backups/2/a", idColumn("t", "1", "2")), "", "backups/"},
		"years":               {proposalFor("clips/2024/a", idColumn("clips", "2024")), "", "clips/"},
		"months":              {proposalFor("t/10/a.png,t/11/b.png", files("t/10/a.png"), idColumn("t", "11")), "t: f", "t/11/"},
		"long ids":            {proposalFor("x/"+long+"/a", idColumn("t", long)), "t: 'x/' || id::text || '/'", ""},
	} {
		var entries []string
		for _, e := range test.got.Tables {
			line := fmt.Sprintf("%s: %s %s", e.Name, e.Key, strings.Join(slices.Concat(e.Derivatives, e.Prefixes), " "))
			entries = append(entries, strings.ReplaceAll(strings.TrimSpace(line), ":  ", ": "))
		}
		if got := strings.Join(entries, "; "); got != test.entries {
			t.Errorf("%s: got the entries %q, want %q", name, got, test.entries)
		}
		if got := strings.Join(test.got.Exclude, ","); got != test.exclude {
			t.Errorf("%s: excluded %q, want %q", name, got, test.exclude)
		}
	}
}

func TestNoColumnMayDeleteAPlaceholder(t *testing.T) {
	faces := textColumn("users", "face", "a.png")
	faces.Default = "'none.png'::character varying"
	p := proposalFor("a.png,b.png", faces, textColumn("teams", "logo", "b.png"))
	if len(p.Tables) != 2 {
		t.Fatalf("got %+v", p.Tables)
	}
	for _, e := range p.Tables {
		if !strings.HasSuffix(e.Where, "NOT IN ('none.png')") {
			t.Errorf("%s has where %q", e.Name, e.Where)
		}
	}
}
