// Package retryafter reads the HTTP header Retry-After. It imports nothing of the project.
package retryafter

import (
	"net/http"
	"strconv"
	"time"
)

// longest keeps one wrong header from putting work off for good.
const longest = time.Hour

// Of is the wait that a reply asks for, in seconds or as a date, up to an hour. Anything else asks for none.
func Of(reply http.Header) time.Duration {
	value := reply.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longest)
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(at), 0), longest)
	}
	return 0
}
