package events

import "time"

const (
	// DefaultTenant is the tenant of an event that names none.
	DefaultTenant = "default"
	// AllTenants stands for every tenant. Only snapshot events and [DeletionsUndone] may use it.
	AllTenants = "*"
)

// Event is one of the event structs of this package, held as a value.
// json.Marshal gives its wire form.
type Event interface {
	// Subject returns the event's name, without any prefix.
	Subject() string
	// Metadata returns the fields that every event has.
	Metadata() Meta

	// visit shows v each field of a copy of the event, and returns the copy
	// with whatever v changed.
	visit(v visitor) Event
}

// Meta holds the fields that every event has.
type Meta struct {
	// ID tells a repeat of an event from a new one with the same data.
	ID string `json:"id,omitzero"`
	// TenantID may be empty where no bucket's namespace uses {tenant}.
	TenantID string `json:"tenant_id,omitzero"`
	// Time orders events. It defaults to the time at which JetStream stored
	// the message, and never counts as later than that.
	Time time.Time `json:"time,omitzero"`
}

// Metadata returns m.
func (m Meta) Metadata() Meta { return m }

// Artifact names one object by Key, or a whole folder by Prefix, never both.
type Artifact struct {
	// Bucket defaults to the event's bucket.
	Bucket string `json:"bucket,omitzero"`
	Key    string `json:"key,omitzero"`
	Prefix string `json:"prefix,omitzero"`
}

// visitor is one pass over an event: decoding it, validating it or resolving
// it. Each event lists its fields once, in its visit method, so that no pass
// can miss a field that another knows.
type visitor interface {
	meta(m *Meta)
	id(name string, value *string, p presence)
	bucket(value *string)
	key(name string, value *string, p presence)
	text(name string, value *string, limit int)
	instant(name string, value *time.Time)
	duration(name string, value **Duration)
	size(name string, value **int64)
	requiredSize(name string, value *int64)
	flag(name string, value *bool)
	// artifacts also receives the names of which a prefix must contain one.
	artifacts(name string, value *[]Artifact, p presence, owners owners)
}

type presence bool

const (
	required presence = true
	optional presence = false
)

// owners are the names that tie a prefix to the event that gives it.
type owners struct{ fileID, attemptID, key, stated string }

// passOver is embedded by a visitor that cares about only some fields.
type passOver struct{}

func (passOver) id(string, *string, presence)                    {}
func (passOver) bucket(*string)                                  {}
func (passOver) key(string, *string, presence)                   {}
func (passOver) text(string, *string, int)                       {}
func (passOver) instant(string, *time.Time)                      {}
func (passOver) duration(string, **Duration)                     {}
func (passOver) size(string, **int64)                            {}
func (passOver) requiredSize(string, *int64)                     {}
func (passOver) flag(string, *bool)                              {}
func (passOver) artifacts(string, *[]Artifact, presence, owners) {}
