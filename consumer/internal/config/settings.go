package config

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/reaper/reaper/events"
)

const variablePrefix = "REAPER_"

// Setting is something that a flag or a variable can set.
type Setting struct {
	// Key is the path in the YAML file, and the name of the flag.
	Key     string
	Help    string
	Default string

	field reflect.Value
}

// Variable names the setting's environment variable.
func (s Setting) Variable() string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(s.Key, ".", "_"))
}

// Settings lists every setting, in the order of Config's fields.
func Settings() []Setting {
	defaults := Default()
	return settingsOf(reflect.ValueOf(&defaults).Elem(), "")
}

func settingsOf(section reflect.Value, path string) []Setting {
	var settings []Setting
	for f, value := range section.Fields() {
		key := join(path, f.Tag.Get("key"))
		if value.Kind() == reflect.Struct {
			settings = append(settings, settingsOf(value, key)...)
			continue
		}
		if value.Type() == reflect.TypeFor[[]Source]() {
			continue // only the file can hold a program
		}
		settings = append(settings, Setting{Key: key, Help: f.Tag.Get("help"), Default: format(value), field: value})
	}
	return settings
}

func join(path, key string) string {
	return strings.TrimPrefix(path+"."+key, ".")
}

func format(field reflect.Value) string {
	switch v := field.Interface().(type) {
	case time.Duration:
		return formatDuration(v)
	case []Bucket:
		return ""
	default:
		return fmt.Sprint(v)
	}
}

func formatDuration(d time.Duration) string {
	switch {
	case d == 0:
		return "0s"
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}

// assign reads text into a field. Every secret is a string, and no string is
// refused here, so an error may quote the text.
func assign(field reflect.Value, text string) (err error) {
	// An environment file saved on Windows, or a secret made with echo, leaves a line end.
	text = strings.TrimRight(text, "\r\n")
	word := strings.TrimSpace(text)
	switch into := field.Addr().Interface().(type) {
	case *string:
		*into = text
	case *time.Duration:
		*into, err = events.ParseDuration(word)
	case **time.Duration:
		*into = new(time.Duration)
		**into, err = events.ParseDuration(word)
	case *int:
		if *into, err = strconv.Atoi(strings.ReplaceAll(word, "_", "")); err != nil {
			err = fmt.Errorf("%.40q is not a whole number", word)
		}
	case *Bytes:
		*into, err = parseBytes(word)
	case *float64:
		if *into, err = strconv.ParseFloat(word, 64); err != nil {
			err = fmt.Errorf("%.40q is not a number, such as 0.25", word)
		}
	case *bool:
		*into, err = parseBool(word)
	case *Negated:
		var on bool
		on, err = parseBool(word)
		*into = Negated(!on)
	case *Switch:
		*into, err = parseSwitch(word)
	case *[]Bucket:
		*into, err = selectBuckets(*into, word)
	default:
		panic("config: no reader for a setting of type " + field.Type().String())
	}
	return err
}

// decimalComma finds a comma that does not set off thousands.
// Sizes are read without their commas, so 1,5GB would be 15GB.
var decimalComma = regexp.MustCompile(`,(\d{0,2}(\D|$)|\d{4})`)

func parseBytes(word string) (Bytes, error) {
	if decimalComma.MatchString(word) {
		return 0, fmt.Errorf("%.40q is not a size; write a fraction with a point, such as 1.5GiB", word)
	}
	size, err := humanize.ParseBytes(strings.ReplaceAll(word, "_", ""))
	if err != nil || size > math.MaxInt64 {
		return 0, fmt.Errorf("%.40q is not a size, such as 500MB or 10GiB", word)
	}
	return Bytes(size), nil
}

func parseBool(word string) (bool, error) {
	switch strings.ToLower(word) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false", word)
}

func parseSwitch(word string) (Switch, error) {
	if word == "" {
		return Auto, nil
	}
	on, err := parseBool(word)
	return Switch(strconv.FormatBool(on)), err
}

// selectBuckets returns the buckets in a list of names. One that the file
// describes keeps its settings, because losing its reference queries would lose data.
func selectBuckets(described []Bucket, list string) ([]Bucket, error) {
	var buckets []Bucket
	for name := range strings.SplitSeq(list, ",") {
		bucket := DefaultBucket(strings.TrimSpace(name))
		if bucket.Name == "" {
			return nil, errors.New("a name is empty; write names between commas, such as media,avatars")
		}
		for _, b := range described {
			if b.Name == bucket.Name {
				bucket = b
			}
		}
		buckets = append(buckets, bucket)
	}
	return buckets, nil
}
