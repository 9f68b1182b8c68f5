package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/store/blob"
)

// bucket is a bucket's settings, what storage said of it, and the findings so far.
type bucket struct {
	notes
	config.Bucket
	softDelete  bool
	versioning  answer[blob.Versioning]
	lock        answer[blob.ObjectLock]
	lifecycle   answer[[]blob.LifecycleRule]
	replication answer[[]blob.ReplicationRule]
}

func bucketSubject(b config.Bucket) string { return "bucket " + b.Name }

func (d Deployment) bucket(ctx context.Context, settings config.Bucket, s blob.Store) []Finding {
	b := &bucket{notes: notes{subject: bucketSubject(settings)}, Bucket: settings}
	b.softDelete = d.Config.SoftDeletes(settings)
	if err := d.try(ctx, s.Check); err != nil {
		mend := "Check the bucket's name, s3.endpoint, s3.region and the credentials, which need s3:ListBucket."
		if b.Provider == "infrai" {
			mend = "Check the bucket's name, infrai.endpoint and infrai.api_key."
		} else if b.S3 != (config.BucketS3{}) {
			mend = "Check the bucket's name, and the endpoint, region and credentials of its own s3, " +
				"which need s3:ListBucket."
		}
		b.fail("connection", fmt.Sprintf("It cannot be listed, so its cleanups wait: %v.", err), mend)
		return b.findings
	}
	b.ok("connection", "It exists and can be listed. The right to delete is not tested.")

	var group sync.WaitGroup
	group.Go(func() { b.versioning.value, b.versioning.err = ask(ctx, d.Timeout, s.Versioning) })
	group.Go(func() { b.lock.value, b.lock.err = ask(ctx, d.Timeout, s.ObjectLock) })
	group.Go(func() { b.lifecycle.value, b.lifecycle.err = ask(ctx, d.Timeout, s.Lifecycle) })
	group.Go(func() { b.replication.value, b.replication.err = ask(ctx, d.Timeout, s.Replication) })
	group.Wait()

	b.meaning()
	b.checkVersioning()
	if b.erases() && (b.versioned() || errors.Is(b.versioning.err, blob.ErrDenied)) {
		d.listVersions(ctx, b, s)
	}
	b.checkLock()
	b.checkLifecycle(d.Config.Retention)
	b.checkReplication()
	return b.findings
}

