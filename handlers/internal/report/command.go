package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// Step is something that an operator can do next.
type Step struct {
	// Text says what the command is for. It holds no markup.
	Text    string  `json:"text"`
	Command Command `json:"command"`
}

// Equal reports whether two steps say the same.
func (s Step) Equal(o Step) bool { return s.Text == o.Text && s.Command.String() == o.Command.String() }

// Command is one run of reaper. In JSON it also has the line that String gives.
type Command struct {
	Args []string `json:"args"`
	// Input is its standard input, if it reads any.
	Input string `json:"input,omitempty"`
}

func reaper(args ...string) Command { return Command{Args: args} }

// publishing is the command that publishes an event.
func publishing(e events.Event) (Command, error) {
	body, err := json.Marshal(e)
	return Command{Args: []string{"publish", e.Subject()}, Input: string(body)}, err
}

// about adds the flags that select an item. An upload or a transcode is reached through its tenant alone.
func (c Command) about(ref store.Ref) Command {
	c = c.with("--tenant", ref.Tenant)
	switch ref.Kind {
	case store.File:
		return c.with("--file", ref.Name)
	case store.Project:
		return c.with("--project", ref.Name)
	case store.Object:
		bucket, key, _ := strings.Cut(ref.Name, "/")
		return c.with("--bucket", bucket, "--key", key)
	default:
		return c
	}
}

func (c Command) with(args ...string) Command {
	c.Args = slices.Concat(c.Args, args)
	return c
}

// String is one printable line for a shell.
func (c Command) String() string {
	words := []string{"reaper"}
	for _, arg := range c.Args {
		words = append(words, quote(arg))
	}
	line := strings.Join(words, " ")
	if c.Input == "" {
		return line
	}
	return "printf %s " + quote(c.Input) + " | " + line
}

// MarshalJSON adds the field "line".
func (c Command) MarshalJSON() ([]byte, error) {
	type fields Command
	return json.Marshal(struct {
		fields
		Line string `json:"line"`
	}{fields(c), c.String()})
}

// quote makes a text one word for a shell. What a terminal would not print is spelt out as bytes.
func quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@+,"
	unprintable := func(r rune) bool { return !strconv.IsPrint(r) || r == '\uFFFD' }
	switch {
	case word != "" && strings.Trim(word, plain) == "":
		return word
	case !strings.ContainsFunc(word, unprintable):
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var spelt strings.Builder
	for _, b := range []byte(word) {
		if strings.IndexByte(plain, b) >= 0 {
			spelt.WriteByte(b)
		} else {
			fmt.Fprintf(&spelt, `\%03o`, b)
		}
	}
	return "$'" + spelt.String() + "'"
}
