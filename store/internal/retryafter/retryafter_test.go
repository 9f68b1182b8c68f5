package retryafter

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(http.TimeFormat) }
		for value, want := range map[string]time.Duration{
			"": 0, "soon": 0, "-5": 0, "7": 7 * time.Second, "3600": time.Hour, "3601": time.Hour,
			in(-time.Minute): 0, in(time.Minute): time.Minute, in(48 * time.Hour): time.Hour,
		} {
			if got := Of(http.Header{"Retry-After": {value}}); got != want {
				t.Errorf("%q asks for %s, want %s", value, got, want)
			}
		}
	})
}
