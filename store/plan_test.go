package store

import (
	"strings"
	"testing"
)

func TestLongAndDeepKeysWeighMore(t *testing.T) {
	for key, want := range map[string]int{
		"t1/photos/a.jpg":              1,
		strings.Repeat("k", 1000):      4,
		strings.Repeat("\x01", 1000):   24,
		strings.Repeat("a/", 63) + "z": 8,
	} {
		plan := Plan{Artifacts: []Artifact{{Place: Place{Bucket: "b", Key: key}}}}
		if got := plan.Weight(); got != want {
			t.Errorf("%.20q weighs %d, want %d", key, got, want)
		}
	}
}
