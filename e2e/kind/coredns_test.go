//go:build kind

package kind_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/tools"
)

var coreDNS = cluster.Workload{Name: "coredns"}

// TestCoreDNS spreads the cluster's own CoreDNS while a client queries it ten times a second.
func TestCoreDNS(t *testing.T) {
	t.Run("default", func(t *testing.T) {
		if down := spreadCoreDNS(t); down > 0 {
			t.Errorf("its available replicas fell by %d", down)
		}
	})
	t.Run("evict", func(t *testing.T) {
		if down := spreadCoreDNS(t, "--set=config.strategy=evict"); down != 1 {
			t.Errorf("its available replicas fell by %d, want by the evicted one", down)
		}
	})
}

func spreadCoreDNS(t *testing.T, settings ...string) (mostDown int) {
	w := begin(t)
	w.Allow(10 * time.Minute)
	w.Must(w.AddNodes(w.Ctx, cluster.Nodes(1)...))
	w.coLocateCoreDNS()
	calls := w.startCalling("dns-client", "dns:kubernetes.default.svc.cluster.local.")
	w.Eventually(func() error {
		latest, err := calls()
		if err == nil && (len(latest.Failures) > 0 || len(latest.Answers) == 0) {
			return fmt.Errorf("queries fail: %+v", latest)
		}
		return err
	})

	install := []string{"install", release, chartDir, "--wait", aside, "--set=image.repository=localhost/respread,image.pullPolicy=Never,config.log-format=json"}
	if os.Getenv("E2E_DEFAULT_TIMING") == "" {
		install = append(install, "--set=config.settle=0s")
	}
	w.run(tools.Helm, append(install, settings...)...)
	defer w.uninstall(func() {})
	w.Must(w.AddNodes(w.Ctx, cluster.Nodes(3)...))
	w.awaitOnlyNewCoreDNS()

	queries, err := calls()
	w.Must(err)
	answered := 0
	for _, count := range queries.Answers {
		answered += count
	}
	verdict := w.Verdict()
	t.Logf("%d queries were answered and %d failed; at most %d replicas were down: %v", answered, len(queries.Failures), verdict.MostDown, queries.Failures)
	verdict.ChangedNodes = nil // The test has opened two.
	w.ExpectKept(verdict, 1)
	w.ExpectLayout(coreDNS, "n1 n[23]")
	return verdict.MostDown
}

// coLocateCoreDNS puts two replicas on n1 and starts the judge. The pause before a pod stops
// stands for the lameduck in kubeadm's Corefile, which not every node image's CoreDNS reads.
func (w world) coLocateCoreDNS() {
	w.T.Helper()
	kubectl := func(args ...string) {
		_, err := shared.run(context.Background(), tools.Kubectl, append(args, "--namespace=kube-system", "deployment/coredns")...)
		w.Must(err)
	}
	patch := func(replicas int, app, nodeSelector string) {
		kubectl("patch", "--patch", fmt.Sprintf(`{"spec": {"replicas": %d, "template": {"metadata": {"labels": {%q: %s}}, "spec": {%s,
			"containers": [{"name": "coredns", "lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}]}}}}`, replicas, cluster.AppLabel, app, nodeSelector))
		kubectl("rollout", "status", "--timeout=2m")
	}
	patch(2, `"coredns"`, `"tolerations": null, "nodeSelector": null`)
	w.T.Cleanup(func() {
		patch(1, "null", `"tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}], "nodeSelector": {"node-role.kubernetes.io/control-plane": ""}`)
	})
	w.Eventually(func() error {
		pods, err := w.Client().CoreV1().Pods(metav1.NamespaceSystem).List(w.Ctx, metav1.ListOptions{LabelSelector: "k8s-app=kube-dns"})
		if err == nil && len(pods.Items) != 2 {
			return fmt.Errorf("CoreDNS has %d pods", len(pods.Items))
		}
		return err
	})
	w.ExpectLayout(coreDNS, "n1 n1")
	w.Watch()
}

// awaitOnlyNewCoreDNS waits until the old pod is gone, since a query could fail for as long as it is on its way out.
func (w world) awaitOnlyNewCoreDNS() {
	w.T.Helper()
	w.Must(wait.PollUntilContextCancel(w.Ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		pods, err := w.Client().CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=kube-dns"})
		if err != nil {
			return false, err
		}
		return len(pods.Items) == 2 && pods.Items[0].Spec.NodeName != pods.Items[1].Spec.NodeName, nil
	}))
	w.AwaitReady(coreDNS, 2)
}
