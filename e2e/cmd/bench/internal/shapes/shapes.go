// Package shapes writes dumps in which every workload is co-located, in the ways that tempt a planner to try every
// node for each. The objects are small, so that the time to read them does not hide the time to judge them.
package shapes

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// WorkloadsPerNode is how many Deployments have all their replicas on each node.
	WorkloadsPerNode = 5
	replicas         = 3
	zones            = 3
	perNamespace     = 30
)

var created = metav1.NewTime(time.Now().Add(-24 * time.Hour))

// Shape is one way of being co-located.
type Shape struct {
	Name string
	// Hold is the reason for which a plan leaves every workload alone, or "" if it spreads them all.
	Hold string
	// Partly is set where a plan spreads some workloads, and holds only the rest.
	Partly bool
	// Gated is set to steer with the gate, which the scheduler cannot outvote.
	Gated bool

	full, pinned, budgets, groups, honorsTaints bool
}

// All lists the shapes.
var All = []Shape{
	{Name: "free to move"},
	{Name: "no node has room", Hold: "no-target", full: true},
	{Name: "pinned by a node selector", Hold: "no-target", pinned: true},
	{Name: "one namespace, matchExpressions budgets", budgets: true},
	{Name: "groups of two workloads, with the gate", Gated: true, groups: true},
	{Name: "groups of two workloads, with taints", Hold: "outvoted", Partly: true, groups: true},
	{Name: "nodeTaintsPolicy: Honor", honorsTaints: true},
}

// WriteDump writes a cluster as a series of JSON objects.
func (s Shape) WriteDump(w io.Writer, nodes int) error {
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	for n := range nodes {
		node := s.node(n)
		objects := []runtime.Object{node}
		for i := range WorkloadsPerNode {
			objects = append(objects, s.workload(i*nodes+n, node.Name)...)
		}
		for _, object := range objects {
			if err := encoder.Encode(object); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

func kind(version, name string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: version, Kind: name}
}

func meta(namespace, name string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels, UID: types.UID("uid-" + name), CreationTimestamp: created}
}

func (s Shape) node(n int) *corev1.Node {
	name := fmt.Sprintf("node-%05d", n)
	node := &corev1.Node{
		TypeMeta:   kind("v1", "Node"),
		ObjectMeta: meta("", name, map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: fmt.Sprint("zone-", n%zones)}),
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("16"), corev1.ResourceMemory: resource.MustParse("64Gi"), corev1.ResourcePods: resource.MustParse("110"),
			},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: created}},
		},
	}
	if s.honorsTaints && n%10 == 0 {
		node.Spec.Taints = []corev1.Taint{{Key: "example.com/reserved", Effect: corev1.TaintEffectNoSchedule}}
	}
	return node
}

// template asks for an amount of memory that no other workload does.
func (s Shape) template(number int, node string, selector *metav1.LabelSelector) corev1.PodTemplateSpec {
	milliCPU := 100 + number%50
	if s.full {
		milliCPU += 910 // A node's 15 pods leave less than one more needs.
	}
	name := selector.MatchLabels["app"]
	t := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}}}
	t.Spec.Containers = []corev1.Container{{Name: "main", Image: name + ":1", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(milliCPU), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(200_000+number)<<10, resource.BinarySI),
	}}}}
	switch {
	case s.pinned:
		t.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	case s.groups:
		t.Labels["respread.io/group"] = fmt.Sprint("pair-", number/2)
	case s.honorsTaints:
		t.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selector,
			NodeTaintsPolicy: new(corev1.NodeInclusionPolicyHonor),
		}}
	}
	return t
}

func (s Shape) workload(number int, node string) []runtime.Object {
	name, namespace := fmt.Sprintf("app-%05d", number), fmt.Sprint("team-", number/perNamespace)
	if s.budgets {
		namespace = "shared"
	}
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	template := s.template(number, node, selector)
	deployment := &appsv1.Deployment{
		TypeMeta: kind("apps/v1", "Deployment"), ObjectMeta: meta(namespace, name, nil),
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: selector, Template: *template.DeepCopy()},
	}
	template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "abc"
	set := &appsv1.ReplicaSet{
		TypeMeta: kind("apps/v1", "ReplicaSet"), ObjectMeta: meta(namespace, name+"-abc", template.Labels),
		Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(replicas)), Selector: selector, Template: template},
	}
	set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(deployment, deployment.GroupVersionKind())}
	objects := []runtime.Object{deployment, set}
	for i := range replicas {
		pod := &corev1.Pod{
			TypeMeta: kind("v1", "Pod"), ObjectMeta: meta(namespace, fmt.Sprint(set.Name, "-", i), template.Labels), Spec: template.Spec,
			Status: corev1.PodStatus{
				Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: created}},
			},
		}
		pod.OwnerReferences, pod.Spec.NodeName = []metav1.OwnerReference{*metav1.NewControllerRef(set, set.GroupVersionKind())}, node
		objects = append(objects, pod)
	}
	if s.budgets {
		objects = append(objects, &policyv1.PodDisruptionBudget{
			TypeMeta: kind("policy/v1", "PodDisruptionBudget"), ObjectMeta: meta(namespace, name, nil),
			Spec: policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{
				MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []string{name, name + "-canary"}}},
			}},
			Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1, CurrentHealthy: replicas, DesiredHealthy: replicas - 1, ExpectedPods: replicas},
		})
	}
	return objects
}

// Units returns how many groups, and workloads in none, the cluster has.
func (s Shape) Units(nodes int) int {
	if s.groups {
		return nodes * WorkloadsPerNode / 2
	}
	return nodes * WorkloadsPerNode
}

// DrainsSafely reports whether every workload keeps a replica while its node is drained.
func (s Shape) DrainsSafely() bool { return s.budgets }
