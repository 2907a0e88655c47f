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

// The masks for all of a field and for none of it.
var (
	Keep = &Mask{}
	Skip = &Mask{}
)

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
		number, start, end := firstField(message)
		if end < 0 {
			return nil, protowire.ParseError(end)
		}
		field := message[:end]
		message = message[end:]

		inner := m.of(number)
		isNumber, isEmpty := start == 0, start == end
		switch {
		case inner == Skip, isEmpty && m.exclusive:
		case inner == Keep, isNumber:
			kept = append(kept, field...)
		case inner.wanted != nil && !inner.wanted(field[start:]):
		case inner.keepsEveryField():
			kept = append(kept, field...)
		default:
			var err error
			kept, err = inner.applyAsField(kept, number, field[start:])
			if err != nil {
				return nil, err
			}
		}
	}
	return kept, nil
}

func (m *Mask) keepsEveryField() bool { return len(m.fields) == 0 && !m.exclusive }

// lengthWidth is the room for a message's length. That is not known until
// the message is written, so it gets a varint that is padded to a fixed width.
const lengthWidth = 5

// applyAsField appends a field of that number, whose value is what the mask keeps of a message.
func (m *Mask) applyAsField(kept []byte, number protowire.Number, message []byte) ([]byte, error) {
	fieldStart := len(kept)
	kept = protowire.AppendTag(kept, number, protowire.BytesType)
	kept = append(kept, make([]byte, lengthWidth)...)
	valueStart := len(kept)
	kept, err := m.Apply(kept, message)
	if err != nil {
		return nil, err
	}
	length := len(kept) - valueStart
	if length == 0 && m.exclusive {
		return kept[:fieldStart], nil
	}
	// A varint has seven bits in each byte, and the eighth is set in all bytes but the last.
	for i := range lengthWidth {
		kept[valueStart-lengthWidth+i] = byte(length>>(7*i)) | 0x80
	}
	kept[valueStart-1] &^= 0x80
	return kept, nil
}

// firstField finds a message's first field. start is that of its text or message, or 0 for a number. A negative end is an error.
func firstField(message []byte) (number protowire.Number, start, end int) {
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
	field, start := find(message, number)
	if start == 0 {
		return nil
	}
	return field[start:]
}

// IsTrue reports whether a message has a boolean of that number, which is true.
func IsTrue(message []byte, number protowire.Number) bool {
	field, start := find(message, number)
	return len(field) > 0 && start == 0 && field[len(field)-1] == 1
}

// HasOnly reports whether a message has a field of that number, and no other.
func HasOnly(message []byte, number protowire.Number) bool {
	found, _, end := firstField(message)
	return found == number && end == len(message)
}

// find returns the first field of a number, or nil. start is as for firstField.
func find(message []byte, number protowire.Number) (field []byte, start int) {
	for len(message) > 0 {
		found, start, end := firstField(message)
		if end < 0 {
			break
		}
		if found == number {
			return message[:end], start
		}
		message = message[end:]
	}
	return nil, 0
}
