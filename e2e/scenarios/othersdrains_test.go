package scenarios_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/scenario"
	"github.com/respread/respread/e2e/internal/tools"
)

// soleCritical is in kube-system.
var soleCritical = workload{Name: "web", On: "n1"}

// hooked is a cluster whose new pods take 3 s to start, and in which respread serves its webhook as the chart's account.
type hooked struct {
	*world
	webhook *played.Webhook
	leader  played.Replica
}

func beginWithWebhook(t *testing.T, of workload, flags ...string) hooked {
	t.Helper()
	tools.SkipBefore(t, played.FirstWithPolicies, "surges by default")
	w := begin(t, played.Default, cluster.Nodes(3), of)
	plane(w).Kubelet.SetStartUp(3 * time.Second)
	webhook, leader, err := plane(w).StartWebhook(w.Ctx, scenario.Flags(flags...)...)
	w.Must(err)
	w.ShowOnFailure(leader.Log)
	t.Cleanup(func() { w.Must(webhook.Stop(w.Ctx)) })
	return hooked{world: w, webhook: webhook, leader: leader}
}

// kubectlDrain runs the real one on n1, and fails the test unless it exits 0.
func (h hooked) kubectlDrain(flags ...string) {
	h.T.Helper()
	_, err := plane(h.world).Run(h.Ctx, tools.Kubectl, nil, append([]string{"drain", "n1", "--timeout=90s"}, flags...)...)
	h.Must(err)
}

// expectSaved checks that the workload has left n1 by surges, and was never short.
func (h hooked) expectSaved(of workload, layout string) {
	h.T.Helper()
	replicas := len(strings.Fields(of.On))
	want := slices.Repeat([]string{"spread"}, replicas)
	h.Eventually(func() error {
		if got := h.leader.Log().Outcomes(); !slices.Equal(got, want) {
			return fmt.Errorf("the moves ended as %v, want %v", got, want)
		}
		return nil
	})
	h.ExpectLayout(of, layout)
	got := h.Verdict()
	if got.MostDown > 0 || len(got.Leftovers) > 0 || len(got.Trespasses) > 0 {
		h.T.Errorf("want no replica down, nothing left over and no trespass; got %+v", got)
	}
}

func expectHolds(t *testing.T, log respread.Log, want int) {
	t.Helper()
	if got := len(log.Records("holding an eviction")); got != want {
		t.Errorf("%d evictions were held, want %d", got, want)
	}
}

func TestDrainsThroughTheWebhook(t *testing.T) {
	t.Parallel()
	t.Run("kubectl-loses-nothing", func(t *testing.T) {
		h := beginWithWebhook(t, soleCritical)
		h.kubectlDrain("--dry-run=server")
		expectHolds(t, h.leader.Log(), 0)
		h.kubectlDrain()
		h.expectSaved(soleCritical, "n[23]")
		expectHolds(t, h.leader.Log(), 1)
		if !slices.ContainsFunc(h.leader.Log().Records("reviewed an eviction"), func(r respread.Record) bool { return r.Why == "it is respread's own" }) {
			t.Error("the webhook did not know respread's own eviction")
		}
	})

	t.Run("kubectl-is-not-blocked", func(t *testing.T) {
		floored := workload{Name: "web", On: "n1", Budget: cluster.MinAvailable("1")}
		h := beginWithWebhook(t, floored)
		h.kubectlDrain()
		h.expectSaved(floored, "n[23]")
	})

	t.Run("two-replicas-end-spread", func(t *testing.T) {
		h := beginWithWebhook(t, pair, "--max-moves-per-hour=0")
		h.kubectlDrain()
		h.expectSaved(pair, "n2 n3")
	})

	t.Run("a-standby-answers", func(t *testing.T) {
		h := beginWithWebhook(t, soleCritical)
		standby, err := h.webhook.StartReplica(h.Ctx, scenario.Flags()...)
		h.Must(err)
		h.ShowOnFailure(standby.Log)
		h.Must(h.webhook.RouteTo(h.Ctx, standby))
		h.kubectlDrain()
		h.expectSaved(soleCritical, "n[23]")
		expectHolds(t, standby.Log(), 1)
		expectHolds(t, h.leader.Log(), 0)
	})

	t.Run("the-hold-ends", func(t *testing.T) {
		const hold = 8 * time.Second
		h := beginWithWebhook(t, soleCritical, "--webhook-hold="+hold.String())
		plane(h.world).Kubelet.Hold()
		began := time.Now()
		h.kubectlDrain()
		if took := time.Since(began); took < hold {
			t.Errorf("the drain took only %s", took)
		}
		if got := await(h.world, h.leader.Process, "gave up on a held eviction", ""); !strings.Contains(got.Detail, "after 8s") {
			t.Errorf("it gave up because %s", got.Detail)
		}
		plane(h.world).Kubelet.Release()
		h.AwaitReady(soleCritical, 1)
		h.ExpectLayout(soleCritical, "n[23]")
	})

	t.Run("respread-is-down", func(t *testing.T) {
		h := beginWithWebhook(t, soleCritical)
		h.leader.Kill()
		h.kubectlDrain()
		h.AwaitReady(soleCritical, 1)
		if got := h.Verdict(); got.MostDown != 1 || got.MostReleased != 0 {
			t.Errorf("want an ordinary drain, got %+v", got)
		}
	})

	t.Run("not-a-drain", func(t *testing.T) {
		h := beginWithWebhook(t, soleCritical)
		pod := h.Pods(soleCritical)[0]
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
		h.Must(h.Client().PolicyV1().Evictions(pod.Namespace).Evict(h.Ctx, eviction))
		_, err := h.leader.Await(h.Ctx, "reviewed an eviction", func(r respread.Record) bool { return r.Why == "its node is in service" })
		h.Must(err)
	})
}
