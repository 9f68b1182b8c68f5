package blob_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/consumer/devstack"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store/blob"
)

// A provider makes buckets for the conformance suite. A locked one is versioned too.
type provider struct {
	bucket   func(t *testing.T, locked bool) fixture
	versions bool // it has versions and locks
}

// A fixture is a new bucket, with ways to fill and read it that go around the
// code under test. An object's content is its key.
type fixture struct {
	blob.Store
	missing blob.Store // a bucket that does not exist
	put     func(keys ...string)
	keys    func() []string

	conditions bool // the store honours conditional deletes

	name   string
	client *minio.Client // nil outside S3
}

func (f fixture) want(t *testing.T, keys ...string) {
	t.Helper()
	if got := f.keys(); !slices.Equal(got, slices.Sorted(slices.Values(keys))) {
		t.Fatalf("the bucket holds %q, want %q", got, keys)
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) provider{
		"MinIO":     minioLacking(true),
		"LikeR2":    minioLacking(false, "versioning", "object-lock", "versions"),
		"LikeGCS":   minioLacking(true, "delete"),
		"SeaweedFS": seaweed,
		"Infrai":    infrai(false),
		"InfraiAlt": infrai(true),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t)
			for name, check := range conformance {
				t.Run(name, func(t *testing.T) { check(t, p.bucket(t, false)) })
			}
			if p.versions {
				t.Run("VersionsAndLocks", func(t *testing.T) { versionsAndLocks(t, p.bucket(t, true)) })
				t.Run("ConditionsOnVersions", func(t *testing.T) { conditionsOnVersions(t, p.bucket(t, true)) })
			}
		})
	}
}

// minioLacking is MinIO behind a proxy that answers 501 to the given queries.
func minioLacking(versions bool, queries ...string) func(*testing.T) provider {
	return func(*testing.T) provider {
		return provider{versions: versions, bucket: func(t *testing.T, locked bool) fixture {
			var options []stacktest.BucketOption
			if locked {
				options = append(options, stacktest.Locked)
			}
			b := stacktest.Bucket(t, options...)
			endpoint := stacktest.Proxy(t, b.Endpoint, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if slices.ContainsFunc(queries, r.URL.Query().Has) {
					always(http.StatusNotImplemented, "<Error><Code>NotImplemented</Code></Error>")(w, r, next)
					return
				}
				next.ServeHTTP(w, r)
			})
			return s3Fixture(t, blob.S3Config{Endpoint: endpoint, AccessKey: b.AccessKey, SecretKey: b.SecretKey}, b.Client, b.Name)
		}}
	}
}

func seaweed(t *testing.T) provider {
	server := stacktest.StartSeaweedFS(t)
	return provider{versions: true, bucket: func(t *testing.T, locked bool) fixture {
		var options []stacktest.BucketOption
		if locked {
			options = append(options, stacktest.Locked)
		}
		b := server.Bucket(t, options...)
		cfg := blob.S3Config{Endpoint: b.Endpoint, AccessKey: b.AccessKey, SecretKey: b.SecretKey}
		f := s3Fixture(t, cfg, b.Client, b.Name)
		f.conditions = true
		return f
	}}
}

// infrai's alternative takes the other reading wherever the description has two.
func infrai(alternative bool) func(*testing.T) provider {
	return func(*testing.T) provider {
		return provider{bucket: func(t *testing.T, _ bool) fixture {
			f := (&infraiServer{plainHead: alternative, terse: alternative}).start(t)
			return fixture{Store: openInfrai(t, f.url, infraiBucket), missing: openInfrai(t, f.url, "no-such-bucket"), put: f.put, keys: f.keys}
		}}
	}
}

func s3Fixture(t *testing.T, cfg blob.S3Config, client *minio.Client, name string) fixture {
	open := func(bucket string) blob.Store {
		s, err := blob.NewS3(cfg, bucket, blob.NewLimiter(4))
		must(t, err)
		return s
	}
	return fixture{
		Store: open(name), missing: open("no-such-bucket"), name: name, client: client,
		put: func(keys ...string) {
			var group errgroup.Group
			group.SetLimit(8)
			for _, key := range keys {
				group.Go(func() error {
					_, err := client.PutObject(t.Context(), name, key, strings.NewReader(key), int64(len(key)), minio.PutObjectOptions{DisableContentSha256: true})
					return err
				})
			}
			must(t, group.Wait())
		},
		keys: func() (keys []string) {
			for o := range client.ListObjectsIter(t.Context(), name, minio.ListObjectsOptions{Recursive: true}) {
				must(t, o.Err)
				keys = append(keys, o.Key)
			}
			slices.Sort(keys)
			return keys
		},
	}
}

func TestTheDemoStoreHasNoUploadsAndNoLocks(t *testing.T) {
	t.Parallel()
	fake, err := devstack.StartFakeS3(t.TempDir())
	must(t, err)
	t.Cleanup(fake.Stop)
	must(t, fake.CreateBucket(t.Context(), "media"))
	s, err := blob.NewS3(blob.S3Config{Endpoint: fake.Endpoint, AccessKey: fake.AccessKey, SecretKey: fake.SecretKey}, "media", blob.NewLimiter(1))
	must(t, err)
	must(t, drain(s.Uploads(t.Context())))
	if lockable, err := s.Lockable(t.Context()); lockable || err != nil {
		t.Errorf("lockable: %v, %v", lockable, err)
	}
}

func TestABucketThatMayNotBeAskedMayHaveLocks(t *testing.T) {
	t.Parallel()
	s := proxied(t, stacktest.Bucket(t), func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("object-lock") {
			always(http.StatusForbidden, "<Error><Code>AccessDenied</Code></Error>")(w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	})
	if lockable, err := s.Lockable(t.Context()); !lockable || err != nil {
		t.Errorf("lockable: %v, %v", lockable, err)
	}
}
