package kept_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/eviction/deletioncost"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

var namespaces = []string{"ns0", "ns1", "ns2", "ns3"}

// world is a random cluster in several namespaces, with all else that a plan depends on. It changes at random.
type world struct {
	*rand.Rand
	// originals are the objects as they were at first, and current as they are now, or nil while deleted.
	originals, current []cluster.Object
	nodes              []string
	store              *cluster.Store
	journal            state.Journal
	stuckTaints        []string
	now                time.Time

	neighboursShareANamespace bool
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func newWorld(seed uint64) *world {
	c := clustertest.Random(seed)
	w := &world{Rand: rand.New(rand.NewPCG(seed, 1)), nodes: slices.Sorted(maps.Keys(c.Nodes)), now: clustertest.Now}
	w.addNeighbours(c)
	w.addOddWorkloads(c)
	w.shareOutNamespaces(c.Objects)
	w.addRules(c)
	w.originals = c.Objects
	w.current = slices.Clone(c.Objects)
	w.store = w.newStore()
	return w
}

// addNeighbours adds workloads that the pods of others keep where they are, and such pods. In some
// clusters one of the two sides has an anti-affinity to the other: in their one namespace, or in any.
func (w *world) addNeighbours(c *clustertest.Cluster) {
	avoider := pick(w, "pinned", "neighbour", "pinned", "neighbour", "neither")
	avoids := avoidsEverywhere
	w.neighboursShareANamespace = w.IntN(2) == 0
	if w.neighboursShareANamespace {
		avoids = func(name string) clustertest.Edit { return clustertest.Avoids(name, corev1.LabelTopologyZone) }
	}
	for i := range 3 {
		home, other := pick(w, w.nodes...), pick(w, w.nodes...)
		name, neighbour := fmt.Sprint("pinned", i), fmt.Sprint("neighbour", i)
		var ownRules, neighboursRules []clustertest.Edit
		switch avoider {
		case "pinned":
			ownRules = append(ownRules, avoids(neighbour))
		case "neighbour":
			neighboursRules = append(neighboursRules, avoids(name))
		}
		ownRules = append(ownRules, clustertest.Requests("cpu=1"), keepsTo(home, other))
		c.Budget(name, c.Deployment(name, home+" "+home, ownRules...), 1)
		c.Bystander(neighbour, pick(w, w.nodes...), neighboursRules...)
		c.Bystander(fmt.Sprint("large", i), pick(w, other, home), clustertest.Requests("cpu=3500m"))
	}
}

func avoidsEverywhere(name string) clustertest.Edit {
	return func(t *corev1.PodTemplateSpec) {
		clustertest.Avoids(name, corev1.LabelTopologyZone)(t)
		t.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].NamespaceSelector = &metav1.LabelSelector{}
	}
}

func keepsTo(nodes ...string) clustertest.Edit {
	return func(t *corev1.PodTemplateSpec) {
		rule := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: nodes}
		if t.Spec.Affinity == nil {
			t.Spec.Affinity = &corev1.Affinity{}
		}
		t.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{rule}}},
		}}
	}
}

// addOddWorkloads adds a group that is spread, and an unknown controller, whose size depends on whether a node is Ready.
func (w *world) addOddWorkloads(c *clustertest.Cluster) {
	inGroup := func(t *corev1.PodTemplateSpec) { t.Labels[mark.GroupKey] = "pair" }
	c.Deployment("pair-a", w.nodes[0], inGroup)
	c.Deployment("pair-b", w.nodes[1], inGroup)

	pods := c.Bystander("custom", w.nodes[0]+" "+w.nodes[1]).Pods
	for _, pod := range pods {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Database", Name: "custom", UID: "uid-custom", Controller: new(true)}}
	}
	pods[0].DeletionTimestamp = &clustertest.LongAgo
}

// shareOutNamespaces puts the objects whose names begin alike in one namespace.
func (w *world) shareOutNamespaces(objects []cluster.Object) {
	homes := map[string]string{}
	for _, object := range objects {
		if object.GetNamespace() == "" {
			continue
		}
		workload, _, _ := strings.Cut(object.GetName(), "-")
		if w.neighboursShareANamespace {
			workload = strings.Replace(workload, "neighbour", "pinned", 1)
		}
		if homes[workload] == "" {
			homes[workload] = pick(w, namespaces...)
		}
		object.SetNamespace(homes[workload])
	}
}

