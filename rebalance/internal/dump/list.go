package dump

import (
	"bufio"
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// mixedList is the kind of a list whose items each say what they are.
const mixedList = "List"

// header is what a document or item says that it is.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

func readHeader(text []byte) (h header) {
	_ = json.Unmarshal(text, &h, lenient) // What is not an object has no kind, and is refused for that.
	return h
}

// ofItems returns the header that the items of a typed list leave out.
func (h header) ofItems() header { return header{h.APIVersion, strings.TrimSuffix(h.Kind, mixedList)} }

func (h header) isList() bool { return strings.HasSuffix(h.Kind, mixedList) }

// list is a document whose items are being read. Its header may come after them.
type list struct {
	header
	Metadata struct {
		Continue string `json:"continue"`
	} `json:"metadata"`
	// Items is here only to refuse any that are not a list.
	Items []struct{} `json:"items"`

	// named is true once an item has said what it is.
	named bool
	held  heldItems
}

// addDocument takes a document that was read whole.
func (r *reader) addDocument(text []byte, line int) error {
	r.documents++
	if text[0] == '[' {
		return r.addWholeList(text, line)
	}
	if h := readHeader(text); h.Kind == "" && h.APIVersion != "" {
		return errorAt(line, fmt.Errorf("%w: the document has no kind", errCutShort))
	}
	return r.addItem(&list{header: header{Kind: mixedList}}, text, line)
}

func (r *reader) addItem(l *list, text []byte, line int) error {
	switch h := readHeader(text); {
	case h.isList():
		l.named = true
		return r.addWholeList(text, line)
	case h.Kind != "":
		l.named = true
		return r.enqueue(h, text, line)
	case l.Kind == "":
		return l.held.add(text, line)
	case l.Kind == mixedList:
		return errorAt(line, errNotAnObject)
	case l.isList():
		return r.enqueue(l.ofItems(), text, line)
	}
	return nil
}

// addWholeList takes a list that could not be streamed: one within another, or in YAML's flow style.
func (r *reader) addWholeList(text []byte, line int) error {
	const maxListDepth = 8
	r.depth++
	defer func() { r.depth-- }()
	if r.depth > maxListDepth {
		return errorAt(line, fmt.Errorf("lists are nested deeper than %d levels", maxListDepth))
	}
	return r.readJSON(&lines{in: bufio.NewReader(bytes.NewReader(text)), number: line - 1})
}

// endList takes the list's remaining fields, and with them the items that waited for its kind.
func (r *reader) endList(l *list, fields []byte, line int) error {
	r.documents++
	if err := unmarshal(fields, l); err != nil {
		return errorAt(line, err)
	}
	switch {
	case l.Kind == "" || !l.isList() && (l.named || beginsListKind(l.Kind)):
		return errorAt(line, fmt.Errorf("%w: the list does not end with its kind", errCutShort))
	case !l.isList():
		return nil // Some other object with a field named items.
	}
	if kind := kindOf(l.ofItems()); kind != nil {
		r.notePage(kind, l.Metadata.Continue == "", line)
	}
	return l.held.each(func(text []byte, line int) error { return r.addItem(l, text, line) })
}

// beginsListKind reports whether a cut may have left this of the kind of a list that matters.
func beginsListKind(part string) bool {
	return strings.HasPrefix(mixedList, part) ||
		slices.ContainsFunc(cluster.AllKinds, func(kind *cluster.Kind) bool { return strings.HasPrefix(kind.Name+mixedList, part) })
}

// heldItems keeps the items of a typed list whose kind comes last, as it does
// with sorted keys. They may be a cluster's every pod, so they are compressed.
type heldItems struct {
	packed bytes.Buffer
	writer *flate.Writer
	items  []heldItem
}

type heldItem struct{ size, line int }

func (h *heldItems) add(text []byte, line int) error {
	if len(h.items) >= maxObjects {
		return errorAt(line, errTooManyObjects)
	}
	if h.writer == nil {
		h.writer, _ = flate.NewWriter(&h.packed, flate.BestSpeed) // It fails only for an unknown level.
	}
	h.items = append(h.items, heldItem{len(text), line})
	_, err := h.writer.Write(text)
	return err
}

func (h *heldItems) each(visit func(text []byte, line int) error) error {
	if h.writer == nil {
		return nil
	}
	if err := h.writer.Close(); err != nil {
		return err
	}
	unpacked := flate.NewReader(&h.packed)
	for _, item := range h.items {
		text := make([]byte, item.size)
		if _, err := io.ReadFull(unpacked, text); err != nil {
			return err
		}
		if err := visit(text, item.line); err != nil {
			return err
		}
	}
	return nil
}
