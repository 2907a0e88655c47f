package live

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// The fields of the API's protobuf envelope, and of the list in it, that matter here.
const (
	envelopeRaw protowire.Number = 2
	listMeta    protowire.Number = 1
	listItem    protowire.Number = 2
)

// maxObjectBytes is far more than etcd stores.
const maxObjectBytes = 64 << 20

var (
	protobufMagic  = []byte("k8s\x00")
	errNoList      = errors.New("the reply is not a list")
	errNotAnObject = errors.New("the reply holds something that is not an API object")
)

// pageReader puts the objects of a list into a store, with one in memory at a time.
type pageReader struct {
	kind    *cluster.Kind
	store   *cluster.Store
	objects int

	// These are used again for each page and object, so that a list makes little garbage.
	body    bufio.Reader
	value   []byte
	decoder cluster.Decoder
}

// read takes one page, in whichever encoding the server chose.
func (r *pageReader) read(body io.Reader) (metav1.ListMeta, error) {
	r.body.Reset(body)
	r.objects = 0
	magic, _ := r.body.Peek(len(protobufMagic))
	if bytes.Equal(magic, protobufMagic) {
		return r.readProtobuf()
	}
	return r.readJSON()
}

// readProtobuf skips the fields of the envelope up to the one that holds the list.
func (r *pageReader) readProtobuf() (metav1.ListMeta, error) {
	if _, err := r.body.Discard(len(protobufMagic)); err != nil {
		return metav1.ListMeta{}, err
	}
	for {
		field, err := r.header()
		if err != nil {
			return metav1.ListMeta{}, err
		}
		if field.number == envelopeRaw {
			return r.readList(field.size)
		}
		if err := r.readValue(field); err != nil {
			return metav1.ListMeta{}, err
		}
	}
}

func (r *pageReader) readList(bytesLeft int) (metav1.ListMeta, error) {
	var page metav1.ListMeta
	for bytesLeft > 0 {
		field, err := r.header()
		if err != nil {
			return page, err
		}
		if err := r.readListField(field, &page); err != nil {
			return page, err
		}
		bytesLeft -= protowire.SizeTag(field.number) + protowire.SizeBytes(field.size)
	}
	// A connection is used again only if its last reply was read to the end.
	_, err := io.Copy(io.Discard, &r.body)
	return page, err
}

func (r *pageReader) readListField(field header, page *metav1.ListMeta) error {
	if err := r.readValue(field); err != nil {
		return err
	}
	switch field.number {
	case listMeta:
		return page.Unmarshal(r.value)
	case listItem:
		object, err := r.decoder.Decode(r.kind, r.value)
		if err != nil {
			return err
		}
		r.put(object)
	}
	return nil
}

// header starts a field. In the envelope and the list, every field has a length.
type header struct {
	number protowire.Number
	size   int
}

func (r *pageReader) header() (header, error) {
	tag, err := binary.ReadUvarint(&r.body)
	if err != nil {
		return header{}, err
	}
	size, err := binary.ReadUvarint(&r.body)
	if err != nil {
		return header{}, err
	}
	number, _ := protowire.DecodeTag(tag)
	return header{number: number, size: int(size)}, nil
}

func (r *pageReader) readValue(field header) (err error) {
	r.value, err = readBytes(&r.body, r.value, field.size)
	return err
}

// readBytes reads that many, into the buffer if they fit.
func readBytes(from io.Reader, buffer []byte, size int) ([]byte, error) {
	if size < 0 || size > maxObjectBytes {
		return nil, errNotAnObject
	}
	buffer = slices.Grow(buffer[:0], size)[:size]
	_, err := io.ReadFull(from, buffer)
	return buffer, err
}

// readJSON serves custom resources, and proxies that do not pass protobuf on.
func (r *pageReader) readJSON() (metav1.ListMeta, error) {
	var list struct {
		Kind     string            `json:"kind"`
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	if err := json.NewDecoder(&r.body).Decode(&list); err != nil {
		return list.Metadata, err
	}
	if !strings.HasSuffix(list.Kind, "List") {
		return list.Metadata, errNoList
	}
	for _, item := range list.Items {
		object := r.kind.New()
		if err := json.Unmarshal(item, object); err != nil {
			return list.Metadata, err
		}
		r.put(object)
	}
	return list.Metadata, nil
}

func (r *pageReader) put(object cluster.Object) {
	r.store.Put(object)
	r.objects++
}