// try is ask for a call with no result.
func (d Deployment) try(ctx context.Context, call func(context.Context) error) error {
	_, err := ask(ctx, d.Timeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
	return err
}

func (b *bucket) versioned() bool { return b.versioning.value.Enabled || b.versioning.value.Suspended }

// erases reports whether any purge may have to remove versions.
func (b *bucket) erases() bool { return b.Versions != "keep" }

// cannotTell never says "none": the bucket may have what storage will not show.
func (b *bucket) cannotTell(check, what, action string, err error) {
	switch {
	case errors.Is(err, blob.ErrDenied):
		b.warn(check, fmt.Sprintf("Cannot tell %s: the credentials may not ask.", what),
			fmt.Sprintf("Allow %s on the bucket.", action))
	case errors.Is(err, blob.ErrUnsupported):
		b.warn(check, fmt.Sprintf("Cannot tell %s: the store does not support the call.", what),
			"Look it up in the provider's console or documentation.")
	default:
		b.warn(check, fmt.Sprintf("Cannot tell %s: %v.", what, err),
			"Try again, or look it up in the provider's console.")
	}
}

// meaning says what a delete does here, as the table in docs/deletion.md does.
func (b *bucket) meaning() {
	hides := "only hides the key behind a delete marker: every version stays, is billed and can be read by its id"
	if b.versioning.value.Suspended {
		hides = "destroys the null version for good, while earlier versions stay behind a delete marker"
	}
	erases := "removes every version of the key for good"
	if b.lock.value.Enabled {
		erases = "waits until no version of the key is locked, and then removes them all for good"
	}
	does := hides
	switch b.Versions {
	case "erase":
		does = erases
	case "on_request":
		does = hides + "; with erase: true it " + erases
	}
	const check, mend = "delete", "See the finding on versioning."
	switch err := b.versioning.err; {
	case b.softDelete:
		b.warn(check, "A delete is reported as recoverable: with soft delete the provider keeps the bytes for a time, "+
			"seven days by default on Google Cloud Storage, and Reaper can neither see nor erase them.",
			"If soft delete is off for this bucket, set its soft_delete to false.")
	case errors.Is(err, blob.ErrUnsupported):
		b.warn(check, "A delete removes the object and is reported as not recoverable, "+
			"but Reaper cannot tell whether the provider keeps a copy.", mend)
	case err != nil:
		b.warn(check, fmt.Sprintf("Cannot tell what a delete means: without versioning it removes the object for "+
			"good, and with versioning it %s.", does), mend)
	case b.versioned():
		b.ok(check, fmt.Sprintf("A delete %s.", does))
	default:
		b.ok(check, "A delete removes the object from this bucket for good.")
	}
}

func (b *bucket) checkVersioning() {
	const check = "versioning"
	v, err := b.versioning.value, b.versioning.err
	state := "Versioning is on and versions is " + b.Versions
	switch days := b.noncurrentDays(); {
	case errors.Is(err, blob.ErrDenied), errors.Is(err, blob.ErrUnsupported):
		b.cannotTell(check, "whether the bucket is versioned", "s3:GetBucketVersioning", err)
	case err != nil:
		b.fail(check, fmt.Sprintf("Every purge asks whether the bucket is versioned, and that fails: %v.", err),
			"Check the store and any proxy before it.")
	case !b.versioned():
		b.ok(check, "Versioning is off, so the versions setting has no effect.")
	case v.MFADelete && b.erases():
		b.fail(check, "MFA delete is on, so Reaper cannot erase a version.",
			"Turn off MFA delete, or set versions to keep.")
	case b.Versions == "erase":
		b.ok(check, state+", so no version outlives a purge.")
	case v.Suspended:
		b.warn(check, "Versioning is suspended: what was written since cannot be recovered, "+
			"though receipts say that it may, and older versions stay.",
			"Turn versioning on again, or set versions to erase.")
	case days > 0:
		b.ok(check, fmt.Sprintf("%s; a lifecycle rule removes what a purge leaves after %s.", state,
			english.Plural(days, "day", "")))
	default:
		b.warn(check,
			state+", so a purge frees no space, and no lifecycle rule was seen that expires all that it leaves.",
			"Add a lifecycle rule that expires noncurrent versions, or set versions to erase.")
	}
	if len(v.Excluded) > 0 && b.Versions != "erase" {
		b.warn(check, fmt.Sprintf("No versions are kept under %s, so a delete there is for good, "+
			"though receipts say that it may be recovered.", strings.Join(v.Excluded, ", ")),
			"Remove the excluded prefixes if you count on recovering those objects.")
	}
}

func (d Deployment) listVersions(ctx context.Context, b *bucket, s blob.Store) {
	err := d.try(ctx, func(ctx context.Context) error {
		for _, err := range s.Versions(ctx, probeKey(b.Bucket)) {
			return err
		}
		return nil
	})
	if err != nil {
		b.fail("versioning", fmt.Sprintf("Versions cannot be listed, so every erasure waits: %v.", err),
			"Allow s3:ListBucketVersions on the bucket, or set versions to keep.")
	}
}

func (b *bucket) checkLock() {
	const check = "object_lock"
	lock, state := b.lock.value, "Object Lock is on, with no default retention"
	if lock.Days > 0 {
		state = fmt.Sprintf("Object Lock keeps each new version for %s in %s mode",
			english.Plural(lock.Days, "day", ""), lock.Mode)
	}
	switch {
	case b.lock.err != nil:
		b.cannotTell(check, "whether the bucket has Object Lock", "s3:GetBucketObjectLockConfiguration", b.lock.err)
	case !lock.Enabled:
		b.ok(check, "Object Lock is off.")
	case b.erases():
		b.warn(check, state+". Reaper never bypasses a lock, so an erasure waits for any retention or legal hold to end.",
			"Keep retention shorter than the time in which you promise to erase, or set versions to keep.")
	default:
		b.ok(check, state+". That delays no purge, which only adds a delete marker.")
	}
}
