package config

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

var (
	cdnProviders = []string{"http", "cloudflare", "cloudfront"}
	cdnID        = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	webOrigin    = regexp.MustCompile(`^(?i)([a-z][a-z0-9+.-]*://[a-z0-9._:\[\]-]+/?|null)$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// CDN is the edge cache in front of a bucket, or none if Provider is empty. It converts to cdn.Config,
// so the fields and their order are the same. The tag "for" lists the providers that read a field.
type CDN struct {
	Provider       string   `key:"provider"`
	BaseURL        string   `key:"base_url"`
	PurgeURL       string   `key:"purge_url" for:"http"`
	Headers        []string `key:"headers" for:"http"`
	HeadersEnv     []string `key:"headers_env" for:"http"`
	Statuses       []int    `key:"statuses" for:"http"`
	Wildcard       bool     `key:"wildcard" for:"http"`
	Concurrency    int      `key:"concurrency" for:"http"`
	Endpoint       string   `key:"endpoint" for:"cloudflare or cloudfront"`
	ZoneID         string   `key:"zone_id" for:"cloudflare"`
	Token          string   `key:"token" for:"cloudflare"`
	TokenEnv       string   `key:"token_env" for:"cloudflare"`
	DistributionID string   `key:"distribution_id" for:"cloudfront"`
	AccessKey      string   `key:"access_key" for:"cloudfront"`
	SecretKey      string   `key:"secret_key" for:"cloudfront"`
	SecretKeyEnv   string   `key:"secret_key_env" for:"cloudfront"`
	CORSOrigins    []string `key:"cors_origins" for:"cloudflare"`
}

func (l *loader) validateCDN(at string, c CDN) {
	if reflect.ValueOf(c).IsZero() {
		return
	}
	l.oneOf(at+".provider", c.Provider, cdnProviders...)
	l.webURL(at+".base_url", c.BaseURL, "https://cdn.example.com/")
	if !slices.Contains(cdnProviders, c.Provider) {
		return
	}
	for field, value := range reflect.ValueOf(c).Fields() {
		readers := field.Tag.Get("for")
		l.check(join(at, field.Tag.Get("key")), readers == "" || value.IsZero() || strings.Contains(readers, c.Provider),
			fmt.Sprintf("is for the provider %s, not %s; remove it", readers, c.Provider))
	}
	if c.Endpoint != "" {
		l.webURL(at+".endpoint", c.Endpoint, "https://api.example.com/")
	}
	switch c.Provider {
	case "http":
		l.validateHTTPCache(at, c)
	case "cloudflare":
		l.check(at+".zone_id", cdnID.MatchString(c.ZoneID),
			"must be the zone's id, from its overview page, and not its domain")
		l.check(at+".token", (c.Token == "") != (c.TokenEnv == ""),
			"give either it or token_env, the name of a variable that holds it")
		l.check(at+".token", httpguts.ValidHeaderFieldValue(c.Token), "must be one line of text")
		l.validateOrigins(at+".cors_origins", c.CORSOrigins)
	case "cloudfront":
		l.check(at+".distribution_id", cdnID.MatchString(c.DistributionID),
			"must be the distribution's id, such as E2QWRUHAPOMQZL")
		l.check(at+".secret_key", c.SecretKey == "" || c.SecretKeyEnv == "",
			"cannot be used with secret_key_env; keep one")
		l.check(at+".access_key", (c.AccessKey == "") == (c.SecretKey+c.SecretKeyEnv == ""),
			"goes with secret_key or secret_key_env; give both, or neither to use the AWS credential chain")
	}
}

// maxOrigins lets every copy of one key fit in one call to Cloudflare.
const maxOrigins = 49

func (l *loader) validateOrigins(key string, origins []string) {
	l.check(key, len(origins) <= maxOrigins,
		fmt.Sprintf("lists %d origins, and the limit is %d", len(origins), maxOrigins))
	for i, origin := range origins {
		l.check(fmt.Sprintf("%s[%d]", key, i), webOrigin.MatchString(origin),
			"must be one origin as a browser sends it, such as https://app.example.com, with no path or *")
	}
}

func (l *loader) validateHTTPCache(at string, c CDN) {
	if c.PurgeURL != "" {
		l.webURL(at+".purge_url", c.PurgeURL, "http://varnish:6081/")
	}
	for i, line := range c.Headers {
		l.check(fmt.Sprintf("%s.headers[%d]", at, i), isHeader(line), `must be one line of the form "Name: value"`)
	}
	for i, line := range c.HeadersEnv {
		l.check(fmt.Sprintf("%s.headers_env[%d]", at, i), isHeader(line), `must be of the form "Name: VARIABLE"`)
	}
	for i, status := range c.Statuses {
		l.within(fmt.Sprintf("%s.statuses[%d]", at, i), status, 200, 499)
	}
	if c.Concurrency != 0 {
		l.within(at+".concurrency", c.Concurrency, 1, 256)
	}
}

func isHeader(line string) bool {
	name, value, _ := strings.Cut(line, ":")
	return httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) && strings.TrimSpace(value) != ""
}

// validateCDNVariables checks that the secrets are there. They stay in the environment, so Save never writes them.
func (l *loader) validateCDNVariables(at string, c CDN) {
	l.secretVariable(at+".token_env", c.TokenEnv)
	l.secretVariable(at+".secret_key_env", c.SecretKeyEnv)
	for i, line := range c.HeadersEnv {
		_, name, _ := strings.Cut(line, ":")
		l.secretVariable(fmt.Sprintf("%s.headers_env[%d]", at, i), strings.TrimSpace(name))
	}
}

// secretVariable leaves the name out of its message, since the secret is easily given in its place.
func (l *loader) secretVariable(key, name string) {
	if name == "" {
		return
	}
	if !variableName.MatchString(name) {
		l.refuse(key, "must name a variable, such as MY_SECRET, with no $")
		return
	}
	var secret string
	for _, entry := range l.environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			secret = strings.TrimSpace(value)
		}
	}
	l.check(key, secret != "", "names a variable that is empty or not set")
	l.check(key, httpguts.ValidHeaderFieldValue(secret), "names a variable that holds more than one line of text")
}
