package events

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
)

// Decoded is a message that [Decode] accepted.
type Decoded struct {
	Event Event
	// Unknown lists the fields that were ignored, as one may be a misspelt grace.
	// It has at most 16 names of 64 bytes, with control characters escaped. An
	// artifact's field reads "derivatives[].name".
	Unknown []string
	// Traceparent is the sender's W3C trace context, if it is well-formed.
	Traceparent string
}

// Decode reads a message, as plain JSON or as a CloudEvent in structured or
// binary mode, and applies [Validate]. The subject is without any prefix, and
// the header may be nil. Times come back in UTC. Its error is a [*FieldError].
func Decode(subject string, header nats.Header, body []byte) (Decoded, error) {
	e, ok := blanks[subject]
	if !ok {
		return Decoded{}, refuse("subject", "%s is not an event; the events are %v", quote(subject), Subjects())
	}
	msg, refusal := openMessage(header, body)
	if refusal != nil {
		return Decoded{}, refusal
	}
	r := reader{fields: msg.data, message: msg}
	e = e.visit(&r)
	if r.err != nil {
		return Decoded{}, r.err
	}
	if err := Validate(e); err != nil {
		return Decoded{}, err
	}
	r.noteUnknown("", msg.data)
	return Decoded{Event: e, Unknown: r.unknown, Traceparent: msg.traceparent()}, nil
}

// reader fills in an event's fields. It checks only their types; the rules are
// the validator's.
type reader struct {
	firstError
	fields  object
	message message
	unknown []string
}

func read[T any](r *reader, name string, into *T, parse func(jsontext.Value) (T, error)) {
	if v := r.fields.take(name); v != nil && r.err == nil {
		var err error
		*into, err = parse(v)
		r.check(name, err)
	}
}

func (r *reader) meta(m *Meta) {
	read(r, "id", &m.ID, parseID)
	read(r, "tenant_id", &m.TenantID, parseID)
	read(r, "time", &m.Time, parseTimeValue)
	r.fail(r.message.complete(m))
}

func (r *reader) id(name string, value *string, _ presence)  { read(r, name, value, parseID) }
func (r *reader) bucket(value *string)                       { read(r, "bucket", value, parseString) }
func (r *reader) key(name string, value *string, _ presence) { read(r, name, value, parseString) }
func (r *reader) text(name string, value *string, _ int)     { read(r, name, value, parseString) }
func (r *reader) instant(name string, value *time.Time)      { read(r, name, value, parseTimeValue) }
func (r *reader) duration(name string, value **Duration)     { read(r, name, value, parseDurationValue) }
func (r *reader) size(name string, value **int64)            { read(r, name, value, parseSize) }
func (r *reader) flag(name string, value *bool)              { read(r, name, value, parseFlag) }

func (r *reader) requiredSize(name string, value *int64) {
	var given *int64
	if r.size(name, &given); given == nil {
		r.fail(missing(name))
		return
	}
	*value = *given
}

func (r *reader) artifacts(name string, value *[]Artifact, _ presence, _ owners) {
	list := r.fields.take(name)
	if list == nil || r.err != nil {
		return
	}
	if list.Kind() != jsontext.KindBeginArray {
		r.check(name, wrongType(list.Kind(), `a list such as [{"key": "..."}, {"prefix": "..."}]`))
		return
	}
	// The whole body has been checked for repeats already.
	s := newScanner(list, jsontext.AllowDuplicateNames(true))
	_, err := s.ReadToken()
	r.check(name, err)

	*value = []Artifact{}
	var item reader
	for i := 0; s.PeekKind() != jsontext.KindEndArray; i++ {
		if i == maxArtifacts {
			r.fail(tooManyArtifacts(name))
			return
		}
		var a Artifact
		item.fields, err = s.object(item.fields[:0])
		item.check("", err)
		read(&item, "bucket", &a.Bucket, parseString)
		read(&item, "key", &a.Key, parseString)
		read(&item, "prefix", &a.Prefix, parseString)
		if item.err != nil {
			r.fail(item.err.inside(name, i))
			return
		}
		r.noteUnknown(name+"[].", item.fields)
		*value = append(*value, a)
	}
}

func (r *reader) noteUnknown(path string, o object) {
	for _, m := range o {
		if m.taken || len(r.unknown) == maxUnknownNames {
			continue
		}
		if name := printable(path+m.name, maxUnknownNameBytes); !slices.Contains(r.unknown, name) {
			r.unknown = append(r.unknown, name)
		}
	}
}
