package scenarios_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/tools"
)

// midMove is a leader whose first move has released its pod, and whose replacement is still starting.
type midMove struct {
	*world
	process *respread.Process
	web     workload
}

// bystander is co-located too, on a node that nothing happens to. It moves after web.
var bystander = workload{Name: "other", On: "n4 n4"}

func beginMidMove(t *testing.T, web workload, flags ...string) midMove {
	t.Helper()
	web.Name, web.Pod = "web", cluster.With(cluster.SystemCritical, cluster.OnlyOn("n1", "n2", "n3"))
	w := begin(t, played.Surge, cluster.Nodes(4), web, bystander)
	holdNewPods(w)
	process := start(w, append([]string{"--move-timeout=1h"}, flags...)...)
	await(w, process, "move step", "bound")
	return midMove{w, process, web}
}

// firstMoveEnds waits for that, and returns what the history says of it.
func (m midMove) firstMoveEnds(outcome string) pastMove {
	m.T.Helper()
	await(m.world, m.process, "move ended", "")
	move := history(m.world)[0]
	if move.Outcome != outcome {
		m.T.Errorf("the move ended as %s (%s), want %s", move.Outcome, move.Detail, outcome)
	}
	return move
}

func (m midMove) awaitLayout(of workload, want ...string) {
	m.T.Helper()
	m.Eventually(func() error {
		if got := m.Layout(of); !slices.Contains(want, got) {
			return fmt.Errorf("%s is on %q, want one of %q", of, got, want)
		}
		return nil
	})
}

// expectOthersToMove lets new pods start, and checks that the bystander is spread and nothing stalled, backed off or stayed released.
func (m midMove) expectOthersToMove() verdict {
	m.T.Helper()
	plane(m.world).Kubelet.Release()
	m.awaitLayout(bystander, "n1 n4", "n2 n4", "n3 n4")
	m.Eventually(func() error {
		if left := m.Verdict().Leftovers; len(left) > 0 {
			return fmt.Errorf("left over: %v", left)
		}
		return nil
	})
	log := succeeds(m.world)(m.process.Terminate(m.Ctx)).Log
	if slices.Contains(log.Outcomes(), "stalled") {
		m.T.Errorf("moves ended as %v", log.Outcomes())
	}
	for _, hold := range log.Records("holding") {
		if slices.Contains([]string{"halted", "backing-off", "start-failed"}, hold.Reason) {
			m.T.Errorf("%s was held as %s: %s", hold.Workload, hold.Reason, hold.Detail)
		}
	}
	v := m.Verdict()
	if len(v.Trespasses) > 0 {
		m.T.Error(v.Trespasses)
	}
	return v
}

func TestInMidMove(t *testing.T) {
	t.Parallel()
	t.Run("scaled-to-zero", func(t *testing.T) {
		m := beginMidMove(t, workload{On: "n1 n1", Budget: cluster.MinAvailable("1")})
		m.Scale(m.web, 0)
		m.firstMoveEnds("abandoned")
		m.AwaitPods(m.web, 0)
		m.expectOthersToMove()
	})
	t.Run("scaled-up", func(t *testing.T) {
		m := beginMidMove(t, workload{On: "n1 n1 n1"})
		m.Scale(m.web, 4)
		plane(m.world).Kubelet.Release()
		m.firstMoveEnds("spread")
		m.awaitLayout(m.web, "n1 n1 n2 n3", "n1 n2 n2 n3", "n1 n2 n3 n3")
		if v := m.expectOthersToMove(); v.MostDown > 0 || len(v.Lost) > 0 {
			t.Errorf("%d replicas were down, and %v lost", v.MostDown, v.Lost)
		}
	})
	t.Run("a-broken-rollout", func(t *testing.T) {
		m := beginMidMove(t, workload{On: "n1 n1 n1 n1"})
		m.RollOutBroken(m.web)
		m.firstMoveEnds("abandoned")
		if v := m.expectOthersToMove(); v.MostDown != 1 {
			t.Errorf("%d replicas were down, want the rollout's own one", v.MostDown)
		}
		m.awaitLayout(m.web, "n1 n1 n1")
	})
	t.Run("its-node-is-drained", func(t *testing.T) {
		m := beginMidMove(t, workload{On: "n1 n1", Budget: cluster.MinAvailable("1")})
		drained := make(chan error, 1)
		go func() {
			_, err := plane(m.world).Run(m.Ctx, tools.Kubectl, nil, "drain", "n1", "--timeout=1m")
			drained <- err
		}()
		m.awaitLayout(m.web, "n1")
		plane(m.world).Kubelet.Release()
		m.Must(<-drained)
		if v := m.expectOthersToMove(); v.MostDown > 1 {
			t.Errorf("%d replicas were down, though the budget keeps one", v.MostDown)
		}
		m.AwaitPods(m.web, 2)
	})
	t.Run("the-released-pod-crashes", func(t *testing.T) {
		m := beginMidMove(t, workload{On: "n1 n1", Budget: cluster.MinAvailable("100%")}, "--strategy=surge")
		m.Crash(m.Released(m.web))
		m.expectOthersToMove()
		expectTwoReplicas(m.world, m.web)
	})
	t.Run("its-node-dies", func(t *testing.T) {
		m := beginMidMove(t, workload{On: "n1 n1"})
		m.LoseNode("n1", m.web)
		plane(m.world).Kubelet.Release()
		if move := m.firstMoveEnds("spread"); !move.Evicted || !strings.Contains(move.Detail, move.Replacement+" is available on node "+move.To) {
			t.Errorf("the history says %+v", move)
		}
		m.expectOthersToMove()
	})
}