// addRules adds the namespaces, each with a Lease, and a quota and a webhook that each concern one of them.
func (w *world) addRules(c *clustertest.Cluster) {
	for _, name := range append(namespaces, "hooks") {
		c.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}}})
		c.Add(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "lock"}})
	}
	nearlyFull := corev1.ResourceQuotaStatus{Hard: clustertest.Quantities("pods=10"), Used: clustertest.Quantities("pods=10")}
	c.Add(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "ns0", Name: "pods"}, Spec: corev1.ResourceQuotaSpec{Hard: nearlyFull.Hard}, Status: nearlyFull})

	c.Bystander("hook", w.nodes[0]).Pods[0].Namespace = "hooks"
	c.Add(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "hooks", Name: "hook"}, Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "hook"}}})
	c.Add(&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "hook"}, Webhooks: []admissionv1.ValidatingWebhook{{
		Name:              "hook.example.com",
		ClientConfig:      admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "hooks", Name: "hook"}},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: "ns1"}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
	}}})
}

func (w *world) newStore() *cluster.Store {
	store := &cluster.Store{}
	for i, original := range w.originals {
		store.MarkRead(kindOf(original))
		if w.current[i] != nil {
			store.Put(copyOf(w.current[i]))
		}
	}
	return store
}

func copyOf(object cluster.Object) cluster.Object { return object.DeepCopyObject().(cluster.Object) }

func kindOf(object cluster.Object) *cluster.Kind {
	isIt := func(kind *cluster.Kind) bool { return kind.Name == reflect.TypeOf(object).Elem().Name() }
	return cluster.Kinds[slices.IndexFunc(cluster.Kinds, isIt)]
}

func (w *world) input(snapshot *cluster.Snapshot) planner.Input {
	policy := planner.DefaultPolicy()
	policy.All = true
	return planner.Input{Cluster: snapshot, Policy: policy, Journal: w.journal, Now: w.now, StuckTaints: w.stuckTaints}
}

// change makes one change, and describes it. Most are to pods, as in a real cluster.
func (w *world) change() string {
	switch roll := w.IntN(24); {
	case roll < 10:
		return w.changeObject(cluster.Pods, "")
	case roll < 13:
		return w.changeObject(cluster.Pods, "neighbour")
	case roll < 18:
		return w.changeObject(kindOf(pick(w, w.originals...)), "")
	case roll < 19:
		return w.changeObject(cluster.Nodes, w.nodes[0])
	case roll < 20:
		return w.changeObject(cluster.Leases, "")
	case roll < 22:
		w.now = w.now.Add(pick(w, time.Second, 20*time.Second, 2*time.Minute, 20*time.Minute, -10*time.Second))
		return "the time"
	default:
		return w.changeJournal()
	}
}

// changeObject edits or deletes one, or puts back one that was edited or deleted, so that the cluster does not fall apart.
func (w *world) changeObject(kind *cluster.Kind, namePrefix string) string {
	var all, changed []int
	for i, original := range w.originals {
		if kindOf(original) == kind && strings.HasPrefix(original.GetName(), namePrefix) {
			all = append(all, i)
			if w.current[i] != original {
				changed = append(changed, i)
			}
		}
	}
	i := pick(w, all...)
	if len(changed) > 0 && w.IntN(3) == 0 {
		i = pick(w, changed...)
	}
	key := cluster.KeyOf(w.originals[i])
	switch {
	case w.current[i] != w.originals[i] && kind != cluster.Leases:
		w.current[i] = w.originals[i]
	case w.IntN(6) == 0:
		w.current[i] = nil
		w.store.Delete(kind, key)
		return "deleted " + kind.Name + " " + key.String()
	default:
		w.current[i] = copyOf(w.originals[i])
		w.edit(w.current[i])
	}
	w.store.Put(copyOf(w.current[i]))
	return "wrote " + kind.Name + " " + key.String()
}

