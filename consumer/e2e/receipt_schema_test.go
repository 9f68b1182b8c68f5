package e2e

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/reaper/reaper/events"
)

// closedReceiptSchema also refuses the fields that the published schema does not describe.
func (w *world) closedReceiptSchema() *jsonschema.Schema {
	source, err := os.ReadFile("../../events/schemas/receipts/receipt.json")
	w.must(err)
	closed, err := jsonschema.UnmarshalJSON(strings.NewReader(
		strings.ReplaceAll(string(source), `"type": "object",`, `"type": "object", "additionalProperties": false,`)))
	w.must(err)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	w.must(compiler.AddResource("urn:receipt", closed))
	return compiler.MustCompile("urn:receipt")
}

func TestReceiptsMatchTheirSchema(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/a", "t1/hls/a/0.ts")
	tick()
	w.publish("file.created", `"file_id":"b","key":"t1/a","derivatives":[{"prefix":"t1/hls/b/"}]`)
	w.publish("file.deleted", `"file_id":"b","grace":"1h"`)
	w.receipt(events.ReceiptFileSoftDeleted, "b")
	w.publish("file.restored", `"file_id":"b"`)
	w.publish("file.deleted", `"id":"e1","file_id":"a","project_id":"p1","key":"t1/a","size_bytes":4,"derivatives":[{"prefix":"t1/hls/a/"}]`)
	w.wantKept(w.receipt(events.ReceiptFilePurged, "a"), "t1/a referenced", "t1/hls/a/ referenced")
	w.publish("file.restored", `"file_id":"a"`)
	w.publish("upload.abandoned", `"upload_id":"u","staging_key":"t1/u"`)
	w.publish("transcode.failed", `"file_id":"c","attempt_id":"x","outputs":[{"prefix":"t1/hls/c/x/"}]`)
	w.publish("object.superseded", `"key":"t1/old"`)
	w.publish("project.deleted", `"project_id":"p2"`)
	w.publish("tenant.deleted", `"tenant_id":"t2"`)
	for _, kind := range []string{events.ReceiptFileRestored, events.ReceiptFileRestoreRefused, events.ReceiptUploadCleaned,
		events.ReceiptTranscodeCleaned, events.ReceiptObjectPurged, events.ReceiptProjectPurged, events.ReceiptTenantPurged} {
		w.receipt(kind, "")
	}

	schema := w.closedReceiptSchema()
	stream, err := w.js.Stream(t.Context(), "REAPER_DONE")
	w.must(err)
	for seq := range stream.CachedInfo().State.LastSeq {
		m, err := stream.GetMsg(t.Context(), seq+1)
		w.must(err)
		receipt, err := jsonschema.UnmarshalJSON(bytes.NewReader(m.Data))
		w.must(err)
		if err := schema.Validate(receipt); err != nil {
			t.Errorf("%s\n%v", m.Data, err)
		}
	}
}
