package report

import (
	"strings"
	"testing"

	"github.com/reaper/reaper/store"
)

func TestRemedyOffersOnlyWhatCanWork(t *testing.T) {
	for _, c := range []struct {
		letter         store.Letter
		retry, publish bool
	}{
		{store.Letter{Subject: "file.deleted", Field: "body"}, false, true},
		{store.Letter{Subject: "file.deleted", Field: "bucket", Setting: "buckets"}, true, true},
		{store.Letter{Subject: "file.deleted"}, true, true},
		{store.Letter{Subject: "file.deleted", Field: "key", Source: "prod.deleted"}, true, false},
		{store.Letter{Subject: "reaper.done.file.purged"}, false, false},
	} {
		got := Remedy(c.letter)
		if strings.Contains(got, "dead retry") != c.retry || strings.Contains(got, "reaper publish") != c.publish {
			t.Errorf("%+v: %s", c.letter, got)
		}
	}
}
