package e2e

import (
	"testing"

	"github.com/reaper/reaper/store"
)

func TestDoctorWarnsOfFilesWithSeveralKeys(t *testing.T) {
	w := newWorld(t)
	w.cfg.Purge.Enabled = false
	w.start()
	w.publishMany(5, "file.created", `"file_id":%[1]d,"key":"t1/docs/%[1]d","derivatives":[{"key":"t1/thumbs/%[1]d"}]`)
	w.publish("file.deleted", `"file_id":0,"key":"t1/docs/0"`)
	w.applied()
	w.doctor().has("database/file_ids ok", "5 files")

	w.publishMany(5, "file.created", `"file_id":%[1]d,"key":"t1/avatars/%[1]d"`)
	w.applied()
	w.doctor().works().has("database/file_ids warning", "5 had several keys").
		has("database/file_ids warning", `file "1" of tenant "t1" has "t1/docs/1" and "t1/avatars/1"`).
		lacks("database/file_ids warning", "t1/docs/4")

	db, err := store.Open(w.cfg.Database.URL, 1)
	w.must(err)
	defer db.Close()
	several, looked, err := db.FilesWithSeveralKeys(t.Context(), 1)
	if err != nil || looked != 2 || len(several) != 2 || several[0].FileID != "0" || several[1].FileID != "4" {
		t.Errorf("a sample of one from each end gave %+v of %d files, %v", several, looked, err)
	}
}
