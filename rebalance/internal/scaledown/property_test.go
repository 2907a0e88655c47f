package scaledown

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/eviction/deletioncost"
)

func randomNodes(random *rand.Rand, count int) []string {
	nodes := make([]string, count)
	zones, perZone := 1+random.IntN(3), 1+random.IntN(3)
	for i := range nodes {
		nodes[i] = string([]byte{"abc"[random.IntN(zones)], "123"[random.IntN(perZone)]})
	}
	return nodes
}

// crowding counts the pairs that share a zone, and far below those the pairs that share a node.
func crowding(nodes []string) int {
	sum := 0
	for i, a := range nodes {
		for _, b := range nodes[:i] {
			if a[0] == b[0] {
				sum += 1000
			}
			if a == b {
				sum++
			}
		}
	}
	return sum
}

// outcomes tries every subset of a size. It returns the best, and the worst that the ReplicaSet controller could leave.
func outcomes(pods []*corev1.Pod, size int) (best, worst int) {
	onNode := map[string]int{}
	costs := make([]int32, len(pods))
	for i, pod := range pods {
		onNode[pod.Spec.NodeName]++
		costs[i] = deletioncost.Read(pod.Annotations).Value
	}
	goesBefore := func(a, b int) bool {
		if costs[a] != costs[b] {
			return costs[a] < costs[b]
		}
		return onNode[pods[a].Spec.NodeName] > onNode[pods[b].Spec.NodeName]
	}
	var all, possible []int
	for subset := range uint(1) << len(pods) {
		if bits.OnesCount(subset) != size {
			continue
		}
		var nodes []string
		isPossible := true
		for kept, pod := range pods {
			if subset>>kept&1 == 0 {
				continue
			}
			nodes = append(nodes, pod.Spec.NodeName)
			for gone := range pods {
				if subset>>gone&1 == 0 && goesBefore(kept, gone) {
					isPossible = false
				}
			}
		}
		all = append(all, crowding(nodes))
		if isPossible {
			possible = append(possible, crowding(nodes))
		}
	}
	return slices.Min(all), slices.Max(possible)
}

func canEndWorse(pods []*corev1.Pod) bool {
	for size := range pods {
		if best, worst := outcomes(pods, size); worst > best {
			return true
		}
	}
	return false
}

// withOldCosts gives some pods costs that have nothing to do with their places, and little room between them.
func withOldCosts(f *fixture, random *rand.Rand) {
	for _, pod := range f.web.Pods {
		setOwnCost(pod, random.Int32N(12))
	}
}

func TestEverySizeIsLeftAtItsBest(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 1))
		on := strings.Join(randomNodes(random, 2+random.IntN(8)), " ")
		f := newFixture(on)
		isFresh := seed%2 == 0
		if !isFresh {
			withOldCosts(f, random)
			f.lead(random.IntN(len(f.web.Pods)))
			f.makeSpot(randomNodes(random, 3)...)
		}
		wasAtRisk := canEndWorse(f.web.Pods)
		written := f.write()
		if isFresh && !wasAtRisk && len(written) > 0 {
			t.Errorf("seed %d: %s needs no order, but got %v", seed, on, written)
		}
		if canEndWorse(f.web.Pods) {
			t.Errorf("seed %d: %s can still end worse after %v", seed, on, written)
		}
		if again := f.write(); len(again) > 0 {
			t.Errorf("seed %d: a second look at %s wrote %v", seed, on, again)
		}
	}
}

func nodesOf(places []Place) []string {
	var nodes []string
	for _, place := range places {
		nodes = append(nodes, place.Node)
	}
	return nodes
}

func TestTheForecastIsTheWorstThatCanHappen(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 2))
		f := newFixture(strings.Join(randomNodes(random, 1+random.IntN(9)), " "))
		if seed%2 == 1 {
			withOldCosts(f, random)
		}
		size := random.IntN(len(f.web.Pods) + 1)
		best, worst := outcomes(f.web.Pods, size)
		got, err := Ask(f.input(), f.web.Ref, size)
		if err != nil {
			t.Fatal(err)
		}
		left := nodesOf(got.Left)
		if len(left) != size || crowding(left) != worst || crowding(nodesOf(got.Best)) != best || got.Safe != (best == worst) {
			t.Errorf("seed %d: got %+v, want a crowding of %d at best and %d at worst", seed, got, best, worst)
		}
	}
}

