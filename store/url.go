package store

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/lib/pq"
)

var (
	// hostList splits a URL into what comes before its hosts, the hosts, and the rest.
	hostList = regexp.MustCompile(`^(postgres(?:ql)?://(?:[^/?#]*@)?)([^/?#]*)(.*)$`)
	// namedSetting matches the part of a driver's error that names a setting and quotes no value.
	namedSetting = regexp.MustCompile(`^pq: (wrong value for ("\w+"|\$\w+)|environment variable \$\w+ is not supported)`)
)

// parseHosts returns the settings for each host that a connection string names, in its order.
// Its errors never hold the password.
func parseHosts(url string) ([]pq.Config, error) {
	var hosts []pq.Config
	for _, single := range splitByHost(url) {
		cfg, err := parseConfig(single)
		if err != nil {
			return nil, err
		}
		// The driver itself reads the form host=a,b.
		others := cfg.Multi
		cfg.Multi = nil
		hosts = append(hosts, cfg)
		for _, other := range others {
			cfg.Host, cfg.Hostaddr, cfg.Port = other.Host, other.Hostaddr, other.Port
			hosts = append(hosts, cfg)
		}
	}
	return hosts, nil
}

// splitByHost makes one URL for each host of postgres://a:5432,b:5432/app.
func splitByHost(url string) []string {
	parts := hostList.FindStringSubmatch(url)
	if parts == nil {
		return []string{url}
	}
	var urls []string
	for host := range strings.SplitSeq(parts[2], ",") {
		urls = append(urls, parts[1]+host+parts[3])
	}
	return urls
}

func parseConfig(url string) (pq.Config, error) {
	cfg, err := pq.NewConfig(url)
	if err != nil {
		// The whole of the driver's error may quote the password.
		if named := namedSetting.FindStringSubmatch(err.Error()); named != nil {
			return cfg, fmt.Errorf("the Postgres driver refuses a setting: %s", named[1])
		}
		return cfg, errors.New("not a Postgres URL such as postgres://user:password@host:5432/app")
	}
	switch cfg.Runtime["channel_binding"] {
	case "", "disable", "prefer":
		// The driver would send it on as a setting of the server.
		delete(cfg.Runtime, "channel_binding")
	default:
		return cfg, errors.New("the Postgres driver has no channel binding; remove channel_binding and " +
			"write sslmode=verify-full, which proves the server's identity by its certificate")
	}
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, 10*time.Second)
	cfg.ApplicationName = cmp.Or(cfg.ApplicationName, "reaper")
	// primaryAmong chooses the host, whatever the URL prefers.
	cfg.TargetSessionAttrs = pq.TargetSessionAttrsAny
	// A statement and its parameters then go in one round trip, so a pooler cannot part them.
	cfg.BinaryParameters = true
	return cfg, nil
}
