//go:build kind

package kind_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/kubelet"
	"github.com/respread/respread/e2e/internal/tools"
)

// TestDeployment follows one release from its install to its uninstall.
func TestDeployment(t *testing.T) {
	if !t.Run("installs on one node, spreads itself and upgrades", installAndUpgrade) {
		return
	}
	t.Run("spreads past busy neighbours, and the workload outlives its first node", spreadAndLoseANode)
	t.Run("the standby finishes the leader's move", deleteTheLeader)
	t.Run("no request fails during a surge", surgeUnderLoad)
	t.Run("an uninstall in mid-move leaves nothing", uninstallInMidMove)
}

func installAndUpgrade(t *testing.T) {
	w := begin(t)
	self := cluster.Workload{Namespace: namespace, Name: release}
	w.Must(w.AddNodes(w.Ctx, cluster.Nodes(1)...))
	w.install("--wait", fmt.Sprintf(`--set-json=podLabels={%q: %q}`, cluster.AppLabel, release))
	w.arrange(func() {
		w.ExpectLayout(self, "n1 n1")
		w.Must(w.AddNodes(w.Ctx, twoZones()...))
	})
	w.awaitMoves("deploy/"+release, self, 1)
	w.ExpectLayout(self, "n1 n3")
	w.ExpectKept(w.Verdict(), 1)

	policies, err := w.Client().AdmissionregistrationV1().ValidatingAdmissionPolicies().List(w.Ctx, metav1.ListOptions{})
	w.Must(err)
	for _, policy := range policies.Items {
		if checked := policy.Status.TypeChecking; checked == nil || len(checked.ExpressionWarnings) > 0 {
			t.Errorf("the type check of %s gave %v", policy.Name, checked)
		}
	}

	w.install("--wait", aside, "--set=config.log-level=debug")
	leader, standby := w.replicas()
	if want := w.NodeName(controlPlane); leader.Spec.NodeName != want || standby.Spec.NodeName != want {
		t.Errorf("the upgrade left pods on %s and %s", leader.Spec.NodeName, standby.Spec.NodeName)
	}
	// The new pods have the old ones' record, with no volume between them.
	if history := w.respread(standby.Name, "history"); !strings.Contains(string(history), self.String()) {
		t.Errorf("the history after the upgrade is\n%s", history)
	}
	logCommand := "kubectl logs -n " + namespace + " " + leader.Name
	w.Eventually(func() error {
		if status := w.respread(standby.Name, "status"); !strings.Contains(string(status), logCommand) {
			return fmt.Errorf("status lacks %q:\n%s", logCommand, status)
		}
		return nil
	})
	refuseATypo(w)
}

// refuseATypo checks that Helm itself prints respread's message. The failed Job would stay for an hour.
func refuseATypo(w world) {
	_, err := shared.run(w.Ctx, tools.Helm, "upgrade", release, chartDir, "--reuse-values", "--set=config.windows={Sat Europe/Berln}")
	if err == nil || !strings.Contains(err.Error(), "is not an IANA time zone") {
		w.T.Errorf("the upgrade with a typo gave %v", err)
	}
	w.run(tools.Kubectl, "delete", "job", release+"-check", "--cascade=foreground")
}

func spreadAndLoseANode(t *testing.T) {
	w := begin(t)
	web := cluster.Workload{Name: "web", On: "n1 n1 n1", Budget: cluster.MaxUnavailable("1"), Pod: probed}
	db := cluster.Workload{Kind: cluster.StatefulSet, Name: "db", On: "n1 n1 n1"}
	var calls func() (tally, error)
	w.arrange(func() {
		w.Build(twoZones(), web, db, coLocated, lone, pair)
		w.Fill(70, "n2", "n3")
		calls = w.startClient(web)
	})
	leader, _ := w.replicas()
	for _, workload := range []cluster.Workload{web, db} {
		w.awaitMoves(leader.Name, workload, 2)
		w.ExpectLayout(workload, "n1 n2 n3")
	}
	verdict := w.Verdict()
	w.ExpectKept(verdict, 4)
	if !slices.Contains(verdict.Steered, w.NodeName("n1")) {
		t.Errorf("steered away from %v, want the source among them", verdict.Steered)
	}
	w.Eventually(func() error {
		metrics, err := w.get(&leader, "/metrics")
		events := w.run(tools.Kubectl, "events", "--namespace=kube-system", "--for=deployment/web")
		return errors.Join(err,
			lacks(metrics, `respread_moves_total{outcome="spread"} 4`, `respread_workloads_at_risk{level="node"} 2`),
			lacks(events, "Moving", "Moved"))
	})

	w.loseTheFirstNode(&leader, web, db)
	w.Must(cluster.AwaitReady(w.Ctx, w.Client(), web, 2))
	w.ExpectLayout(web, "n2 n3")
	w.awaitAnswers(calls, slices.DeleteFunc(w.Pods(web), func(pod corev1.Pod) bool { return !kubelet.Ready(&pod) }))
}

