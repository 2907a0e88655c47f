// Package boltcheck checks the structure of a bbolt file without mapping it.
//
// bbolt has a checksum for its first two pages, and trusts all others. If a page is its own child, a
// cursor descends until memory runs out, and if one claims a huge size, bbolt allocates that much.
// Go cannot recover from either, so a damaged history would end respread at every start.
//
// bbolt's own Tx.Check is no way out. It follows the same pointers with no bound, and it runs in a
// goroutine of its own, in which reading past the end of a truncated file is a fatal fault.
//
// The layout is that of bbolt's file format 2, in its package internal/common.
package boltcheck

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
)

const (
	// firstDataPage follows the two meta pages.
	firstDataPage = 2
	// maxDepth is far more than any real tree has, and bounds this package's own recursion.
	maxDepth = 64
)

var errMalformed = errors.New("a page is malformed")

// HasHeader reports whether data begins as a bbolt file does, as far as it goes.
func HasHeader(data []byte) bool {
	start := struct {
		Header pageHeader
		Magic  uint32
	}{pageHeader{Kind: metaPage}, magic}
	want, _ := binary.Append(nil, binary.NativeEndian, start) // It fails only for a type with no fixed size.
	return bytes.HasPrefix(want, data[:min(len(data), len(want))])
}

// Pages checks that every page of a transaction lies within the file, holds
// what it claims to, and is used or free only once. The caller holds bbolt's lock.
func Pages(file *os.File, pageSize int, transaction uint64) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// Transactions write the two meta pages in turn.
	m, err := readAt[meta](file, int64(transaction%2)*int64(pageSize))
	if err != nil {
		return err
	}
	if pageSize < binary.Size(m) || m.Pages > uint64(info.Size())/uint64(pageSize) {
		return errors.New("the file is cut short")
	}
	w := walker{file: file, pageSize: pageSize, claimed: make([]bool, m.Pages)}
	if err := w.checkTree(m.Root.Page, 0); err != nil {
		return err
	}
	if m.Freelist == noFreelist {
		return nil
	}
	return w.checkFreelist(m.Freelist)
}

type walker struct {
	file     *os.File
	pageSize int
	// claimed has, for each page, whether something already uses it or lists it as free.
	claimed []bool
}

func (w *walker) claim(id uint64) error {
	if id < firstDataPage || id >= uint64(len(w.claimed)) || w.claimed[id] {
		return fmt.Errorf("page %d is out of range or used twice", id)
	}
	w.claimed[id] = true
	return nil
}

// read claims and returns a page with its overflow.
func (w *walker) read(id uint64) ([]byte, error) {
	offset := int64(id) * int64(w.pageSize)
	header, err := readAt[pageHeader](w.file, offset)
	if err != nil {
		return nil, fmt.Errorf("read page %d: %w", id, err)
	}
	if header.ID != id {
		return nil, fmt.Errorf("page %d was overwritten", id)
	}
	pages := 1 + uint64(header.Overflow)
	for i := range pages {
		if err := w.claim(id + i); err != nil {
			return nil, err
		}
	}
	page := make([]byte, pages*uint64(w.pageSize))
	_, err = w.file.ReadAt(page, offset)
	return page, err
}

func (w *walker) checkTree(id uint64, depth int) error {
	page, err := w.read(id)
	if err != nil {
		return err
	}
	return w.checkNode(page, depth)
}

// checkNode checks a branch or a leaf, and all that is below it.
func (w *walker) checkNode(page []byte, depth int) error {
	if depth > maxDepth {
		return errMalformed
	}
	entries, err := entriesOf(page)
	if err != nil {
		return err
	}
	var previousKey []byte
	for _, e := range entries {
		switch {
		case bytes.Compare(previousKey, e.key) >= 0:
			err = errors.New("a page's keys are out of order")
		case e.isBranch:
			err = w.checkTree(e.child, depth+1)
		case e.isBucket:
			err = w.checkBucket(e.value, depth+1)
		}
		if err != nil {
			return err
		}
		previousKey = e.key
	}
	return nil
}

func (w *walker) checkBucket(value []byte, depth int) error {
	root, rest, err := decode[bucketRoot](value)
	if err != nil {
		return err
	}
	if root.Page != 0 {
		return w.checkTree(root.Page, depth)
	}
	// A small bucket holds its only page, a leaf, in its value.
	header, _, err := decode[pageHeader](rest)
	if err != nil || header.Kind != leafPage {
		return errMalformed
	}
	return w.checkNode(rest, depth)
}

func (w *walker) checkFreelist(id uint64) error {
	page, err := w.read(id)
	if err != nil {
		return err
	}
	header, rest, err := decode[pageHeader](page)
	if err != nil || header.Kind != freelistPage {
		return errMalformed
	}
	count := uint64(header.Count)
	// A count that is too large for the header comes before the list.
	if count == math.MaxUint16 {
		count, rest, err = decode[uint64](rest)
		if err != nil {
			return err
		}
	}
	for range count {
		var free uint64
		free, rest, err = decode[uint64](rest)
		if err != nil {
			return err
		}
		if err := w.claim(free); err != nil {
			return err
		}
	}
	return nil
}
