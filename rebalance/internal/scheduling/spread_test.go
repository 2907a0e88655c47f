package scheduling

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/clustertest"

	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

func TestSpreadRulesThatLookAtDifferentNodesShareNoScope(t *testing.T) {
	c := clustertest.New("n1:a n2:a n3:b n4")
	c.Nodes["n1"].Labels["pool"] = "fast"
	c.Nodes["n2"].Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
	var (
		byZone        = clustertest.Spreads(corev1.LabelTopologyZone, 1, corev1.DoNotSchedule)
		selectsPool   = func(t *corev1.PodTemplateSpec) { t.Spec.NodeSelector = map[string]string{"pool": "fast"} }
		tolerates     = func(t *corev1.PodTemplateSpec) { t.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated"}} }
		honoursTaints = func(t *corev1.PodTemplateSpec) {
			t.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
		}
		ignoresSelector = func(t *corev1.PodTemplateSpec) {
			t.Spec.TopologySpreadConstraints[0].NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
		}
	)
	workload := func(name string, edits ...clustertest.Edit) *clustertest.Workload {
		byNode := clustertest.Spreads(corev1.LabelHostname, 1, corev1.DoNotSchedule)
		return c.Deployment(name, "n1", append([]clustertest.Edit{byNode}, edits...)...)
	}
	tests := []struct {
		workload *clustertest.Workload
		// domains has a count for each rule.
		domains []int
	}{
		{workload("honours-taints", honoursTaints), []int{3}},
		{workload("plain"), []int{4}},
		{workload("tolerates", honoursTaints, tolerates), []int{4}},
		{workload("selects", selectsPool), []int{1}},
		{workload("ignores-selector", selectsPool, ignoresSelector), []int{4}},
		{workload("two-rules", byZone), []int{3, 2}},
	}
	s := c.Snapshot()
	shared := New(s)
	// The second round meets all that the first has kept.
	for _, test := range slices.Concat(tests, tests) {
		w := s.Workload(test.workload.Ref)
		var got []int
		for _, rule := range shared.Replacement(w, w.Replicas[0]).spreads {
			domains := map[nodeset.Domain]bool{}
			for host := range rule.counted.All() {
				domains[rule.level.Of(host)] = true
			}
			got = append(got, len(domains))
		}
		if !slices.Equal(got, test.domains) {
			t.Errorf("%s: got %v domains, want %v", w.Ref.Name, got, test.domains)
		}
	}
}
