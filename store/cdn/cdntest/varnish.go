// Package cdntest runs a real Varnish for tests, with the VCL that the manual shows.
//
// It is the service's own, and imports nothing else of the project.
package cdntest

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// Token is what the manual's VCL expects in X-Purge-Token.
const Token = "change-me"

var (
	vclBlock = regexp.MustCompile("(?s)```vcl\n(.*?)```")
	// listening matches the answer to debug.listen_address.
	listening = regexp.MustCompile(`\b127\.0\.0\.1 (\d+)$`)
)

// Cache is a Varnish on loopback.
type Cache struct {
	URL string

	cmd      *exec.Cmd
	commands io.WriteCloser
	output   io.Reader
}

// Run puts a cache in front of the origin's URL, with its files in dir. The VCL is that in the page at manual.
func Run(dir, manual, origin string) (*Cache, error) {
	vcl := filepath.Join(dir, "manual.vcl")
	if err := writeVCL(vcl, manual, origin); err != nil {
		return nil, err
	}
	// Debian keeps it off an ordinary user's PATH.
	onPath, _ := exec.LookPath("varnishd")
	// With -d it takes commands on standard input and ends when that closes, so it cannot outlive its caller.
	cmd := exec.Command(cmp.Or(onPath, "/usr/sbin/varnishd"), "-d", "-j", "none", "-T", "none", "-a", "127.0.0.1:0",
		"-n", filepath.Join(dir, "work"), "-f", vcl, "-s", "malloc,16m", "-l", "2m",
		"-p", "thread_pools=1", "-p", "thread_pool_min=20")
	commands, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%w; run scripts/test.sh, which installs Varnish, or put varnishd on the PATH", err)
	}
	c := &Cache{cmd: cmd, commands: commands, output: output}
	giveUp := time.AfterFunc(time.Minute, func() { _ = commands.Close() })
	defer giveUp.Stop()

	_, _ = io.WriteString(commands, "start\ndebug.listen_address\n") // If it has ended, its output says why.
	var said []string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if port := listening.FindStringSubmatch(lines.Text()); port != nil {
			c.URL = "http://127.0.0.1:" + port[1]
			return c, nil
		}
		said = append(said, lines.Text())
	}
	c.Stop()
	return nil, fmt.Errorf("varnishd did not start:\n%s", strings.Join(said, "\n"))
}

func writeVCL(name, manual, origin string) error {
	page, readErr := os.ReadFile(manual)
	u, parseErr := url.Parse(origin)
	if err := errors.Join(readErr, parseErr, os.MkdirAll(filepath.Dir(name), 0o700)); err != nil {
		return err
	}
	const backend = `.host = "minio"; .port = "9000";`
	block := vclBlock.FindStringSubmatch(string(page))
	if block == nil || !strings.Contains(block[1], backend) {
		return fmt.Errorf("%s has no vcl block with the backend %s", manual, backend)
	}
	vcl := strings.Replace(block[1], backend, fmt.Sprintf(".host = %q; .port = %q;", u.Hostname(), u.Port()), 1)
	return os.WriteFile(name, []byte(vcl), 0o600)
}

// Stop ends the cache.
func (c *Cache) Stop() {
	_ = c.commands.Close()
	_, _ = io.Copy(io.Discard, c.output)
	_ = c.cmd.Wait() // It reports the closed input as a failure.
}

// Visit asks for an escaped path as a visitor of host does, and returns the status.
func (c *Cache) Visit(ctx context.Context, host, path string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL+path, nil)
	if err != nil {
		return 0, err
	}
	request.Host = host
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, err
}

// Varnish is a Cache that ends with its test.
type Varnish struct {
	URL string

	cache *Cache
	t     testing.TB
}

// Start is Run for a test. If varnishd is missing, the test fails.
func Start(t testing.TB, manual, origin string) *Varnish {
	t.Helper()
	cache, err := Run(t.TempDir(), manual, origin)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cache.Stop)
	return &Varnish{URL: cache.URL, cache: cache, t: t}
}

// Get is Visit for a test.
func (v *Varnish) Get(host, path string) int {
	v.t.Helper()
	status, err := v.cache.Visit(v.t.Context(), host, path)
	if err != nil {
		v.t.Fatal(err)
	}
	return status
}
