// Package source turns the messages that upstream services publish, in their own
// shape, into Reaper's events, by a jq program. Of the project it imports nothing.
package source

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/itchyny/gojq"
)

// The limits on one program's work on one message.
const (
	timeLimit = 2 * time.Second
	maxEvents = 10_000
	maxBytes  = 4 << 20
)

// clockless hides jq's clock. A message that is delivered again must yield the same events.
const clockless = `def now: error("now is not available; leave out time to use when the message was stored"); .`

// Program is a compiled jq program. It can reach neither the environment nor files.
type Program struct{ code *gojq.Code }

// Compile returns an error that says what is wrong with the program.
func Compile(text string) (*Program, error) {
	query, err := gojq.Parse(text)
	if err != nil {
		return nil, err
	}
	prelude, err := gojq.Parse(clockless)
	if err != nil {
		return nil, err
	}
	query.FuncDefs = append(prelude.FuncDefs, query.FuncDefs...)
	code, err := gojq.Compile(query, gojq.WithVariables([]string{"$subject", "$headers"}))
	if err != nil {
		return nil, err
	}
	return &Program{code}, nil
}

// Run returns the JSON of each event that the program yields for a message.
func (p *Program) Run(ctx context.Context, subject string, header map[string][]string, body []byte) ([][]byte, error) {
	input, err := decode(body)
	if err != nil {
		return nil, err
	}
	// gojq's values are untyped.
	headers := map[string]any{}
	for name, values := range header {
		if len(values) > 0 {
			headers[name] = values[0]
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	var all [][]byte
	size := 0
	for outputs := p.code.RunWithContext(ctx, input, subject, headers); ; {
		output, more := outputs.Next()
		if !more || halted(output) {
			return all, nil
		}
		event, err := encode(output)
		if err != nil {
			return nil, err
		}
		all = append(all, event)
		size += len(event)
		if len(all) > maxEvents || size > maxBytes {
			return nil, fmt.Errorf("it yields more than the limit of %d events or %d MiB", maxEvents, maxBytes>>20)
		}
	}
}

// decode keeps numbers as written, so that large ids survive. It refuses repeated
// fields and invalid text, either of which could turn one key into another.
func decode(body []byte) (input any, err error) {
	text := jsontext.Value(bytes.Clone(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	if err := text.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		return nil, fmt.Errorf("the message is not one JSON value: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&input)
	return input, err
}

// halted reports whether the program called halt, which ends it without an error.
func halted(output any) bool {
	halt, ok := output.(*gojq.HaltError)
	return ok && halt.Value() == nil && halt.ExitCode() == 0
}

func encode(output any) ([]byte, error) {
	switch value := output.(type) {
	case error:
		if errors.Is(value, context.DeadlineExceeded) {
			return nil, fmt.Errorf("it ran past the limit of %s", timeLimit)
		}
		return nil, fmt.Errorf("it failed: %.500s", value.Error())
	case map[string]any:
		return gojq.Marshal(value)
	case []any:
		return nil, errors.New("it yields an array; end it with .[] to yield each element as an event")
	default:
		return nil, fmt.Errorf("it yields a %s, not an object; use select or empty to skip a message", gojq.TypeOf(value))
	}
}
