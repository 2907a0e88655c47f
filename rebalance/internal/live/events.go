package live

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/respread/respread/rebalance/internal/cluster"
)

var errWatchEnded = errors.New("the watch ended")

// eventReader reads a watch. client-go would decode each object whole, and knows no custom kind.
type eventReader struct {
	kind *cluster.Kind
	body *bufio.Reader
	// json is nil while the events are in protobuf.
	json *json.Decoder

	frame    []byte
	event    metav1.WatchEvent
	envelope runtime.Unknown
	decoder  cluster.Decoder
}

// next returns a change. Its object is valid only until the next call.
func (r *eventReader) next() (watch.EventType, cluster.Object, error) {
	if err := r.readEvent(); err != nil {
		return "", nil, fmt.Errorf("%w: %w", errWatchEnded, err)
	}
	change := watch.EventType(r.event.Type)
	raw := r.event.Object.Raw
	switch {
	case change == watch.Error:
		status, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), raw)
		if err != nil {
			return "", nil, err
		}
		return "", nil, apierrors.FromObject(status)
	case r.json != nil:
		object := r.kind.New()
		return change, object, json.Unmarshal(raw, object)
	}
	r.envelope = runtime.Unknown{Raw: r.envelope.Raw[:0]}
	if err := r.envelope.Unmarshal(bytes.TrimPrefix(raw, protobufMagic)); err != nil {
		return "", nil, err
	}
	object, err := r.decoder.Decode(r.kind, r.envelope.Raw)
	return change, object, err
}

// readEvent fills r.event, and uses its buffer again.
func (r *eventReader) readEvent() error {
	r.event = metav1.WatchEvent{Object: runtime.RawExtension{Raw: r.event.Object.Raw[:0]}}
	if r.json == nil {
		first, err := r.body.Peek(1)
		if err != nil {
			return err
		}
		// A protobuf frame starts with its size, and none is so large that it starts like JSON.
		if first[0] != '{' {
			return r.readFrame()
		}
		r.json = json.NewDecoder(r.body)
	}
	return r.json.Decode(&r.event)
}

// readFrame reads an event in protobuf, which follows its size in four bytes.
func (r *eventReader) readFrame() error {
	sizeBytes, err := readBytes(r.body, r.frame, 4)
	if err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(sizeBytes))
	r.frame, err = readBytes(r.body, r.frame, size)
	if err != nil {
		return err
	}
	return r.event.Unmarshal(r.frame)
}
