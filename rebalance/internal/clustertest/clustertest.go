// Package clustertest builds snapshots for tests and benchmarks, from API objects as a cluster would have them.
package clustertest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/state"
)

var (
	// Now is when the tests take place.
	Now = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	// LongAgo is when everything was created and became Ready.
	LongAgo = metav1.NewTime(Now.Add(-24 * time.Hour))
)

// Cluster is a set of objects. A test may change any of them before it takes the Snapshot.
type Cluster struct {
	Objects []cluster.Object
	Nodes   map[string]*corev1.Node
}

// New returns a cluster of Ready nodes with 4 CPUs each, listed as "n1:a n2:b n3", where n3 is in no zone.
func New(nodes string) *Cluster {
	c := &Cluster{Nodes: map[string]*corev1.Node{}}
	for _, field := range strings.Fields(nodes) {
		name, zone, _ := strings.Cut(field, ":")
		c.Node(name, zone)
	}
	return c
}

// Add adds any objects.
func (c *Cluster) Add(objects ...cluster.Object) { c.Objects = append(c.Objects, objects...) }

// Node adds a node.
func (c *Cluster) Node(name, zone string) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{
			Allocatable: Quantities("cpu=4 memory=16Gi pods=110"),
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: LongAgo}},
		},
	}
	if zone != "" {
		node.Labels[corev1.LabelTopologyZone] = zone
	}
	c.Nodes[name] = node
	c.Add(node)
	return node
}

// Workload is a controller and its pods.
type Workload struct {
	Ref  state.Workload
	Pods []*corev1.Pod
	// Only those of the workload's kind are set.
	Deployment  *appsv1.Deployment
	ReplicaSet  *appsv1.ReplicaSet
	StatefulSet *appsv1.StatefulSet
}

// Edit changes a template before the pods are made from it.
type Edit = func(*corev1.PodTemplateSpec)

// Deployment adds one to kube-system, with a Ready replica on each of the listed nodes.
// Its pods are named name-0, name-1 and so on.
func (c *Cluster) Deployment(name, nodes string, edits ...Edit) *Workload {
	template, replicas := newTemplate(name, edits), new(int32(len(strings.Fields(nodes))))
	d := &appsv1.Deployment{ObjectMeta: Meta(name), Spec: appsv1.DeploymentSpec{Replicas: replicas, Selector: Selector(name), Template: *template.DeepCopy()}}
	d.Annotations = map[string]string{"deployment.kubernetes.io/revision": "1"}
	template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "abc"
	set := &appsv1.ReplicaSet{ObjectMeta: Meta(name + "-abc"), Spec: appsv1.ReplicaSetSpec{Replicas: new(*replicas), Template: *template}}
	set.Annotations, set.OwnerReferences = maps.Clone(d.Annotations), ownedBy(d, cluster.Deployments)
	c.Add(d, set)
	return c.populate(&Workload{Deployment: d, ReplicaSet: set}, cluster.Deployments, name, nodes, template, ownedBy(set, cluster.ReplicaSets))
}

// StatefulSet is like Deployment.
func (c *Cluster) StatefulSet(name, nodes string, edits ...Edit) *Workload {
	template := newTemplate(name, edits)
	set := &appsv1.StatefulSet{
		ObjectMeta: Meta(name),
		Spec:       appsv1.StatefulSetSpec{Replicas: new(int32(len(strings.Fields(nodes)))), Selector: Selector(name), Template: *template.DeepCopy()},
		Status:     appsv1.StatefulSetStatus{UpdateRevision: "r1"},
	}
	template.Labels[appsv1.StatefulSetRevisionLabel] = "r1"
	c.Add(set)
	return c.populate(&Workload{StatefulSet: set}, cluster.StatefulSets, name, nodes, template, ownedBy(set, cluster.StatefulSets))
}

// ReplicaSet is like Deployment, for one that has no owner.
func (c *Cluster) ReplicaSet(name, nodes string, edits ...Edit) *Workload {
	template := newTemplate(name, edits)
	set := &appsv1.ReplicaSet{
		ObjectMeta: Meta(name),
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(len(strings.Fields(nodes)))), Selector: Selector(name), Template: *template.DeepCopy()},
	}
	c.Add(set)
	return c.populate(&Workload{ReplicaSet: set}, cluster.ReplicaSets, name, nodes, template, ownedBy(set, cluster.ReplicaSets))
}

// Bystander adds pods that have no owner.
func (c *Cluster) Bystander(name, nodes string, edits ...Edit) *Workload {
	return c.populate(&Workload{}, cluster.Pods, name, nodes, newTemplate(name, edits), nil)
}

