package dump

import (
	"bufio"
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"strings"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// mixedList is the kind of a list whose items each say what they are.
const mixedList = "List"

// header is what a document or item says that it is.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

func readHeader(text []byte) header {
	var h header
	_ = unmarshalLeniently(text, &h) // What is not an object has no kind, and is refused for that.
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

	// isOutermost is true for what is not really a list: a file's documents, or an array at its top.
	isOutermost bool
	// hasNamedItems is true once an item has said what it is.
	hasNamedItems bool
	held          heldItems
}

// outermostArray returns the list that an array at the top of the file stands for.
func (r *reader) outermostArray() *list {
	if kind := r.file.quirks.bareItems; kind != nil {
		return &list{header: header{APIVersion: kind.GroupVersion().String(), Kind: kind.Name + mixedList}}
	}
	return &list{isOutermost: true}
}

// addDocument takes a document that was read whole.
func (r *reader) addDocument(document value) error {
	r.file.hasDocuments = true
	if document.text[0] == '[' {
		return r.addWholeList(document)
	}
	h := readHeader(document.text)
	if h.Kind == "" && h.APIVersion != "" && !r.file.inBundle {
		return errorAt(document.line, fmt.Errorf("%w: the document has no kind", errCutShort))
	}
	return r.addItem(&list{isOutermost: true}, document)
}

// addItem finds an item's kind, in the item itself or else in its list.
func (r *reader) addItem(l *list, item value) error {
	h := readHeader(item.text)
	if h.Kind != "" {
		l.hasNamedItems = true
	}
	switch {
	case h.isList():
		return r.addWholeList(item)
	case h.Kind != "":
		return r.addObject(h, item)
	case l.isOutermost:
		return r.skipOtherData(item.line)
	case l.Kind == "":
		return l.held.add(item)
	case l.Kind == mixedList:
		return errorAt(item.line, errNotAnObject)
	case l.isList():
		return r.addObject(l.ofItems(), item)
	}
	return nil // Some other object has a field named items.
}

// addWholeList takes a list that could not be streamed: one within another, or in YAML's flow style.
func (r *reader) addWholeList(whole value) error {
	r.file.listDepth++
	defer func() { r.file.listDepth-- }()
	if r.file.listDepth > maxListDepth {
		return errorAt(whole.line, fmt.Errorf("lists are nested deeper than %d levels", maxListDepth))
	}
	return r.readJSON(&lines{in: bufio.NewReader(bytes.NewReader(whole.text)), number: whole.line - 1})
}

// endList takes the list's remaining fields, and with them the items that waited for its kind.
func (r *reader) endList(l *list, fields value) error {
	r.file.hasDocuments = true
	if err := unmarshal(fields.text, l); err != nil {
		return errorAt(fields.line, err)
	}
	switch {
	case l.header == header{} && !l.hasNamedItems:
		return r.skipOtherData(fields.line)
	case l.isCutShort():
		return errorAt(fields.line, fmt.Errorf("%w: the list does not end with its kind", errCutShort))
	case !l.isList():
		return nil // Some other object has a field named items.
	}
	if kind := kindOf(l.ofItems()); kind != nil {
		r.notePage(kind, l.Metadata.Continue == "", fields.line)
	}
	if err := l.held.each(func(item value) error { return r.addItem(l, item) }); err != nil {
		return err
	}
	r.file.hasObjects = true
	return nil
}

// isCutShort reports whether the text ended before or within the list's kind. YAML has no closing bracket to miss.
func (l *list) isCutShort() bool {
	return !l.isList() && (l.hasNamedItems || beginsListKind(l.Kind))
}

// beginsListKind reports whether a cut may have left this of the kind of a list that matters.
func beginsListKind(part string) bool {
	for _, kind := range cluster.AllKinds {
		if strings.HasPrefix(kind.Name+mixedList, part) {
			return true
		}
	}
	return strings.HasPrefix(mixedList, part)
}

// heldItems keeps the items of a typed list whose kind comes last, as it does
// with sorted keys. They may be a cluster's every pod, so they are compressed.
type heldItems struct {
	packed bytes.Buffer
	writer *flate.Writer
	items  []heldItem
}

type heldItem struct{ size, line int }

func (h *heldItems) add(item value) error {
	if len(h.items) >= maxObjects {
		return errorAt(item.line, errTooManyObjects)
	}
	if h.writer == nil {
		h.writer, _ = flate.NewWriter(&h.packed, flate.BestSpeed) // It fails only for an unknown level.
	}
	h.items = append(h.items, heldItem{size: len(item.text), line: item.line})
	_, err := h.writer.Write(item.text)
	return err
}

func (h *heldItems) each(visit func(value) error) error {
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
		if err := visit(value{text, item.line}); err != nil {
			return err
		}
	}
	return nil
}
