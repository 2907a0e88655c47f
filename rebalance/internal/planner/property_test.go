package planner

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
)

// The same cases run every time, unless the command line asks for others.
func init() {
	for name, value := range map[string]string{"rapid.seed": "20260302", "rapid.checks": "400", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// randomCluster has levels that only some nodes belong to, nodes that cannot be used, and workloads and groups that compete for room.
func randomCluster(t *rapid.T) (*clustertest.Cluster, []*clustertest.Workload) {
	c := clustertest.New("")
	var names []string
	for i := range rapid.IntRange(1, 9).Draw(t, "nodes") {
		node := c.Node(fmt.Sprint("n", i), rapid.SampledFrom([]string{"a", "b", "c", ""}).Draw(t, "zone"))
		if rack := rapid.SampledFrom([]string{"r1", "r2", "r3", ""}).Draw(t, "rack"); rack != "" {
			node.Labels["rack"] = rack
		}
		switch rapid.IntRange(0, 9).Draw(t, "trouble") {
		case 7:
			node.Labels["karpenter.sh/capacity-type"] = "spot"
		case 8:
			node.Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
		case 9:
			node.Spec.Unschedulable = true
		}
		names = append(names, node.Name)
	}
	var workloads []*clustertest.Workload
	for i := range rapid.IntRange(1, 4).Draw(t, "workloads") {
		crowded := names[:rapid.IntRange(1, len(names)).Draw(t, "reach")]
		on := strings.Join(rapid.SliceOfN(rapid.SampledFrom(crowded), 1, 25).Draw(t, "replicas"), " ")
		edit := rapid.SampledFrom([]clustertest.Edit{
			clustertest.Requests("cpu=100m"), clustertest.Requests("cpu=700m"), clustertest.Avoids("w0", host), clustertest.Joins("w0", zone),
			clustertest.Spreads(zone, 1, corev1.DoNotSchedule), clustertest.Spreads(host, 2, corev1.ScheduleAnyway),
		}).Draw(t, "rule")
		group := rapid.SampledFrom([]string{"", "", "one", "two"}).Draw(t, "group")
		mark := func(t *corev1.PodTemplateSpec) { t.Labels[mark.GroupKey] = group }
		if rapid.Bool().Draw(t, "stateful") {
			workloads = append(workloads, c.StatefulSet(fmt.Sprint("w", i), on, edit, mark))
		} else {
			workloads = append(workloads, c.Deployment(fmt.Sprint("w", i), on, edit, mark))
		}
	}
	return c, workloads
}

func racked(c *clustertest.Cluster) Input {
	in := input(c)
	in.Policy.TopologyKeys = []string{"rack"}
	return in
}

// replay makes one move in the objects, and fails if it harms a level of its workload or group, or gains at none.
func replay(t *rapid.T, c *clustertest.Cluster, workloads []*clustertest.Workload, move Move) {
	pods := workloads[slices.IndexFunc(workloads, func(w *clustertest.Workload) bool { return w.Ref == move.Workload })].Pods
	if group := pods[0].Labels[mark.GroupKey]; group != "" {
		pods = nil
		for _, w := range workloads {
			if w.Pods[0].Labels[mark.GroupKey] == group {
				pods = append(pods, w.Pods...)
			}
		}
	}
	for _, target := range move.Targets {
		gains := false
		for _, key := range []string{host, zone, "rack"} {
			from, to := c.Nodes[move.From].Labels[key], c.Nodes[target].Labels[key]
			if from == to || from == "" || to == "" {
				continue
			}
			counts := map[string]int{}
			for _, pod := range pods {
				counts[c.Nodes[pod.Spec.NodeName].Labels[key]]++
			}
			if counts[to] >= counts[from] {
				t.Fatalf("%+v to %s harms %s: %v", move, target, key, counts)
			}
			gains = gains || counts[from]-counts[to] > 1
		}
		if !gains {
			t.Fatalf("%+v to %s gains nothing", move, target)
		}
	}
	pod := pods[slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == move.Pod })]
	if pod.Spec.NodeName != move.From {
		t.Fatalf("%+v: the pod is on %s", move, pod.Spec.NodeName)
	}
	pod.Spec.NodeName = move.Targets[0]
}