// isolate does to an evicted pod what pod-graceful-drain does: it takes the pod's labels
// and owners away, and makes the eviction a dry run. The pod runs on until it is deleted later.
func isolate(w *world) admit {
	return func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		if *request.DryRun {
			return admissionv1.AdmissionResponse{Allowed: true}
		}
		pod := &corev1.Pod{ObjectMeta: named(request.Namespace, request.Name)}
		if err := cluster.MergePatch(w.Ctx, w.Client(), pod, `{"metadata":{"labels":null,"ownerReferences":null}}`); err != nil {
			return admissionv1.AdmissionResponse{Result: &metav1.Status{Message: err.Error()}}
		}
		w.T.Cleanup(func() { w.Delete(pod) })
		patch := []byte(`[{"op": "add", "path": "/deleteOptions/dryRun", "value": ["All"]}]`)
		return admissionv1.AdmissionResponse{Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}
	}
}

func TestLabelsStripped(t *testing.T) {
	t.Parallel()
	for _, strategy := range []string{"evict", "surge"} {
		t.Run(strategy, func(t *testing.T) {
			w := begin(t, played.Surge, cluster.Nodes(3), pair, twoOnN1("other"))
			intercept(w, rule(registrationv1.Create, "pods/eviction"), isolate(w))
			w.Once(0, "--strategy="+strategy)
			w.ExpectLayout(pair, "n1 n[23]")
			moves := history(w)
			for _, move := range moves {
				if move.Outcome != "spread" || move.Pod == "" || move.Replacement == "" || move.To == "" {
					t.Errorf("the history says %+v", move)
				}
			}
			if len(moves) != 2 {
				t.Errorf("the history has %d moves, want 2", len(moves))
			}
		})
	}
}

func TestAPodThatAnEarlierReleaseLeftReleasedIsSettled(t *testing.T) {
	w := begin(t, played.Surge, cluster.Nodes(3), workload{Name: "web", On: "n1 n2"})
	holdNewPods(w)
	web, err := w.Client().AppsV1().Deployments(metav1.NamespaceSystem).Get(w.Ctx, "web", metav1.GetOptions{})
	w.Must(err)
	pod := podOn(w, pair, "n1")
	w.Patch(pod, fmt.Sprintf(`{"metadata": {"labels": {"pod-template-hash": null, "respread.io/released": %q},
		"ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": %q}]}}`, pod.Labels["pod-template-hash"], web.UID))
	w.Eventually(func() error {
		if pods := w.Pods(pair); len(pods) != 3 {
			return fmt.Errorf("the ReplicaSet has made no replacement: there are %d pods", len(pods))
		}
		return nil
	})

	w.Once(0)
	expectTwoReplicas(w, pair)
	v := w.Verdict()
	w.ExpectKept(v, 0)
	if v.MostDown > 0 {
		t.Errorf("Ready replicas fell %d below the desired count", v.MostDown)
	}
}
