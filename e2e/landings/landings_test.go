// Package landings_test counts where replacements land, with each way of steering, on random clusters with the real scheduler.
//
// A move is wasted if its replacement lands where it does not help, or on a last resort that its target would not have been.
// A wasted eviction has restarted a pod for nothing. A wasted surge is usually undone, and has then cost only a spare pod.
// Both count as wasted, and those that were undone are counted apart as well.
package landings_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/scenario"
)

var (
	firstSeed = flag.Uint64("seed", 9, "the seed of the first cluster")
	clusters  = flag.Uint64("clusters", 2, "how many clusters to play, each with the next seed")
	mostNodes = flag.Int("nodes", 130, "the size of the largest cluster")
)

const (
	packer   = "most-allocated"
	profiles = `profiles:
  - schedulerName: default-scheduler
  - schedulerName: ` + packer + `
    pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
`
	// One move is more than these shares of a short run, so they are judged only from enough moves on.
	mostWastedPercent, mostHeldPercent, enoughMoves = 1, 5, 300
)

// trial is a way of steering under one scheduler. Its name is the namespace of its workloads.
type trial struct {
	name, steerWith, scheduler string
	workloads                  int
	// evicts is true for the strategy evict, and false for the default one, which surges where it can.
	evicts bool
}

var (
	taints         = trial{name: "taints", steerWith: "taints", scheduler: corev1.DefaultSchedulerName, workloads: 10}
	taintsEvicting = trial{name: "taints-evict", steerWith: "taints", scheduler: corev1.DefaultSchedulerName, workloads: 4, evicts: true}
	trials         = []trial{
		taints,
		{name: "taints-" + packer, steerWith: "taints", scheduler: packer, workloads: 3},
		{name: "gate", steerWith: "gate", scheduler: corev1.DefaultSchedulerName, workloads: 4},
		{name: "gate-" + packer, steerWith: "gate", scheduler: packer, workloads: 4, evicts: true},
		taintsEvicting,
	}
)

type tally struct {
	moves, surges, onTarget int
	// undone is the part of wasted that cost no restart.
	wasted, undone   int
	held, heldInVain int
}

func (t tally) plus(other tally) tally {
	t.moves += other.moves
	t.surges += other.surges
	t.onTarget += other.onTarget
	t.wasted += other.wasted
	t.undone += other.undone
	t.held += other.held
	t.heldInVain += other.heldInVain
	return t
}

var pool = played.Pool{New: func(ctx context.Context) (*played.Cluster, error) {
	if _, err := respread.Build(ctx); err != nil {
		return nil, err
	}
	c, err := played.Start(ctx, controlplane.Options{SchedulerConfig: profiles, APIServerFlags: controlplane.MutatingPolicies()})
	if err != nil {
		return nil, err
	}
	if err = c.InstallGate(ctx, played.Gate); err != nil {
		c.Stop()
	}
	return c, err
}}

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", cmp.Or(os.Getenv("E2E_PLANES"), "2")); err != nil {
		log.Fatalf("E2E_PLANES must be a number: %v", err)
	}
	defer pool.Stop()
	m.Run()
}

