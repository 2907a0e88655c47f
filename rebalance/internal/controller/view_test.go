package controller

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/internal/apitest"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// inLargeCluster is coLocated among many more nodes, which are cordoned.
func inLargeCluster(nodes int) *clustertest.Cluster {
	c := coLocated("web")
	for i := range nodes {
		c.Node(fmt.Sprint("closed", i), "").Spec.Unschedulable = true
	}
	return c
}

func TestInALargeClusterAMoveRestsOnItsTargetAsItIsNow(t *testing.T) {
	fill := func(w *world) {
		w.Put(clustertest.New("").Bystander("large", "n2", clustertest.Requests("cpu=4")).Pods[0])
	}
	for name, test := range map[string]struct {
		silenced string
		change   func(*world)
		moves    bool
	}{
		"cordoned":  {"nodes", func(w *world) { w.cordon("n2") }, false},
		"full":      {"pods", fill, false},
		"unchanged": {"nodes", func(*world) {}, true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, inLargeCluster(101), func(w *world) {
				w.suspend(0)
				r := w.newRespread().start()
				r.api.Silence(apitest.About(test.silenced))
				test.change(w)
				w.resume()
				w.pass(time.Minute)

				if test.moves {
					w.expectMoves("web spread")
				} else {
					w.expectHolds("web no-target")
					r.expectNothingTouched()
				}
			})
		})
	}
}

func TestOnlyARereadOfItsOwnSourceAndATargetCoversAMove(t *testing.T) {
	web := state.Workload{Kind: "Deployment", Name: "web"}
	move := planner.Move{Workload: web, From: "n1", Targets: []string{"n2", "n3"}}
	for read, want := range map[live.Move]bool{
		{Workload: web, Source: "n1", Target: "n3"}: true,
		{Workload: web, Source: "n4", Target: "n2"}: false,
		{Workload: web, Source: "n1", Target: "n4"}: false,
		{Workload: web}:              false,
		{Source: "n1", Target: "n2"}: false,
	} {
		if got := (rereads{read}).cover(move); got != want {
			t.Errorf("after %+v it is covered: %t", read, got)
		}
	}
}

func TestTheCheckBeforeAMoveAsksForNothingThatGrowsWithTheCluster(t *testing.T) {
	for nodes, isLarge := range map[int]bool{98: false, 99: true} {
		inWorld(t, inLargeCluster(nodes), func(w *world) {
			w.suspend(0)
			r := w.newRespread().start()
			listsOfNodes, listsOfPods := apitest.Is("list", "nodes"), apitest.Is("list", "pods")
			nodesAtStart, podsAtStart := len(r.api.Requests(listsOfNodes)), len(r.api.Requests(listsOfPods))
			w.resume()
			w.pass(time.Minute)
			w.expectMoves("web spread")

			for _, request := range r.api.Requests(listsOfNodes)[nodesAtStart:] {
				if byName := request.Options.FieldSelector != ""; byName != isLarge {
					t.Errorf("with %d more nodes it listed them with %+v", nodes, request.Options)
				}
			}
			acrossNamespaces := 0
			for _, request := range r.api.Requests(listsOfPods)[podsAtStart:] {
				if request.Namespace != metav1.NamespaceAll {
					continue
				}
				acrossNamespaces++
				// With a limit, or with no resource version, the API server may go to etcd.
				fromCache := request.Options.ResourceVersion != "" && request.Options.Limit == 0
				if request.Options.FieldSelector != "spec.nodeName=n2" || fromCache != isLarge {
					t.Errorf("with %d more nodes it listed pods with %+v", nodes, request.Options)
				}
			}
			if acrossNamespaces == 0 {
				t.Errorf("with %d more nodes it never read the target's pods", nodes)
			}
		})
	}
}

func TestAFullPlanCorrectsAndCountsAKeptOneThatIsWrong(t *testing.T) {
	c := clustertest.New("n1")
	c.Deployment("web", "n1 n1")
	inWorld(t, c, func(w *world) {
		r := w.newRespread()
		p, err := newProcess(r.api.Config(), r.Options)
		w.must(err)
		r.process = p
		v := &view{process: p, cache: &live.Cache{}, taints: &staleTaints{}, comparedAt: time.Now()}
		snapshot := c.Snapshot()
		expectHeld := func(want int) {
			t.Helper()
			if holds := v.compareIfDue(v.plan(snapshot)).Holds; len(holds) != want {
				t.Fatalf("after %s the holds are %v, want %d", time.Since(clustertest.Now), holds, want)
			}
		}
		expectHeld(1)
		w.pass(p.Interval)
		expectHeld(1)
		r.expectSeries("respread_plan_disagreements_total 0")

		// The settings never change in a real process, so this is a change that the kept plan misses.
		p.Policy.ExcludeNamespaces = []string{metav1.NamespaceSystem}
		expectHeld(1)
		w.pass(p.Interval)
		expectHeld(0)
		expectHeld(0)
		r.expectSeries("respread_plan_disagreements_total 1")
		r.expectLogged(1, "the kept plan differed")
	})
}

func TestTheKeptPlanStaysRightThroughMovesAndCordons(t *testing.T) {
	inWorld(t, coLocated("api", "web"), func(w *world) {
		r := w.newRespread()
		r.Interval = time.Second
		w.cordon("n2")
		r.start()
		w.pass(time.Minute)
		w.expectHolds("api no-target", "web no-target")
		w.Put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "other"}}, clustertest.New("n3").Nodes["n3"])
		w.pass(5 * time.Minute)
		w.expectMoves("api spread", "web spread")
		w.cordon("n3")
		w.pass(time.Minute)
		r.expectSeries("respread_plan_disagreements_total 0")
	})
}
