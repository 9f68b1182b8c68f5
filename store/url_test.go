package store

import (
	"fmt"
	"strings"
	"testing"
)

func TestURLsNameTheirHosts(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://u:se,cret@a:1/db":                             "a:1",
		"postgres://u:se,cret@a:1,b:2/db?sslmode=disable":         "a:1 b:2",
		"postgresql://u:se%2Ccret@[::1]:1,b:2,c:3/db":             "::1:1 b:2 c:3",
		"postgres://u:se,cret@/db?host=a,b&port=1,2":              "a:1 b:2",
		"user=u password=se,cret dbname=db host=a,b port=1":       "a:1 b:1",
		"postgres://u:se,cret@a:1/db?channel_binding=prefer":      "a:1",
		"postgres://u:se,cret@a:1/db?binary_parameters=no":        "a:1",
		"postgres://u:se,cret@a:1,b:2/db?channel_binding=disable": "a:1 b:2",
	} {
		hosts, err := parseHosts(url)
		var got []string
		for _, h := range hosts {
			got = append(got, fmt.Sprintf("%s:%d", h.Host, h.Port))
			if h.User != "u" || h.Password != "se,cret" || h.Database != "db" || !h.BinaryParameters || len(h.Runtime) > 0 {
				t.Errorf("%s gives %+v", url, h)
			}
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s gives %q, %v; want %s", url, got, err, want)
		}
	}
}

func TestABadURLSaysWhatToWriteAndHidesThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://u:987654@a/db?channel_binding=require": "sslmode=verify-full",
		"postgres://u:987654@a/db?sslmode=on":              `"sslmode"`,
		"postgres://u:987654@a:1,b:x/db":                   "not a Postgres URL",
		"postgres://u:987654/x@a/db":                       `"port"`,
		"postgres://u:987654%@a/db":                        "not a Postgres URL",
		"password=a 987654":                                "not a Postgres URL",
	} {
		_, err := parseHosts(url)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "987654") {
			t.Errorf("%s gives %v; want %s", url, err, want)
		}
	}
}
