package events_test

import (
	"strings"
	"testing"

	"github.com/reaper/reaper/events"
)

func TestAnEventsKeyHasAtMost64Segments(t *testing.T) {
	for segments, refused := range map[int]bool{64: false, 65: true} {
		key := strings.Repeat("a/", segments-1) + "z"
		for field, e := range map[string]events.FileCreated{
			"key":                   {Key: key},
			"staging_key":           {Key: "a", StagingKey: key},
			"derivatives[0].key":    {Key: "a", Derivatives: []events.Artifact{{Key: key}}},
			"derivatives[0].prefix": {Key: "a", Derivatives: []events.Artifact{{Prefix: key + "/"}}},
		} {
			e.FileID = "f"
			err := events.Validate(e)
			named := err != nil && strings.HasPrefix(err.Error(), field) && strings.HasSuffix(err.Error(), "the limit is 64")
			if named != refused || (err != nil) != refused {
				t.Errorf("%d segments in %s: %v", segments, field, err)
			}
		}
		// A listing may return a key of any depth.
		equal(t, events.CheckKey(key), nil)
	}
}
