// Package cdntest runs a real Varnish for tests, with the VCL that the manual shows.
//
// It is the service's own, and imports nothing else of the project.
package cdntest

import (
	"bufio"
	"cmp"
	"context"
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

// Varnish is a cache on loopback. It ends with its test.
type Varnish struct {
	URL string

	t testing.TB
}

// Start puts a cache in front of the origin's URL, configured by the VCL in the page at manual.
// If varnishd is missing, the test fails.
func Start(t testing.TB, manual, origin string) *Varnish {
	t.Helper()
	v := &Varnish{t: t}
	dir := t.TempDir()
	vcl := filepath.Join(dir, "manual.vcl")
	v.must(os.WriteFile(vcl, []byte(v.vcl(manual, origin)), 0o600))

	// Debian keeps it off an ordinary user's PATH.
	onPath, _ := exec.LookPath("varnishd")
	// With -d it takes commands on standard input and ends when that closes, so it cannot outlive the test binary.
	cmd := exec.Command(cmp.Or(onPath, "/usr/sbin/varnishd"), "-d", "-j", "none", "-T", "none", "-a", "127.0.0.1:0",
		"-n", filepath.Join(dir, "work"), "-f", vcl, "-s", "malloc,16m", "-l", "2m", "-p", "thread_pools=1", "-p", "thread_pool_min=20")
	commands, err := cmd.StdinPipe()
	v.must(err)
	output, err := cmd.StdoutPipe()
	v.must(err)
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; run scripts/test.sh, which installs Varnish, or put varnishd on the PATH", err)
	}
	t.Cleanup(func() {
		_ = commands.Close()
		_, _ = io.Copy(io.Discard, output)
		_ = cmd.Wait() // It reports the closed input as a failure.
	})
	giveUp := time.AfterFunc(time.Minute, func() { _ = commands.Close() })
	defer giveUp.Stop()

	_, _ = io.WriteString(commands, "start\ndebug.listen_address\n") // If it has ended, its output says why.
	var said []string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if port := listening.FindStringSubmatch(lines.Text()); port != nil {
			v.URL = "http://127.0.0.1:" + port[1]
			return v
		}
		said = append(said, lines.Text())
	}
	t.Fatalf("varnishd did not start:\n%s", strings.Join(said, "\n"))
	return nil
}

func (v *Varnish) vcl(manual, origin string) string {
	v.t.Helper()
	page, err := os.ReadFile(manual)
	v.must(err)
	u, err := url.Parse(origin)
	v.must(err)
	const backend = `.host = "minio"; .port = "9000";`
	block := vclBlock.FindStringSubmatch(string(page))
	if block == nil || !strings.Contains(block[1], backend) {
		v.t.Fatalf("%s has no vcl block with the backend %s", manual, backend)
	}
	return strings.Replace(block[1], backend, fmt.Sprintf(".host = %q; .port = %q;", u.Hostname(), u.Port()), 1)
}

// Get asks for an escaped path as a visitor of host does, and returns the status.
func (v *Varnish) Get(host, path string) int {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(v.t.Context(), time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, v.URL+path, nil)
	v.must(err)
	request.Host, request.Close = host, true
	response, err := http.DefaultClient.Do(request)
	v.must(err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	v.must(err)
	return response.StatusCode
}

func (v *Varnish) must(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
}
