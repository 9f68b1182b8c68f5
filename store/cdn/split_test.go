package cdn_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reaper/reaper/store/cdn"
)

// picky refuses, in the words of both providers, every call that has a key with "bad" in it.
type picky struct {
	mu       sync.Mutex
	calls    int
	accepted []string
	// throttleAt is the number of the one call that is throttled.
	throttleAt int
}

var mediaKey = regexp.MustCompile(`/media/\w+`)

func (p *picky) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	yes, no := `{"success":true}`, `{"success":false,"errors":[{"code":1,"message":"InvalidArgument"}]}`
	if strings.HasSuffix(r.URL.Path, "/invalidation") {
		yes = `<Invalidation><Id>I1</Id></Invalidation>`
		no = `<ErrorResponse><Error><Code>InvalidArgument</Code></Error></ErrorResponse>`
	}
	p.calls++
	switch {
	case p.calls == p.throttleAt:
		w.WriteHeader(http.StatusTooManyRequests)
	case strings.Contains(strings.Join(mediaKey.FindAllString(string(body), -1), ""), "bad"):
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, no)
	default:
		p.accepted = append(p.accepted, mediaKey.FindAllString(string(body), -1)...)
		fmt.Fprint(w, yes)
	}
}

func TestARefusedPathStandsAlone(t *testing.T) {
	t.Parallel()
	for _, i := range []int{1, 2} {
		server := &picky{}
		c := providers(serve(t, server.ServeHTTP))[i]
		bad := cdn.Path{Key: "k2bad"}
		left, _ := refused(t, open(t, c), `the path "k2bad" is refused`, append(numbered("k%d", 40), bad)...)
		if !slices.Equal(left, []cdn.Path{bad}) || len(server.accepted) != 40 {
			t.Errorf("%s left %v and purged %d", c.Provider, left, len(server.accepted))
		}
	}
}

func TestAThrottledSplitLosesNoPath(t *testing.T) {
	t.Parallel()
	server := &picky{throttleAt: 4}
	p := open(t, providers(serve(t, server.ServeHTTP))[1])
	left, _ := refused(t, p, "429", append(numbered("k%d", 99), cdn.Path{Key: "k5bad"})...)
	if server.calls != 4 || len(left)+len(server.accepted) != 100 {
		t.Errorf("after %d calls, %d paths are left and %d purged", server.calls, len(left), len(server.accepted))
	}
}

func TestManyRefusedPathsCostFewCallsAndStarveNone(t *testing.T) {
	t.Parallel()
	server := &picky{}
	p := open(t, providers(serve(t, server.ServeHTTP))[1])
	left := slices.Concat(numbered("bad%d", 60), numbered("good%d", 20))
	for attempt := 0; len(left) > 60; attempt++ {
		server.calls = 0
		left, _ = refused(t, p, "400", left...)
		if server.calls > 33 || attempt == 200 {
			t.Fatalf("attempt %d took %d calls and left %d paths", attempt, server.calls, len(left))
		}
	}
	if len(server.accepted) != 20 {
		t.Errorf("purged %v", server.accepted)
	}
}

func TestCloudflarePurgesEachOriginsCopy(t *testing.T) {
	t.Parallel()
	var files, prefixes []string
	c := providers(serve(t, func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			Files    []json.RawMessage
			Prefixes []string
		}
		if err := json.NewDecoder(r.Body).Decode(&call); err != nil || len(call.Files) > 100 {
			t.Errorf("a call has %d files: %v", len(call.Files), err)
		}
		for _, file := range call.Files {
			files = append(files, string(file))
		}
		prefixes = append(prefixes, call.Prefixes...)
		fmt.Fprint(w, `{"success":true}`)
	}))[1]
	c.CORSOrigins = []string{"https://App.example.com:443/", "http://localhost:3000", "https://app.example.com"}
	accepted(t, open(t, c), "1", slices.Concat(numbered("a@%d", 40), numbered("p%d/", 1))...)
	if len(files) != 40*2*3 || len(prefixes) != 1 {
		t.Errorf("purged %d files and %d prefixes", len(files), len(prefixes))
	}
	for _, want := range []string{
		`"` + base + `/a@7"`,
		`{"url":"` + base + `/a@7","headers":{"Origin":"https://app.example.com"}}`,
		`{"url":"` + base + `/a%407","headers":{"Origin":"http://localhost:3000"}}`,
	} {
		if !slices.Contains(files, want) {
			t.Errorf("%s was not purged", want)
		}
	}
}
