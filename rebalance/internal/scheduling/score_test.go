package scheduling

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/clustertest"
)

// withContainers gives a pod one container for each list of requests.
func withContainers(requests ...string) clustertest.Edit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Containers = nil
		for i, list := range requests {
			resources := corev1.ResourceRequirements{Requests: quantities(list)}
			t.Spec.Containers = append(t.Spec.Containers, corev1.Container{Name: fmt.Sprint("c", i), Resources: resources})
		}
	}
}

func namesOf(hosts []*cluster.Host) []string {
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return names
}

func TestEachContainerThatStatesNoRequestGetsTheDefault(t *testing.T) {
	const stated = "cpu=1 memory=1Gi"
	withInit := func(policy *corev1.ContainerRestartPolicy) clustertest.Edit {
		return func(t *corev1.PodTemplateSpec) {
			withContainers(stated)(t)
			t.Spec.InitContainers = []corev1.Container{{Name: "init", RestartPolicy: policy}}
		}
	}
	for name, test := range map[string]struct {
		pod  clustertest.Edit
		want cluster.DefaultRequests
	}{
		"all are stated":            {withContainers(stated, stated), cluster.DefaultRequests{}},
		"three state none":          {withContainers("", "", ""), cluster.DefaultRequests{MilliCPU: 300, MemoryMiB: 600}},
		"one of two states none":    {withContainers(stated, ""), cluster.DefaultRequests{MilliCPU: 100, MemoryMiB: 200}},
		"only CPU is stated":        {withContainers("cpu=1"), cluster.DefaultRequests{MemoryMiB: 200}},
		"a request of 0 is stated":  {withContainers("cpu=0 memory=0"), cluster.DefaultRequests{}},
		"an init container is gone": {withInit(nil), cluster.DefaultRequests{}},
		"a sidecar stays":           {withInit(new(corev1.ContainerRestartPolicyAlways)), cluster.DefaultRequests{MilliCPU: 100, MemoryMiB: 200}},
		"the pod states CPU": {func(t *corev1.PodTemplateSpec) {
			withContainers("", "")(t)
			t.Spec.Resources = &corev1.ResourceRequirements{Requests: quantities("cpu=50m")}
		}, cluster.DefaultRequests{MemoryMiB: 400}},
	} {
		c := clustertest.New("n1")
		r := replacementOf(c, c.Deployment("web", "n1", test.pod))
		if r.Victim.DefaultRequests != test.want || r.defaultRequests != usageOfDefaults(test.want) {
			t.Errorf("%s: the pod has %+v and its replacement %+v, want %+v", name, r.Victim.DefaultRequests, r.defaultRequests, test.want)
		}
	}
}

func TestDefaultRequestsMakeANodeFullerAndFollowTheirPod(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	sidecars := c.Deployment("sidecars", "n2", withContainers("cpu=100m memory=100Mi", "", "", "", "", ""))
	c.Bystander("plain", "n3", withContainers("cpu=200m memory=200Mi"))
	r := replacementOf(c, c.Deployment("web", "n1"))
	best := func() string {
		others := r.cluster.AllNodes()
		others.Delete(r.Source)
		return r.At(Gone).Scores(others).Best(others, 1)[0].Name
	}
	if got := best(); got != "n3" {
		t.Errorf("the best node is %s, want n3, which has more requests and fewer containers", got)
	}
	workload := r.cluster.Workload(sidecars.Ref)
	r.cluster.Move(r.cluster.Replacement(workload, workload.Replicas[0]), r.Source)
	if got := best(); got != "n2" {
		t.Errorf("the best node is %s, want n2, which is now empty", got)
	}
}

func TestBestGoesByTheSumOfThePlugins(t *testing.T) {
	c := clustertest.New("source:a sibling:a near:a far:b busy:b tainted:b")
	c.Nodes["tainted"].Spec.Taints = []corev1.Taint{{Key: "example.com/reserved", Effect: corev1.TaintEffectPreferNoSchedule}}
	c.Bystander("ballast", "busy", clustertest.Requests("cpu=400m"))
	r := replacementOf(c, c.Deployment("web", "source sibling"))
	others := r.cluster.AllNodes()
	others.Delete(r.Source)
	scores := r.At(Gone).Scores(others)

	want := []string{"far", "busy", "near", "sibling", "tainted"}
	if diff := cmp.Diff(want, namesOf(scores.Best(others, len(want)))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	steered := scores.WithTaintOn([]*cluster.Host{r.cluster.Host("far")})
	if diff := cmp.Diff([]string{"busy", "near", "sibling"}, namesOf(steered.Best(others, 3))); diff != "" {
		t.Errorf("with a taint on far (-want +got):\n%s", diff)
	}
}

func TestBestOfManyNodesIsTheStartOfASortByScore(t *testing.T) {
	c := clustertest.New("")
	for i := range 300 {
		name := c.Node(fmt.Sprint("n", i), fmt.Sprint("z", i%3)).Name
		c.Bystander("on-"+name, name, clustertest.Requests(fmt.Sprintf("cpu=%dm memory=%dMi", i*37%3000, i*101%5000)))
	}
	small := c.Deployment("small", "n0 n0 n1")
	large := c.Deployment("large", "n2 n2", clustertest.Requests("cpu=10m memory=3Gi"))
	simulated := New(c.Snapshot())
	for _, w := range []*clustertest.Workload{small, small, large} {
		workload := simulated.Workload(w.Ref)
		r := simulated.Replacement(workload, workload.Replicas[0])
		scores := r.At(Gone).Scores(simulated.AllNodes()).WithTaintOn(simulated.Hosts[:40])
		sorted := slices.SortedStableFunc(simulated.AllNodes().All(), func(a, b *cluster.Host) int {
			return int(simulated.rank(a, scores.Of(a)) - simulated.rank(b, scores.Of(b)))
		})
		best := scores.Best(simulated.AllNodes(), 10)
		if diff := cmp.Diff(namesOf(sorted[:10]), namesOf(best)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", w.Ref.Name, diff)
		}
		simulated.Move(r, best[0])
	}
}
