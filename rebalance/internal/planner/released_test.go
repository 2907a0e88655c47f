package planner

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// release gives a Deployment that is spread one more pod, as a surge leaves it.
func (s situation) release(change func(*corev1.Pod)) state.Workload {
	api := s.cluster.Deployment("api", "n1 n2")
	pod := s.cluster.Bystander("old", "n1").Pods[0]
	pod.Labels = map[string]string{"app": "api", state.ReleasedLabel: "abc"}
	pod.OwnerReferences = []metav1.OwnerReference{controlledBy(api.Deployment)}
	change(pod)
	return state.Workload{Kind: "Deployment", Namespace: pod.Namespace, Name: "api"}
}

func TestOnlyAPodThatASurgeReleasedStopsOtherMoves(t *testing.T) {
	for name, change := range map[string]func(*corev1.Pod){
		"":                      func(*corev1.Pod) {},
		"no owner":              func(pod *corev1.Pod) { pod.OwnerReferences = nil },
		"an earlier Deployment": func(pod *corev1.Pod) { pod.OwnerReferences[0].UID = "earlier" },
		"not selected":          func(pod *corev1.Pod) { pod.Labels["app"] = "other" },
		"still has its hash":    func(pod *corev1.Pod) { pod.Labels[hashLabel] = "abc" },
	} {
		in := arrange(func(s situation) { s.release(change) })
		pods, warnings := Released(in.Cluster)
		pass, proven := Next(in), name == ""
		if len(pods)+len(warnings) != 1 || (len(pods) == 1) != proven || (pass.First == nil) != proven || proven && pass.Holds[0].Reason != reason.MoveInFlight {
			t.Errorf("%q: released %v, warned %q, and the pass is %+v", name, pods, warnings, pass)
		}
	}
}

func TestAStalledSurgeHoldsOnlyItsOwnWorkload(t *testing.T) {
	in := arrange(func(s situation) {
		api := s.release(func(*corev1.Pod) {})
		s.Journal.End(state.Move{ID: "1", Workload: api, To: "n2", Outcome: state.Stalled, Cause: state.StillReleased, Ended: s.Now}, DefaultBackoff)
	})
	if pass := Next(in); pass.Halted || pass.First == nil || pass.First.Workload.Name != "web" {
		t.Errorf("the pass is %+v", pass)
	}

	expect(t, arrange(func(s situation) {
		pod := s.cluster.Bystander("old", "n2").Pods[0]
		pod.Labels = map[string]string{"app": "web", state.ReleasedLabel: "abc"}
		pod.OwnerReferences = []metav1.OwnerReference{controlledBy(s.Deployment)}
		s.Journal.End(state.Move{ID: "1", Workload: s.Ref, To: "n2", Outcome: state.Stalled, Cause: state.StillReleased, Ended: s.Now}, DefaultBackoff)
	}), "web: move-in-flight")
}

func controlledBy(deployment *appsv1.Deployment) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: deployment.Name, UID: deployment.UID, Controller: new(true)}
}

func TestAPodThatIsReleasedWithNoControllerIsFoundToo(t *testing.T) {
	in := arrange(func(s situation) {
		s.release(func(pod *corev1.Pod) { pod.OwnerReferences[0].Controller = nil })
	})
	if pods, warnings := Released(in.Cluster); len(pods) != 1 || len(warnings) > 0 {
		t.Errorf("released %v, and warned %q", pods, warnings)
	}
}
