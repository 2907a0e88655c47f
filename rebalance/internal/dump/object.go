package dump

import (
	"bytes"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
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
	if err := unmarshal(q.text, q.object); err != nil {
		return q.locate(err)
	}
	return nil
}

// locate says which object an error is about.
func (q *queued) locate(err error) error {
	name := strings.TrimSpace(q.kind.Name + " " + cluster.KeyOf(q.object).String())
	return errorAt(q.line, fmt.Errorf("%s: %w", name, err))
}

// wasStored reports whether an object has a field that only an API server fills in.
func wasStored(object cluster.Object) bool {
	return object.GetUID() != "" || !object.GetCreationTimestamp().Time.IsZero()
}

func (q *queued) hasStatus() bool { return bytes.Contains(q.text, []byte(`"status"`)) }

// mayBeManifest is true of an object that shows no sign of having been in a cluster.
// A manifest that a program wrote, such as that of a static pod, has an empty status.
func (q *queued) mayBeManifest() bool {
	hasName := q.object.GetName() != "" || q.object.GetGenerateName() != ""
	return hasName && !wasStored(q.object) && (!q.hasStatus() || q.lacksStatus())
}

// checkWhole refuses an object that the API server cannot have written. Judging
// one would give a clean bill of health to something that is not running.
func (q *queued) checkWhole() error {
	switch {
	case q.object.GetName() == "":
		return fmt.Errorf("it has no name: %w, or a plain manifest", errCutShort)
	case !q.lacksStatus():
		return nil
	case !wasStored(q.object):
		return errManifest
	}
	return fmt.Errorf("%w: its status is missing", errCutShort)
}

// lacksStatus reports whether the object should have a status and has none. With sorted keys the status comes
// last, so it is what a cut takes first. An object with no resourceVersion went through a filter, which may drop it.
func (q *queued) lacksStatus() bool {
	if pod, isPod := q.object.(*corev1.Pod); isPod {
		return pod.Status.Phase == ""
	}
	hasUID := q.object.GetUID() != ""
	wasFiltered := q.object.GetResourceVersion() == ""
	switch {
	case q.kind.Adapter != nil && q.kind.Adapter.Custom:
		// A custom resource has no status until its controller has written one.
		return !hasUID && !q.hasStatus()
	case q.kind == cluster.Nodes, q.kind.Adapter != nil:
		return (!hasUID || !wasFiltered) && !q.hasStatus()
	case q.kind == cluster.Budgets:
		return !wasFiltered && !q.hasStatus()
	}
	return false
}
