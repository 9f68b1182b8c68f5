package config

import "testing"

func TestBucketsYAMLLeavesOutASectionWithNothingToSay(t *testing.T) {
	const plain = "buckets:\n  - name: media\n    namespace: \"{tenant}/\"\n"
	for _, c := range []struct {
		exclude []string
		want    string
	}{
		{nil, plain},
		{[]string{}, plain},
		{[]string{"cache/"}, plain + "    sweep:\n      exclude:\n        - cache/\n"},
	} {
		bucket := DefaultBucket("media")
		bucket.Sweep.Exclude = c.exclude
		got, _, err := BucketsYAML([]Bucket{bucket})
		if err != nil || got != c.want {
			t.Errorf("with exclude %#v: got %q and %v, want %q", c.exclude, got, err, c.want)
		}
	}
}
