package boltcheck

import (
	"encoding/binary"
	"io"
	"math"
)

const (
	magic      = 0xED0CDAED
	noFreelist = math.MaxUint64
	// bucketFlag marks an element of a leaf whose value is a bucket.
	bucketFlag = 0x01
)

type pageKind uint16

const (
	branchPage   pageKind = 0x01
	leafPage     pageKind = 0x02
	metaPage     pageKind = 0x04
	freelistPage pageKind = 0x10
)

// pageHeader begins every page.
type pageHeader struct {
	ID   uint64
	Kind pageKind
	// Count is the number of elements or free pages that follow.
	Count uint16
	// Overflow is the number of further pages that this one spans.
	Overflow uint32
}

type meta struct {
	Header                          pageHeader
	Magic, Version, PageSize, Flags uint32
	Root                            bucketRoot
	Freelist                        uint64
	// Pages is the number of pages that are in use or free.
	Pages                 uint64
	Transaction, Checksum uint64
}

// bucketRoot begins the value of a bucket.
type bucketRoot struct{ Page, Sequence uint64 }

// In both kinds of element, Offset leads from the element to its key. A leaf's value follows its key.
type (
	branchElement struct {
		Offset, KeySize uint32
		Child           uint64
	}
	leafElement struct{ Flags, Offset, KeySize, ValueSize uint32 }
)

// entry is what an element of either kind stands for.
type entry struct {
	key, value []byte
	isBucket   bool
	isBranch   bool
	child      uint64
}

// entriesOf returns the entries of a branch or a leaf, or an error if one lies outside the page.
func entriesOf(page []byte) ([]entry, error) {
	header, rest, err := decode[pageHeader](page)
	if err != nil {
		return nil, err
	}
	var next func([]byte) (entry, []byte, error)
	switch {
	case header.Kind == leafPage:
		next = nextLeafEntry
	case header.Kind == branchPage && header.Count > 0:
		next = nextBranchEntry
	default:
		return nil, errMalformed
	}
	entries := make([]entry, header.Count)
	for i := range entries {
		entries[i], rest, err = next(rest)
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func nextBranchEntry(data []byte) (e entry, rest []byte, err error) {
	element, rest, err := decode[branchElement](data)
	keyEnd := uint64(element.Offset) + uint64(element.KeySize)
	if err != nil || keyEnd > uint64(len(data)) {
		return entry{}, nil, errMalformed
	}
	return entry{key: data[element.Offset:keyEnd], isBranch: true, child: element.Child}, rest, nil
}

func nextLeafEntry(data []byte) (e entry, rest []byte, err error) {
	element, rest, err := decode[leafElement](data)
	keyEnd := uint64(element.Offset) + uint64(element.KeySize)
	valueEnd := keyEnd + uint64(element.ValueSize)
	if err != nil || valueEnd > uint64(len(data)) {
		return entry{}, nil, errMalformed
	}
	return entry{key: data[element.Offset:keyEnd], value: data[keyEnd:valueEnd], isBucket: element.Flags&bucketFlag != 0}, rest, nil
}

// decode returns the value with which data begins, and what follows it.
func decode[T any](data []byte) (value T, rest []byte, err error) {
	size, err := binary.Decode(data, binary.NativeEndian, &value)
	if err != nil {
		return value, nil, errMalformed
	}
	return value, data[size:], nil
}

func readAt[T any](file io.ReaderAt, offset int64) (T, error) {
	var value T
	err := binary.Read(io.NewSectionReader(file, offset, int64(binary.Size(value))), binary.NativeEndian, &value)
	return value, err
}
