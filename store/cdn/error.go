package cdn

import (
	"fmt"
	"strings"
	"time"

	"github.com/reaper/reaper/store/internal/retryafter"
)

// Error says why paths were not accepted. Its text holds no secret.
type Error struct {
	// RetryAfter is the least wait that the provider asked for, or zero.
	RetryAfter time.Duration

	text  string
	cause error
	// local is set if the fault lies with the paths of this one call, so that others may still be accepted.
	local bool
}

func (e *Error) Error() string { return e.text }

func (e *Error) Unwrap() error { return e.cause }

// refusal describes an answer that is not an acceptance. The detail may be the server's own words.
func (c client) refusal(a answer, detail, wayOut string) *Error {
	text := fmt.Sprintf("%s answered %d", c.name, a.status)
	if detail != "" {
		text += fmt.Sprintf(" %.300q", c.redact(detail))
	}
	if wayOut != "" {
		text += "; " + wayOut
	}
	return &Error{text: text, RetryAfter: retryafter.Of(a.header)}
}

func (c client) failure(what string, cause error) *Error {
	return &Error{text: c.name + " " + what + ": " + c.redact(cause.Error()), cause: cause}
}

func (c client) redact(text string) string {
	for _, s := range c.secrets {
		if s != "" {
			text = strings.ReplaceAll(text, s, "[secret]")
		}
	}
	return text
}
