// Package cdn asks an edge cache to forget the URLs of a bucket's objects.
//
// It is the service's own, not an API for other programs, and imports nothing else of the project.
// A provider only accepts a request: none of them says when the last edge has evicted its copy.
package cdn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

// Config describes the cache in front of one bucket. A field that ends in Env names the variable
// that holds the secret of the field before it.
type Config struct {
	Provider string
	// BaseURL is where the bucket is served: an object's URL is BaseURL, a slash and its key.
	BaseURL string

	// For http. Headers are "Name: value", and HeadersEnv "Name: VARIABLE".
	PurgeURL    string
	Headers     []string
	HeadersEnv  []string
	Statuses    []int
	Wildcard    bool
	Concurrency int

	// Endpoint replaces the API address of cloudflare or cloudfront.
	Endpoint string

	// For cloudflare.
	ZoneID   string
	Token    string
	TokenEnv string

	// For cloudfront. Without keys, the usual AWS chain supplies them.
	DistributionID string
	AccessKey      string
	SecretKey      string
	SecretKeyEnv   string

	// CORSOrigins, for cloudflare, are the origins whose copies of a URL are purged along with the plain one.
	CORSOrigins []string
}

// Path is one key or, if Prefix is set, every key that starts with Key.
type Path struct {
	Key    string
	Prefix bool
}

// Purger is one bucket's cache. It is safe for concurrent use.
type Purger interface {
	// Prefixes reports whether a Path may be a prefix.
	Prefixes() bool
	// Purge returns the paths that were not accepted, and an *Error exactly when there are some.
	// The id must be the same on the retries of one request, and never be used for another.
	Purge(ctx context.Context, id string, paths []Path) (left []Path, err error)
}

// New returns the purger that c describes. It sends no request.
func New(c Config) (Purger, error) {
	base, err := parseFolder("base_url", c.BaseURL)
	if err != nil {
		return nil, err
	}
	switch c.Provider {
	case "http":
		return newHTTP(c, base)
	case "cloudflare":
		return newCloudflare(c, base)
	case "cloudfront":
		return newCloudFront(c, base)
	}
	return nil, fmt.Errorf("cdn.provider %.40q is not one of http, cloudflare, cloudfront", c.Provider)
}

// secret returns the value, or that of the variable if one is named.
func secret(setting, value, variable string) (string, error) {
	if variable == "" {
		return value, nil
	}
	value = strings.TrimSpace(os.Getenv(variable))
	if value == "" {
		// The name is left out, since the secret itself is easily given in its place.
		return "", errors.New("cdn." + setting + " names a variable that is empty or not set")
	}
	return value, nil
}
