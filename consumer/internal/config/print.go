package config

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// BucketsYAML writes the section buckets, with each name and namespace and what else differs from the
// defaults. A secret is replaced by the name of a variable, and those names are returned.
func BucketsYAML(buckets []Bucket) (text string, variables []string, err error) {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, b := range buckets {
		variables = append(variables, b.hideSecrets()...)
		// No namespace is valid without its last slash, so this one differs from all.
		defaults := DefaultBucket("")
		defaults.Namespace = "always written"
		list.Content = append(list.Content, changedNode(reflect.ValueOf(b), reflect.ValueOf(defaults)))
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(map[string]*yaml.Node{"buckets": list})
	return out.String(), variables, err
}

// changedNode is toNode without the fields that equal their defaults.
func changedNode(v, defaults reflect.Value) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			standard := defaults.FieldByIndex(field.Index)
			isEmpty := value.Kind() == reflect.Slice && value.Len() == 0
			if isEmpty || reflect.DeepEqual(value.Interface(), standard.Interface()) {
				continue
			}
			changed := changedNode(reflect.Indirect(value), standard)
			// A section can differ from its default by nothing but an empty list in place of nil.
			if changed.Kind == yaml.MappingNode && len(changed.Content) == 0 {
				continue
			}
			node.Content = append(node.Content, toNode(reflect.ValueOf(field.Tag.Get("key"))), changed)
		}
	case reflect.Slice:
		node.Kind = yaml.SequenceNode
		for _, entry := range v.Seq2() {
			node.Content = append(node.Content, changedNode(entry, reflect.Zero(entry.Type())))
		}
	default:
		node = toNode(v)
		if v.Kind() == reflect.String && !plainWord.MatchString(node.Value) {
			node.Style = yaml.DoubleQuotedStyle
		}
	}
	return node
}

var (
	plainWord     = regexp.MustCompile(`^[\w./-]+$`)
	notInVariable = regexp.MustCompile(`\W`)
)

// hideSecrets points each secret's setting at a variable instead, and returns the variables.
func (b *Bucket) hideSecrets() (variables []string) {
	variable := func(setting string) string {
		name := strings.ToUpper(notInVariable.ReplaceAllString("bucket_"+b.Name+"_"+setting, "_"))
		variables = append(variables, name)
		return name
	}
	hide := func(setting string, secret, env *string) {
		if *secret != "" {
			*secret, *env = "", variable(setting)
		}
	}
	hide("s3_access_key", &b.S3.AccessKey, &b.S3.AccessKeyEnv)
	hide("s3_secret_key", &b.S3.SecretKey, &b.S3.SecretKeyEnv)
	hide("s3_session_token", &b.S3.SessionToken, &b.S3.SessionTokenEnv)
	hide("cdn_token", &b.CDN.Token, &b.CDN.TokenEnv)
	hide("cdn_secret_key", &b.CDN.SecretKey, &b.CDN.SecretKeyEnv)
	b.CDN.HeadersEnv = slices.Clone(b.CDN.HeadersEnv)
	for _, line := range b.CDN.Headers {
		name, _, _ := strings.Cut(line, ":")
		b.CDN.HeadersEnv = append(b.CDN.HeadersEnv, name+": "+variable("cdn_"+name))
	}
	b.CDN.Headers = nil
	return variables
}