func TestLandings(t *testing.T) {
	played.NeedGate(t)
	var mu sync.Mutex
	totals := map[trial]tally{}
	t.Run("seed", func(t *testing.T) {
		for seed := *firstSeed; seed < *firstSeed+*clusters; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				s := newSite(seed, *mostNodes)
				w, workloads := s.build(t)
				for _, trial := range trials {
					got := s.play(w, trial, workloads[trial])
					t.Logf("%d nodes, %s: %+v", len(s.nodes), trial.name, got)
					mu.Lock()
					totals[trial] = totals[trial].plus(got)
					mu.Unlock()
				}
			})
		}
	})
	for _, trial := range trials {
		sum := totals[trial]
		t.Logf("%s: %d moves (%d surges), %d on a target, %d wasted (%d undone); %d held",
			trial.name, sum.moves, sum.surges, sum.onTarget, sum.wasted, sum.undone, sum.held)
		switch {
		case sum.moves == 0:
			t.Errorf("%s: nothing moved", trial.name)
		case trial.evicts && sum.surges > 0:
			t.Errorf("%s: %d moves were surges", trial.name, sum.surges)
		case !trial.evicts && sum.surges == 0:
			t.Errorf("%s: no move was a surge", trial.name)
		}
	}
	for _, trial := range []trial{taints, taintsEvicting} {
		sum := totals[trial]
		if 100*sum.wasted > mostWastedPercent*max(sum.moves, enoughMoves) {
			t.Errorf("%s: %d of %d moves were wasted, which is more than %d%%", trial.name, sum.wasted, sum.moves, mostWastedPercent)
		}
	}
	sum := totals[taints]
	t.Logf("%s: %d of those held would have landed well", taints.name, sum.heldInVain)
	good := max(sum.moves-sum.wasted+sum.heldInVain, enoughMoves)
	if 100*sum.heldInVain > mostHeldPercent*good {
		t.Errorf("taints held more than %d%% of %d moves that would have landed well", mostHeldPercent, good)
	}
}

func (s *site) build(t *testing.T) (*scenario.World, map[trial][]cluster.Workload) {
	w := scenario.Begin(t, pool.Take(t))
	w.Allow(20 * time.Minute)
	byTrial := map[trial][]cluster.Workload{}
	var all []cluster.Workload
	for _, trial := range trials {
		for i := range trial.workloads {
			byTrial[trial] = append(byTrial[trial], s.workload(trial.name, fmt.Sprint("w", i), trial.scheduler))
		}
		all = append(all, byTrial[trial]...)
	}
	w.Build(s.nodes, all...)
	var group errgroup.Group
	group.SetLimit(4)
	for _, pod := range s.ballast {
		group.Go(func() error { return cluster.Create(w.Ctx, w.Client(), pod) })
	}
	w.Must(group.Wait())
	t.Cleanup(func() {
		w.Must(w.Client().CoreV1().Pods(metav1.NamespaceDefault).DeleteCollection(w.Ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	})
	return w, byTrial
}

func (s *site) play(w *scenario.World, trial trial, workloads []cluster.Workload) (sum tally) {
	flags := []string{"--all", "--only-namespaces=" + trial.name, "--steer-with=" + trial.steerWith, "--scheduler-names=" + packer, "--max-moves-per-hour=1000"}
	if trial.evicts {
		flags = append(flags, "--strategy=evict")
	}
	log := w.Once(0, flags...)
	layouts := map[string][]string{}
	for _, m := range moves(log, workloads, layouts) {
		sum.moves++
		if m.surge {
			sum.surges++
		}
		switch {
		case s.onTarget(m):
			sum.onTarget++
		case trial.steerWith == "gate":
			w.T.Errorf("%s on %v went from %s to %s, and not to a node like %s", m.workload, m.layout, m.from, m.to, m.target)
		}
		if !s.landedWell(m) {
			sum.wasted++
			if m.undone {
				sum.undone++
			}
			w.T.Logf("wasted: %s on %v went from %s to %s, and not to a node like %s", m.workload, m.layout, m.from, m.to, m.target)
		}
	}
	for name, hold := range log.Holds() {
		if hold.Reason != "outvoted" {
			continue
		}
		sum.held++
		if trial != taints {
			continue
		}
		// The strategy surge tries a move that the default one holds. It too holds one where a last resort could
		// win, but a pod that tolerates the taint can go unsteered. A move that cannot be tried counts as held in vain.
		only := []string{"deployment/" + path.Base(name), "--namespace=" + trial.name}
		try := func(how ...string) []move {
			return moves(w.Once(0, slices.Concat(flags, how, only)...), workloads, layouts)
		}
		tried := try("--strategy=surge")
		if len(tried) == 0 && strings.Contains(hold.Detail, "tolerates the steering taint") {
			tried = try("--steer=false")
		}
		if len(tried) == 0 || s.landedWell(tried[0]) {
			sum.heldInVain++
			w.T.Logf("held in vain (%d tries): %s: %s", len(tried), name, hold.Detail)
		}
	}
	return sum
}
