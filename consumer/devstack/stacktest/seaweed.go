package stacktest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/reaper/reaper/consumer/devstack"
)

// OnSeaweedFS asks ChooseBucket for a store that honours conditional deletes, which MinIO ignores.
const OnSeaweedFS BucketOption = -1

// ChooseBucket is Bucket, but with OnSeaweedFS the bucket is on a SeaweedFS of the test's own.
func ChooseBucket(t testing.TB, options ...BucketOption) *TestBucket {
	t.Helper()
	if slices.Contains(options, OnSeaweedFS) {
		return StartSeaweedFS(t).Bucket(t, options...)
	}
	return Bucket(t, options...)
}

// SeaweedFS is a running server.
type SeaweedFS struct {
	endpoint, accessKey, secretKey string
	client                         *minio.Client
}

// Bucket returns a new, empty bucket.
func (s *SeaweedFS) Bucket(t testing.TB, options ...BucketOption) *TestBucket {
	t.Helper()
	b := &TestBucket{
		Name: newName(), Endpoint: s.endpoint, AccessKey: s.accessKey, SecretKey: s.secretKey,
		Client: s.client, t: t,
	}
	locking := minio.MakeBucketOptions{ObjectLocking: slices.Contains(options, Locked)}
	b.check("create it", b.Client.MakeBucket(t.Context(), b.Name, locking))
	if slices.Contains(options, Versioned) {
		b.check("turn on versioning", b.Client.EnableVersioning(t.Context(), b.Name))
	}
	return b
}

func checkSeaweed(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatalf("run SeaweedFS: %v", err)
	}
}

// findWeed looks where scripts/prerequisites.sh does.
func findWeed(t testing.TB) string {
	t.Helper()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	candidates := []string{filepath.Join(cache, "reaper", "seaweedfs", "bin", "weed"), "weed"}
	if named := os.Getenv("REAPER_TEST_WEED"); named != "" {
		candidates = []string{named}
	}
	for _, candidate := range candidates {
		if program, err := exec.LookPath(candidate); err == nil {
			return program
		}
	}
	t.Fatalf("SeaweedFS is none of %q; run scripts/test.sh, which installs it, or name it in REAPER_TEST_WEED",
		candidates)
	return ""
}

// freePorts holds each port until it has them all, so that they differ.
func freePorts(t testing.TB, n int) (ports []int) {
	t.Helper()
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		checkSeaweed(t, err)
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// StartSeaweedFS runs SeaweedFS on loopback until the test ends.
func StartSeaweedFS(t testing.TB) *SeaweedFS {
	t.Helper()
	dir := t.TempDir()
	args := []string{
		"-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.ip.bind=127.0.0.1",
		"-s3.port.iceberg=0",
		"-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=8", "-volume.max=200", "-volume.minFreeSpace=0",
	}
	ports := freePorts(t, 8)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]),
			fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}
	address := fmt.Sprintf("127.0.0.1:%d", ports[0])
	s := &SeaweedFS{endpoint: "http://" + address, accessKey: "tests", secretKey: rand.Text()}

	// The shell ends the server when its input closes, so also if the tests are killed.
	cmd := exec.Command("sh",
		append([]string{"-c", `"$@" >log 2>&1 & read -r _; kill -9 $!; wait`, "sh", findWeed(t)}, args...)...)
	cmd.Dir = dir
	cmd.Env = []string{
		"HOME=" + dir, "TMPDIR=" + dir, "AWS_ACCESS_KEY_ID=" + s.accessKey, "AWS_SECRET_ACCESS_KEY=" + s.secretKey,
	}
	input, err := cmd.StdinPipe()
	checkSeaweed(t, err)
	checkSeaweed(t, cmd.Start())
	t.Cleanup(func() {
		checkSeaweed(t, input.Close(), cmd.Wait())
		// It puts these in /tmp whatever it is told, and only a slow stop removes them.
		for _, port := range ports {
			sockets, _ := filepath.Glob(fmt.Sprintf("/tmp/seaweedfs-*-%d.sock", port))
			for _, socket := range sockets {
				_ = os.Remove(socket)
			}
		}
		if log, err := os.ReadFile(filepath.Join(dir, "log")); err == nil && t.Failed() {
			t.Logf("SeaweedFS's log ends with:\n%s", log[max(0, len(log)-1500):])
		}
	})

	keys := credentials.NewStaticV4(s.accessKey, s.secretKey, "")
	s.client, err = minio.New(address, &minio.Options{Creds: keys, Region: devstack.Region})
	checkSeaweed(t, err)
	Eventually(t, "SeaweedFS to take a write", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_ = s.client.MakeBucket(ctx, "ready", minio.MakeBucketOptions{}) // the write shows whether it worked
		_, err := s.client.PutObject(ctx, "ready", "a", strings.NewReader("a"), 1, minio.PutObjectOptions{})
		return err == nil
	})
	return s
}
