package config

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// leastMaxBytes leaves room for two of the largest messages.
const leastMaxBytes = 16 << 20

var (
	subjectPrefix = regexp.MustCompile(`^([^\s\pC.*>]+\.?)*$`)
	// Streams are folders on the server, so two names must differ in more than case.
	deploymentName = regexp.MustCompile(`^[a-z0-9-]{0,32}$`)
	domainName     = regexp.MustCompile(`^[^\s\pC.*>]*$`)
)

func (l *loader) validateNATS(n NATS) {
	l.check("nats.url", !slices.ContainsFunc(strings.Split(n.URL, ","), badNATSServer),
		"must be URLs such as nats://host:4222, separated by commas, with any password percent-encoded")
	l.check("nats.subject_prefix", subjectPrefix.MatchString(n.SubjectPrefix),
		"must be words between dots, such as app.prod, with no space, * or >")
	l.check("nats.deployment", deploymentName.MatchString(n.Deployment),
		"must be at most 32 lower-case letters, digits or hyphens, such as staging")
	l.check("nats.domain", domainName.MatchString(n.Domain), "must be one word, with no space, dot, * or >")
	l.check("nats.max_bytes", n.MaxBytes == 0 || n.MaxBytes >= leastMaxBytes, "must be at least 16MiB, or 0 for no limit")
	if n.EmbeddedDir != "" {
		l.validateEmbedded(n)
	}
	l.within("nats.replicas", n.Replicas, 1, 5)
	if n.MaxAge != 0 {
		l.atLeast("nats.max_age", n.MaxAge, time.Second, ", or 0s for no limit")
	}
	l.check("nats.password", n.Password == "" || n.User != "", "needs nats.user")
	l.check("nats.token", n.Token == "" || n.User == "", "cannot be used with nats.user; keep one")
	l.check("nats.tls.cert", n.TLS.Cert == "" || n.TLS.Key != "", "needs nats.tls.key")
	l.check("nats.tls.key", n.TLS.Key == "" || n.TLS.Cert != "", "needs nats.tls.cert")
	l.readable("nats.creds", n.Creds)
	l.readable("nats.tls.ca", n.TLS.CA)
	l.readable("nats.tls.cert", n.TLS.Cert)
	l.readable("nats.tls.key", n.TLS.Key)
}

func badNATSServer(server string) bool {
	_, ok := parseNATSServer(server)
	return !ok
}

func parseNATSServer(server string) (*url.URL, bool) {
	server = strings.TrimSpace(server)
	if !strings.Contains(server, "://") {
		server = "nats://" + server
	}
	u, ok := parseURL(server, "nats", "tls", "ws", "wss")
	return u, ok && u.Host != ""
}

// EmbeddedURL is where an embedded server listens. It is nil for a URL that Load refuses.
func (n NATS) EmbeddedURL() *url.URL {
	u, ok := parseNATSServer(n.URL)
	if !ok || u.Scheme != "nats" || strings.Contains(n.URL, ",") {
		return nil
	}
	return u
}

func (l *loader) validateEmbedded(n NATS) {
	u := n.EmbeddedURL()
	if u == nil {
		l.refuse("nats.embedded_dir", "needs nats.url to be the one address to listen at, such as nats://127.0.0.1:4222")
		return
	}
	l.check("nats.embedded_dir", u.User == nil,
		"needs the credentials in nats.user and nats.password, or nats.token, and not in nats.url")
	l.check("nats.embedded_dir", isLoopback(u.Hostname()) || n.Password != "" || n.Token != "",
		"would let anyone who reaches nats.url publish deletions; set nats.token, or nats.user and nats.password, "+
			"or listen on 127.0.0.1")
	l.check("nats.embedded_dir", n.Creds == "" && n.TLS == TLS{},
		"works without nats.creds and nats.tls; run a NATS server for those")
	l.check("nats.embedded_dir", n.Replicas == 1, "is one server, so nats.replicas must be 1")
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
