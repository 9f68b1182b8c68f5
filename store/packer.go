package store

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"
)

var errDamaged = errors.New("the packed record is damaged")

// packer reads or writes the packed form. One function lists a type's fields for both directions.
//
// A struct is its fields that are not zero, each after a byte with its number, and then a zero byte.
// Numbers are varints. A text that has occurred before is its index among the texts so far, and any
// other leaves out the start that it shares with the text before.
type packer struct {
	reading bool
	// bytes is what has been written, or what is left to read.
	bytes []byte
	// texts are those that have occurred, besides commonTexts.
	texts []string
	// seconds is the Unix time of the latest time.
	seconds int64
	// field is the number of the latest field of the struct in hand.
	field byte
	err   error
}

// fail ends the reading, so that every later field seems absent.
func (p *packer) fail() { p.err, p.bytes = errDamaged, nil }

// has moves on to the next field, and reports whether its value follows.
func (p *packer) has(isSet bool) bool {
	p.field++
	if !p.reading {
		if isSet {
			p.bytes = append(p.bytes, p.field)
		}
		return isSet
	}
	if len(p.bytes) == 0 || p.bytes[0] != p.field {
		return false
	}
	p.bytes = p.bytes[1:]
	return true
}

// end closes a struct. Reading fails on a field that this program does not know.
func (p *packer) end() {
	if p.varint(0) != 0 {
		p.fail()
	}
}

// varint writes its argument or reads a number, and returns the one or the other.
func (p *packer) varint(n int64) int64 {
	if !p.reading {
		p.bytes = binary.AppendVarint(p.bytes, n)
		return n
	}
	n, size := binary.Varint(p.bytes)
	if size <= 0 {
		p.fail()
		return 0
	}
	p.bytes = p.bytes[size:]
	return n
}

// length is varint for a count of things that each take at least a byte.
func (p *packer) length(n int) int {
	read := p.varint(int64(n))
	if p.reading && (read < 0 || read > int64(len(p.bytes))) {
		p.fail()
		return 0
	}
	return int(read)
}

func (p *packer) flag(value *bool) {
	if p.has(*value) && p.reading {
		*value = true
	}
}

func packNumber[N ~int | ~int64](p *packer, value *N) {
	if !p.has(*value != 0) {
		return
	}
	if n := p.varint(int64(*value)); p.reading {
		*value = N(n)
	}
}

// packOptional tells a number that is zero from one that is absent.
func packOptional[N ~int64](p *packer, value **N) {
	if !p.has(*value != nil) {
		return
	}
	if p.reading {
		*value = new(N(p.varint(0)))
	} else {
		p.varint(int64(**value))
	}
}

// duration leaves out the nanoseconds of whole seconds.
func (p *packer) duration(value *time.Duration) {
	if !p.has(*value != 0) {
		return
	}
	seconds := p.varint(int64(*value / time.Second))
	nanoseconds := p.varint(int64(*value % time.Second))
	if p.reading {
		*value = time.Duration(seconds)*time.Second + time.Duration(nanoseconds)
	}
}

// time counts its seconds from the time before. It keeps the nanoseconds, and reads as UTC.
func (p *packer) time(value *time.Time) {
	if !p.has(!value.IsZero()) {
		return
	}
	p.seconds += p.varint(value.Unix() - p.seconds)
	nanoseconds := p.varint(int64(value.Nanosecond()))
	if p.reading {
		*value = time.Unix(p.seconds, nanoseconds).UTC()
	}
}

func (p *packer) text(value *string) {
	switch {
	case !p.has(*value != ""):
	case p.reading:
		*value = p.readText()
	default:
		p.writeText(*value)
	}
}

// writeText begins with a negative number for an index, and else with the length of the shared start.
func (p *packer) writeText(text string) {
	if i := slices.Index(commonTexts[:], text); i >= 0 {
		p.varint(int64(^i))
		return
	}
	if i := slices.Index(p.texts, text); i >= 0 {
		p.varint(int64(^(len(commonTexts) + i)))
		return
	}
	previous, shared := p.lastText(), 0
	for shared < min(len(text), len(previous)) && text[shared] == previous[shared] {
		shared++
	}
	p.varint(int64(shared))
	p.length(len(text) - shared)
	p.bytes = append(p.bytes, text[shared:]...)
	p.texts = append(p.texts, text)
}

func (p *packer) readText() string {
	n := p.varint(0)
	switch index := ^n; {
	case n > int64(len(p.lastText())) || index >= int64(len(commonTexts)+len(p.texts)):
		p.fail()
		return ""
	case index >= int64(len(commonTexts)):
		return p.texts[int(index)-len(commonTexts)]
	case index >= 0:
		return commonTexts[index]
	}
	length := p.length(0)
	text := p.lastText()[:n] + string(p.bytes[:length])
	p.bytes = p.bytes[length:]
	p.texts = append(p.texts, text)
	return text
}

func (p *packer) lastText() string {
	if len(p.texts) == 0 {
		return ""
	}
	return p.texts[len(p.texts)-1]
}

// packList packs each element as a struct with the given fields.
func packList[T any](p *packer, list *[]T, fields func(*packer, *T)) {
	if !p.has(len(*list) > 0) {
		return
	}
	if length := p.length(len(*list)); p.reading {
		*list = make([]T, length)
	}
	outer := p.field
	for i := range *list {
		p.field = 0
		fields(p, &(*list)[i])
		p.end()
	}
	p.field = outer
}
