package planner

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/clustertest"
)

// largeCluster has 30 pods a node over three zones, in Deployments of 10 with a budget
// each. The replicas of every coLocateEvery-th are on one node.
func largeCluster(nodes, coLocateEvery int, rules func(i int) []clustertest.Edit) *cluster.Store {
	var store cluster.Store
	put := func(c *clustertest.Cluster) {
		for _, object := range c.Objects {
			store.Put(object)
		}
	}
	for i := range nodes {
		c := clustertest.New(fmt.Sprintf("n%d:z%d", i, i%3))
		c.Nodes[fmt.Sprint("n", i)].Status.Allocatable = clustertest.Quantities("cpu=16 memory=64Gi pods=110")
		put(c)
	}
	for i := range nodes * 3 {
		var on strings.Builder
		for replica := range 10 {
			if coLocateEvery > 0 && i%coLocateEvery == 0 {
				replica = i / coLocateEvery
			}
			fmt.Fprintf(&on, "n%d ", (i*10+replica)%(nodes-nodes%3))
		}
		c := clustertest.New("")
		c.Budget(fmt.Sprint("w", i), c.Deployment(fmt.Sprint("w", i), on.String(), rules(i)...), 1)
		put(c)
	}
	return &store
}

func softRule(int) []clustertest.Edit {
	return []clustertest.Edit{clustertest.Spreads(zone, 1, corev1.ScheduleAnyway)}
}

func hardRules(i int) []clustertest.Edit {
	return []clustertest.Edit{clustertest.Avoids(fmt.Sprint("w", i+1), host), clustertest.Spreads(zone, 1, corev1.DoNotSchedule), clustertest.Spreads(host, 1, corev1.DoNotSchedule)}
}

func oneGiant(nodes int) *cluster.Store {
	store := largeCluster(nodes, 0, softRule)
	var on strings.Builder
	for replica := range 1000 {
		fmt.Fprintf(&on, "n%d ", replica%50*3)
	}
	c := clustertest.New("")
	c.Deployment("giant", on.String(), clustertest.Spreads(zone, 1, corev1.DoNotSchedule))
	for _, object := range c.Objects {
		store.Put(object)
	}
	return store
}

// Each includes indexing the store, as a pass of the loop and a plan from a dump do.
func BenchmarkPlanner(b *testing.B) {
	for _, shape := range []struct {
		name  string
		build func(nodes int) *cluster.Store
		moves bool
	}{
		{"spread", func(nodes int) *cluster.Store { return largeCluster(nodes, 0, softRule) }, false},
		{"tenth-co-located", func(nodes int) *cluster.Store { return largeCluster(nodes, 10, softRule) }, true},
		{"affinity", func(nodes int) *cluster.Store { return largeCluster(nodes, 10, hardRules) }, true},
		{"1000-replicas", oneGiant, true},
	} {
		for _, nodes := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, nodes), func(b *testing.B) {
				store := shape.build(nodes)
				in := func() Input { return Input{Cluster: store.Snapshot(), Policy: DefaultPolicy(), Now: clustertest.Now} }
				b.Run("pass", func(b *testing.B) {
					for b.Loop() {
						if first := Next(in()).First; (first != nil) != shape.moves {
							b.Fatalf("the first move is %+v", first)
						}
					}
				})
				b.Run("plan", func(b *testing.B) {
					for b.Loop() {
						b.ReportMetric(float64(len(Simulate(in()).Moves)), "moves")
					}
				})
			})
		}
	}
}

// BenchmarkHeld is what the loop repeats on a busy cluster: a tenth of the workloads are co-located, and pinned there.
func BenchmarkHeld(b *testing.B) {
	store := largeCluster(1000, 10, func(i int) []clustertest.Edit {
		return append(softRule(i), func(t *corev1.PodTemplateSpec) {
			if i%10 == 0 {
				t.Spec.NodeSelector = map[string]string{host: fmt.Sprint("n", (i*10+i/10)%999)}
			}
		})
	})
	in := Input{Cluster: store.Snapshot(), Policy: DefaultPolicy(), Now: clustertest.Now}
	b.ReportAllocs()
	for b.Loop() {
		if pass := Next(in); pass.First != nil || len(pass.Holds) != 300 {
			b.Fatalf("got the move %+v and %d holds", pass.First, len(pass.Holds))
		}
	}
}
