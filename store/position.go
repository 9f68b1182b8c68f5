package store

import "time"

// Position is a point on the way that events take: through the outbox, then
// through the streams. It covers every event that was committed or stored
// before At. Its JSON is a stored format: fields may be added, never renamed.
type Position struct {
	// At is the database's clock. It is zero until the position is taken.
	At time.Time `json:"at,omitzero"`
	// Outbox is the newest event that the outbox held, or zero.
	Outbox int64 `json:"outbox,omitempty"`
	// Streams has each stream's last sequence. It is nil until the outbox has
	// handed on everything up to Outbox.
	Streams map[string]uint64 `json:"streams,omitempty"`
}
