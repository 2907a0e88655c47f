package judge

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/e2e/internal/audit"
	"github.com/respread/respread/e2e/internal/cluster"
)

// Pod is a pod that something happened to.
type Pod struct {
	Namespace, Name, App, Node string
	// Original is true if it was there when the Judge started.
	Original bool
}

// Verdict is what has happened since the Judge started.
type Verdict struct {
	// Evicted holds the pod of each accepted eviction, in order.
	Evicted []Pod
	// Steered names, sorted, the nodes that were given the steering taint.
	Steered []string
	// MostDown is the largest number of replicas, over all workloads, that were missing at one time.
	MostDown int
	// MostReleased is the largest number of pods that were released at one time.
	MostReleased int
	// CostWrites counts the accepted patches that set or removed a pod's deletion cost.
	CostWrites int

	// Lost holds the original pods that left without an eviction: deleted or preempted.
	Lost []Pod
	// Stranded holds the new pods for which the scheduler at some time found no node.
	Stranded []Pod
	// ChangedNodes names the nodes whose spec or labels are not as they were.
	ChangedNodes []string
	// Leftovers describes each steering taint, Gate, gated pod and released pod that is there now.
	Leftovers []string
	// Trespasses describes each request that respread should never make, or lacked the right to.
	Trespasses []string
}

// Broken returns a sentence for each broken promise. A test that itself removes pods or edits nodes
// checks that field and clears it first.
func (v Verdict) Broken() []string {
	var broken []string
	add := func(happened bool, format string, value any) {
		if happened {
			broken = append(broken, fmt.Sprintf(format, value))
		}
	}
	add(v.MostDown > 1, "%d replicas were down at once", v.MostDown)
	add(v.MostReleased > 1, "%d pods were released at once", v.MostReleased)
	add(len(v.Lost) > 0, "pods left without an eviction: %v", v.Lost)
	add(len(v.Stranded) > 0, "new pods were unschedulable: %v", v.Stranded)
	add(len(v.ChangedNodes) > 0, "nodes were changed: %v", v.ChangedNodes)
	return slices.Concat(broken, v.Leftovers, v.Trespasses)
}

// Verdict judges respread's requests, which must be those since the Judge started. It can be called again later.
func (j *Judge) Verdict(ctx context.Context, requests []audit.Request) (Verdict, error) {
	if err := j.catchUp(ctx); err != nil {
		return Verdict{}, err
	}
	nodes, err := j.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return Verdict{}, err
	}
	var gate struct{ Spec struct{ Expires time.Time } }
	body, err := j.client.Discovery().RESTClient().Get().AbsPath(GatePath).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &gate)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return Verdict{}, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	v := Verdict{MostDown: j.mostDown, MostReleased: j.mostReleased}
	if time.Now().Before(gate.Spec.Expires) {
		v.Leftovers = []string{"the Gate is still on"}
	}
	evicted := j.judgeRequests(&v, requests)
	j.judgePods(&v, evicted)
	j.judgeNodes(&v, nodes.Items)
	return v, nil
}

func (j *Judge) judgeRequests(v *Verdict, requests []audit.Request) (evicted map[types.UID]bool) {
	evicted = map[types.UID]bool{}
	steered := map[string]bool{}
	for _, r := range requests {
		switch {
		case r.Changes() && !permitted(r):
			v.Trespasses = append(v.Trespasses, "a write outside its remit: "+r.String())
		case lackedRight.MatchString(r.Response.Message):
			v.Trespasses = append(v.Trespasses, "a forbidden request: "+r.String())
		case r.Evicts():
			uid := precondition(r)
			if s := j.byID[uid]; s != nil {
				evicted[uid], v.Evicted = true, append(v.Evicted, s.describe())
			} else {
				v.Trespasses = append(v.Trespasses, "an eviction that names no watched pod by its UID: "+r.String())
			}
		case r.Resource() == "pods" && r.Succeeded() && bytes.Contains(r.Body, []byte(CostMark)):
			v.CostWrites++
		case r.Resource() == "nodes" && r.Succeeded() && bytes.Contains(r.Body, []byte(SteerTaint)):
			steered[r.Object.Name] = true
		}
	}
	v.Steered = slices.Sorted(maps.Keys(steered))
	return evicted
}

// lackedRight tells a refusal by a role or a policy from one by a webhook or a closing namespace, which has the same status.
var lackedRight = regexp.MustCompile(`User ".*" cannot |ValidatingAdmissionPolicy`)

func permitted(r audit.Request) bool {
	switch r.Verb + " " + r.Resource() {
	case "create pods/eviction", "create events", "patch nodes", "patch pods", "patch pods/status":
		return true
	case "create leases", "update leases", "create configmaps", "update configmaps", "patch gates", "delete gates":
		return r.Object.Name == "respread"
	}
	return false
}

func precondition(r audit.Request) types.UID {
	var eviction policyv1.Eviction
	if json.Unmarshal(r.Body, &eviction) != nil || eviction.DeleteOptions == nil {
		return ""
	}
	if p := eviction.DeleteOptions.Preconditions; p != nil && p.UID != nil {
		return *p.UID
	}
	return ""
}

func (j *Judge) judgePods(v *Verdict, evicted map[types.UID]bool) {
	for _, s := range j.pods {
		switch {
		case s.original && s.leaving() && !evicted[s.pod.UID]:
			v.Lost = append(v.Lost, s.describe())
		case !s.original && s.unschedulable:
			v.Stranded = append(v.Stranded, s.describe())
		}
		if !s.leaving() && metav1.HasLabel(s.pod.ObjectMeta, ReleasedLabel) {
			v.Leftovers = append(v.Leftovers, "pod "+s.pod.Name+" is still released")
		}
		if !s.leaving() && Gated(s.pod) {
			v.Leftovers = append(v.Leftovers, "pod "+s.pod.Name+" is still gated")
		}
	}
}

func (j *Judge) judgeNodes(v *Verdict, nodes []corev1.Node) {
	for _, node := range nodes {
		before, existed := j.nodes[node.Name]
		switch {
		case slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == SteerTaint }):
			v.Leftovers = append(v.Leftovers, "node "+node.Name+" still has the steering taint")
		case existed && (!equality.Semantic.DeepEqual(before.Spec, node.Spec) || !maps.Equal(before.Labels, node.Labels)):
			v.ChangedNodes = append(v.ChangedNodes, node.Name)
		}
	}
}

func (s *sighting) describe() Pod {
	return Pod{
		Namespace: s.pod.Namespace, Name: s.pod.Name, App: s.pod.Labels[cluster.AppLabel],
		Node: s.pod.Spec.NodeName, Original: s.original,
	}
}
