package kept_test

import (
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/kept"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// Each workload's answer rests on what its name says.
const itself, namespace, podsOnN2, strangers, aMinute = "itself", "namespace", "pods-on-n2", "strangers", "a-minute"

func TestAHoldThatWaitsForAnotherSurgesPodEndsWithThatPod(t *testing.T) {
	c := clustertest.New("n1 n2")
	c.Deployment("web", "n1 n1")
	surged := c.Deployment("dns", "n1 n2")
	old := surged.Pods[0].DeepCopy()
	old.Name, old.DeletionTimestamp = "dns-old", &clustertest.LongAgo
	full := corev1.ResourceQuotaStatus{Hard: clustertest.Quantities("pods=4"), Used: clustertest.Quantities("pods=4")}
	c.Add(old, &corev1.ResourceQuota{ObjectMeta: clustertest.Meta("pods"), Spec: corev1.ResourceQuotaSpec{Hard: full.Hard}, Status: full})
	store := c.Store()
	in := planner.Input{Cluster: store.Snapshot(), Policy: planner.DefaultPolicy(), Now: clustertest.Now}
	in.Journal.Recent = []state.Move{{Workload: surged.Ref, Pod: old.Name, Strategy: state.Surge, Ended: clustertest.LongAgo.Time}}

	var plans planner.Keeper
	if holds := plans.Next(in).Holds; len(holds) != 1 || holds[0].Reason != reason.QuotaExceeded {
		t.Fatalf("the holds are %+v", holds)
	}
	store.Delete(cluster.Pods, cluster.KeyOf(old))
	in.Cluster = store.SnapshotAfter(in.Cluster)
	if pass := plans.Next(in); pass.First == nil {
		t.Errorf("it still holds: %+v", pass.Holds)
	}
}

func TestAChangeVoidsOnlyTheAnswersThatRestOnIt(t *testing.T) {
	podIn := func(namespace, node string, edits ...clustertest.Edit) *corev1.Pod {
		pod := clustertest.New("").Bystander("stranger", node, edits...).Pods[0]
		pod.Namespace = namespace
		return pod
	}
	leaseOf := func(holder string) *coordinationv1.Lease {
		return &coordinationv1.Lease{ObjectMeta: clustertest.Meta("lock"), Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder}}
	}
	unready := clustertest.New("").Deployment(itself, "n1").Pods[0]
	unready.Status.Conditions = nil
	withClaim := podIn(metav1.NamespaceSystem, "n3")
	clustertest.New("").Claim(withClaim, "data")
	cordoned := clustertest.New("n3").Nodes["n3"]
	cordoned.Spec.Unschedulable = true

	all := []string{aMinute, itself, namespace, podsOnN2, strangers}
	for name, test := range map[string]struct {
		put   cluster.Object
		later time.Duration
		void  []string
	}{
		"nothing":                          {later: time.Minute - 1},
		"a pod elsewhere":                  {put: podIn("other", "n3")},
		"a Lease of no pod":                {put: leaseOf("a-node")},
		"a pod on that node":               {put: podIn("other", "n2"), void: []string{podsOnN2}},
		"a pod in the namespace":           {put: podIn(metav1.NamespaceSystem, "n3"), void: []string{strangers}},
		"a pod there that avoids others":   {put: podIn(metav1.NamespaceSystem, "n3", clustertest.Avoids("web", corev1.LabelHostname)), void: []string{namespace, strangers}},
		"a pod there with a claim":         {put: withClaim, void: []string{namespace, strangers}},
		"a budget there":                   {put: &policyv1.PodDisruptionBudget{ObjectMeta: clustertest.Meta("web")}, void: []string{namespace, strangers}},
		"a pod that avoids all namespaces": {put: podIn("other", "n3", avoidsEverywhere("web")), void: []string{namespace, strangers}},
		"a shared kind":                    {put: &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}}, void: []string{namespace, strangers}},
		"its own pod":                      {put: unready, void: []string{itself}},
		"its pod leads":                    {put: leaseOf(itself + "-0_4711"), void: []string{itself}},
		"the time is up":                   {later: time.Minute, void: []string{aMinute}},
		"the clock goes back":              {later: -time.Second, void: all},
		"a cordon":                         {put: cordoned, void: []string{namespace, strangers}},
		"a new node":                       {put: clustertest.New("n4").Nodes["n4"], void: all},
	} {
		c := clustertest.New("n1 n2 n3")
		for _, workload := range all {
			c.Deployment(workload, "n1")
		}
		store := c.Store()
		store.MarkRead(cluster.Leases)
		store.MarkRead(cluster.Budgets)
		store.MarkRead(cluster.PriorityClasses)
		before := store.Snapshot()
		n2 := scheduling.New(before).NodesWhere(func(host *cluster.Host) bool { return host.Name == "n2" })
		bases := map[string]kept.Basis{
			namespace: {Namespace: true},
			podsOnN2:  {PodsOn: n2.Indexes()},
			strangers: {Namespace: true, Selectors: []labels.Selector{labels.Set{"app": "stranger"}.AsSelector()}},
			aMinute:   {Until: clustertest.Now.Add(time.Minute)},
		}
		var answers kept.Answers[string]
		answers.MoveTo(before, clustertest.Now)
		for _, w := range before.Workloads {
			answers.Put(w, w.Ref.Name, bases[w.Ref.Name])
		}

		if test.put != nil {
			store.Put(test.put)
		}
		after := store.SnapshotAfter(before)
		answers.MoveTo(after, clustertest.Now.Add(test.later))
		var void []string
		for _, w := range after.Workloads {
			if answer, _ := answers.Get(w); answer != w.Ref.Name {
				void = append(void, w.Ref.Name)
			}
		}
		if !slices.Equal(void, test.void) {
			t.Errorf("%s: it voids %v, want %v", name, void, test.void)
		}
	}
}
