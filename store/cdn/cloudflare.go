package cdn

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	cloudflareEndpoint    = "https://api.cloudflare.com/client/v4"
	cloudflareMaxFiles    = 100
	cloudflareMaxPrefixes = 30
)

// cloudflare is one zone's cache.
type cloudflare struct {
	client
	base    folder
	address string
	token   string
	origins []string
}

func newCloudflare(c Config, base folder) (Purger, error) {
	endpoint, err := parseFolder("endpoint", cmp.Or(c.Endpoint, cloudflareEndpoint))
	if err != nil {
		return nil, err
	}
	token, err := secret("token_env", c.Token, c.TokenEnv)
	if err != nil {
		return nil, err
	}
	if c.ZoneID == "" || token == "" {
		return nil, errors.New("cloudflare needs cdn.zone_id, and cdn.token or cdn.token_env")
	}
	address := endpoint.String() + "zones/" + url.PathEscape(c.ZoneID) + "/purge_cache"
	origins := make([]string, len(c.CORSOrigins))
	for i, origin := range c.CORSOrigins {
		origins[i] = asBrowsersSend(origin)
	}
	origins = slices.Compact(slices.Sorted(slices.Values(origins)))
	return cloudflare{newClient("Cloudflare", 1, token), base, address, token, origins}, nil
}

// asBrowsersSend spells an origin as the Origin header does, since the cache key holds that very text.
func asBrowsersSend(origin string) string {
	origin = strings.TrimSuffix(strings.ToLower(origin), "/")
	switch scheme, _, _ := strings.Cut(origin, ":"); scheme {
	case "https":
		return strings.TrimSuffix(origin, ":443")
	case "http":
		return strings.TrimSuffix(origin, ":80")
	}
	return origin
}

// cloudflareFile is one cached copy of a URL: the plain one, or that of a CORS request from origin.
type cloudflareFile struct{ url, origin string }

// MarshalJSON writes a plain copy as its URL alone.
func (f cloudflareFile) MarshalJSON() ([]byte, error) {
	if f.origin == "" {
		return json.Marshal(f.url)
	}
	return json.Marshal(struct {
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers"`
	}{f.url, map[string]string{"Origin": f.origin}})
}

func (c cloudflare) copies(address string) []cloudflareFile {
	files := []cloudflareFile{{url: address}}
	for _, origin := range c.origins {
		files = append(files, cloudflareFile{address, origin})
	}
	return files
}

func (cloudflare) Prefixes() bool { return true }

func (c cloudflare) Purge(ctx context.Context, _ string, paths []Path) ([]Path, error) {
	maxURLs := cloudflareMaxFiles / (1 + len(c.origins))
	return c.each(batches(paths, maxURLs, cloudflareMaxPrefixes), func(batch []Path) *Error {
		return c.purge(ctx, batch)
	})
}

func (c cloudflare) purge(ctx context.Context, batch []Path) *Error {
	var call struct {
		Files    []cloudflareFile `json:"files,omitempty"`
		Prefixes []string         `json:"prefixes,omitempty"`
	}
	for _, p := range batch {
		for _, spelling := range spellings(p.Key) {
			if p.Prefix {
				call.Prefixes = append(call.Prefixes, c.base.host+c.base.path+spelling)
			} else {
				call.Files = append(call.Files, c.copies(c.base.String()+spelling)...)
			}
		}
	}
	body, err := json.Marshal(call)
	if err != nil {
		return c.failure("could not be asked", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.address, bytes.NewReader(body))
	if err != nil {
		return c.failure("could not be asked", err)
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	a, failure := c.do(request)
	if failure != nil {
		return failure
	}
	return c.verdict(a)
}

func (c cloudflare) verdict(a answer) *Error {
	var reply struct {
		Success bool `json:"success"`
		Errors  []struct {
			Code    int    `json:"code"`
			Message string `json:"message"`
		} `json:"errors"`
	}
	var detail, wayOut string
	switch err := json.Unmarshal(a.body, &reply); {
	case err == nil && a.status == http.StatusOK && reply.Success:
		return nil
	case len(reply.Errors) > 0:
		detail = fmt.Sprintf("%d: %s", reply.Errors[0].Code, reply.Errors[0].Message)
	case a.status == http.StatusOK:
		wayOut = "the answer reports no success, so check cdn.endpoint"
	}
	if a.status == http.StatusUnauthorized || a.status == http.StatusForbidden {
		wayOut = "check that the token has the Cache Purge permission on cdn.zone_id"
	}
	failure := c.refusal(a, detail, wayOut)
	failure.local = a.status == http.StatusBadRequest
	return failure
}
