package events

import (
	"bytes"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

func wrongType(got jsontext.Kind, want string) error {
	name := "a boolean"
	switch got {
	case jsontext.KindString:
		name = "a string"
	case jsontext.KindNumber:
		name = "a number"
	case jsontext.KindBeginObject:
		name = "an object"
	case jsontext.KindBeginArray:
		name = "a list"
	case jsontext.KindNull:
		name = "null"
	}
	return fmt.Errorf("is %s; it must be %s", name, want)
}

func parseString(v jsontext.Value) (string, error) {
	if v.Kind() != jsontext.KindString {
		return "", wrongType(v.Kind(), "a string")
	}
	var buffer [128]byte
	text, err := jsontext.AppendUnquote(buffer[:0], v)
	return string(text), err
}

// parseID keeps an integer's digits as they are, since a float would round a
// large id into another file's.
func parseID(v jsontext.Value) (string, error) {
	switch {
	case v.Kind() == jsontext.KindString:
		return parseString(v)
	case v.Kind() != jsontext.KindNumber:
		return "", wrongType(v.Kind(), "a string or an integer")
	case bytes.ContainsAny(v, ".eE"):
		return "", fmt.Errorf("%s has a fraction or an exponent, so it may have been rounded; send the id as a string", quote(string(v)))
	}
	return string(v), nil
}

var (
	// sizeAsNumber bounds a number's length and exponent, so that reading it exactly is cheap.
	sizeAsNumber = regexp.MustCompile(`^-?[0-9.]{1,40}([eE][-+]?[0-9]{1,2})?$`)
	sizeAsString = regexp.MustCompile(`^[0-9]{1,16}(\.0{1,20})?$`)
)

// parseSize takes a whole number however it is written. Many libraries write a
// 64-bit integer as a string, and some write every number with a fraction.
func parseSize(v jsontext.Value) (*int64, error) {
	text, form := string(v), sizeAsNumber
	switch v.Kind() {
	case jsontext.KindNumber:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return &n, nil
		}
	case jsontext.KindString:
		var err error
		if text, err = parseString(v); err != nil {
			return nil, err
		}
		form = sizeAsString
	default:
		return nil, wrongType(v.Kind(), "an integer, or a string of digits")
	}
	if form.MatchString(text) {
		if n, ok := new(big.Rat).SetString(text); ok && n.IsInt() && n.Num().IsInt64() {
			return new(n.Num().Int64()), nil
		}
	}
	return nil, fmt.Errorf("%s is not a size; give whole bytes from 0 to 2^53, with no unit", quote(text))
}

func parseFlag(v jsontext.Value) (bool, error) {
	if v.Kind() != jsontext.KindTrue && v.Kind() != jsontext.KindFalse {
		return false, wrongType(v.Kind(), "true or false")
	}
	return v.Kind() == jsontext.KindTrue, nil
}

func parseDurationValue(v jsontext.Value) (*Duration, error) {
	if v.Kind() != jsontext.KindString {
		return nil, wrongType(v.Kind(), `a string with a unit, such as "90m" or "7d"`)
	}
	s, err := parseString(v)
	if err != nil {
		return nil, err
	}
	d, err := ParseDuration(s)
	return NewDuration(d), err
}

func parseTimeValue(v jsontext.Value) (time.Time, error) {
	if v.Kind() != jsontext.KindString {
		return time.Time{}, wrongType(v.Kind(), `a string such as "2026-01-02T15:04:05Z"`)
	}
	s, err := parseString(v)
	if err != nil {
		return time.Time{}, err
	}
	return parseTime(s)
}

// timeLayouts are RFC 3339 and the other ways in which Postgres writes a zone.
var timeLayouts = [...]string{time.RFC3339, "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05Z07:00:00", "2006-01-02T15:04:05Z0700"}

// parseTime returns UTC, so that one instant has one wire form. It refuses a
// time without a zone, as a guess could move a deadline by hours.
func parseTime(s string) (time.Time, error) {
	if len(s) <= maxTimeBytes {
		standard := strings.ToUpper(strings.Replace(s, " ", "T", 1))
		for _, layout := range timeLayouts {
			if t, err := time.Parse(layout, standard); err == nil {
				return t.UTC(), nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%s is not a time with a zone; write it as 2026-01-02T15:04:05Z or 2026-01-02 15:04:05+00", quote(s))
}
