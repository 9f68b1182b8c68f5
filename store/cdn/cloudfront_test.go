package cdn_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/reaper/reaper/store/cdn"
)

// validPath has none of RFC 1738's unsafe characters, and a * only at its end.
var validPath = regexp.MustCompile(`^/([A-Za-z0-9$_.+!'(),;/:@=&-]|%[0-9A-F]{2})*\*?$`)

// distribution answers as CloudFront documents it. It takes one second's quota, and then none until finish.
type distribution struct {
	mu               sync.Mutex
	references       map[string][]string
	files, wildcards int
	invalidated      []string
}

func (d *distribution) finish() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files, d.wildcards = 0, 0
}

func signed(r *http.Request, body []byte) bool {
	again, _ := http.NewRequest(r.Method, "http://"+r.Host+r.RequestURI, bytes.NewReader(body))
	again.Header.Set("Content-Type", r.Header.Get("Content-Type"))
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	err := v4.NewSigner().SignHTTP(r.Context(), aws.Credentials{AccessKeyID: "AKID", SecretAccessKey: "right"},
		again, fmt.Sprintf("%x", sha256.Sum256(body)), "cloudfront", "us-east-1", at)
	return err == nil && again.Header.Get("Authorization") == r.Header.Get("Authorization")
}

func (d *distribution) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	refuse := func(status int, code string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `<ErrorResponse><Error><Code>%s</Code><Message>token %s</Message></Error></ErrorResponse>`, code, r.Header.Get("X-Amz-Security-Token"))
	}
	var call struct {
		XMLName         xml.Name `xml:"http://cloudfront.amazonaws.com/doc/2020-05-31/ InvalidationBatch"`
		CallerReference string
		Paths           struct {
			Quantity int
			Items    struct{ Path []string }
		}
	}
	body, _ := io.ReadAll(r.Body)
	err := xml.Unmarshal(body, &call)
	paths := call.Paths.Items.Path
	wildcards := strings.Count(strings.Join(paths, ""), "*")
	earlier, repeated := d.references[call.CallerReference]
	switch {
	case !signed(r, body):
		refuse(http.StatusForbidden, "SignatureDoesNotMatch")
	case r.Method != http.MethodPost || r.URL.Path != "/2020-05-31/distribution/E1/invalidation":
		refuse(http.StatusNotFound, "NoSuchDistribution")
	case err != nil || call.CallerReference == "" || len(paths) == 0 || call.Paths.Quantity != len(paths),
		slices.ContainsFunc(paths, func(p string) bool { return len(p) > 4000 || !validPath.MatchString(p) }):
		refuse(http.StatusBadRequest, "InvalidArgument")
	case repeated && !slices.Equal(earlier, paths):
		refuse(http.StatusConflict, "InvalidationBatchAlreadyExists")
	case !repeated && (d.files+len(paths)-wildcards > 150 || d.wildcards+wildcards > 1):
		refuse(http.StatusBadRequest, "TooManyInvalidationsInProgress")
	default:
		if !repeated {
			d.references[call.CallerReference] = paths
			d.files, d.wildcards = d.files+len(paths)-wildcards, d.wildcards+wildcards
			d.invalidated = append(d.invalidated, paths...)
		}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `<Invalidation><Id>I1</Id><Status>InProgress</Status></Invalidation>`)
	}
}

func newDistribution(t *testing.T) (*distribution, cdn.Config) {
	d := &distribution{references: map[string][]string{}}
	return d, cdn.Config{Provider: "cloudfront", BaseURL: base, DistributionID: "E1", AccessKey: "AKID", SecretKey: "right", Endpoint: serve(t, d.ServeHTTP)}
}

func TestCloudFrontWaitsForRoom(t *testing.T) {
	t.Parallel()
	for format, room := range map[string]int{"k%d": 150, "p%d/": 1} {
		d, c := newDistribution(t)
		p := open(t, c)
		left, wait := refused(t, p, "TooManyInvalidationsInProgress", numbered(format, room+1)...)
		if len(left) != 1 || wait == 0 {
			t.Fatalf("%s: %d paths are left, to be sent in %s", format, len(left), wait)
		}
		d.finish()
		accepted(t, p, "1", left...)
		if slices.Sort(d.invalidated); len(slices.Compact(d.invalidated)) != room+1 {
			t.Errorf("%s: not every path was invalidated", format)
		}
	}
}

func TestCloudFrontTellsARetryFromASecondPurge(t *testing.T) {
	t.Parallel()
	d, c := newDistribution(t)
	p, a, b := open(t, c), cdn.Path{Key: "a"}, cdn.Path{Key: "b"}
	accepted(t, p, "1", a, b)
	accepted(t, p, "1", b, a)
	accepted(t, p, "1", b)
	accepted(t, p, "2", a, b)
	if got := strings.ReplaceAll(strings.Join(d.invalidated, ""), "/media/", ""); got != "abbab" {
		t.Errorf("invalidated %s", got)
	}
}

func TestCloudFrontKeysStayText(t *testing.T) {
	t.Parallel()
	d, c := newDistribution(t)
	accepted(t, open(t, c), "1", cdn.Path{Key: "a*"}, cdn.Path{Key: "b&<é> ~[%]"}, cdn.Path{Key: "c*?/", Prefix: true})
	want := []string{"/media/a%2A", "/media/b%26%3C%C3%A9%3E%20%7E%5B%25%5D", "/media/b&%3C%C3%A9%3E%20%7E%5B%25%5D", "/media/c%2A%3F/*"}
	if !slices.Equal(d.invalidated, want) {
		t.Errorf("got %q, want %q", d.invalidated, want)
	}
}

func TestCloudFrontCredentialsFromTheEnvironment(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": "AKID", "AWS_SECRET_ACCESS_KEY": "right", "AWS_SESSION_TOKEN": "", "CDN_SECRET": "right",
	} {
		t.Setenv(name, value)
	}
	_, c := newDistribution(t)
	c.SecretKey, c.SecretKeyEnv = "", "CDN_SECRET"
	accepted(t, open(t, c), "1", cdn.Path{Key: "a"})
	c.AccessKey, c.SecretKeyEnv = "", ""
	accepted(t, open(t, c), "2", cdn.Path{Key: "a"})
	t.Setenv("AWS_SESSION_TOKEN", secret)
	refused(t, open(t, c), "cloudfront:CreateInvalidation", cdn.Path{Key: "a"})
}
