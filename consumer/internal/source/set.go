package source

import (
	"context"
	"fmt"
)

// Source says that the messages on a subject yield events of one kind.
type Source struct {
	// Subject may have wildcards.
	Subject, Event string
	Program        *Program
}

// Set is the configured sources, in their order.
type Set []Source

// Map returns the events of one kind that a message yields, under every source that applies to it.
func (set Set) Map(
	ctx context.Context, event, subject string, header map[string][]string, body []byte,
) ([][]byte, error) {
	var all [][]byte
	applies := false
	for i, s := range set {
		if s.Event != event || !Covers(s.Subject, subject) {
			continue
		}
		applies = true
		yielded, err := s.Program.Run(ctx, subject, header, body)
		if err != nil {
			return nil, fmt.Errorf("the program of sources[%d], on %s: %w", i, s.Subject, err)
		}
		all = append(all, yielded...)
	}
	if !applies {
		return nil, fmt.Errorf("no source turns %s into %s any more", subject, event)
	}
	return all, nil
}