func TestEveryMoveGainsAndNoneHarms(t *testing.T) {
	moves, inGroups := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		c, workloads := randomCluster(t)
		for _, move := range Simulate(racked(c)).Moves {
			replay(t, c, workloads, move)
			if moves++; move.Group != "" {
				inGroups++
			}
		}
		if left := Simulate(racked(c)).Moves; len(left) > 0 {
			t.Fatalf("the plan stopped short of %+v", left)
		}
	})
	if moves-inGroups < 200 || inGroups < 100 {
		t.Errorf("the clusters gave only %d moves, %d of them in groups, which proves little", moves, inGroups)
	}
}

// The loop plans afresh after each move, and the scheduler may pick any wanted node.
func TestMovesComeToAnEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, workloads := randomCluster(t)
		for made := 0; ; made++ {
			first := Next(racked(c)).First
			if first == nil {
				return
			}
			if made == 400 {
				t.Fatalf("still moving after %d moves of at most 100 pods", made)
			}
			first.Targets = []string{rapid.SampledFrom(first.Targets).Draw(t, "landing")}
			replay(t, c, workloads, first.Move)
		}
	})
}

// Each hop gains at one level and is invisible to the other, and the last leads back to the start.
func TestNoCircleThroughPartlyLabelledLevels(t *testing.T) {
	c := clustertest.New("a:z1 b:z2 c e:z3 z1:z1 z3:z3 r1 r2")
	for node, rack := range map[string]string{"b": "r1", "c": "r2", "e": "r4", "r1": "r1", "r2": "r2"} {
		c.Nodes[node].Labels["rack"] = rack
	}
	w := c.Deployment("web", "a z1 z3 z3 z3 r1 r1 r1 r2")
	for _, pod := range w.Pods[1:] {
		pod.Annotations["respread.io/ignore"] = "true"
	}
	var route []string
	for first := Next(racked(c)).First; first != nil && len(route) < 9; first = Next(racked(c)).First {
		route, w.Pods[0].Spec.NodeName = append(route, first.Targets[0]), first.Targets[0]
	}
	if diff := cmp.Diff([]string{"b"}, route); diff != "" {
		t.Errorf("the pod's route (-want +got):\n%s", diff)
	}
}

func TestThePlanDoesNotDependOnInputOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, _ := randomCluster(t)
		in := racked(c)
		want, wantPass := Simulate(in), Next(in)
		if diff := cmp.Diff(want, Simulate(in)); diff != "" {
			t.Fatalf("planning changed the snapshot:\n%s", diff)
		}
		c.Objects = rapid.Permutation(c.Objects).Draw(t, "order")
		if diff := cmp.Diff(want, Simulate(racked(c))) + cmp.Diff(wantPass, Next(racked(c))); diff != "" {
			t.Fatalf("another order gave another plan:\n%s", diff)
		}
		if (wantPass.First != nil) != (len(want.Moves) > 0) || wantPass.First != nil && !cmp.Equal(wantPass.First.Move, want.Moves[0]) {
			t.Fatalf("the loop would start with %+v, and the plan is %+v", wantPass.First, want.Moves)
		}
	})
}

func TestMovesAreAsFewAsPossible(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.IntRange(2, len(counts{})).Draw(t, "nodes")
		c := clustertest.New("")
		for i := range nodes {
			c.Node(fmt.Sprint(i), "")
		}
		var start counts
		on := ""
		for _, node := range rapid.SliceOfN(rapid.IntRange(0, nodes-1), 2, 12).Draw(t, "replicas") {
			start[node]++
			on += fmt.Sprint(node, " ")
		}
		c.Deployment("web", on)
		if got, want := len(Simulate(input(c)).Moves), fewestMoves(start, nodes); got != want {
			t.Fatalf("%v takes %d moves, and %d would do", start[:nodes], got, want)
		}
	})
}

type counts [5]int

// fewestMoves searches every sequence of moves, breadth first, for an even layout.
func fewestMoves(start counts, nodes int) int {
	distance := map[counts]int{start: 0}
	for queue := []counts{start}; ; queue = queue[1:] {
		at := queue[0]
		if slices.Max(at[:nodes])-slices.Min(at[:nodes]) <= 1 {
			return distance[at]
		}
		for from := range nodes {
			for to := range nodes {
				next := at
				next[from]--
				next[to]++
				if _, seen := distance[next]; !seen && next[from] >= 0 {
					distance[next], queue = distance[at]+1, append(queue, next)
				}
			}
		}
	}
}
