package events_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/reaper/reaper/events"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

// fullEvents has one event for each subject, with every field set that can be.
func fullEvents() []events.Event {
	m := events.Meta{ID: "e1", TenantID: "t1", Time: noon}
	size, grace := new(int64(7)), events.NewDuration(36*time.Hour)
	parts := []events.Artifact{{Key: "t1/é <&>.jpg"}, {Bucket: "media", Prefix: "t1/hls/f1/"}}
	return []events.Event{
		events.FileCreated{Meta: m, FileID: "f1", ProjectID: "p", UploadID: "u", Bucket: "media", Key: "t1/a", StagingKey: "t1/s", SizeBytes: size, CreatedAt: noon, Derivatives: parts},
		events.FileDeleted{Meta: m, FileID: "f1", ProjectID: "p", Bucket: "media", Key: "t1/a", StagingKey: "t1/s", MultipartID: "m", SizeBytes: size, CreatedAt: noon, Derivatives: parts, Grace: grace, Erase: true},
		events.FileRestored{Meta: m, FileID: "f1", Shares: true},
		events.UploadStarted{Meta: m, UploadID: "u", FileID: "f1", Bucket: "media", Key: "t1/a", MultipartID: "m", StagingKey: "t1/s", ExpiresAt: noon, ReservedBytes: 9},
		events.UploadAbandoned{Meta: m, UploadID: "u", Bucket: "media", Key: "t1/a", MultipartID: "m", StagingKey: "t1/s", ExpiresAt: noon},
		events.TranscodeCompleted{Meta: m, FileID: "f1", AttemptID: "a1", Bucket: "media", Outputs: parts},
		events.TranscodeFailed{Meta: m, FileID: "f1", AttemptID: "a1", Bucket: "media", Outputs: parts, StartedAt: noon, SourceKey: "t1/a"},
		events.ShareCreated{Meta: m, ShareID: "s", FileID: "f1"},
		events.ObjectSuperseded{Meta: m, Bucket: "media", Key: "t1/f1", CreatedAt: noon, Derivatives: parts, Grace: grace, Owner: "7"},
		events.ObjectRestored{Meta: m, Bucket: "media", Key: "t1/f1", FileID: "f1"},
		events.CleanupExpedited{Meta: m, Item: events.Item{Kind: "file", Name: "f1"}, Deletion: "e1", WrittenBefore: noon},
		events.CleanupAbandoned{Meta: m, Item: events.Item{Kind: "upload", Name: "u"}, Cleanup: "main", Note: "the bucket is gone"},
		events.ProjectDeleted{Meta: m, ProjectID: "p", Grace: grace, Erase: true},
		events.ProjectRestored{Meta: m, ProjectID: "p", Shares: true},
		events.TenantDeleted{Meta: m, Grace: grace, Erase: true},
		events.TenantRestored{Meta: m, Shares: true},
		events.HoldPlaced{Meta: m, HoldID: "h", ProjectID: "p", FileID: "f1", Reason: "audit"},
		events.HoldReleased{Meta: m, HoldID: "h", ProjectID: "p", FileID: "f1", Reason: "audit"},
		events.SnapshotTaken{Meta: m, SnapshotID: "s", TakenAt: noon, ExpiresAt: noon.Add(time.Hour)},
		events.SnapshotExpired{Meta: m, SnapshotID: "s", TakenAt: noon, ExpiresAt: noon.Add(time.Hour)},
		events.DeletionsUndone{Meta: m, Since: noon, Until: noon.Add(time.Hour)},
		events.SnapshotRestored{Meta: m, SnapshotID: "s", TakenAt: noon, ExpiresAt: noon.Add(time.Hour)},
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// refusal checks that err names the field and cause, in text that is safe to show.
func refusal(t *testing.T, err error, field, cause string) (setting string) {
	t.Helper()
	fe, ok := errors.AsType[*events.FieldError](err)
	if !ok || fe.Field != field || !strings.Contains(fe.Cause, cause) {
		t.Fatalf("got %v, want a FieldError on %q with %q", err, field, cause)
	}
	checkPrintable(t, fe.Error(), 2000)
	return fe.Setting
}

func checkPrintable(t *testing.T, s string, limit int) {
	t.Helper()
	if len(s) > limit || !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl) {
		t.Errorf("not short and printable: %q", s)
	}
}

func deletion(fields string) string { return `{"file_id":"f1",` + fields + `}` }

func decodeDeletion(body string) (events.Decoded, error) {
	return events.Decode(events.SubjectFileDeleted, nil, []byte(body))
}

func TestEveryEventSurvivesTheWire(t *testing.T) {
	t.Parallel()
	var subjects []string
	for _, e := range fullEvents() {
		subjects = append(subjects, e.Subject())
		equal(t, must(events.Decode(e.Subject(), nil, must(json.Marshal(e)))), events.Decoded{Event: e})
	}
	slices.Sort(subjects)
	equal(t, events.Subjects(), subjects)
}

func TestDecodeValues(t *testing.T) {
	t.Parallel()
	type deleted = events.FileDeleted
	for body, want := range map[string]deleted{
		`{"file_id":9007199254740993123,"tenant_id":7}`:                                      {FileID: "9007199254740993123", Meta: events.Meta{TenantID: "7"}},
		"\uFEFF\r\n{\r\n\"file_id\" : \"é\"\r\n}\r\n\r\n":                                    {FileID: "é"},
		deletion(`"key":null,"grace":null,"derivatives":null,"time":"0001-01-01T00:00:00Z"`): {FileID: "f1"},
		deletion(`"key":"a%2F\u0001\ud83d\ude00\ufffd/"`):                                    {FileID: "f1", Key: "a%2F\x01😀\uFFFD/"},
		deletion(`"size_bytes":0,"grace":"0s"`):                                              {FileID: "f1", SizeBytes: new(int64(0)), Grace: events.NewDuration(0)},
		deletion(`"purge_after":"2026-01-02 12:00:00+00"`):                                   {FileID: "f1", PurgeAfter: noon},
		deletion(`"created_at":"2026-01-02 17:30:00.25+05:30"`):                              {FileID: "f1", CreatedAt: noon.Add(250 * time.Millisecond)},
		deletion(`"created_at":"2026-01-02 12:19:32+00:19:32"`):                              {FileID: "f1", CreatedAt: noon},
		deletion(`"created_at":"2026-01-02t12:00:00z"`):                                      {FileID: "f1", CreatedAt: noon},
	} {
		equal(t, must(decodeDeletion(body)), events.Decoded{Event: want})
	}
}

func TestDecodeRefuses(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ body, field, cause string }{
		{" \n", "body", "empty"},
		{`null`, "body", "must be an object"},
		{`[{"file_id":1}]`, "body", "is a list"},
		{`{"file_id":1`, "body", "not valid JSON"},
		{`{"file_id":1 "key":"a"}`, "body", "not valid JSON"},
		{"{\"file_id\":\"\x1b\"}", "body", "not valid JSON"},
		{`{"file_id":1}{"file_id":2}`, "body", "one event"},
		{deletion(`"x":` + strings.Repeat("[", 20_000)), "body", "not valid JSON"},
		{`{}`, "file_id", "missing"},
		{`{"File_ID":"f1"}`, "file_id", "missing"},
		{`{"file_id":1e21}`, "file_id", "exponent"},
		{`{"file_id":true}`, "file_id", "a boolean"},
		{deletion(`"file\u005fid":"f2"`), "file_id", "repeated"},
		{deletion(`"derivatives":[{"key":"a","key":"b"}]`), "derivatives[0].key", "repeated"},
		{deletion(`"\u001b":1,"\u001b":1`), `\x1b`, "repeated"},
		{deletion(`"key":"a\u0000"`), "key", "NUL"},
		{deletion("\"key\":\"caf\xe9\""), "key", "UTF-8"},
		{deletion(`"key":"a\ud800"`), "key", "surrogate"},
		{deletion(`"derivatives":[{"key":"a"},{"prefix":"\udc00"}]`), "derivatives[1].prefix", "surrogate"},
		{deletion(`"key":7`), "key", "a number"},
		{deletion(`"key":"/a"`), "key", "empty segment"},
		{deletion(`"key":"a//b"`), "key", "empty segment"},
		{deletion(`"staging_key":"a/../b"`), "staging_key", `".."`},
		{deletion(`"derivatives":[{"prefix":"a/."}]`), "derivatives[0].prefix", `"."`},
		{deletion(`"derivatives":["a"]`), "derivatives[0]", "an object"},
		{deletion(`"derivatives":[{"prefix":""}]`), "derivatives[0]", "needs a key or a prefix"},
		{deletion(`"derivatives":[{"key":"a","prefix":"b"}]`), "derivatives[0]", "both"},
		{deletion(`"derivatives":{}`), "derivatives", "a list"},
		{deletion(`"size_bytes":-1`), "size_bytes", "out of range"},
		{deletion(`"size_bytes":1.5`), "size_bytes", "whole bytes"},
		{deletion(`"size_bytes":"1 MB"`), "size_bytes", "whole bytes"},
		{deletion(`"size_bytes":""`), "size_bytes", "whole bytes"},
		{deletion(`"size_bytes":"0x10"`), "size_bytes", "whole bytes"},
		{deletion(`"size_bytes":482000.00000000000000001`), "size_bytes", "whole bytes"},
		{deletion(`"size_bytes":1e999999999`), "size_bytes", "whole bytes"},
		{deletion(`"size_bytes":1e19`), "size_bytes", "whole bytes"},
		{deletion(`"size_bytes":-1.0`), "size_bytes", "out of range"},
		{deletion(`"size_bytes":"9007199254740993"`), "size_bytes", "out of range"},
		{deletion(`"size_bytes":true`), "size_bytes", "a boolean"},
		{deletion(`"grace":3600`), "grace", "unit"},
		{deletion(`"grace":""`), "grace", "unit"},
		{deletion(`"grace":"1h","purge_after":"2026-01-02T12:00:00Z"`), "purge_after", "grace"},
		{deletion(`"time":"2026-01-02 12:00:00"`), "time", "zone"},
		{deletion(`"time":"0000-12-31T00:00:00Z"`), "time", "year 0"},
		{deletion(`"erase":"true"`), "erase", "true or false"},
		{deletion(`"multipart_id":"m"`), "key", "multipart"},
		{deletion(`"tenant_id":"a/b"`), "tenant_id", `"/"`},
		{deletion(`"tenant_id":".."`), "tenant_id", "cannot be"},
		{deletion(`"tenant_id":"*"`), "tenant_id", "snapshot"},
		{`{"specversion":"1.0","file_id":1}`, "data", "missing"},
		{`{"specversion":"1.0","data":"{}"}`, "data", "a string"},
		{`{"specversion":"1.0","data_base64":"!"}`, "data", "base64"},
		{`{"specversion":"1.0","data":{},"data_base64":"e30="}`, "data", "one of the two"},
		{`{"specversion":"1.0","time":"soon","data":{"file_id":1}}`, "time", "zone"},
	} {
		t.Run(c.field+" "+c.cause, func(t *testing.T) {
			_, err := decodeDeletion(c.body)
			refusal(t, err, c.field, c.cause)
		})
	}
	for _, c := range []struct{ subject, body, field, cause string }{
		{"file.delete", `{}`, "subject", "file.deleted"},
		{"upload.abandoned", `{"upload_id":1,"key":"a"}`, "key", "staging_key"},
		{"upload.started", `{"upload_id":1}`, "reserved_bytes", "missing"},
		{"transcode.failed", `{"file_id":1,"attempt_id":2}`, "outputs", "missing"},
	} {
		_, err := events.Decode(c.subject, nil, []byte(c.body))
		refusal(t, err, c.field, c.cause)
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	text := func(name string) func(int) string {
		// The limits count bytes, and é has two.
		return func(n int) string { return fmt.Sprintf(`%q:"é%s"`, name, strings.Repeat("a", n-2)) }
	}
	for _, c := range []struct {
		field  string
		limit  int
		fields func(n int) string
	}{
		{"key", 1024, text("key")},
		{"project_id", 256, text("project_id")},
		{"tenant_id", 256, text("tenant_id")},
		{"bucket", 255, text("bucket")},
		{"id", 256, func(n int) string { return `"id":` + strings.Repeat("1", n) }},
		{"multipart_id", 1024, func(n int) string { return `"key":"a",` + text("multipart_id")(n) }},
		{"derivatives[0].prefix", 1023, func(n int) string { return `"derivatives":[{` + text("prefix")(n) + `}]` }},
		{"size_bytes", 1 << 53, func(n int) string { return fmt.Sprint(`"size_bytes":`, n) }},
		{"time", 9000, func(n int) string { return fmt.Sprintf(`"time":"%d-06-01T00:00:00Z"`, n) }},
		{"derivatives", 10_000, func(n int) string { return `"derivatives":[` + strings.Repeat(`,{"key":"a"}`, n)[1:] + `]` }},
		{"body", 1000, func(n int) string { return extraFields(n - 1) }},
	} {
		if _, err := decodeDeletion(deletion(c.fields(c.limit))); err != nil {
			t.Errorf("%s at its limit: %v", c.field, err)
		}
		_, err := decodeDeletion(deletion(c.fields(c.limit + 1)))
		refusal(t, err, c.field, "")
	}
}

func extraFields(n int) string {
	fields := make([]string, n)
	for i := range fields {
		fields[i] = fmt.Sprintf(`"%d\u0000%s":0`, i, strings.Repeat("é", 50))
	}
	return strings.Join(fields, ",")
}

func TestUnknownFields(t *testing.T) {
	t.Parallel()
	got := must(decodeDeletion(deletion(`"Grace":"0s","derivatives":[{"key":"a","w":1},{"key":"b","w":2}]`)))
	equal(t, got.Unknown, []string{"derivatives[].w", "Grace"})
	equal(t, got.Event.(events.FileDeleted).Grace, nil)

	many := must(decodeDeletion(deletion(extraFields(40)))).Unknown
	equal(t, len(many), 16)
	for _, name := range many {
		checkPrintable(t, name, 64)
	}
}

func TestEnvelopes(t *testing.T) {
	t.Parallel()
	const (
		trace    = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"
		data     = `{"file_id":"f1"}`
		envelope = `{"specversion":"1.0","source":"app","type":"x","id":"ce","time":"2026-01-02T12:00:00Z","traceparent":"` + trace + `",`
	)
	for name, c := range map[string]struct {
		header nats.Header
		body   string
		meta   events.Meta
		trace  string
	}{
		"message id": {nats.Header{"Nats-Msg-Id": {"n"}, "TraceParent": {trace}}, data, events.Meta{ID: "n"}, trace},
		"own id":     {nats.Header{"Nats-Msg-Id": {"n"}, "traceparent": {trace + "x"}}, deletion(`"id":"own"`), events.Meta{ID: "own"}, ""},
		"zero trace": {nats.Header{"traceparent": {trace[:36] + "0000000000000000-01"}}, data, events.Meta{}, ""},
		"structured": {nats.Header{"Nats-Msg-Id": {"n"}}, envelope + `"data":` + data + `}`, events.Meta{ID: "ce", Time: noon}, trace},
		"base64":     {nil, envelope + `"data_base64":"` + base64.StdEncoding.EncodeToString([]byte(data)) + `"}`, events.Meta{ID: "ce", Time: noon}, trace},
		"data wins":  {nil, envelope + `"data":` + deletion(`"id":5,"time":"2026-01-02T13:00:00Z"`) + `}`, events.Meta{ID: "5", Time: noon.Add(time.Hour)}, trace},
		"binary": {
			nats.Header{"ce-specversion": {"1.0"}, "Ce-Id": {"ce"}, "ce-time": {"2026-01-02T12:00:00Z"}, "ce-traceparent": {trace}, "Nats-Msg-Id": {"n"}},
			data, events.Meta{ID: "ce", Time: noon}, trace,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := must(events.Decode(events.SubjectFileDeleted, c.header, []byte(c.body)))
			equal(t, got, events.Decoded{Event: events.FileDeleted{Meta: c.meta, FileID: "f1"}, Traceparent: c.trace})
		})
	}
	for _, name := range []string{"Nats-Msg-Id", "ce-id", "ce-time"} {
		_, err := events.Decode(events.SubjectFileDeleted, nats.Header{name: {"\xff"}}, []byte(data))
		refusal(t, err, name, `"\xff"`)
	}
}

