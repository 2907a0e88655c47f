package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// world is a cluster in kube-system, written in snippets of YAML.
type world struct {
	// nodes is like "n1:a n2:b", by default three in one zone. nodeEdits are laid over them by name.
	nodes     string
	nodeEdits map[string]string
	apps      []app
	// budgets gives each one's spec by name. It selects the app "web" unless it has a selector.
	budgets map[string]string
	// budgetMeta is laid over each budget's metadata.
	budgetMeta string
	// objects gives more objects by kind.
	objects map[*cluster.Kind]string
	absent  []*cluster.Kind
	// live is false for a dump.
	live bool
	// failedStart is what the journal remembers of the Deployment web.
	failedStart *state.FailedStart
}

// app is a Deployment named web unless it says otherwise. A replica on "-" is Pending,
// one on "n1!" is Terminating there, and one on "n1?" runs there and is not Ready.
type app struct {
	name, kind, on string
	// spec and meta are laid over the controller's, pod over each pod's spec, and first over the metadata of the first pod.
	spec, meta, pod, first string
	// labels are the pods', besides app.
	labels string
}

func parse[T any](t testing.TB, into T, text string) T {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), into); err != nil {
		t.Fatal(err)
	}
	return into
}

func meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceSystem, UID: types.UID(name)}
}

func (w world) snapshot(t testing.TB) *cluster.Snapshot {
	var store cluster.Store
	put := func(object cluster.Object) { store.Put(object) }
	for node := range strings.FieldsSeq(cmp.Or(w.nodes, "n1:a n2:a n3:a")) {
		name, zone, zoned := strings.Cut(node, ":")
		n := parse(t, &corev1.Node{}, `status: {allocatable: {cpu: 4, pods: 110}, conditions: [{type: Ready, status: "True"}]}`)
		n.Name, n.Labels = name, map[string]string{corev1.LabelHostname: name}
		if zoned {
			n.Labels[corev1.LabelTopologyZone] = zone
		}
		put(parse(t, n, w.nodeEdits[name]))
	}
	for _, a := range w.apps {
		for _, object := range a.objects(t) {
			if _, isPod := object.(*corev1.Pod); isPod || !slices.Contains(w.absent, cluster.Deployments) {
				put(object)
			}
		}
	}
	if !slices.Contains(w.absent, cluster.Budgets) {
		store.MarkRead(cluster.Budgets)
	}
	for name, spec := range w.budgets {
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: meta(name), Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1}}
		parse(t, &budget.Spec, spec)
		parse(t, &budget.ObjectMeta, w.budgetMeta)
		budget.Spec.Selector = cmp.Or(budget.Spec.Selector, &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}})
		put(budget)
	}
	for kind, text := range w.objects {
		put(parse(t, kind.New(), text))
	}
	snapshot := store.Snapshot()
	snapshot.FromDump = !w.live
	return snapshot
}

func (a app) objects(t testing.TB) []cluster.Object {
	name, nodes := cmp.Or(a.name, "web"), strings.Fields(a.on)
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}}}
	parse(t, &template.Spec, "containers: [{name: main, image: "+name+", resources: {requests: {cpu: 100m}}}]")
	parse(t, &template.Spec, a.pod)
	parse(t, &template.Labels, a.labels)
	own := parse(t, new(meta(name)), a.meta)
	replicas, selector := new(int32(len(nodes))), metav1.SetAsLabelSelector(template.Labels)

	var objects []cluster.Object
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: a.kind, Name: name, UID: types.UID(name), Controller: new(true)}
	switch a.kind {
	case "":
		owner.Kind, owner.Name = "ReplicaSet", name+"-h"
		d := &appsv1.Deployment{ObjectMeta: *own, Spec: appsv1.DeploymentSpec{Replicas: replicas, Selector: selector, Template: *template.DeepCopy()}}
		parse(t, &d.Spec, a.spec)
		objects, template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = append(objects, d), "h"
	case "StatefulSet":
		set := &appsv1.StatefulSet{ObjectMeta: *own, Spec: appsv1.StatefulSetSpec{Replicas: replicas, Selector: selector, Template: *template.DeepCopy()}}
		parse(t, &set.Spec, a.spec)
		objects = append(objects, set)
	}
	for i, node := range nodes {
		pod := &corev1.Pod{ObjectMeta: meta(fmt.Sprint(name, "-", i)), Spec: *template.Spec.DeepCopy()}
		pod.Labels, pod.OwnerReferences = maps.Clone(template.Labels), []metav1.OwnerReference{owner}
		if i == 0 {
			parse(t, &pod.ObjectMeta, a.first)
		}
		node, leaving := strings.CutSuffix(node, "!")
		if leaving {
			pod.DeletionTimestamp = &metav1.Time{}
		}
		node, unready := strings.CutSuffix(node, "?")
		if node != "-" {
			pod.Spec.NodeName = node
		}
		if node != "-" && !unready {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		objects = append(objects, pod)
	}
	return objects
}

func input(snapshot *cluster.Snapshot) planner.Input {
	return planner.Input{Cluster: snapshot, Policy: planner.DefaultPolicy(), Now: time.Unix(0, 0)}
}

func (w world) audit(t testing.TB) Result {
	in := input(w.snapshot(t))
	if w.failedStart != nil {
		web := state.Workload{Kind: "Deployment", Namespace: metav1.NamespaceSystem, Name: "web"}
		in.Journal.Workloads = []state.Memory{{Workload: web, FailedStart: w.failedStart}}
	}
	return Run(in, planner.Simulate(in), in.Cluster.Workloads)
}
