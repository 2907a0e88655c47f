package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/reason"
)

const arch = corev1.LabelArchStable

func nodeTerm(key string, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}}
}

func prefersNodes(names ...string) clustertest.Edit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: nodeTerm(host, names...)}},
		}}
	}
}

func TestNodesThatAreNoTargets(t *testing.T) {
	arm := func(s situation) {
		s.cluster.Nodes["n1"].Labels[arch], s.cluster.Nodes["n2"].Labels[arch] = "amd64", "arm64"
	}
	candidate := func(ago time.Duration) func(situation) {
		return func(s situation) {
			s.taintSoftly("DeletionCandidateOfClusterAutoscaler")
			s.cluster.Nodes["n2"].Spec.Taints[0].Value = fmt.Sprint(s.Now.Add(-ago).Unix())
		}
	}
	expectFates(t, arrange, map[string]fate{
		"another architecture": {arm, reason.NoTarget, "other-architecture (n2: it is arm64, on which no replica runs; if the images allow that, set " + mark.MovableKey},
		"any architecture":     {func(s situation) { arm(s); s.Policy.AnyArchitecture = true }, "", ""},
		"with consent":         {func(s situation) { arm(s); s.annotate(mark.MovableKey, "true") }, "", ""},
		"named by its rules": {func(s situation) {
			arm(s)
			required := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{nodeTerm(arch, "amd64", "arm64")}}
			s.eachPod(func(pod *corev1.Pod) {
				pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
			})
		}, "", ""},
		"another architecture, unsteered": {func(s situation) {
			s.cluster.Nodes["n1"].Labels[arch], s.cluster.Nodes["n2"].Labels[arch], s.cluster.Node("n3", "").Labels[arch] = "amd64", "amd64", "arm64"
			s.Policy.Steer = false
		}, reason.BadNodeRisk, "n3 (other-architecture"},

		"to be replaced": {func(s situation) { s.taintSoftly("node.cluster.x-k8s.io/outdated-revision") }, reason.NoTarget, "outdated-revision"},
		"to be rebooted": {func(s situation) {
			s.cluster.Nodes["n2"].Annotations = map[string]string{"weave.works/kured-reboot-in-progress": "now"}
		}, reason.NoTarget, "kured"},
		"a fresh candidate": {candidate(23 * time.Hour), reason.NoTarget, "being-removed"},
		"a stale candidate": {candidate(25 * time.Hour), "", ""},
		"a stuck taint":     {func(s situation) { s.StuckTaints = []string{"n2"} }, reason.NoTarget, "stale-taint"},

		"GKE's scheduler": {func(s situation) {
			s.eachPod(func(pod *corev1.Pod) { pod.Spec.SchedulerName = "gke.io/optimize-utilization-scheduler" })
		}, "", ""},
		"another scheduler": {func(s situation) { s.eachPod(func(pod *corev1.Pod) { pod.Spec.SchedulerName = "volcano" }) }, reason.Unpredictable, "volcano"},
	})
}

func TestAReadyReplicaProvesAnArchitecture(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	c.Nodes["n1"].Labels[arch], c.Nodes["n2"].Labels[arch], c.Nodes["n3"].Labels[arch] = "amd64", "arm64", "arm64"
	c.Deployment("web", "n1 n1 n2")
	expect(t, input(c), "web-0 n1>n3")
}

func TestLastResorts(t *testing.T) {
	for name, test := range map[string]struct {
		nodes, spot, replicas, prefers string
		want                           []string
	}{
		"on-demand before a better zone":   {nodes: "n1:a n2:a n3:b", spot: "n3", replicas: "n1 n1", want: []string{"web-0 n1>n2", "web: no-target"}},
		"spot parts a node":                {nodes: "n1:a n3:b", spot: "n3", replicas: "n1 n1", want: []string{"web-0 n1>n3"}},
		"one replica stays on on-demand":   {nodes: "n1:a n2:b n3:c n4:d", spot: "n2 n3 n4", replicas: "n1 n1 n1", want: []string{"web-0 n1>n2,n3,n4", "web-1 n1>n3,n4"}},
		"from spot to spot is no loss":     {nodes: "n1:a n2:a n3:b", spot: "n2 n3", replicas: "n1 n2", want: []string{"web-1 n2>n3"}},
		"a preference outweighs a zone":    {nodes: "n1:a n2:a n3:b", prefers: "n1 n2", replicas: "n1 n2", want: []string{"web: no-target"}},
		"a replica without it may move":    {nodes: "n1:a n2:a n3:b", prefers: "n1", replicas: "n1 n2", want: []string{"web-1 n2>n3"}},
		"a preferred node comes first":     {nodes: "n1:a n2:a n3:b", prefers: "n1 n2", replicas: "n1 n1", want: []string{"web-0 n1>n2", "web: no-target"}},
		"a preference gives way on a node": {nodes: "n1:a n3:b", prefers: "n1", replicas: "n1 n1", want: []string{"web-0 n1>n3"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New(test.nodes)
			for _, node := range strings.Fields(test.spot) {
				c.Nodes[node].Labels["eks.amazonaws.com/capacityType"] = "SPOT"
			}
			var edits []clustertest.Edit
			if test.prefers != "" {
				edits = append(edits, prefersNodes(strings.Fields(test.prefers)...))
			}
			c.Deployment("web", test.replicas, edits...)
			for _, hold := range expect(t, input(c), test.want...).Holds {
				if !strings.Contains(hold.Message, string(reason.LastResort)) {
					t.Errorf("%q does not say why", hold.Message)
				}
			}
		})
	}
}

func TestAStatedSkewWinsOverATenth(t *testing.T) {
	for want, edits := range map[int][]clustertest.Edit{0: nil, 2: {clustertest.Spreads(host, 1, corev1.ScheduleAnyway)}} {
		const old = "a b c d e f g h i j "
		c := clustertest.New(old + "k l")
		c.Deployment("web", strings.Join(slices.Repeat([]string{old}, 2), ""), edits...)
		if got := len(Simulate(input(c)).Moves); got != want {
			t.Errorf("%d moves, want %d", got, want)
		}
	}
}
