package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
)

var (
	headerSafe = regexp.MustCompile(`^[!-~]*$`)
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,61}[A-Za-z0-9]$`)
)

// validate never quotes a URL or a credential: either may hold a password.
func (l *loader) validate(need Need) {
	c := l.cfg
	l.check("database.url", need&NeedDatabase == 0 || c.Database.URL != "",
		"is required; set REAPER_DATABASE_URL to a URL such as postgres://user:password@host:5432/app")
	l.check("buckets", need&NeedBuckets == 0 || len(c.Buckets) > 0,
		"at least one is required; set REAPER_BUCKETS=name, or list them in the configuration file")

	l.validateNATS(c.NATS)
	l.validateSources(c.Sources)
	l.postgresURL("database.url", c.Database.URL)
	l.postgresURL("database.references_url", c.Database.ReferencesURL)
	l.atLeast("database.references_timeout", c.Database.ReferencesTimeout, time.Millisecond, "")
	l.validateS3(c.S3)
	l.webURL("infrai.endpoint", c.Infrai.Endpoint, Default().Infrai.Endpoint)
	usesInfrai := slices.ContainsFunc(c.Buckets, func(b Bucket) bool { return b.Provider == "infrai" })
	l.check("infrai.api_key", need&NeedBuckets == 0 || !usesInfrai || c.Infrai.APIKey != "",
		"is required by a bucket whose provider is infrai; set REAPER_INFRAI_API_KEY")

	_, port, err := net.SplitHostPort(c.HTTP.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	l.check("http.listen", err == nil, "must be a host and a port, such as 127.0.0.1:8080 or :8080")
	l.check("http.token", headerSafe.MatchString(c.HTTP.Token),
		`must be printable ASCII with no space, as it is sent in a header; "openssl rand -hex 32" makes one`)

	l.validateRetention(c.Retention)
	l.atLeast("purge.lease", c.Purge.Lease, time.Second, "")
	l.within("purge.concurrency", c.Purge.Concurrency, 0, 1024)
	l.within("purge.max_objects_per_second", c.Purge.MaxObjectsPerSecond, 0, 1e9)
	l.within("purge.max_files_per_hour", c.Purge.MaxFilesPerHour, 0, 1e9)
	l.within("purge.max_prefix_objects", c.Purge.MaxPrefixObjects, 1, 1e9)
	l.oneOf("log.level", c.Log.Level, "debug", "info", "warn", "error")
	l.oneOf("log.format", c.Log.Format, "auto", "json", "text")

	seen := map[string]bool{}
	for i, b := range c.Buckets {
		at := fmt.Sprintf("buckets[%d]", i)
		l.check(at+".name", !seen[b.Name], fmt.Sprintf("%.64q is listed twice; keep one entry", b.Name))
		seen[b.Name] = true
		l.validateBucket(at, b)
		l.validateTables(at+".tables", b.Tables)
		l.validateStore(at, b)
		l.validateCDN(at+".cdn", b.CDN)
		l.validateSweep(at+".sweep", b.Sweep)
		if need&NeedBuckets != 0 {
			l.validateS3Variables(at+".s3", b.S3)
			l.validateCDNVariables(at+".cdn", b.CDN)
		}
	}
}

func (l *loader) validateRetention(r Retention) {
	if r.History != 0 {
		l.atLeast("retention.history", r.History, time.Second, ", or 0s to keep it for ever")
	}
	if r.AllowShort {
		l.atLeast("retention.orphan_age", r.OrphanAge, time.Millisecond, "")
		return
	}
	const wayOut = ", as work in progress could be deleted; set retention.allow_short to accept that"
	l.atLeast("retention.upload_safety", r.UploadSafety, time.Hour, wayOut)
	l.atLeast("retention.transcode_safety", r.TranscodeSafety, time.Hour, wayOut)
	l.atLeast("retention.orphan_age", r.OrphanAge, day, wayOut)
}

func (l *loader) validateBucket(at string, b Bucket) {
	l.check(at+".name", bucketName.MatchString(b.Name),
		"must be a bucket's bare name: 3 to 63 letters, digits, dots, hyphens or underscores")
	if err := events.CheckNamespace(b.Namespace); err != nil {
		l.refuse(at+".namespace", err.Error())
	}
	l.oneOf(at+".provider", b.Provider, "s3", "infrai")
	l.oneOf(at+".versions", b.Versions, "keep", "erase", "on_request")
	for i, query := range b.References {
		l.check(fmt.Sprintf("%s.references[%d]", at, i), strings.Contains(query, "$1"),
			"must use $1, the array of keys to look for, as in: SELECT key FROM files WHERE key = ANY($1)")
	}
}

// postgresURL also lets libpq's "host=… dbname=…" form through.
func (l *loader) postgresURL(key, text string) {
	_, isURL := parseURL(text, "postgres", "postgresql")
	isPairs := strings.Contains(text, "=") && !strings.Contains(text, "://")
	l.check(key, text == "" || isURL || isPairs,
		"must be a URL such as postgres://user:password@host:5432/app, with the password percent-encoded")
}

// webURL checks a URL that paths are appended to.
func (l *loader) webURL(key, text, example string) {
	u, err := url.Parse(text)
	l.check(key, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil && !strings.ContainsAny(text, "?#"),
		"must be a URL such as "+example+", with no credentials, query or fragment")
}

func parseURL(text string, schemes ...string) (*url.URL, bool) {
	u, err := url.Parse(text)
	// An @ past the host is what remains of a password with a bare / or # in it.
	return u, err == nil && slices.Contains(schemes, u.Scheme) && !strings.Contains(u.Opaque+u.Path+u.Fragment, "@")
}

// readable leaves the path out of its message, since a key's content is easily given in its place.
func (l *loader) readable(key, path string) {
	if path == "" {
		return
	}
	f, err := os.Open(path)
	if err != nil {
		l.refuse(key, "must be the path of a readable file: "+errors.Unwrap(err).Error())
		return
	}
	f.Close()
}

func (l *loader) check(key string, ok bool, cause string) {
	if !ok {
		l.refuse(key, cause)
	}
}

func (l *loader) atLeast(key string, d, least time.Duration, more string) {
	l.check(key, d >= least, fmt.Sprintf("is %s but must be at least %s%s", formatDuration(d), formatDuration(least), more))
}

func (l *loader) within(key string, n, least, most int) {
	l.check(key, least <= n && n <= most, fmt.Sprintf("is %d but must be from %d to %d", n, least, most))
}

func (l *loader) oneOf(key, value string, allowed ...string) {
	l.check(key, slices.Contains(allowed, value), fmt.Sprintf("%.40q is not one of %s", value, strings.Join(allowed, ", ")))
}