func (w *world) edit(object cluster.Object) {
	switch o := object.(type) {
	case *corev1.Pod:
		w.editPod(o)
	case *corev1.Node:
		pick(w,
			func() { o.Spec.Unschedulable = true },
			func() {
				o.Spec.Taints = []corev1.Taint{{Key: pick(w, "reserved", state.SteerTaint), Effect: corev1.TaintEffectPreferNoSchedule}}
			},
			func() { o.Status.Allocatable = clustertest.Quantities("cpu=1 memory=16Gi pods=110") },
			func() { o.Labels["karpenter.sh/capacity-type"] = "spot" },
			func() { o.Status.Conditions[0].Status = corev1.ConditionFalse },
			func() { o.Status.Conditions[0].LastTransitionTime = metav1.NewTime(w.now) },
			func() { o.Labels[corev1.LabelTopologyZone] = pick(w, "a", "b", "d") },
		)()
	case *appsv1.Deployment:
		pick(w,
			func() { *o.Spec.Replicas++ },
			func() { o.Spec.MinReadySeconds = 30 },
			func() { o.Annotations[mark.IgnoreKey] = "true" },
		)()
	case *appsv1.ReplicaSet:
		*o.Spec.Replicas++
	case *appsv1.StatefulSet:
		o.Status.UpdateRevision = "r2"
	case *policyv1.PodDisruptionBudget:
		o.Status.DisruptionsAllowed = 0
	case *corev1.ResourceQuota:
		o.Status.Used = clustertest.Quantities(pick(w, "pods=1", "pods=11"))
	case *corev1.Namespace:
		maps.Copy(o.Labels, pick(w, map[string]string{mark.IgnoreKey: "true"}, map[string]string{mark.GroupKey: "all"}, map[string]string{mark.StrategyKey: "surge"}))
	case *corev1.PersistentVolumeClaim:
		o.Spec.VolumeName = ""
	case *coordinationv1.Lease:
		o.Spec = coordinationv1.LeaseSpec{
			HolderIdentity:       new(fmt.Sprintf("%s-%d", pick(w, "w0", "w1", "w2", "pinned0"), w.IntN(2))),
			RenewTime:            new(metav1.NewMicroTime(w.now)),
			LeaseDurationSeconds: new(int32(15)),
		}
	}
}

func (w *world) editPod(pod *corev1.Pod) {
	now := metav1.NewTime(w.now)
	move := func() { pod.Spec.NodeName = pick(w, w.nodes...) }
	pick(w, move, move,
		func() { pod.Spec.NodeName, pod.Status.NominatedNodeName = "", pick(w, w.nodes...) },
		func() { pod.Status.Conditions = nil },
		func() { pod.DeletionTimestamp = &now },
		func() { pod.CreationTimestamp, pod.Status.Conditions[0].LastTransitionTime = now, now },
		func() { pod.Spec.Containers[0].Resources.Requests = clustertest.Quantities("cpu=3 example.com/gpu=1") },
		func() {
			cost := strconv.Itoa(1 + w.IntN(9000))
			pod.Annotations[corev1.PodDeletionCost], pod.Annotations[deletioncost.MarkKey] = cost, cost
		},
		func() { release(pod) },
	)()
}

// release leaves a Deployment's pod as a surge does.
func release(pod *corev1.Pod) {
	deployment := clustertest.Meta(pod.Labels["app"])
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: deployment.Name, UID: deployment.UID, Controller: new(true)}}
	pod.Labels[state.ReleasedLabel] = "abc"
	delete(pod.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
}

func (w *world) changeJournal() string {
	workloads := w.store.Snapshot().Workloads
	ref := pick(w, workloads...).Ref
	pick(w,
		func() { w.journal, w.stuckTaints = state.Journal{}, nil },
		func() { w.journal.Suspensions = []state.Suspension{{Until: w.now.Add(time.Minute)}} },
		func() { w.journal.Move = &state.Move{Workload: ref} },
		func() { w.journal.Workloads = []state.Memory{{Workload: ref, BackOffUntil: w.now.Add(time.Hour)}} },
		func() { w.journal.AllBackOffUntil = w.now.Add(time.Minute) },
		func() { w.stuckTaints = []string{pick(w, w.nodes...)} },
		func() {
			for range 2 {
				ended := state.Move{ID: strconv.Itoa(w.Int()), Workload: ref, Pod: ref.Name + "-0", Strategy: state.Surge, Outcome: state.Abandoned, Ended: w.now}
				w.journal.Recent = append(w.journal.Recent, ended)
			}
		},
	)()
	return "the journal"
}
