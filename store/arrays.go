package store

import (
	"encoding/binary"
	"time"
)

// sqlType is a type of Postgres, with the number by which an array names its elements' type.
type sqlType struct {
	name string
	oid  uint32
}

var (
	sqlBoolean = sqlType{"boolean", 16}
	sqlBytea   = sqlType{"bytea", 17}
	sqlBigint  = sqlType{"bigint", 20}
	sqlText    = sqlType{"text", 25}
	sqlJSON    = sqlType{"json", 114}
	sqlTime    = sqlType{"timestamptz", 1184}
	sqlJSONB   = sqlType{"jsonb", 3802}
)

// array builds a parameter in Postgres's binary format, which neither side has to quote or parse.
// The driver sends a []byte as binary, because connections have binary_parameters.
type array struct {
	bytes []byte
	err   error
}

// begin appends the header of an array of so many elements.
func (a *array) begin(of sqlType, length int) {
	const dimensions, flags, firstIndex = 1, 0, 1
	for _, word := range [...]uint32{dimensions, flags, of.oid, uint32(length), firstIndex} {
		a.bytes = binary.BigEndian.AppendUint32(a.bytes, word)
	}
}

func (a *array) null() { a.bytes = append(a.bytes, 0xff, 0xff, 0xff, 0xff) }

// element appends one whose length is known only once write has appended it.
func (a *array) element(write func()) {
	a.null()
	start := len(a.bytes)
	write()
	binary.BigEndian.PutUint32(a.bytes[start-4:], uint32(len(a.bytes)-start))
}

// Write appends to the element in hand.
func (a *array) Write(part []byte) (int, error) {
	a.bytes = append(a.bytes, part...)
	return len(part), nil
}

func (a *array) text(value string) {
	a.bytes = binary.BigEndian.AppendUint32(a.bytes, uint32(len(value)))
	a.bytes = append(a.bytes, value...)
}

func (a *array) number(value int64) {
	a.bytes = binary.BigEndian.AppendUint32(a.bytes, 8)
	a.bytes = binary.BigEndian.AppendUint64(a.bytes, uint64(value))
}

func (a *array) flag(value bool) {
	if value {
		a.text("\x01")
	} else {
		a.text("\x00")
	}
}

// postgresEpoch is the start of the year 2000, in Unix microseconds.
const postgresEpoch = 946_684_800_000_000

// time appends the zero time as NULL.
func (a *array) time(value time.Time) {
	if value.IsZero() {
		a.null()
	} else {
		a.number(value.Round(time.Microsecond).UnixMicro() - postgresEpoch)
	}
}

// bigints is a parameter of type bigint[].
func bigints(values []int64) []byte {
	a := array{bytes: make([]byte, 0, 20+12*len(values))}
	a.begin(sqlBigint, len(values))
	for _, value := range values {
		a.number(value)
	}
	return a.bytes
}
