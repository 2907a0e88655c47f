package audit

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	ct "github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/planner"
)

func TestWhichSoleReplicasTheWebhookWouldProtect(t *testing.T) {
	markedEvict := func(template *corev1.PodTemplateSpec) { template.Annotations["respread.io/strategy"] = "evict" }
	for name, test := range map[string]struct {
		build func(*ct.Cluster)
		want  bool
	}{
		"a Deployment": {func(c *ct.Cluster) { c.Deployment("web", "n1") }, true},
		"under a floor": {func(c *ct.Cluster) {
			c.Budget("web", c.Deployment("web", "n1"), 0).Spec.MinAvailable = new(intstr.FromInt(1))
		}, true},
		"under a veto": {func(c *ct.Cluster) {
			c.Budget("web", c.Deployment("web", "n1"), 0).Spec.MaxUnavailable = new(intstr.FromInt(0))
		}, false},
		"a StatefulSet": {func(c *ct.Cluster) { c.StatefulSet("web", "n1") }, false},
		"marked evict":  {func(c *ct.Cluster) { c.Deployment("web", "n1", markedEvict) }, false},
		"with no room": {func(c *ct.Cluster) {
			c.Deployment("web", "n1", ct.Requests("cpu=1"))
			c.Bystander("filler", "n2", ct.Requests("cpu=4"))
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := ct.New("n1 n2")
			test.build(c)
			in := planner.Input{Cluster: c.Snapshot(), Policy: planner.DefaultPolicy(), Now: ct.Now}
			findings := Run(in, planner.Simulate(in), in.Cluster.Workloads).Findings
			i := slices.IndexFunc(findings, func(f Finding) bool { return f.Code == SingleReplica && f.Workload.Name == "web" })
			if i < 0 {
				t.Fatalf("no single-replica finding in %+v", findings)
			}
			saysSo := strings.Contains(findings[i].Message, "webhook")
			if findings[i].WebhookProtects != test.want || saysSo != test.want {
				t.Errorf("got %+v, want protected to be %t", findings[i], test.want)
			}
		})
	}
}
