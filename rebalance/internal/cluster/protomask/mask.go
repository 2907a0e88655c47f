// Package protomask cuts fields out of an encoded protobuf message. Decoding only what is
// needed takes a fraction of the time and leaves little garbage.
package protomask

import "google.golang.org/protobuf/encoding/protowire"

// Mask says what to keep of a protobuf message.
type Mask struct {
	fields Fields
	// exclusive skips the fields that are not named, and every text or message that is then empty.
	exclusive bool
	// wanted, unless nil, says whether to keep anything of a message.
	wanted func(message []byte) bool
}

// Fields has, by number, Keep, Skip, or the mask for a message.
type Fields []*Mask

// Keep and Skip are the masks for all of a field and for none of it.
var Keep, Skip = &Mask{}, &Mask{}

// Except returns a mask that keeps the fields that are not named.
func Except(f Fields) *Mask { return &Mask{fields: f} }

// Only returns a mask that skips the fields that are not named.
func Only(f Fields) *Mask { return &Mask{fields: f, exclusive: true} }

// Where returns the mask for only some of the entries of a list or map.
func (m Mask) Where(wanted func(message []byte) bool) *Mask {
	m.wanted = wanted
	return &m
}

func (m *Mask) of(number protowire.Number) *Mask {
	switch {
	case int(number) < len(m.fields) && m.fields[number] != nil:
		return m.fields[number]
	case m.exclusive:
		return Skip
	default:
		return Keep
	}
}

// Apply appends what the mask keeps of a message.
func (m *Mask) Apply(kept, message []byte) ([]byte, error) {
	for len(message) > 0 {
		number, start, end := FirstField(message)
		if end < 0 {
			return nil, protowire.ParseError(end)
		}
		field, inner := message[:end], m.of(number)
		message = message[end:]
		switch {
		case inner == Skip, start == end && m.exclusive:
			continue
		case inner == Keep, start == 0:
			kept = append(kept, field...)
			continue
		case inner.wanted != nil && !inner.wanted(field[start:]):
			continue
		}
		// The length is not known yet, so it gets a varint of fixed width.
		const width = 5
		before := len(kept)
		kept = append(protowire.AppendTag(kept, number, protowire.BytesType), make([]byte, width)...)
		value := len(kept)
		var err error
		if kept, err = inner.Apply(kept, field[start:]); err != nil {
			return nil, err
		}
		if len(kept) == value && inner.exclusive {
			kept = kept[:before]
			continue
		}
		for i := range width {
			kept[value-width+i] = byte((len(kept)-value)>>(7*i)) | 0x80
		}
		kept[value-1] &^= 0x80
	}
	return kept, nil
}

// FirstField finds a message's first field. start is that of its text or message, or 0 for a number. A negative end is an error.
func FirstField(message []byte) (number protowire.Number, start, end int) {
	// Most are short texts with a small number.
	if len(message) > 1 && message[0]&0x87 == byte(protowire.BytesType) && message[1] < 0x80 && int(message[1])+2 <= len(message) {
		return protowire.Number(message[0] >> 3), 2, int(message[1]) + 2
	}
	number, wireType, tag := protowire.ConsumeTag(message)
	if tag < 0 {
		return 0, 0, tag
	}
	var size int
	if wireType == protowire.BytesType {
		var value []byte
		value, size = protowire.ConsumeBytes(message[tag:])
		start = tag + size - len(value)
	} else {
		size = protowire.ConsumeFieldValue(number, wireType, message[tag:])
	}
	if size < 0 {
		return 0, 0, size
	}
	return number, start, tag + size
}

// ValueOf returns the text or message that has a number, or nil.
func ValueOf(message []byte, number protowire.Number) []byte {
	for len(message) > 0 {
		found, start, end := FirstField(message)
		if end < 0 {
			break
		}
		if found == number && start > 0 {
			return message[start:end]
		}
		message = message[end:]
	}
	return nil
}