func (c *Cluster) populate(w *Workload, kind *cluster.Kind, name, nodes string, template *corev1.PodTemplateSpec, owners []metav1.OwnerReference) *Workload {
	w.Ref = state.Workload{Kind: kind.Name, Namespace: metav1.NamespaceSystem, Name: name}
	for i, node := range strings.Fields(nodes) {
		own := template.DeepCopy()
		pod := &corev1.Pod{ObjectMeta: Meta(fmt.Sprintf("%s-%d", name, i)), Spec: own.Spec, Status: corev1.PodStatus{
			Phase:      corev1.PodRunning,
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: LongAgo}},
		}}
		pod.Labels, pod.Annotations, pod.OwnerReferences, pod.Spec.NodeName = own.Labels, own.Annotations, slices.Clone(owners), node
		w.Pods = append(w.Pods, pod)
		c.Add(pod)
	}
	return w
}

// Budget adds one for a workload, whose status allows that many disruptions.
func (c *Cluster) Budget(name string, w *Workload, allowed int32) *policyv1.PodDisruptionBudget {
	pods := int32(len(w.Pods))
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: Meta(name),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: Selector(w.Ref.Name)},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed, CurrentHealthy: pods, DesiredHealthy: pods - allowed, ExpectedPods: pods},
	}
	c.Add(budget)
	return budget
}

// Claim gives a pod a bound claim as its only volume, and returns the PersistentVolume, which has the claim's name.
func (c *Cluster) Claim(pod *corev1.Pod, name string, modes ...corev1.PersistentVolumeAccessMode) *corev1.PersistentVolume {
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{AccessModes: modes}}
	c.Add(volume, &corev1.PersistentVolumeClaim{ObjectMeta: Meta(name), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes}})
	return volume
}

// Store returns the records of copies of the objects.
func (c *Cluster) Store() *cluster.Store {
	var store cluster.Store
	for _, object := range c.Objects {
		store.Put(object.DeepCopyObject().(cluster.Object))
	}
	return &store
}

// Snapshot returns the cluster as it is now.
func (c *Cluster) Snapshot() *cluster.Snapshot { return c.Store().Snapshot() }

// Meta returns the metadata of an object in kube-system.
func Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name, UID: types.UID("uid-" + name), CreationTimestamp: LongAgo}
}

// Selector selects a workload's pods.
func Selector(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

// Quantities parses a list such as "cpu=1 memory=1Gi".
func Quantities(list string) corev1.ResourceList {
	quantities := corev1.ResourceList{}
	for _, field := range strings.Fields(list) {
		name, amount, _ := strings.Cut(field, "=")
		quantities[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return quantities
}

// Requests sets the container's requests.
func Requests(list string) Edit {
	return func(t *corev1.PodTemplateSpec) { t.Spec.Containers[0].Resources.Requests = Quantities(list) }
}

// EmptyDirAt mounts an emptyDir volume named files at a path in the container.
func EmptyDirAt(path string) Edit {
	return mounts("files", path, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
}

// HostPath mounts a path of the node, as a volume named host.
func HostPath(path string) Edit {
	return mounts("host", "/host", corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}})
}

func mounts(name, path string, source corev1.VolumeSource) Edit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Volumes = append(t.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		container := &t.Spec.Containers[0]
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
	}
}

// Spreads adds a spread rule on the workload's own pods.
func Spreads(key string, maxSkew int32, action corev1.UnsatisfiableConstraintAction) Edit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.TopologySpreadConstraints = append(t.Spec.TopologySpreadConstraints,
			corev1.TopologySpreadConstraint{TopologyKey: key, MaxSkew: maxSkew, WhenUnsatisfiable: action, LabelSelector: Selector(t.Labels["app"])})
	}
}

// Avoids adds a required anti-affinity to a workload's pods.
func Avoids(name, key string) Edit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: Selector(name)}},
		}}
	}
}

// Joins adds a required affinity to a workload's pods.
func Joins(name, key string) Edit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: Selector(name)}},
		}}
	}
}

func newTemplate(name string, edits []Edit) *corev1.PodTemplateSpec {
	template := &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}, Annotations: map[string]string{}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: name + ":1"}}},
	}
	Requests("cpu=100m")(template)
	for _, edit := range edits {
		edit(template)
	}
	return template
}

func ownedBy(owner metav1.Object, kind *cluster.Kind) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind.GroupVersion().WithKind(kind.Name))}
}