func TestValidateRefusesWhatOnlyGoCanBuild(t *testing.T) {
	t.Parallel()
	refusal(t, events.Validate(nil), "body", "by value")
	refusal(t, events.Validate(&events.FileDeleted{FileID: "f1"}), "body", "by value")
	refusal(t, events.Validate(events.FileDeleted{FileID: "\xff"}), "file_id", "UTF-8")
	refusal(t, events.Validate(events.TenantDeleted{Grace: events.NewDuration(-1)}), "grace", "negative")
}

// FuzzDecode checks that any bytes give a printable refusal with valid clues,
// or an event whose wire form reads back the same.
func FuzzDecode(f *testing.F) {
	subjects := events.Subjects()
	for _, e := range fullEvents() {
		body, i := must(json.Marshal(e)), uint8(slices.Index(subjects, e.Subject()))
		f.Add(i, body)
		f.Add(i, body[:len(body)-9])
		f.Add(i, fmt.Appendf(nil, `{"specversion":"1.0","data":%s}`, body))
	}
	f.Fuzz(func(t *testing.T, i uint8, body []byte) {
		subject := subjects[int(i)%len(subjects)]
		got, err := events.Decode(subject, nil, body)
		if err == nil {
			equal(t, must(events.Decode(subject, nil, must(json.Marshal(got.Event)))).Event, got.Event)
			return
		}
		checkPrintable(t, err.Error(), 2000)
		clues := events.Salvage(nil, body)
		for _, key := range append(clues.Keys, clues.Prefixes...) {
			equal(t, events.CheckKey(key), nil)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	body := must(json.Marshal(fullEvents()[1]))
	b.ReportAllocs()
	for b.Loop() {
		must(events.Decode(events.SubjectFileDeleted, nil, body))
	}
}

func TestASizeIsTheSameHoweverItIsWritten(t *testing.T) {
	t.Parallel()
	for _, size := range []string{`482000`, `482000.0`, `4.82e5`, `4.82E+05`, `"482000"`, `"482000.00"`, `"0482000"`} {
		deleted := must(events.Decode("file.deleted", nil, []byte(`{"file_id":1,"size_bytes":`+size+`}`)))
		equal(t, *deleted.Event.(events.FileDeleted).SizeBytes, int64(482000))
		started := must(events.Decode("upload.started", nil, []byte(`{"upload_id":1,"reserved_bytes":`+size+`}`)))
		equal(t, started.Event.(events.UploadStarted).ReservedBytes, int64(482000))
	}
}
