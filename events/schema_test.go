package events_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/reaper/reaper/events"
)

type fields = map[string]json.RawMessage

// probes are values of every kind, on both sides of the rules.
func probes() []string {
	values := []string{
		`null`, `true`, `0`, `-1`, `1.5`, `9007199254740992`, `9007199254740993`, `{}`,
		`""`, `"a"`, `"a/"`, `"/a"`, `"a//b"`, `"a/./b"`, `"a/.b"`, `".."`, `"*"`, `"a\u0000"`, `"a\u0001"`,
		`"0"`, `"0s"`, `"1d12h"`, `"-1h"`, `"2026-01-02T12:00:00Z"`, `"2026-01-02 12:00:00.5+00"`, `"2026-01-02T12:00:00"`,
		`"0001-01-01T00:00:00Z"`, `"0000-06-01T00:00:00Z"`, `"9000-06-01T00:00:00Z"`, `"9001-06-01T00:00:00Z"`,
		`"482000"`, `"482000.0"`, `"1.5"`, `"-1"`, `"1e3"`, `"9007199254740992"`, `"10000000000000000"`,
		`[]`, `[null]`, `["a"]`, `[{}]`, `[{"key":"a","prefix":null}]`, `[{"prefix":"a//"}]`, `[{"key":"a","prefix":"b"}]`, `[{"key":"a","bucket":1}]`,
	}
	for _, n := range []int{255, 256, 257, 1024, 1025, 4096, 4097} {
		values = append(values, strconv.Quote(strings.Repeat("a", n)))
	}
	return values
}

// Every event is tried with every event's fields, so that a field that only
// the schema or only the decoder knows also shows up.
func TestSchemasAgreeWithDecode(t *testing.T) {
	t.Parallel()
	names := fields{"purge_after": nil}
	for _, e := range fullEvents() {
		equal(t, json.Unmarshal(must(json.Marshal(e)), &names), nil)
	}
	for _, e := range fullEvents() {
		t.Run(e.Subject(), func(t *testing.T) {
			t.Parallel()
			schema := compile(t, e.Subject())
			agree := func(f fields) {
				body := must(json.Marshal(f))
				_, decodeErr := events.Decode(e.Subject(), nil, body)
				if decodeErr != nil && strings.Contains(decodeErr.Error(), "is before since") {
					decodeErr = nil // a schema cannot compare two fields
				}
				schemaErr := schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(body))))
				if (decodeErr == nil) != (schemaErr == nil) {
					t.Fatalf("%.600s\ndecoder: %v\nschema: %v", body, decodeErr, schemaErr)
				}
			}
			var full fields
			equal(t, json.Unmarshal(must(json.Marshal(e)), &full), nil)
			for name := range names {
				values := probes()
				if full[name] == nil && name != "purge_after" {
					values = []string{`{}`}
				}
				for _, value := range values {
					f := maps.Clone(full)
					f[name] = json.RawMessage(value)
					agree(f)
				}
			}
			for first := range full {
				for second := range full {
					f := maps.Clone(full)
					delete(f, first)
					delete(f, second)
					agree(f)
				}
			}
		})
	}
	if _, ok := events.Schema("file.purged"); ok {
		t.Error("got a schema for a subject that is no event")
	}
}

func compile(t *testing.T, subject string) *jsonschema.Schema {
	t.Helper()
	source, ok := events.Schema(subject)
	if !ok {
		t.Fatal("no schema")
	}
	compiler := jsonschema.NewCompiler()
	equal(t, compiler.AddResource("urn:event", must(jsonschema.UnmarshalJSON(bytes.NewReader(source)))), nil)
	return must(compiler.Compile("urn:event"))
}
