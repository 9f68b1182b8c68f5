package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileBytes = 1 << 20

func (l *loader) readFile(path, namedBy string) {
	root, err := parseFile(path)
	if err != nil {
		l.problems = append(l.problems, fmt.Errorf("configuration file %q (from %s): %w", path, namedBy, err))
	} else if root != nil {
		file{l, path}.section("", reflect.ValueOf(&l.cfg).Elem(), root)
	}
}

// parseFile returns the file's one document, or nil if it has none.
func parseFile(path string) (*yaml.Node, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, errors.New("it is larger than the limit of 1 MiB")
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && strings.Contains(err.Error(), "unknown anchor"):
			// The parser would quote the value, which may be a password.
			return nil, errors.New("a value starts with * but names no YAML anchor; put it in quotes")
		case err != nil:
			return nil, fmt.Errorf("%w (it must be YAML in UTF-8, indented with spaces, "+
				"and with no tab or no-break space in their place)", err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("a second YAML document starts at line %d; keep all settings in one", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// file walks a YAML document and Config side by side.
type file struct {
	*loader
	path string
}

func (f file) at(node *yaml.Node) string { return fmt.Sprintf("%s line %d", f.path, node.Line) }

func (f file) fail(key string, node *yaml.Node, cause string) {
	if key == "" {
		f.problems = append(f.problems, fmt.Errorf("%s: %s", f.at(node), cause))
		return
	}
	f.sources[key] = f.at(node)
	f.refuse(key, cause)
}

func (f file) value(key string, into reflect.Value, node *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch {
	case into.Kind() == reflect.Struct:
		f.section(key, into, node)
	case into.Kind() == reflect.Slice:
		f.list(key, into, node)
	case node.Kind != yaml.ScalarNode:
		f.fail(key, node, "expected one value; put it in quotes if it starts with { or [")
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		f.fail(key, node, "a value that starts with ! must be in quotes")
	case isNull(node):
		// Reading it as "" would turn a forgotten namespace into the whole bucket.
		f.fail(key, node, `has no value; give one, write "" for empty text, or remove the line`)
	default:
		f.set(key, into, node.Value, f.at(node))
	}
}

func (f file) section(path string, into reflect.Value, node *yaml.Node) {
	if isNull(node) {
		return
	}
	fields := map[string]reflect.Value{}
	for field, value := range into.Fields() {
		fields[field.Tag.Get("key")] = value
	}
	known := slices.Sorted(maps.Keys(fields))
	if node.Kind != yaml.MappingNode {
		f.fail(path, node,
			`expected "key: value" pairs, with a plain space after the colon; the keys are `+strings.Join(known, ", "))
		return
	}
	// Decoding resolves merge keys and refuses a repeated one.
	var entries map[string]yaml.Node
	if err := node.Decode(&entries); err != nil {
		f.fail(path, node, strings.Join(strings.Fields(err.Error()), " "))
		return
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[name]
		if field, ok := fields[name]; ok {
			f.value(join(path, name), field, &entry)
		} else {
			f.unknown(path, name, keyNode(node, name), known)
		}
	}
}

func (f file) list(key string, into reflect.Value, node *yaml.Node) {
	if isNull(node) {
		return
	}
	if node.Kind != yaml.SequenceNode {
		f.fail(key, node, `expected a list, each entry on a line that starts with "- "`)
		return
	}
	into.Grow(len(node.Content))
	into.SetLen(len(node.Content))
	for i, entry := range node.Content {
		at := fmt.Sprintf("%s[%d]", key, i)
		f.sources[at] = f.at(entry)
		if bucket, ok := into.Index(i).Addr().Interface().(*Bucket); ok {
			*bucket = DefaultBucket("")
		}
		f.value(at, into.Index(i), entry)
	}
}

func (f file) unknown(path, name string, node *yaml.Node, siblings []string) {
	// In {password:secret}, with no space, the secret is part of the key.
	if end := strings.IndexAny(name, ":= "); end >= 0 {
		f.fail(join(path, name[:end]), node, "unknown key; write a colon and a space between a key and its value")
		return
	}
	name = fmt.Sprintf("%.64s", name)
	meant, distance := nearest(strings.ToLower(name), siblings)
	meant = join(path, meant)
	if s, ok := withoutSection(name); ok && distance > 2 {
		meant = s.Key
	}
	f.fail(join(path, name), node, "unknown key; the nearest known one is "+meant)
}

// keyNode finds a key's own node, or the mapping's if the key was merged into it.
func keyNode(mapping *yaml.Node, name string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			return pair[0]
		}
	}
	return mapping
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }
