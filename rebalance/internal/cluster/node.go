package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
)

// Node is the record of a node.
type Node struct {
	Name        string
	UID         types.UID
	Labels      labels.Set
	Taints      []corev1.Taint
	Allocatable Resources
	MaxPods     int
	Cordoned    bool
	Ready       bool
	ReadySince  time.Time
	// Pressure is a condition that the node is in and should not be, or "".
	Pressure  corev1.NodeConditionType
	Abilities Abilities
	mark.NodeMarks
	// DrainExpiry is the time in the node's state.DrainAnnotation, or zero.
	DrainExpiry time.Time

	zone string
}

// Zone returns the node's zone, or "".
func (n *Node) Zone() string { return n.zone }

// InService reports whether the node is Ready, and neither cordoned nor being removed.
func (n *Node) InService() bool { return n.Ready && !n.Cordoned && n.Removal == "" }

func newNode(node *corev1.Node) *Node {
	n := &Node{
		Name:        node.Name,
		UID:         node.UID,
		NodeMarks:   mark.ReadNode(node),
		Labels:      node.Labels,
		Taints:      node.Spec.Taints,
		Allocatable: NewResources(node.Status.Allocatable),
		MaxPods:     int(node.Status.Allocatable.Pods().Value()),
		Cordoned:    node.Spec.Unschedulable,
		Abilities:   newAbilities(&node.Status),
		DrainExpiry: readDrainExpiry(node),
		zone:        node.Labels[mark.Zone.In(node.Labels)],
	}
	for _, condition := range node.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			continue
		}
		switch condition.Type {
		case corev1.NodeReady:
			n.Ready = true
			n.ReadySince = condition.LastTransitionTime.UTC()
		case corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable:
			n.Pressure = condition.Type
		}
	}
	for _, taint := range n.Taints {
		if taint.Key == corev1.TaintNodeUnschedulable && taint.Effect == corev1.TaintEffectNoSchedule {
			n.Cordoned = true
		}
	}
	return n
}
