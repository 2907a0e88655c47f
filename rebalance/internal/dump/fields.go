package dump

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// scalars decodes times and quantities.
var scalars = json.JoinUnmarshalers(
	json.UnmarshalFromFunc(decodeQuantity),
	json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, t *metav1.Time) error { return decodeTime(decoder, &t.Time) }),
	json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, t *metav1.MicroTime) error { return decodeTime(decoder, &t.Time) }),
)

// unread passes over the parts of objects that no rule reads. They are much of a dump's
// bulk, and where redaction strikes: a fault in one must not get the dump refused.
var unread = json.JoinUnmarshalers(
	passOver[[]metav1.ManagedFieldsEntry](),
	// Of a node
	passOver[[]corev1.ContainerImage](),
	passOver[[]corev1.NodeAddress](),
	passOver[[]corev1.AttachedVolume](),
	passOver[corev1.NodeDaemonEndpoints](),
	passOver[corev1.NodeSystemInfo](),
	// Of a pod
	passOver[[]corev1.EphemeralContainer](),
	passOver[[]corev1.VolumeProjection](),
	passOver[[]corev1.PodIP](),
	passOver[[]corev1.HostIP](),
	passOver[[]corev1.VolumeMountStatus](),
	passOver[corev1.ContainerStateRunning](),
	passOver[corev1.ContainerStateTerminated](),
	passOver[corev1.ContainerUser](),
	// Of other kinds
	passOver[[]appsv1.DeploymentCondition](),
	passOver[[]corev1.NamespaceCondition](),
	passOver[[]corev1.PersistentVolumeClaimCondition](),
	passOver[corev1.ServiceStatus](),
)

func passOver[T any]() *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ *T) error { return decoder.SkipValue() })
}

var objectOptions = json.JoinOptions(lenient, json.WithUnmarshalers(json.JoinUnmarshalers(unread, scalars)))

// decodeTime also takes what a script that filtered the dump may have made of a time: a space for
// the T, an offset without its colon, or another number of decimals. Several tools put null in quotes.
func decodeTime(decoder *jsontext.Decoder, t *time.Time) error {
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	written := token.String()
	if written == "null" {
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		parsed, err := time.Parse(layout, strings.Replace(written, " ", "T", 1))
		if err == nil {
			*t = parsed
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a time such as 2006-01-02T15:04:05Z", written)
}

// Parsing or comparing a quantity with a huge exponent takes hours.
var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)

func decodeQuantity(decoder *jsontext.Decoder, quantity *resource.Quantity) error {
	const longest = 64
	text, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	if len(text) > longest || bytes.ContainsAny(text, "eE") && hugeExponent.Match(text) {
		return errors.New("the quantity is out of range")
	}
	return quantity.UnmarshalJSON(text)
}

// unmarshal decodes an object. Its error names the field that could not be decoded, and no Go type.
func unmarshal[T any](text []byte, object T) error {
	if hasTooManyTokens(text) {
		return errTooManyValues
	}
	err := json.Unmarshal(text, object, objectOptions)
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case semantic.Err != nil:
		return fmt.Errorf("invalid value at %q: %w", semantic.JSONPointer, semantic.Err)
	}
	return fmt.Errorf("the value at %q is of the wrong type", semantic.JSONPointer)
}

func hasTooManyTokens(text []byte) bool {
	if len(text) <= maxTokens {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), lenient)
	for range maxTokens + 1 {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
