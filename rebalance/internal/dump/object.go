package dump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// kindOf returns nil for a kind that does not matter. A header with no API version gets the first kind of its name.
func kindOf(h header) *cluster.Kind {
	group := schema.FromAPIVersionAndKind(h.APIVersion, h.Kind).Group
	for _, kind := range cluster.AllKinds {
		if kind.Name == h.Kind && (h.APIVersion == "" || kind.Group == group) {
			return kind
		}
	}
	return nil
}

// value is JSON, and the line of the file that it came from.
type value struct {
	text []byte
	line int
}

// queued is an object that waits to be decoded.
type queued struct {
	value
	kind   *cluster.Kind
	object cluster.Object
}

func (q *queued) decode() error {
	q.object = q.kind.New()
	err := unmarshal(q.text, q.object)
	if err == nil {
		err = q.checkWhole()
	}
	if err != nil {
		return errorAt(q.line, fmt.Errorf("%s: %w", strings.TrimSpace(q.kind.Name+" "+cluster.KeyOf(q.object).String()), err))
	}
	return nil
}

// checkWhole refuses an object that the API server cannot have written. Judging
// one would give a clean bill of health to something that is not running.
func (q *queued) checkWhole() error {
	hasStatus := func() bool { return bytes.Contains(q.text, []byte(`"status"`)) }
	if q.object.GetName() == "" {
		return fmt.Errorf("it has no name: %w, or a plain manifest", errCutShort)
	}
	whole := true
	switch {
	case q.kind == cluster.Pods:
		whole = q.object.(*corev1.Pod).Status.Phase != ""
	case q.kind.Adapter != nil && q.kind.Adapter.Custom:
		// A custom resource has no status until its controller has written one.
		whole = hasStatus() || q.object.GetUID() != ""
	case q.kind == cluster.Nodes, q.kind.Adapter != nil:
		whole = hasStatus() || q.object.GetUID() != "" && q.object.GetResourceVersion() == ""
	case q.kind == cluster.Budgets:
		whole = hasStatus() || q.object.GetResourceVersion() == ""
	}
	switch {
	case whole:
		return nil
	case q.object.GetUID() == "" && q.object.GetCreationTimestamp().Time.IsZero():
		return errManifest
	}
	return fmt.Errorf("%w: its status is missing", errCutShort)
}

var objectOptions = json.JoinOptions(lenient, json.WithUnmarshalers(json.JoinUnmarshalers(
	json.UnmarshalFromFunc(decodeQuantity),
	json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, t *metav1.Time) error { return decodeTime(decoder, &t.Time) }),
	json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, t *metav1.MicroTime) error { return decodeTime(decoder, &t.Time) }),
)))

// decodeTime also takes what a script that filtered the dump may have made of a time:
// a space for the T, an offset without its colon, or another number of decimals.
func decodeTime(decoder *jsontext.Decoder, t *time.Time) error {
	token, err := decoder.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	text := strings.Replace(token.String(), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if *t, err = time.Parse(layout, text); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a time such as 2006-01-02T15:04:05Z", token.String())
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
	if len(text) > maxTokens {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(text), lenient)
		for tokens := 1; decoder.PeekKind() != 0; tokens++ {
			if _, err := decoder.ReadToken(); err != nil || tokens > maxTokens {
				return cmp.Or(err, errTooManyValues)
			}
		}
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
