package console

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/rs/zerolog"
	"golang.org/x/net/html"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/config"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

var loopback = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a console over a service with its own database, JetStream server and bucket.
type site struct {
	http.Handler
	t       *testing.T
	cfg     config.Config
	service *consumer.Service
	bucket  *stacktest.TestBucket
	db      *sqlx.DB
}

// newSite leaves the database empty and the service unstarted.
func newSite(t *testing.T, changes ...func(*config.Config)) *site {
	t.Helper()
	s := &site{t: t, cfg: config.Default(), bucket: stacktest.Bucket(t)}
	s.cfg.NATS.URL, s.cfg.Database.URL = stacktest.NATS(t).URL(), stacktest.Database(t)
	s.cfg.S3.Endpoint, s.cfg.S3.AccessKey, s.cfg.S3.SecretKey = s.bucket.Endpoint, s.bucket.AccessKey, s.bucket.SecretKey
	s.cfg.Buckets = []config.Bucket{config.DefaultBucket(s.bucket.Name)}
	for _, change := range changes {
		change(&s.cfg)
	}
	var err error
	s.service, err = consumer.New(s.cfg, zerolog.Nop())
	must(t, err)
	s.Handler = New(s.service.Reports(), s.cfg, loopback, zerolog.New(zerolog.NewTestWriter(t)))
	s.db = sqlx.MustOpen("postgres", s.cfg.Database.URL)
	t.Cleanup(func() { _ = s.db.Close() })
	return s
}

func (s *site) migrate() *site {
	s.t.Helper()
	_, err := consumer.Migrate(s.t.Context(), s.cfg)
	must(s.t, err)
	return s
}

func (s *site) start() *site {
	s.t.Helper()
	done := make(chan error, 1)
	go func() { done <- s.service.Run(s.t.Context()) }()
	s.t.Cleanup(func() { must(s.t, <-done) })
	stacktest.Eventually(s.t, "readiness", func() bool { return s.service.Ready(s.t.Context()) == nil })
	return s
}

// addBucket is a change for newSite.
func addBucket(b *stacktest.TestBucket) func(*config.Config) {
	return func(c *config.Config) { c.Buckets = append(c.Buckets, config.DefaultBucket(b.Name)) }
}

// event is the fields of any event, wrong ones included.
type event map[string]string

func (s *site) publish(subject string, e event) {
	s.t.Helper()
	body, err := json.Marshal(e)
	must(s.t, err)
	s.enqueue(subject, string(body))
}

func (s *site) enqueue(subject, body string) {
	s.t.Helper()
	s.db.MustExec(`SELECT reaper.enqueue($1, $2)`, subject, body)
}

func (s *site) awaitCount(want int, rows string) {
	s.t.Helper()
	stacktest.Eventually(s.t, rows, func() bool { return s.count(rows) == want })
}

func (s *site) count(rows string) (n int) {
	s.t.Helper()
	must(s.t, s.db.Get(&n, `SELECT count(*) FROM `+rows))
	return n
}

func (s *site) get(path string) answer { return ask(s.t, s, request(s.t.Context(), path)) }

func request(ctx context.Context, path string) *http.Request {
	return httptest.NewRequestWithContext(ctx, http.MethodGet, "http://localhost:8080"+path, nil)
}

// answer is a response, parsed as a browser would.
type answer struct {
	*httptest.ResponseRecorder
	t    *testing.T
	root *html.Node
}

func ask(t *testing.T, h http.Handler, r *http.Request) answer {
	t.Helper()
	a := answer{ResponseRecorder: httptest.NewRecorder(), t: t}
	h.ServeHTTP(a, r)
	var err error
	a.root, err = html.Parse(strings.NewReader(a.Body.String()))
	must(t, err)
	return a
}

func (a answer) elements(tag string) (found []*html.Node) {
	for n := range a.root.Descendants() {
		if n.Type == html.ElementNode && n.Data == tag {
			found = append(found, n)
		}
	}
	return found
}

// textOf puts a space between the cells of a table, and one for any run of white space.
func textOf(root *html.Node) string {
	var text strings.Builder
	for n := range root.Descendants() {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
		} else if n.Data == "td" || n.Data == "dd" {
			text.WriteString(" ")
		}
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

func (a answer) text() string { return textOf(a.elements("body")[0]) }

// expect checks the status, and that the page says these things in this order.
func (a answer) expect(status int, texts ...string) answer {
	a.t.Helper()
	if a.Code != status {
		a.t.Fatalf("status %d, want %d: %s", a.Code, status, a.text())
	}
	rest, found := a.text(), false
	for _, text := range texts {
		if _, rest, found = strings.Cut(rest, text); !found {
			a.t.Fatalf("%q is missing or out of order in: %s", text, a.text())
		}
	}
	return a
}

func (a answer) without(texts ...string) answer {
	a.t.Helper()
	for _, text := range texts {
		if strings.Contains(a.Body.String(), text) {
			a.t.Errorf("%q is in: %s", text, a.text())
		}
	}
	return a
}

// link returns the address of the first link with this text.
func (a answer) link(text string) string {
	a.t.Helper()
	for _, n := range a.elements("a") {
		for _, attribute := range n.Attr {
			if attribute.Key == "href" && textOf(n) == text {
				return attribute.Val
			}
		}
	}
	a.t.Fatalf("no link %q in: %s", text, a.text())
	return ""
}
