package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

// module has a public package a, a public package b that uses a.T, and an internal package.
func module(t *testing.T, a, inner string) (folder string) {
	t.Helper()
	folder = t.TempDir()
	err := os.CopyFS(folder, fstest.MapFS{
		"go.mod":                  {Data: []byte("module m\ngo 1.26\n")},
		"a/a.go":                  {Data: []byte("package a\n" + a)},
		"b/b.go":                  {Data: []byte(`package b; import "m/a"; func Use(a.T) {}`)},
		"internal/inner/inner.go": {Data: []byte("package inner\n" + inner)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestCompare(t *testing.T) {
	const (
		whole    = `type T struct{ X int }; func (T) M() {}; type I interface{ M() };`
		function = `func F() (_ T) { return };`
		moved    = `import "m/internal/inner"; type T = inner.T; type I = inner.I;` + function
	)
	released := module(t, whole+function, `func Private() {}`)
	for _, c := range []struct{ name, a, inner, want string }{
		{"an internal name is removed", whole + function, "", ""},
		{"types move", moved, whole, ""},
		{"a function is removed", whole, "", "F: removed"},
		{"a moved type loses a field", moved, strings.Replace(whole, "X int", "Y int", 1), "T.X: removed"},
		{"a moved type loses a method", moved, strings.Replace(whole, "(T) M", "(T) N", 1), "T.M: removed"},
		{"a moved interface grows", moved, strings.Replace(whole, "{ M() }", "{ M(); N() }", 1), "I.N: added"},
		{"a copy is no alias", `import "m/internal/inner";` + whole + `func F() (_ inner.T) { return }`, whole, "F: changed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			err := compare(released, module(t, c.a, c.inner))
			if c.want == "" && err != nil {
				t.Errorf("got %v, want no error", err)
			}
			if c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
