package handlers

import (
	"bytes"
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reaper/reaper/events"
)

const (
	// effectsAtOnce and mappedAtOnce bound what is held in memory, as one message may yield many events.
	effectsAtOnce = 1000
	mappedAtOnce  = 2 << 20
)

// Mapper returns the JSON of the events of one kind that an upstream message yields.
type Mapper func(ctx context.Context, event, subject string, header map[string][]string, body []byte) ([][]byte, error)

// MapWith sets what reads the messages that have a Source. Call it before any other method.
func (h *Handlers) MapWith(m Mapper) { h.mapper = m }

func noSources(context.Context, string, string, map[string][]string, []byte) ([][]byte, error) {
	return nil, errors.New("this process has no sources")
}

// readAll hands the messages' effects to apply, a bounded number at a time.
func (h *Handlers) readAll(ctx context.Context, messages []Message, apply func([]effect) error) error {
	effects := make([]effect, 0, min(len(messages), effectsAtOnce))
	mapped := 0
	for _, m := range messages {
		yielded, err := h.effectsOf(ctx, m)
		if err != nil {
			return err
		}
		for _, e := range yielded {
			if len(effects) == effectsAtOnce || mapped > mappedAtOnce {
				if err := apply(effects); err != nil {
					return err
				}
				effects, mapped = nil, 0
			}
			effects = append(effects, e)
			mapped += len(e.mapped)
		}
	}
	return apply(effects)
}

// effectsOf reads a message, or each event that it yields. It fails only when ctx ends.
func (h *Handlers) effectsOf(ctx context.Context, m Message) ([]effect, error) {
	if m.Source == "" {
		return []effect{h.read(m, m.Body)}, nil
	}
	yielded, err := h.mapper(ctx, m.Subject, m.Source, m.Header, m.Body)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return []effect{unmapped(m, err)}, nil
	}
	effects := make([]effect, len(yielded))
	for i, body := range yielded {
		effects[i] = h.read(m, body)
		effects[i].mapped = body
	}
	return effects, nil
}

// clues is what can still be read of a refused event.
func (e effect) clues() events.Clues {
	switch {
	case e.message.Source == "":
		return events.Salvage(map[string][]string(e.message.Header), e.message.Body)
	case e.mapped != nil:
		return events.Salvage(nil, e.mapped)
	}
	// Upstream's fields may mean anything, so no tenant or file is read from them.
	return events.Clues{Keys: possibleKeys(e.message.Body)}
}

// maxPossibleKeys bounds the keys that an unread message blocks.
const maxPossibleKeys = 10_000

// possibleKeys returns the texts in a JSON document that could be keys.
func possibleKeys(body []byte) []string {
	var keys []string
	tokens := jsontext.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))), jsontext.AllowDuplicateNames(true))
	for len(keys) < maxPossibleKeys {
		token, err := tokens.ReadToken()
		if err != nil {
			break
		}
		if token.Kind() == jsontext.KindString && events.CheckKey(token.String()) == nil {
			keys = append(keys, token.String())
		}
	}
	return keys
}

// unmapped is the effect of a message whose program failed: a dead letter.
func unmapped(m Message, cause error) effect {
	refusal := &events.FieldError{Field: "body", Cause: "yields no event: " + cause.Error(), Setting: "sources"}
	return effect{message: m, refusal: refusal}
}
