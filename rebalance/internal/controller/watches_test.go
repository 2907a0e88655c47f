package controller

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/apitest"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/state"
)

func (w *world) cordon(name string) {
	for _, node := range apitest.List[*corev1.Node](w.Server) {
		if node.Name == name {
			node.Spec.Unschedulable = true
			w.Put(node)
		}
	}
}

func TestAMoveDoesNotRestOnAWatchThatHasFallenBehind(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		w.suspend(0)
		r := w.newRespread().start()
		r.api.Silence(apitest.About("nodes"))
		w.cordon("n2")
		w.resume()
		w.pass(time.Minute)

		w.expectHolds("web no-target")
		r.expectNothingTouched()
	})
}

func TestNothingMovesWhileAllWatchesAreSilent(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		w.suspend(time.Minute)
		r := w.newRespreadWithUsualLease().start()
		lift := r.api.Silence(apitest.Any)
		w.pass(5 * time.Minute)
		r.expectNothingTouched()
		if failures := r.logged("the pass failed"); len(failures) == 0 || !strings.Contains(failures[0].Error, "the watches have been silent") {
			w.t.Errorf("it warned of %v", failures)
		}
		if opened := len(r.api.Requests(apitest.Is("watch", "pods"))); opened < 10 {
			w.t.Errorf("it opened the watch on pods only %d times", opened)
		}

		lift()
		w.pass(time.Minute)
		w.expectMoves("web spread")
	})
}

func TestAChangeThatABrokenWatchMissedIsCaughtUp(t *testing.T) {
	for name, fault := range map[string]error{"cut": errors.New("connection reset"), "expired": apierrors.NewResourceExpired("too old")} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New("n1")
			c.Deployment("web", "n1 n1")
			inWorld(t, c, func(w *world) {
				r := w.newRespread().start()
				lift := r.api.Fail(apitest.Is("watch", "nodes"), fault)
				// No watch lasts that long.
				w.pass(11 * time.Minute)
				w.Put(clustertest.New("n2").Nodes["n2"])
				w.pass(time.Minute)
				w.expectMoves()

				lift()
				w.pass(time.Minute)
				w.expectMoves("web spread")
			})
		})
	}
}

// addCloneSet adds api, a workload of a custom kind, with two replicas on n1.
func addCloneSet(t *testing.T, c *clustertest.Cluster) {
	set := cluster.KindOf(owner.Named("CloneSet.apps.kruise.io")).New()
	err := set.Unmarshal([]byte(`{
		"apiVersion": "apps.kruise.io/v1beta1", "kind": "CloneSet",
		"metadata": {"namespace": "kube-system", "name": "api", "uid": "api"},
		"spec": {"replicas": 2, "selector": {"matchLabels": {"app": "api"}}},
		"status": {"updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2}
	}`))
	if err != nil {
		t.Fatal(err)
	}
	c.Add(set)
	for _, pod := range c.Bystander("api", "n1 n1").Pods {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, set.GetObjectKind().GroupVersionKind())}
	}
}

func TestAFaultInACustomKindStopsOnlyItsOwnWorkloads(t *testing.T) {
	broken := apierrors.NewInternalError(errors.New("the conversion webhook is down"))
	for name, test := range map[string]struct {
		verb  string
		fault error
		// watchesEnd waits until the watch that was open has ended.
		watchesEnd bool
	}{
		"lists fail":          {verb: "list", fault: broken},
		"reads of one fail":   {verb: "get", fault: broken},
		"watches fail":        {verb: "watch", fault: broken, watchesEnd: true},
		"watches end at once": {verb: "watch", fault: apitest.ErrEmptyReply, watchesEnd: true},
	} {
		t.Run(name, func(t *testing.T) {
			c := coLocated("web")
			addCloneSet(t, c)
			inWorld(t, c, func(w *world) {
				w.suspend(0)
				r := w.newRespread().start()
				w.pass(time.Minute)
				w.expectHolds("api suspended", "web suspended")

				r.api.Fail(apitest.Is(test.verb, "clonesets"), test.fault)
				if test.watchesEnd {
					w.pass(11 * time.Minute)
				}
				w.resume()
				w.pass(time.Minute)
				w.expectPods("web", "n1", "n2")
				w.expectPods("api", "n1", "n1")
			})
		})
	}
}

func TestWaitingForAGatedReplacementDoesNotCopyTheCluster(t *testing.T) {
	c := coLocated("web")
	c.Bystander("crowd", strings.Repeat("n1 n2 ", 50))
	inWorld(t, c, func(w *world) {
		p, err := newProcess(w.Connect().Config(), w.newRespread().Options)
		w.must(err)
		cache, err := live.Watch(w.t.Context(), p.client, p.Log, func(live.Urgency) {})
		w.must(err)
		a := &advisor{view: &view{process: p, cache: cache}}
		move := state.Move{Workload: state.Workload{Kind: "Deployment", Namespace: metav1.NamespaceSystem, Name: "web"}, Replacement: "late"}

		oneCopy := testing.AllocsPerRun(1, func() { _, _ = cache.Snapshot() })
		waiting := testing.AllocsPerRun(1, func() {
			ctx, cancel := context.WithTimeout(w.t.Context(), 2*time.Second)
			defer cancel()
			if _, err := a.Nominate(ctx, move); !errors.Is(err, context.DeadlineExceeded) {
				w.t.Errorf("waiting for a pod that never comes gave error %v", err)
			}
		})
		if waiting > 5*oneCopy {
			w.t.Errorf("waiting made %.0f allocations, and one copy of the cluster makes %.0f", waiting, oneCopy)
		}
	})
}
