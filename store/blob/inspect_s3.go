package blob

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/replication"
)

// Clock implements inspector.
func (s *S3) Clock(ctx context.Context) (time.Time, error) {
	ctx, c := s.begin(ctx, "read the clock", "")
	defer c.end()
	// Any reply will do, and this one is quick however full the bucket is.
	_, err := s.client.GetBucketVersioning(ctx, s.bucket)
	if c.last.status == 0 {
		return time.Time{}, c.explain(err)
	}
	return date(c.last.header), nil
}

func date(header http.Header) time.Time {
	at, _ := http.ParseTime(header.Get("Date"))
	return at
}

// Versioning implements inspector.
func (s *S3) Versioning(ctx context.Context) (Versioning, error) {
	ctx, c := s.begin(ctx, "read versioning", "", "VersioningConfiguration")
	defer c.end()
	cfg, err := s.client.GetBucketVersioning(ctx, s.bucket)
	if err != nil {
		return Versioning{}, c.explain(err)
	}
	v := Versioning{Enabled: cfg.Enabled(), Suspended: cfg.Suspended(), MFADelete: cfg.MFADelete == minio.Enabled}
	for _, excluded := range cfg.ExcludedPrefixes {
		v.Excluded = append(v.Excluded, excluded.Prefix)
	}
	return v, nil
}

// ObjectLock implements inspector.
func (s *S3) ObjectLock(ctx context.Context) (ObjectLock, error) {
	ctx, c := s.begin(ctx, "read the lock settings", "", "ObjectLockConfiguration")
	defer c.end()
	state, mode, validity, unit, err := s.client.GetObjectLockConfig(ctx, s.bucket)
	if err != nil {
		return ObjectLock{}, c.unlessAbsent(err, "ObjectLockConfigurationNotFound")
	}
	lock := ObjectLock{Enabled: state == minio.Enabled}
	if validity != nil {
		lock.Mode, lock.Days = strings.ToLower(mode.String()), int(*validity)
		if *unit == minio.Years {
			lock.Days *= 365
		}
	}
	return lock, nil
}

// Lifecycle implements inspector.
func (s *S3) Lifecycle(ctx context.Context) ([]LifecycleRule, error) {
	ctx, c := s.begin(ctx, "read the lifecycle rules", "", "LifecycleConfiguration")
	defer c.end()
	cfg, err := s.client.GetBucketLifecycle(ctx, s.bucket)
	if err != nil {
		return nil, c.unlessAbsent(err, "NoSuchLifecycleConfiguration")
	}
	var rules []LifecycleRule
	for _, r := range cfg.Rules {
		if r.Status != minio.Enabled {
			continue
		}
		f := r.RuleFilter
		sized := cmp.Or(f.ObjectSizeLessThan, f.ObjectSizeGreaterThan, f.And.ObjectSizeLessThan, f.And.ObjectSizeGreaterThan) != 0
		rules = append(rules, LifecycleRule{
			Scope:          Scope{r.ID, cmp.Or(f.Prefix, f.And.Prefix, r.Prefix), sized || f.Tag.Key != "" || len(f.And.Tags) > 0},
			ExpireDays:     cmp.Or(int(r.Expiration.Days), r.AllVersionsExpiration.Days),
			ExpireOn:       r.Expiration.Date.Time,
			NoncurrentDays: int(r.NoncurrentVersionExpiration.NoncurrentDays),
			NoncurrentKept: r.NoncurrentVersionExpiration.NewerNoncurrentVersions,
			AbortDays:      int(r.AbortIncompleteMultipartUpload.DaysAfterInitiation),
		})
	}
	return rules, nil
}

// Replication implements inspector.
func (s *S3) Replication(ctx context.Context) ([]ReplicationRule, error) {
	ctx, c := s.begin(ctx, "read the replication rules", "", "ReplicationConfiguration")
	defer c.end()
	cfg, err := s.client.GetBucketReplication(ctx, s.bucket)
	if err != nil {
		return nil, c.unlessAbsent(err, "ReplicationConfigurationNotFound")
	}
	var rules []ReplicationRule
	for _, r := range cfg.Rules {
		if f := r.Filter; r.Status == replication.Enabled {
			rules = append(rules, ReplicationRule{
				Scope:          Scope{r.ID, cmp.Or(f.Prefix, f.And.Prefix), f.Tag.Key != "" || len(f.And.Tags) > 0},
				Destination:    r.Destination.Bucket,
				Markers:        r.DeleteMarkerReplication.Status == replication.Enabled,
				VersionDeletes: r.DeleteReplication.Status == replication.Enabled,
			})
		}
	}
	return rules, nil
}

// unlessAbsent is nil if storage said, with this code, that the bucket has no such configuration.
func (c *call) unlessAbsent(err error, code string) error {
	e := c.explain(err)
	switch {
	case strings.HasPrefix(e.Code, code):
		// MinIO may say the same of a missing bucket.
		return c.s.Check(c.parent)
	case c.last.root == "ListBucketResult":
		// A store that does not know the query answers with a listing.
		e.kind, e.Message = ErrUnsupported, ErrUnsupported.Error()
	}
	return e
}
