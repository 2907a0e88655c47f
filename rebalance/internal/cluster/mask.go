package cluster

import "google.golang.org/protobuf/encoding/protowire"

// mask says what to keep of a protobuf message. Decoding only what the records need
// takes a fraction of the time and leaves little garbage.
type mask struct {
	fields fields
	// exclusive skips the fields that are not named, and every text or message that is then empty.
	exclusive bool
	// wanted, unless nil, says whether to keep anything of a message.
	wanted func(message []byte) bool
}

// fields has, by number, keep, skip, or the mask for a message.
type fields []*mask

var keep, skip = &mask{}, &mask{}

// except returns a mask that keeps the fields that are not named, and only one that skips them.
func except(f fields) *mask { return &mask{fields: f} }
func only(f fields) *mask   { return &mask{fields: f, exclusive: true} }

// where returns the mask for only some of the entries of a list or map.
func (m mask) where(wanted func(message []byte) bool) *mask {
	m.wanted = wanted
	return &m
}

func (m *mask) of(number protowire.Number) *mask {
	switch {
	case int(number) < len(m.fields) && m.fields[number] != nil:
		return m.fields[number]
	case m.exclusive:
		return skip
	default:
		return keep
	}
}

// apply appends what the mask keeps of a message.
func (m *mask) apply(kept, message []byte) ([]byte, error) {
	for len(message) > 0 {
		number, start, end := firstField(message)
		if end < 0 {
			return nil, protowire.ParseError(end)
		}
		field, inner := message[:end], m.of(number)
		message = message[end:]
		switch {
		case inner == skip, start == end && m.exclusive:
			continue
		case inner == keep, start == 0:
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
		if kept, err = inner.apply(kept, field[start:]); err != nil {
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

// valueOf returns the text or message that has a number, or nil.
func valueOf(message []byte, number protowire.Number) []byte {
	for len(message) > 0 {
		found, start, end := firstField(message)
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
