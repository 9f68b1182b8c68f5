package config

import (
	"bytes"
	"os"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Save writes a file that Load reads back as c. It holds secrets, so only its owner may read it.
func (c Config) Save(path string) error {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(toNode(reflect.ValueOf(c))); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o600)
}

func toNode(v reflect.Value) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch v.Kind() {
	case reflect.Struct:
		node.Kind = yaml.MappingNode
		for field, value := range v.Fields() {
			// A pointer is a setting that may be absent.
			value = reflect.Indirect(value)
			if value.IsValid() {
				node.Content = append(node.Content, toNode(reflect.ValueOf(field.Tag.Get("key"))), toNode(value))
			}
		}
	case reflect.Slice:
		node.Kind = yaml.SequenceNode
		for _, entry := range v.Seq2() {
			node.Content = append(node.Content, toNode(entry))
		}
	case reflect.String:
		node.SetString(v.String())
	default:
		node.Value = format(v)
	}
	return node
}