func TestTheForecastIsTheWorstForAFurtherTopologyKey(t *testing.T) {
	for alone, want := range map[string]string{"a1": "a2 a3", "a2": "a1 a3", "a3": "a1 a2"} {
		f := newFixture("a1 a2 a3")
		f.policy.TopologyKeys = []string{"rack"}
		for _, node := range f.Nodes {
			node.Labels["rack"] = "shared"
		}
		f.Nodes[alone].Labels["rack"] = "own"
		got, err := Ask(f.input(), f.web.Ref, 2)
		if err != nil {
			t.Fatal(err)
		}
		if left := strings.Join(nodesOf(got.Left), " "); left != want || got.Safe {
			t.Errorf("with %s in a rack of its own, %s are left and safe is %t; want %s, and not safe", alone, left, got.Safe, want)
		}
	}
}

func TestForecast(t *testing.T) {
	for _, test := range []struct {
		name    string
		prepare func(*fixture)
		// want is the nodes that are left of two, or a part of the error.
		want          string
		isFixed, safe bool
	}{
		{name: "with no costs", prepare: func(*fixture) {}, want: "a1 a2"},
		{name: "once ranked", prepare: func(f *fixture) { f.write() }, want: "a1 b1", isFixed: true, safe: true},
		{name: "unready pods go first", want: "a2 b1", isFixed: true, safe: true, prepare: func(f *fixture) {
			f.write()
			f.setUnready(0)
		}},
		{name: "a StatefulSet", want: "a1 a2", isFixed: true, prepare: func(f *fixture) {
			f.web = f.StatefulSet("db", "a1 a2"+strings.Repeat(" b1", 10))
		}},
		{name: "a scale-up", want: "leaves from 0 to 1", prepare: func(f *fixture) { f.web = f.Deployment("one", "a1") }},
		{name: "a rollout", want: "is under way", prepare: func(f *fixture) {
			f.web.Pods[0].Labels["pod-template-hash"] = "def"
			f.web.Pods[0].OwnerReferences[0].Name = "web-def"
			f.web.Pods[0].OwnerReferences[0].UID = "uid-web-def"
		}},
		{name: "a misspelt name", want: "there is no", prepare: func(f *fixture) { f.web.Ref.Name = "wbe" }},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture("a1 a2 b1")
			test.prepare(f)
			got, err := Ask(f.input(), f.web.Ref, 2)
			if err != nil {
				if !strings.Contains(err.Error(), test.want) {
					t.Errorf("got %v, want %q", err, test.want)
				}
				return
			}
			if left := strings.Join(nodesOf(got.Left), " "); left != test.want || got.OrderIsFixed != test.isFixed || got.Safe != test.safe {
				t.Errorf("got %+v, want %q, fixed %t, safe %t", got, test.want, test.isFixed, test.safe)
			}
		})
	}
}

// The scheduler is played by chance here, which puts new pods in worse places than the real one does.
func TestADayOfScalingTakesFewWrites(t *testing.T) {
	nodes := strings.Fields("a1 a2 a3 b1 b2 b3 c1 c2 c3")
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 3))
		var pods []*corev1.Pod
		created, writes := 0, 0
		for range 20 {
			size := 3 + random.IntN(28)
			slices.SortStableFunc(pods, func(a, b *corev1.Pod) int {
				return int(deletioncost.Read(b.Annotations).Value - deletioncost.Read(a.Annotations).Value)
			})
			pods = pods[:min(size, len(pods))]
			var on []string
			for _, pod := range pods {
				on = append(on, pod.Spec.NodeName)
			}
			for ; len(on) < size; created++ {
				on = append(on, nodes[random.IntN(len(nodes))])
			}
			f := newFixture(strings.Join(on, " "))
			for i, pod := range pods {
				f.web.Pods[i].Annotations = pod.Annotations
			}
			grew := size > len(pods)
			written := f.write()
			if !grew && len(written) > 0 {
				t.Errorf("seed %d: wrote %v after a scale-down", seed, written)
			}
			writes += len(written)
			pods = f.web.Pods
		}
		if writes > 2*created {
			t.Errorf("seed %d: %d writes for %d pods", seed, writes, created)
		}
	}
}
