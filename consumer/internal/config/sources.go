package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reaper/reaper/consumer/internal/source"
	"github.com/reaper/reaper/events"
)

// Source reads events that an upstream service publishes in its own shape.
type Source struct {
	// Subject may have wildcards, and takes no prefix.
	Subject string `key:"subject"`
	Event   string `key:"event"`
	JQ      string `key:"jq"`
}

var sourceSubject = regexp.MustCompile(`^(([^\s\pC.*>]+|\*)\.)*([^\s\pC.*>]+|\*|>)$`)

func (l *loader) validateSources(sources []Source) {
	for i, s := range sources {
		at := fmt.Sprintf("sources[%d]", i)
		l.check(at+".subject", sourceSubject.MatchString(s.Subject),
			"must be words between dots, such as prod.files.deleted; * stands for one word, and a final > for the rest")
		l.check(at+".subject", !strings.HasPrefix(s.Subject, "*") && !strings.HasPrefix(s.Subject, ">"),
			"must start with a word, or it would also match the subjects that NATS and Reaper use themselves")
		l.check(at+".event", slices.Contains(events.Subjects(), s.Event),
			fmt.Sprintf("%.40q is not an event; the events are %s", s.Event, strings.Join(events.Subjects(), ", ")))
		if strings.TrimSpace(s.JQ) == "" {
			l.refuse(at+".jq", `is required; write "." for messages that already have the event's fields`)
		} else if _, err := source.Compile(s.JQ); err != nil {
			l.refuse(at+".jq", fmt.Sprintf("the program for %.100q does not compile: %.300s", s.Subject, err))
		}
	}
}

// Programs compiles the sources.
func (c Config) Programs() (source.Set, error) {
	set := make(source.Set, len(c.Sources))
	for i, s := range c.Sources {
		program, err := source.Compile(s.JQ)
		if err != nil {
			return nil, fmt.Errorf("sources[%d].jq: %w", i, err)
		}
		set[i] = source.Source{Subject: s.Subject, Event: s.Event, Program: program}
	}
	return set, nil
}