func lacks(text []byte, wanted ...string) error {
	for _, want := range wanted {
		if !strings.Contains(string(text), want) {
			return fmt.Errorf("want %s in\n%s", want, text)
		}
	}
	return nil
}

func deleteTheLeader(t *testing.T) {
	w := begin(t)
	queue := cluster.Workload{Kind: cluster.StatefulSet, Name: "queue", On: "n1 n1"}
	leader, standby := w.replicas()
	unstick := w.stickMove(queue)
	// Keeping the leader's own replacement out of the election leaves the move to the standby.
	w.run(tools.Kubectl, "cordon", w.NodeName(controlPlane))
	uncordon := func() {
		_, err := shared.run(context.Background(), tools.Kubectl, "uncordon", w.NodeName(controlPlane))
		w.Must(err)
	}
	t.Cleanup(uncordon)
	w.Delete(&leader)
	w.Eventually(func() error {
		log, err := shared.log(w.Ctx, standby.Name)
		return errors.Join(err, lacks([]byte(log), `"msg":"leading"`))
	})
	uncordon()
	unstick()

	got := w.awaitMoves(standby.Name, queue, 1)[0]
	var steps []string
	for _, step := range got.Steps {
		steps = append(steps, step.Name)
	}
	want := []string{"planned", "steered", "evicting", "evicted", "bound", "available"}
	if !slices.Equal(steps, want) || !strings.Contains(got.Actor, leader.Name) || got.From != w.NodeName("n1") || got.To != w.NodeName("n3") {
		t.Errorf("got the record %+v, want the steps %v, begun by %s, from n1 to n3", got, want, leader.Name)
	}
	w.ExpectKept(w.Verdict(), 1)
}

func surgeUnderLoad(t *testing.T) {
	w := begin(t)
	shop := cluster.Workload{
		Name: "shop", On: "n1 n1 n1", Budget: cluster.MinAvailable("100%"), Pod: cluster.With(probed, draining),
		Annotations: map[string]string{"respread.io/strategy": "surge"},
	}
	var calls func() (tally, error)
	w.arrange(func() {
		w.Build(twoZones(), shop)
		calls = w.startClient(shop)
		w.awaitAnswers(calls, w.Pods(shop))
	})
	w.awaitMoves("deploy/"+release, shop, 2)
	// A request could fail for as long as an old pod is on its way out.
	w.Eventually(func() error {
		pods, err := w.Client().CoreV1().Pods(metav1.NamespaceSystem).List(w.Ctx, metav1.ListOptions{LabelSelector: cluster.AppLabel})
		if err == nil && len(pods.Items) != 3 {
			return fmt.Errorf("there are %d pods", len(pods.Items))
		}
		return err
	})

	got, err := calls()
	w.Must(err)
	t.Logf("calls answered, by pod: %v", got.Answers)
	if len(got.Failures) > 0 || len(got.Answers) != 5 {
		t.Errorf("got %+v, want no failure, and answers from three old pods and two new ones", got)
	}
	verdict := w.Verdict()
	w.ExpectKept(verdict, 2)
	w.ExpectLayout(shop, "n1 n2 n3")
	if verdict.MostDown > 0 {
		t.Errorf("Ready replicas fell %d below the desired count", verdict.MostDown)
	}
}

func uninstallInMidMove(t *testing.T) {
	w := begin(t)
	unstick := w.stickMove(cluster.Workload{Kind: cluster.StatefulSet, Name: "cache", On: "n1 n1 n1"})
	journal := func() []byte {
		configMap, err := w.Client().CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(w.Ctx, "respread", metav1.GetOptions{})
		w.Must(err)
		return []byte(configMap.Data["journal"])
	}
	w.uninstall(func() {
		w.Eventually(func() error { return lacks(journal(), `"suspensions"`) })
		unstick()
	})
	var left struct {
		Move   *move
		Recent []move
	}
	w.Must(json.Unmarshal(journal(), &left))
	if left.Move != nil || !slices.ContainsFunc(left.Recent, func(m move) bool { return m.Workload.Name == "cache" && m.Outcome == "spread" }) {
		t.Errorf("the leader did not record the end of its move: %s", journal())
	}
	// The workload needs a second move, which the leader must not have begun.
	w.ExpectKept(w.Verdict(), 1)
}
