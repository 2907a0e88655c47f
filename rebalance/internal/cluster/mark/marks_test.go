package mark

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestNodeConditionsThatAnnounceAnEnd(t *testing.T) {
	for name, want := range map[corev1.NodeConditionType]NodeMarks{
		corev1.NodeGracefulNodeShutdownInProgress: {Removal: "the condition GracefulNodeShutdownInProgress"},
		corev1.NodeDrainInProgress:                {Removal: "the condition DrainInProgress"},
		corev1.NodeDrained:                        {Removal: "the condition Drained"},
		corev1.NodeMaintenancePlanned:             {Candidate: "the condition MaintenancePlanned"},
		corev1.NodeMaintenanceInProgress:          {Candidate: "the condition MaintenanceInProgress"},
		"VMEventScheduled":                        {Candidate: "the condition VMEventScheduled"},
		corev1.NodeReady:                          {},
	} {
		node := &corev1.Node{}
		node.Status.Conditions = []corev1.NodeCondition{{Type: name, Status: corev1.ConditionTrue}}
		if got := ReadNode(node); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
		node.Status.Conditions[0].Status = corev1.ConditionFalse
		if got := ReadNode(node); got != (NodeMarks{}) {
			t.Errorf("%s=False: got %+v, want no mark", name, got)
		}
	}
}

func TestTheRemediatorOfAKSRemovesANode(t *testing.T) {
	for key, want := range map[string]bool{
		"remediator.kubernetes.azure.com/unschedulable": true,
		"remediator.aks.microsoft.com/unschedulable":    true,
		"kubernetes.azure.com/scalesetpriority":         false,
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}}}
		if got := ReadNode(node).Removal != ""; got != want {
			t.Errorf("%s means removal: got %t, want %t", key, got, want)
		}
	}
}
