package source

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
)

// FuzzRun gives any message to programs like those in the docs. A message that is
// delivered again must yield the same events, and each must be a JSON object.
func FuzzRun(f *testing.F) {
	var programs []*Program
	for _, text := range []string{
		`{file_id: .fileId, key: .storageKey, time: (.deletedAt / 1000 | todate)}`,
		`select(.type == "deleted") | .data | {file_id: .id, tenant_id: ($subject | split(".")[1]), id: $headers.Id}`,
		`.files[] | {file_id: .id, key: (.url | ltrimstr("s3://media/") | @urid)}`,
		`.`,
	} {
		program, err := Compile(text)
		if err != nil {
			f.Fatal(err)
		}
		programs = append(programs, program)
	}
	f.Add("prod.t1", "e1", []byte(`{"fileId":9007199254740993,"storageKey":"t1/a","deletedAt":1767225600000}`))
	f.Add("prod.t1.x", "", []byte(`{"type":"deleted","data":{"id":"\u00e9"}}`))
	f.Add("", "\xff", []byte("\uFEFF"+`{"files":[{"id":1e400,"url":"s3://media/a%20b"},{"id":null,"url":""}]}`))
	f.Fuzz(func(t *testing.T, subject, id string, body []byte) {
		header := map[string][]string{"Id": {id}}
		for i, program := range programs {
			first, err := program.Run(t.Context(), subject, header, body)
			if err != nil && first != nil {
				t.Fatalf("program %d failed and still yielded %q", i, first)
			}
			for _, event := range first {
				if !json.Valid(event) || event[0] != '{' {
					t.Fatalf("program %d yielded %q", i, event)
				}
			}
			again, _ := program.Run(t.Context(), subject, header, body)
			if !slices.EqualFunc(first, again, bytes.Equal) {
				t.Fatalf("program %d yielded %q, and then %q", i, first, again)
			}
		}
	})
}
