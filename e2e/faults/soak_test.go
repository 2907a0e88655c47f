//go:build unix

package faults_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/judge"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/respread"
)

var (
	soakFaults = flag.Int("faults", shortSoak, "how many faults the soak injects")
	soakSeed   = flag.Uint64("seed", 1, "the seed of the soak's faults")
)

const (
	shortSoak = 10
	// openLabel is on the nodes where the soak's pods may run.
	openLabel   = "e2e.respread.io/open"
	strategyKey = "respread.io/strategy"
)

var (
	onOpenNodes = cluster.Spec(func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{openLabel: "true"} })
	evicts      = map[string]string{strategyKey: "evict"}
	surges      = map[string]string{strategyKey: "surge"}

	soakWorkloads = []cluster.Workload{
		{Name: "api", On: "n1 n1 n1", Pod: onOpenNodes, Budget: cluster.MinAvailable("2"), Annotations: evicts},
		{Name: "cache", On: "n1 n1", Pod: onOpenNodes, Annotations: surges},
		{Name: "db", On: "n1 n1", Pod: onOpenNodes, Budget: cluster.MaxUnavailable("1"), Kind: cluster.StatefulSet},
		{Name: "dns", On: "n1 n1", Pod: onOpenNodes, Budget: cluster.MaxUnavailable("50%")},
		{Name: "edge", On: "n1 n1 n1", Pod: onOpenNodes, Budget: cluster.MinAvailable("100%"), Annotations: surges},
	}
)

// TestSoak goes in rounds. Each stacks every workload on n1, opens two more nodes, and
// injects faults until all are spread. The processes, Lease and journal last throughout.
func TestSoak(t *testing.T) {
	played.NeedGate(t)
	t.Parallel()
	// The race detector makes a process too slow for the long soak's figures.
	var binary string
	if *soakFaults <= shortSoak {
		var err error
		if binary, err = respread.BuildRace(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	w := reset(t, actAsGate(t, pool.Take(t)))
	w.allowTaintsToo()
	// Every wait has a limit of its own.
	var end context.CancelFunc
	w.Ctx, end = context.WithCancel(context.Background())
	t.Cleanup(end)
	w.Build(cluster.Nodes(3), soakWorkloads...)
	w.setOpen(true, "n1")
	w.plane.Kubelet.SetStartUp(soakStartUp)

	began := time.Now()
	c := newChaos(w, binary, rand.New(rand.NewPCG(*soakSeed, 0)))
	rounds := 0
	for ; c.injected < *soakFaults && !t.Failed(); rounds++ {
		w.restack()
		w.judgeRound(func() {
			for c.injected < *soakFaults && w.settled() != nil {
				c.strike(func() bool { return w.settled() == nil })
			}
			c.lasting.Wait()
			w.Eventually(w.settled)
		})
	}

	history := c.expectCompleteHistories()
	outcomes := map[string]int{}
	for _, m := range history {
		outcomes[m.Strategy+map[bool]string{true: " gated ", false: " "}[m.Gated]+m.Outcome]++
	}
	t.Logf("seed %d: %d rounds in %s, %d evictions, moves %v\n%s",
		*soakSeed, rounds, time.Since(began).Round(time.Second), len(w.evictions()), outcomes, c.report())
	if !slices.ContainsFunc(history, func(m move) bool { return m.Gated }) {
		t.Error("no move was steered with the gate")
	}
	if c.inFlight*4 < c.injected {
		t.Errorf("only %d of %d faults hit a move in flight", c.inFlight, c.injected)
	}
}

// allowTaintsToo adds the role of a release with taints to the account with the gate.
func (w world) allowTaintsToo() {
	w.T.Helper()
	bindings := w.Client().RbacV1().ClusterRoleBindings()
	binding, err := bindings.Create(w.Ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "taints-too"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: string(played.Surge)},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: string(w.plane.User)}},
	}, metav1.CreateOptions{})
	w.Must(err)
	w.T.Cleanup(func() { w.Must(bindings.Delete(context.Background(), binding.Name, metav1.DeleteOptions{})) })
}

// judgeRound opens the empty nodes for the time of a round, and checks every promise.
func (w world) judgeRound(round func()) {
	w.T.Helper()
	earlier := len(w.requests())
	j, err := judge.Start(w.Ctx, w.Client())
	w.Must(err)
	defer j.Stop()
	defer w.watchReplicas(soakWorkloads)()

	w.setOpen(true, "n2", "n3")
	round()
	w.setOpen(false, "n2", "n3")
	w.Eventually(func() error {
		verdict, err := j.Verdict(w.Ctx, w.requests()[earlier:])
		w.Must(err)
		// A request that was under way may have put a taint back, which the leader must find.
		if len(verdict.Leftovers) > 0 {
			return errors.New(strings.Join(verdict.Leftovers, "; "))
		}
		for _, broken := range verdict.Broken() {
			w.T.Error(broken)
		}
		return nil
	})
}

func (w world) setOpen(open bool, nodes ...string) {
	w.T.Helper()
	value := "null"
	if open {
		value = `"true"`
	}
	for _, node := range nodes {
		w.Patch(cluster.Node(node), fmt.Sprintf(`{"metadata":{"labels":{%q:%s}}}`, openLabel, value))
	}
}

// restack deletes the pods that are not on n1, which is the only open node.
func (w world) restack() {
	w.T.Helper()
	w.Eventually(func() error {
		var errs []error
		for _, workload := range soakWorkloads {
			for _, pod := range w.Pods(workload) {
				if pod.Spec.NodeName != "" && pod.Spec.NodeName != "n1" {
					w.Delete(&pod)
				}
			}
			if layout := w.layout(workload); layout != workload.On {
				errs = append(errs, fmt.Errorf("%s is on %q", workload, layout))
			}
		}
		return errors.Join(errs...)
	})
}

func (w world) layout(workload cluster.Workload) string {
	w.T.Helper()
	layout, err := cluster.Layout(w.Ctx, w.Cluster, workload)
	w.Must(err)
	return layout
}

// settled returns nil when each replica is Ready on a node of its own, and no move is in flight.
func (w world) settled() error {
	w.T.Helper()
	for _, workload := range soakWorkloads {
		layout, nodes := w.layout(workload), map[string]bool{}
		for node := range strings.FieldsSeq(layout) {
			nodes[node] = true
		}
		if len(nodes) != replicas(workload) || len(layout) != len(workload.On) {
			return fmt.Errorf("%s is on %q", workload, layout)
		}
	}
	if inFlight := w.journal().Move; inFlight != nil {
		return fmt.Errorf("a move is in flight: %+v", inFlight)
	}
	return nil
}

func replicas(workload cluster.Workload) int { return len(strings.Fields(workload.On)) }

// soakStartUp is longer than the next move takes to steer, so one that came too soon would show.
const soakStartUp = 2500 * time.Millisecond
