package scheduling

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/clustertest"
)

func TestUnpredictable(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*corev1.Pod)
		// want is part of the message, or "" if the pod can be judged.
		want string
	}{
		"another scheduler":                {func(p *corev1.Pod) { p.Spec.SchedulerName = "volcano" }, "volcano"},
		"another name of the ordinary one": {func(p *corev1.Pod) { p.Spec.SchedulerName = "packer" }, ""},
		"an extended resource served through DRA": {func(p *corev1.Pod) {
			p.Status.ExtendedResourceClaimStatus = &corev1.PodExtendedResourceClaimStatus{
				RequestMappings: []corev1.ContainerExtendedResourceRequest{{ResourceName: "example.com/gpu"}},
			}
		}, "example.com/gpu"},
		"one from a device plugin": {func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = quantities("example.com/gpu=1") }, ""},
	} {
		c := clustertest.New("n1")
		w := c.Deployment("web", "n1")
		test.edit(w.Pods[0])
		r := replacementOf(c, w)
		r.cluster.Schedulers = []string{"packer"}
		if got := r.Unpredictable(); got.Blocks() != (test.want != "") || !strings.Contains(got.Message, test.want) {
			t.Errorf("%s: got %q, want %q", name, got.Message, test.want)
		}
	}
}
