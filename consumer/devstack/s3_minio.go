package devstack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// minioCacheName is the folder that scripts/prerequisites.sh installs MinIO in.
const minioCacheName = "minio-7aac2a2c5b7c"

// StartMinIO runs a MinIO server that keeps its objects in dir. The program
// is $REAPER_TEST_MINIO, else the one that scripts/test.sh or .ci/run
// installed, else the one on the PATH.
func StartMinIO(ctx context.Context, dir string) (*S3, error) {
	return StartMinIOWith(ctx, dir, nil)
}

// StartMinIOWith is StartMinIO with more of MinIO's variables, each as NAME=value.
func StartMinIOWith(ctx context.Context, dir string, variables []string) (*S3, error) {
	s, err := startMinIO(ctx, dir, variables)
	if err != nil {
		return nil, fmt.Errorf("start MinIO in %s: %w", dir, err)
	}
	return s, nil
}

func startMinIO(ctx context.Context, dir string, variables []string) (*S3, error) {
	program, err := findMinIO()
	if err != nil {
		return nil, err
	}
	port, err := choosePort(0)
	if err != nil {
		return nil, err
	}
	s := newS3(port, "devstack", rand.Text())
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	cmd := exec.Command(program, "server", "--quiet", "--address", address(port),
		"--certs-dir", filepath.Join(dir, "certs"), filepath.Join(dir, "data"))
	cmd.Env = append(environWithout("MINIO_"),
		"MINIO_ROOT_USER="+s.AccessKey,
		"MINIO_ROOT_PASSWORD="+s.SecretKey,
		"MINIO_BROWSER=off",
		"MINIO_UPDATE=off",
		"MINIO_CI_CD=on", // smaller buffers, and the system disk is allowed
		// The default is derived from free memory, and past it MinIO refuses requests.
		"MINIO_API_REQUESTS_MAX=1000",
	)
	cmd.Env = append(cmd.Env, variables...)
	server, err := startProcess(cmd, filepath.Join(dir, "minio.log"), syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	if err := server.waitReady(ctx, s.probeMinIO); err != nil {
		return nil, err
	}
	s.stop = func() { server.stop(syscall.SIGTERM) }
	return s, nil
}

// probeMinIO asks for the cluster's health, because the other health checks
// pass before MinIO takes writes.
func (s *S3) probeMinIO(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.Endpoint+"/minio/health/cluster", nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("its health check answered %s", response.Status)
	}
	return nil
}

func findMinIO() (string, error) {
	if named := os.Getenv("REAPER_TEST_MINIO"); named != "" {
		program, err := exec.LookPath(named)
		if err != nil {
			return "", fmt.Errorf("REAPER_TEST_MINIO names no program: %w; correct it, "+
				"or unset it and run scripts/test.sh", err)
		}
		return program, nil
	}
	// The scripts use this folder on every system, unlike os.UserCacheDir.
	cache := os.Getenv("XDG_CACHE_HOME")
	if cache == "" {
		cache = filepath.Join(os.Getenv("HOME"), ".cache")
	}
	pinned := filepath.Join(cache, "reaper", minioCacheName, "minio")
	prebuilt := filepath.Join(cache, "reaper", "minio-prebuilt", "bin", "minio")
	for _, candidate := range []string{pinned, prebuilt, "minio"} {
		if program, err := exec.LookPath(candidate); err == nil {
			return program, nil
		}
	}
	return "", errors.New("no minio program is installed; run scripts/test.sh, which builds it once, " +
		"or name one in REAPER_TEST_MINIO")
}
