package scenarios_test

import (
	"flag"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/scenario"
)

var (
	layoutCount = flag.Int("layouts", 8, "how many random layouts to scale down")
	scalingSeed = flag.Uint64("scaling-seed", 1, "the seed of those layouts, and of the autoscaler's day")
)

const nineNodes = "a1 a2 a3 b1 b2 b3 c1 c2 c3"

// sharing counts the pairs of replicas in one zone, and those on one node.
func sharing(nodes []string) []int {
	inZone, onNode := 0, 0
	for i, a := range nodes {
		for _, b := range nodes[:i] {
			if a[0] == b[0] {
				inZone++
			}
			if a == b {
				onNode++
			}
		}
	}
	return []int{inZone, onNode}
}

// leastSharing tries every subset of a size.
func leastSharing(nodes []string, size int) []int {
	var all [][]int
	for subset := range uint(1) << len(nodes) {
		if bits.OnesCount(subset) != size {
			continue
		}
		var kept []string
		for i, node := range nodes {
			if subset>>i&1 == 1 {
				kept = append(kept, node)
			}
		}
		all = append(all, sharing(kept))
	}
	return slices.MinFunc(all, slices.Compare)
}

// randomScaleDowns returns workloads of 3 to 9 replicas, each with a smaller size of at least 2.
func randomScaleDowns() (workloads []workload, sizes []int) {
	random := rand.New(rand.NewPCG(*scalingSeed, 0))
	nodes := strings.Fields(nineNodes)
	for i := range *layoutCount {
		on := make([]string, 3+random.IntN(7))
		for pod := range on {
			on[pod] = nodes[random.IntN(len(nodes))]
		}
		workloads = append(workloads, workload{Name: fmt.Sprint("web", i), On: strings.Join(on, " ")})
		sizes = append(sizes, 2+random.IntN(len(on)-2))
	}
	return workloads, sizes
}

// scaleDownAtRandom returns a sentence for each layout that ends worse than the best subset of its pods.
func scaleDownAtRandom(t *testing.T, flags ...string) (worse []string) {
	w := scenario.Begin(t, take(t, played.Default))
	w.Allow(2*cluster.Patience + time.Duration(*layoutCount)*5*time.Second)
	workloads, sizes := randomScaleDowns()
	// No node is a target while it is cordoned, so the layouts stay as they are.
	nodes := zonedNodes(nineNodes)
	for _, node := range nodes {
		cluster.Cordoned(node)
	}
	w.Build(nodes)
	const placedAtOnce = 10
	for batch := range slices.Chunk(workloads, placedAtOnce) {
		w.Build(nil, batch...)
	}
	if moves := w.Once(0, flags...).Records("moving"); len(moves) > 0 {
		t.Fatalf("it moved pods: %v", moves)
	}
	for i, each := range workloads {
		askForReplicas(w, each, sizes[i])
	}
	for i, each := range workloads {
		awaitReplicas(w, each, sizes[i])
		left := w.Layout(each)
		if slices.Compare(sharing(strings.Fields(left)), leastSharing(strings.Fields(each.On), sizes[i])) > 0 {
			worse = append(worse, fmt.Sprintf("%s was left as %s", each.On, left))
		}
	}
	t.Logf("%d of %d layouts ended worse than the best subset of their pods", len(worse), len(workloads))
	return worse
}

func TestRandomScaleDowns(t *testing.T) {
	t.Parallel()
	t.Run("on", func(t *testing.T) {
		for _, layout := range scaleDownAtRandom(t) {
			t.Error(layout)
		}
	})
	t.Run("off", func(t *testing.T) {
		worse := scaleDownAtRandom(t, "--order-scale-down=false")
		// The controller's choice is random, so a few layouts may all end well.
		if len(worse) == 0 && *layoutCount >= 50 {
			t.Error("no layout ended worse, so these layouts prove nothing")
		}
	})
}

// day is what an autoscaler's day cost.
type day struct{ created, costWrites, moves int }

// playDay scales a workload 20 times, and lets respread finish its work after each change.
func playDay(t *testing.T, flags ...string) day {
	web := workload{Name: "web", On: "a1 b1 c1"}
	w := begin(t, played.Default, zonedNodes(nineNodes), web)
	w.Allow(15 * time.Minute)
	// A whole day's moves come within minutes here.
	flags = append(flags, "--max-moves-per-hour=1000", "--restack-limit=0")
	random := rand.New(rand.NewPCG(*scalingSeed, 1))
	size := 3
	d := day{created: size}
	for changes := 0; changes < 20; {
		next := 3 + random.IntN(28)
		if next == size {
			continue
		}
		changes++
		d.created += max(0, next-size)
		size = next
		resize(w, web, size)
		w.Once(0, flags...)

		before := w.Verdict()
		w.Once(0, flags...)
		if more := w.Verdict().CostWrites - before.CostWrites; more > 0 {
			t.Errorf("at %d replicas it wrote %d costs while nothing changed", size, more)
		}
	}
	v := w.Verdict()
	for _, trespass := range v.Trespasses {
		t.Error(trespass)
	}
	d.costWrites = v.CostWrites
	d.moves = len(v.Evicted)
	d.created += d.moves
	t.Logf("%d pods were created, %d costs written and %d pods moved", d.created, d.costWrites, d.moves)
	return d
}

func TestAnAutoscalersDay(t *testing.T) {
	t.Parallel()
	t.Run("on", func(t *testing.T) {
		if d := playDay(t); d.costWrites == 0 || d.costWrites > 2*d.created {
			t.Errorf("it wrote %d costs for %d pods", d.costWrites, d.created)
		}
	})
	t.Run("off", func(t *testing.T) {
		if d := playDay(t, "--order-scale-down=false"); d.costWrites > 0 {
			t.Errorf("it wrote %d costs", d.costWrites)
		}
	})
}
