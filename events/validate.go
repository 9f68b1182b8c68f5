package events

import (
	"fmt"
	"reflect"
	"strconv"
	"time"
)

// Validate applies every rule that needs no configuration. Its error is a
// [*FieldError].
func Validate(e Event) error {
	if reflect.ValueOf(e).Kind() != reflect.Struct {
		return refuse("body", "is %T; pass an event by value, such as events.FileDeleted{...}", e)
	}
	v := validator{allTenants: maySpanTenants(e)}
	e.visit(&v)
	v.fail(checkCombination(e))
	if v.err != nil {
		return v.err
	}
	return nil
}

func maySpanTenants(e Event) bool {
	switch e.(type) {
	case SnapshotTaken, SnapshotExpired, SnapshotRestored, DeletionsUndone:
		return true
	}
	return false
}

// checkCombination holds the rules that span fields.
func checkCombination(e Event) *FieldError {
	switch e := e.(type) {
	case FileDeleted:
		if e.Grace != nil && !e.PurgeAfter.IsZero() {
			return refuse("purge_after", "is given together with grace; give one of the two")
		}
		return checkMultipart(e.Key, e.MultipartID)
	case DeletionsUndone:
		return e.checkRange()
	case CleanupExpedited:
		return e.check("file", "object", "project", "tenant")
	case CleanupAbandoned:
		if e.Note == "" {
			return missing("note")
		}
		return e.check("file", "object", "project", "tenant", "upload", "transcode")
	case UploadStarted:
		return checkMultipart(e.Key, e.MultipartID)
	case UploadAbandoned:
		if e.Key != "" && e.MultipartID == "" && e.StagingKey == "" {
			return refuse("key", "is given alone, and the object at key is never deleted, as it may be the version "+
				"that the upload meant to replace; add multipart_id, or name a plain upload's leftover as staging_key")
		}
		return checkMultipart(e.Key, e.MultipartID)
	}
	return nil
}

func checkMultipart(key, multipartID string) *FieldError {
	if multipartID != "" && key == "" {
		return refuse("key", "is missing; storage finds a multipart upload by its key and multipart_id together")
	}
	return nil
}

func missing(field string) *FieldError { return refuse(field, "is missing or empty") }

// validator checks each field on its own.
type validator struct {
	firstError
	allTenants bool
}

func (v *validator) meta(m *Meta) {
	v.id("id", &m.ID, optional)
	if m.TenantID != "" && (m.TenantID != AllTenants || !v.allTenants) {
		v.check("tenant_id", checkTenant(m.TenantID))
	}
	v.instant("time", &m.Time)
}

func (v *validator) id(name string, value *string, p presence) {
	if *value == "" && p == required {
		v.fail(missing(name))
	}
	v.text(name, value, maxIDBytes)
}

func (v *validator) bucket(value *string) { v.text("bucket", value, maxBucketBytes) }

func (v *validator) key(name string, value *string, p presence) {
	if *value != "" {
		v.check(name, checkEventKey(*value))
	} else if p == required {
		v.fail(missing(name))
	}
}

func (v *validator) text(name string, value *string, limit int) {
	v.check(name, checkText(*value, limit))
}

func (v *validator) instant(name string, value *time.Time) { v.check(name, checkYear(*value)) }

// checkYear looks at both zones, as a time is sent in its own and kept in UTC.
func checkYear(t time.Time) error {
	if t.IsZero() {
		return nil
	}
	for _, year := range [...]int{t.Year(), t.UTC().Year()} {
		if year < 1 || year > maxYear {
			return fmt.Errorf("is in the year %d; years run from 1 to %d", year, maxYear)
		}
	}
	return nil
}

func (v *validator) duration(name string, value **Duration) {
	if *value != nil && **value < 0 {
		v.fail(refuse(name, "%s is negative; the shortest duration is 0s", **value))
	}
}

func (v *validator) size(name string, value **int64) {
	if *value != nil {
		v.requiredSize(name, *value)
	}
}

func (v *validator) requiredSize(name string, value *int64) {
	if *value < 0 || *value > maxSize {
		v.fail(sizeOutOfRange(name, strconv.FormatInt(*value, 10)))
	}
}

func sizeOutOfRange(field, digits string) *FieldError {
	return refuse(field, "%s is out of range; a size is from 0 to 2^53 bytes", digits)
}

func (*validator) flag(string, *bool) {}

func (v *validator) artifacts(name string, value *[]Artifact, p presence, _ owners) {
	switch {
	case *value == nil && p == required:
		v.fail(refuse(name, "is missing; give an empty list if there are none"))
	case len(*value) > maxArtifacts:
		v.fail(tooManyArtifacts(name))
	default:
		for i, a := range *value {
			if err := checkArtifact(a); err != nil {
				v.fail(err.inside(name, i))
				return
			}
		}
	}
}

func tooManyArtifacts(field string) *FieldError {
	return refuse(field, "has more than %d artifacts; name their folder as a prefix", maxArtifacts)
}

func checkArtifact(a Artifact) *FieldError {
	var f firstError
	f.check("bucket", checkText(a.Bucket, maxBucketBytes))
	switch {
	case a.Key != "" && a.Prefix != "":
		return refuse("", "has both key and prefix; give one of the two")
	case a.Key != "":
		f.check("key", checkEventKey(a.Key))
	case a.Prefix != "":
		f.check("prefix", checkEventKey(asFolder(a.Prefix)))
	default:
		return refuse("", "needs a key or a prefix that is not empty")
	}
	return f.err
}
