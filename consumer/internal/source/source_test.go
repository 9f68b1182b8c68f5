package source

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func run(t *testing.T, program, body string) (string, error) {
	t.Helper()
	p, err := Compile(program)
	if err != nil {
		t.Fatalf("%s: %v", program, err)
	}
	events, err := p.Run(t.Context(), "prod.t1.deleted", map[string][]string{"Region": {"eu"}}, []byte(body))
	return string(bytes.Join(events, []byte(" "))), err
}

func TestWhatAProgramYields(t *testing.T) {
	t.Setenv("SECRET", "s")
	for _, c := range []struct{ program, body, want string }{
		{`{file_id: .id}`, `{"id":9007199254740993}`, `{"file_id":9007199254740993}`},
		{`{file_id: (.id | tostring)}`, `{"id":18446744073709551617}`, `{"file_id":"18446744073709551617"}`},
		{`{file_id: .id}`, "\uFEFF {\"id\": 1}\r\n", `{"file_id":1}`},
		{`.ids[] | {file_id: .}`, `{"ids":[1,2]}`, `{"file_id":1} {"file_id":2}`},
		{`select(.kind == "file")`, `{"kind":"folder"}`, ``},
		{`{a: 1}, halt, {b: 2}`, `{}`, `{"a":1}`},
		{`{t: ($subject | split(".")[1]), r: $headers.Region}`, `{}`, `{"r":"eu","t":"t1"}`},
		{`{e: env, v: $ENV.SECRET}`, `{}`, `{"e":{},"v":null}`},
	} {
		if got, err := run(t, c.program, c.body); got != c.want || err != nil {
			t.Errorf("%s on %s: got %s, %v; want %s", c.program, c.body, got, err, c.want)
		}
	}
	if got, err := run(t, `range(10000) | {}`, `{}`); err != nil || strings.Count(got, "{}") != maxEvents {
		t.Errorf("as many events as the limit: %v", err)
	}
}

func TestAFailureYieldsNothingAndNamesItsCause(t *testing.T) {
	for _, c := range []struct{ program, body, cause string }{
		{`{}, (.at / 1000)`, `{"at":"noon"}`, "cannot divide"},
		{`{}, ("no" | halt_error)`, `{}`, "no"},
		{`{time: now}`, `{}`, "now is not available"},
		{`[{}]`, `{}`, "end it with .[]"},
		{`.data`, `{}`, "yields a null"},
		{`range(10001) | {}`, `{}`, "10000 events"},
		{`{key: ("x" * 4200000)}`, `{}`, "4 MiB"},
		{`def loop: loop; loop`, `{}`, "limit of 2s"},
		{`.`, `{"key":"a","key":"b"}`, "duplicate"},
		{`.`, "{\"key\":\"\xff\"}", "invalid UTF-8"},
		{`.`, `{} {}`, "not one JSON value"},
		{`.`, ``, "not one JSON value"},
	} {
		if got, err := run(t, c.program, c.body); got != "" || err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s on %q: got %.40s, %v; want an error with %q", c.program, c.body, got, err, c.cause)
		}
	}
}

func TestAProgramCannotReadFilesOrOtherInput(t *testing.T) {
	for _, program := range []string{`import "a" as $a; $a`, `include "a"; .`, `input`, `{`, `$nothing`} {
		if _, err := Compile(program); err == nil {
			t.Errorf("%s compiles", program)
		}
	}
}

// matches is how NATS matches a subject that has no wildcard.
func matches(pattern, subject []string) bool {
	if len(pattern) == 0 || len(subject) == 0 {
		return len(pattern) == len(subject)
	}
	return pattern[0] == ">" || (pattern[0] == "*" || pattern[0] == subject[0]) && matches(pattern[1:], subject[1:])
}

func TestSubjectsAgreeWithMatchingEveryOne(t *testing.T) {
	subjects := [][]string{{}}
	for i := 0; len(subjects[i]) < 4; i++ {
		for _, word := range []string{"a", "b", "c"} {
			subjects = append(subjects, append(slices.Clone(subjects[i]), word))
		}
	}
	random := rand.New(rand.NewPCG(2, 7))
	pattern := func() string {
		words := make([]string, 1+random.IntN(3))
		for i := range words {
			words[i] = []string{"a", "b", "*"}[random.IntN(3)]
		}
		if random.IntN(4) == 0 {
			words[len(words)-1] = ">"
		}
		return strings.Join(words, ".")
	}
	count := func(subject []string, patterns ...string) (n int) {
		for _, p := range patterns {
			if matches(strings.Split(p, "."), subject) {
				n++
			}
		}
		return n
	}
	for range 500 {
		a, b, c := pattern(), pattern(), pattern()
		covers, overlap, apart := true, false, Disjoint([]string{a, b, c})
		for _, s := range subjects {
			covers = covers && count(s, a) >= count(s, b)
			overlap = overlap || count(s, a, b) == 2
			if n := count(s, apart...); n > 1 || n == 0 && count(s, a, b, c) > 0 {
				t.Fatalf("%q become %q, of which %d match %q", []string{a, b, c}, apart, n, s)
			}
		}
		if Covers(a, b) != covers || Overlap(a, b) != overlap {
			t.Fatalf("%s and %s: covers %t, overlap %t; want %t and %t", a, b, Covers(a, b), Overlap(a, b), covers, overlap)
		}
	}
}
