package blob

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

var (
	// ErrDenied means that storage refused the credentials or the action.
	ErrDenied = errors.New("storage denied access")
	// ErrUnsupported means that the store lacks the call. It is no outage.
	ErrUnsupported = errors.New("storage does not support the call")
	// ErrChanged means that a conditional delete met other bytes, or a write under way, and deleted nothing.
	ErrChanged = errors.New("the object changed before it could be deleted")
	// ErrUnsent means that Delete ran out of time before it asked storage about a target.
	ErrUnsent = errors.New("the delete was not sent")
)

// Error is a failed storage call. It matches ErrDenied, ErrUnsupported, ErrChanged
// and the context's errors under errors.Is, and holds no secret.
type Error struct {
	Op, Bucket, Key string
	Code            string        // the store's own, such as SlowDown
	Status          int           // HTTP; 0 without a reply, 200 for one key of a batch
	RetryAfter      time.Duration // the wait that storage asked for
	Unanswered      bool          // the request may have been sent, and may still take effect
	Message         string

	kind error
}

func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString(e.Op)
	if e.Key != "" {
		fmt.Fprintf(&b, " %q", e.Key)
	}
	fmt.Fprintf(&b, " in bucket %s: ", e.Bucket)
	if e.Code != "" {
		b.WriteString(e.Code + ": ")
	}
	b.WriteString(e.Message)
	if e.Status >= 300 {
		fmt.Fprintf(&b, " (HTTP %d)", e.Status)
	}
	if advice := e.advice(); advice != "" {
		b.WriteString("; " + advice)
	}
	return b.String()
}

func (e *Error) Unwrap() error { return e.kind }

func (e *Error) advice() string {
	switch e.Code {
	case "NoSuchBucket":
		return "create the bucket, or check its name and s3.endpoint"
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken":
		return "check s3.access_key and s3.secret_key, or the AWS credentials in use"
	case "AccessDenied":
		return "check what the credentials may do in this bucket"
	case "AuthorizationHeaderMalformed", "PermanentRedirect", "InvalidRegion":
		return "check s3.region and s3.endpoint"
	case "RequestTimeTooSkewed":
		return "set this machine's clock"
	}
	return ""
}
