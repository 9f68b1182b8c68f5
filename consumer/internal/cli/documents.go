package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxInputBytes bounds the memory that checking everything before publishing takes.
const maxInputBytes = 128 << 20

// document is one JSON value of the input, and the line on which it starts.
type document struct {
	line int
	body json.RawMessage
	// traceparent is known once the body is decoded.
	traceparent string
}

// readInput reads a file, or standard input for "-", without its byte-order mark.
func (a *app) readInput(ctx context.Context, path string) ([]byte, error) {
	input := a.stdin
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		input = f
	}
	var text []byte
	done := make(chan error, 1)
	// A read of a terminal or a pipe cannot be cancelled, only left behind.
	go func() {
		var err error
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)),
			maxInputBytes+1))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, errors.New("interrupted")
	case err := <-done:
		if len(text) > maxInputBytes {
			return nil, fmt.Errorf("the input is larger than the limit of %d MiB; split it", maxInputBytes>>20)
		}
		return text, err
	}
}

// readDocuments reads the input, which must hold at least one.
func (a *app) readDocuments(ctx context.Context, path string, wholeArrays bool) ([]document, error) {
	text, err := a.readInput(ctx, path)
	if err != nil {
		return nil, err
	}
	documents, err := splitDocuments(text, wholeArrays)
	if err == nil && len(documents) == 0 {
		return nil, errors.New("the input holds no event")
	}
	return documents, err
}

// splitDocuments cuts a run of JSON values into documents. Unless wholeArrays, an array gives its elements.
func splitDocuments(text []byte, wholeArrays bool) ([]document, error) {
	s := splitter{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	for s.advance() {
		read := s.value
		if text[s.offset] == '[' && !wholeArrays {
			read = s.array
		}
		if err := read(); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, fmt.Errorf("line %d: the input ends in the middle of the JSON that starts here", s.line)
		} else if err != nil {
			return nil, fmt.Errorf("line %d: what starts here is not valid JSON: %w", s.line, err)
		}
	}
	return s.documents, nil
}

type splitter struct {
	text         []byte
	decoder      *json.Decoder
	offset, line int
	documents    []document
}

// advance moves offset and line to where the next value starts, and reports whether there is one.
func (s *splitter) advance() bool {
	rest := s.text[s.decoder.InputOffset():]
	if len(bytes.TrimLeft(rest, " \t\r\n")) == 0 {
		return false
	}
	// A stray comma at the very end is left for the decoder to refuse.
	next := min(len(s.text)-len(bytes.TrimLeft(rest, " \t\r\n,")), len(s.text)-1)
	s.line += bytes.Count(s.text[s.offset:next], []byte("\n"))
	s.offset = next
	return true
}

func (s *splitter) value() error {
	var body json.RawMessage
	err := s.decoder.Decode(&body)
	s.documents = append(s.documents, document{line: s.line, body: body})
	return err
}

func (s *splitter) array() error {
	if _, err := s.decoder.Token(); err != nil {
		return err
	}
	for s.decoder.More() && s.advance() {
		if err := s.value(); err != nil {
			return err
		}
	}
	_, err := s.decoder.Token()
	return err
}
