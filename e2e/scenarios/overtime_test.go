package scenarios_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/respread"
)

var nextTry = regexp.MustCompile(`next try is at (\S+Z)`)

// expectWait checks that a workload is held for that long after its last move, which the test has just seen.
func expectWait(w *world, log respread.Log, held workload, reason string, want time.Duration) {
	w.T.Helper()
	w.ExpectHold(log, held, reason, nextTry.String())
	if said := nextTry.FindStringSubmatch(log.Holds()[held.String()].Detail); said != nil {
		until, err := time.Parse(time.RFC3339, said[1])
		w.Must(err)
		if left := time.Until(until); left > want+time.Second || left < want-2*cluster.Patience {
			w.T.Errorf("%s waits for %s more, want about %s", held, left, want)
		}
	}
}

func cordon(w *world, node string, on bool) {
	w.Patch(cluster.Node(node), fmt.Sprintf(`{"spec":{"unschedulable":%t}}`, on))
}

// vacate removes the workload's pods from a cordoned node one at a time, until it has this many Ready elsewhere.
// The scheduler learns of a cordon a moment late, so a replacement may have to go too.
func vacate(w *world, of workload, node string, replicas int) {
	w.T.Helper()
	w.Eventually(func() error {
		layout := strings.Fields(w.Layout(of))
		if len(layout) == replicas {
			if !slices.Contains(layout, node) {
				return nil
			}
			w.Delete(podOn(w, of, node))
		}
		return fmt.Errorf("%s is on %v", of, layout)
	})
	w.AwaitReady(of, int32(replicas))
}

// expectKeptBesideDrains is ExpectKept for a test that removes pods itself.
func expectKeptBesideDrains(w *world, evictions int) {
	w.T.Helper()
	v := w.Verdict()
	v.Lost = nil
	w.ExpectKept(v, evictions)
}

func TestNodesJoinOneByOne(t *testing.T) {
	web := workload{Name: "web", On: "n1 n1 n1 n1 n1"}
	w := begin(t, played.Default, cluster.Nodes(1), web)
	for _, node := range cluster.Nodes(5)[1:] {
		w.Must(w.AddNodes(w.Ctx, node))
		w.Once(0)
	}
	w.ExpectKept(w.Verdict(), 5)
	w.ExpectLayout(web, "n1 n2 n3 n4 n5")
}

func TestRollingUpgradeEndsSpread(t *testing.T) {
	web := workload{Name: "web", On: "n1 n2 n3 n4"}
	w := begin(t, played.Default, cluster.Nodes(4), web)
	for _, node := range strings.Fields(web.On) {
		cordon(w, node, true)
		vacate(w, web, node, 4)
		w.Once(0)
		cordon(w, node, false)
		w.Once(0)
	}
	expectKeptBesideDrains(w, 4)
	w.ExpectLayout(web, web.On)
}

func TestConsolidationIsNotFoughtForLong(t *testing.T) {
	w := begin(t, played.Default, cluster.Nodes(1), pair)
	for round := 1; round <= 6; round++ {
		node := cluster.Node(fmt.Sprint("spare", round))
		w.Must(w.AddNodes(w.Ctx, node))
		if log := w.Once(0); round > 3 {
			expectWait(w, log, pair, "keeps-restacking", 30*time.Minute)
		}
		cordon(w, node.Name, true)
		vacate(w, pair, node.Name, 2)
		w.Delete(node)
	}
	expectKeptBesideDrains(w, 3)
}

func TestWorkloadThatIsRescaledAllTheTimeLeavesItsOnlyNode(t *testing.T) {
	const settle = 20 * time.Minute
	w := begin(t, played.Default, cluster.Nodes(2), pair)
	flag := fmt.Sprint("--settle=", settle)
	// A pod's age is in whole seconds, and the added replicas must be younger than the first two.
	time.Sleep(time.Second)
	for replicas := 3; replicas <= 4; replicas++ {
		w.ExpectHold(w.Once(0, flag), pair, "settling", "")
		// Half the settling time passes.
		for _, pod := range w.Pods(pair) {
			setReady(w, &pod, true, pod.Status.StartTime.Add(-settle/2))
		}
		cordon(w, "n2", true)
		w.Patch(pair.Object(), fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
		vacate(w, pair, "n2", replicas)
		cordon(w, "n2", false)
	}
	// Once it is on two nodes, the rest can wait.
	w.ExpectHold(w.Once(0, flag), pair, "settling", "")
	w.ExpectKept(w.Verdict(), 1)
	w.ExpectLayout(pair, "n1 n1 n1 n2")
}

// Some operators answer an eviction with an error, and then restart the pod in their own time.
func TestVictimThatIsRestartedAfterARefusalEarnsTheFullBackOff(t *testing.T) {
	const backOff = 5 * time.Hour
	db := stateful("db")
	w := begin(t, played.Default, cluster.Nodes(2), db)
	var asked atomic.Int32
	intercept(w, rule(registrationv1.Create, "pods/eviction"), func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		asked.Add(1)
		return admissionv1.AdmissionResponse{Result: &metav1.Status{Code: http.StatusInternalServerError, Message: "the operator will roll the pod"}}
	})
	flag := fmt.Sprint("--backoff=", backOff)
	log := w.Once(0, flag)
	expectWait(w, log, db, "backing-off", backOff/30)

	cordon(w, "n2", true)
	w.Delete(&corev1.Pod{ObjectMeta: named(metav1.NamespaceSystem, log.Records("moving")[0].Pod)})
	vacate(w, db, "n2", 2)
	cordon(w, "n2", false)

	expectWait(w, w.Once(0, flag), db, "backing-off", backOff)
	if got := asked.Load(); got != 1 {
		t.Errorf("%d evictions were asked for, want 1", got)
	}
	expectKeptBesideDrains(w, 0)
}
