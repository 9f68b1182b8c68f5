package blob

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// recorder stands for the network. It answers every request with an empty listing.
type recorder struct{ last *http.Request }

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	r.last = req
	body := io.NopCloser(strings.NewReader("<ListBucketResult/>"))
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: body, Request: req}, nil
}

func TestAnAWSEndpointIsUsedAsGiven(t *testing.T) {
	t.Parallel()
	const private = "bucket.vpce-0a1b-2c3d.s3.eu-west-1.vpce.amazonaws.com"
	for _, c := range []struct{ endpoint, region, bucket, wantHost, wantRegion string }{
		{"s3.eu-west-1.amazonaws.com", "", "media", "media.s3.eu-west-1.amazonaws.com", "eu-west-1"},
		{"s3.eu-west-1.amazonaws.com", "eu-west-1", "a.media", "s3.eu-west-1.amazonaws.com", "eu-west-1"},
		{"s3.eu-west-1.amazonaws.com:8443", "", "media", "media.s3.eu-west-1.amazonaws.com:8443", "eu-west-1"},
		{"s3-eu-west-1.amazonaws.com", "", "media", "media.s3-eu-west-1.amazonaws.com", "eu-west-1"},
		{"s3.xx-future-9.amazonaws.com", "", "media", "media.s3.xx-future-9.amazonaws.com", "xx-future-9"},
		{"s3.dualstack.eu-west-1.amazonaws.com", "", "media", "media.s3.dualstack.eu-west-1.amazonaws.com", "eu-west-1"},
		{"s3-fips.us-east-2.amazonaws.com", "", "media", "media.s3-fips.us-east-2.amazonaws.com", "us-east-2"},
		{"s3.cn-north-1.amazonaws.com.cn", "", "media", "media.s3.cn-north-1.amazonaws.com.cn", "cn-north-1"},
		{private, "", "media", "media." + private, "eu-west-1"},
		{private, "us-east-2", "media", "media." + private, "us-east-2"},
		{"s3.amazonaws.com", "", "media", "media.s3.amazonaws.com", "us-east-1"},
		{"s3.amazonaws.com", "eu-west-1", "media", "media.s3.eu-west-1.amazonaws.com", "eu-west-1"},
		{"s3.us-east-2.amazonaws.com", "eu-west-1", "media", "media.s3.eu-west-1.amazonaws.com", "eu-west-1"},
		{"store.example.com", "", "media", "store.example.com", "us-east-1"},
	} {
		network := &recorder{}
		cfg := S3Config{Region: c.region, AccessKey: "key", SecretKey: "secret", SessionToken: "token"}
		s, err := newS3(cfg, &url.URL{Scheme: "https", Host: c.endpoint}, c.bucket, NewLimiter(1), network)
		if err == nil {
			err = s.Check(t.Context())
		}
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		sent := network.last
		signature := sent.Header.Get("Authorization")
		if sent.URL.Host != c.wantHost || sent.Host != c.wantHost ||
			!strings.Contains(signature, "/"+c.wantRegion+"/s3/") {
			t.Errorf("%+v: sent to %s as %s with %s", c, sent.URL.Host, sent.Host, signature)
		}
		if sent.Header.Get("X-Amz-Security-Token") != "token" {
			t.Errorf("%+v: the session token was lost", c)
		}
	}
}
