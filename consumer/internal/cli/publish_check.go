package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
)

// checker applies intake's rules to events, and names the first few problems.
type checker struct {
	*app
	previewer handlers.Previewer
	problems  []error
	unknown   []string
}

func (a *app) newChecker() *checker { return &checker{app: a, previewer: consumer.Previewer(a.cfg)} }

// event checks one event. Its results mean nothing once err reports a problem.
func (c *checker) event(line int, subject string, body []byte, now time.Time) (events.Decoded, handlers.Preview) {
	var preview handlers.Preview
	decoded, err := events.Decode(subject, nil, body)
	if err == nil {
		preview, err = c.previewer.Preview(decoded.Event, now)
	}
	if err != nil {
		c.refuse(line, err)
	}
	for _, field := range decoded.Unknown {
		if len(c.unknown) < maxProblems && !slices.Contains(c.unknown, field) {
			c.unknown = append(c.unknown, field)
			c.log.Warn().Str("field", field).Int("first_line", line).
				Msg("unknown field is left out; check its spelling")
		}
	}
	return decoded, preview
}

func (c *checker) refuse(line int, err error) {
	switch {
	case len(c.problems) < maxProblems:
		c.problems = append(c.problems, fmt.Errorf("line %d: %w", line, err))
	case !c.full():
		c.problems = append(c.problems, fmt.Errorf("line %d is wrong too, and later lines were not checked", line))
	}
}

func (c *checker) full() bool { return len(c.problems) > maxProblems }

func (c *checker) err() error { return errors.Join(c.problems...) }
