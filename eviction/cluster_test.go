package eviction

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/state"
)

const (
	deployment, statefulSet = "Deployment", "StatefulSet"

	never = 1000 * time.Hour
	// firstHash is the revision that the workload starts with. No pod of brokenHash becomes Ready.
	firstHash, brokenHash = "abc", "broken"
)

var (
	selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	toWeb    = metav1.OwnerReference{APIVersion: "apps/v1", Kind: deployment, Name: "web", UID: "web", Controller: new(true)}
)

// cluster plays one workload that starts with all its replicas on node n1, and the controllers, scheduler
// and kubelets around it, on the clock of a synctest bubble. What the real ones do is tested in e2e.
type cluster struct {
	kind     string
	replicas int
	// minReady keeps a Ready pod from being available.
	startUp, shutDown, grace, minReady time.Duration
	// ignoresTaint makes the scheduler pick n1 in spite of the steering.
	ignoresTaint bool
	// quotaIsFull keeps a ReplicaSet from creating pods.
	quotaIsFull bool
	// minAvailable is that of the PodDisruptionBudget. With 0 there is none.
	minAvailable int

	// hash is the revision that the Deployment wants.
	hash            string
	paused, deleted bool
	// draining and lost are about n1.
	tainted, draining, lost bool
	gate                    *gateSpec

	sets []*appsv1.ReplicaSet
	pods []*corev1.Pod
	made int
	// fewestAvailable is the lowest number of available pods so far.
	fewestAvailable int
}

func (c *cluster) fill() {
	c.kind, c.replicas, c.hash = cmp.Or(c.kind, deployment), cmp.Or(c.replicas, 2), firstHash
	c.fewestAvailable = c.replicas
	controller := metav1.OwnerReference{Kind: statefulSet, UID: "web", Controller: new(true)}
	if c.kind == deployment {
		controller = controllerRef(c.addSet(c.replicas))
	}
	for range c.replicas {
		pod := c.addPod(fmt.Sprint("web-", c.made), firstHash, controller)
		pod.CreationTimestamp, pod.Spec.NodeName = metav1.NewTime(time.Now().Add(-2*never)), "n1"
		setReady(pod, corev1.ConditionTrue, pod.CreationTimestamp.Time)
	}
}

func (c *cluster) addSet(replicas int) *appsv1.ReplicaSet {
	name := "web-" + c.hash
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{hashLabel: c.hash}, OwnerReferences: []metav1.OwnerReference{toWeb}},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(replicas)), Selector: selector},
	}
	c.sets = append(c.sets, set)
	return set
}

func controllerRef(set *appsv1.ReplicaSet) metav1.OwnerReference {
	return metav1.OwnerReference{Kind: "ReplicaSet", Name: set.Name, UID: set.UID, Controller: new(true)}
}

func (c *cluster) addPod(name, hash string, controller metav1.OwnerReference) *corev1.Pod {
	c.made++
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, UID: types.UID(fmt.Sprint(c.made)), CreationTimestamp: metav1.Now(),
			Labels: map[string]string{"app": "web", hashLabel: hash}, OwnerReferences: []metav1.OwnerReference{controller},
		},
		Spec:   corev1.PodSpec{TerminationGracePeriodSeconds: new(int64(c.grace.Seconds()))},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	switch {
	case c.gate != nil && c.gate.Owner == controller.UID && time.Now().Before(c.gate.Expires.Time):
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: state.SteerGate}}
	case c.tainted && !c.ignoresTaint, c.draining, c.lost:
		pod.Spec.NodeName = "n2"
	default:
		pod.Spec.NodeName = "n1"
	}
	c.pods = append(c.pods, pod)
	return pod
}

func (c *cluster) pod(name string) *corev1.Pod {
	for _, pod := range c.pods {
		if pod.Name == name {
			return pod
		}
	}
	return nil
}

func setReady(pod *corev1.Pod, status corev1.ConditionStatus, since time.Time) {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status, LastTransitionTime: metav1.NewTime(since)}}
}

func terminate(pod *corev1.Pod) {
	if pod.DeletionTimestamp == nil {
		pod.DeletionTimestamp = new(metav1.Now())
	}
}

// ready counts the pods that serve the workload.
func ready(pods []*corev1.Pod) int {
	count := 0
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && isReady(pod) && pod.Labels["app"] == "web" {
			count++
		}
	}
	return count
}

// advance lets every controller catch up.
func (c *cluster) advance() {
	c.runKubelets()
	if c.kind == statefulSet && c.pod("web-0") == nil {
		c.addPod("web-0", firstHash, metav1.OwnerReference{Kind: statefulSet, UID: "web", Controller: new(true)})
	}
	if c.kind == deployment && !c.deleted {
		c.runDeployment()
	}
	for _, set := range c.sets {
		c.runReplicaSet(set)
	}
	for _, pod := range c.pods {
		if c.deleted || c.draining && pod.Spec.NodeName == "n1" && c.budgetAllows(pod) {
			terminate(pod)
		}
	}
	c.fewestAvailable = min(c.fewestAvailable, c.available(c.pods))
}

// available counts the pods that have served for minReady, by the whole seconds that the API has.
func (c *cluster) available(pods []*corev1.Pod) int {
	var longReady []*corev1.Pod
	for _, pod := range pods {
		if isReady(pod) && time.Since(pod.Status.Conditions[0].LastTransitionTime.Truncate(time.Second)) >= c.minReady {
			longReady = append(longReady, pod)
		}
	}
	return ready(longReady)
}

func (c *cluster) runKubelets() {
	isLost := func(pod *corev1.Pod) bool { return c.lost && pod.Spec.NodeName == "n1" }
	c.pods = slices.DeleteFunc(c.pods, func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) >= c.shutDown && !isLost(pod)
	})
	for _, pod := range c.pods {
		if pod.Spec.NodeName == "" && !isGated(pod) {
			pod.Spec.NodeName = cmp.Or(pod.Status.NominatedNodeName, "n1")
		}
		started := pod.CreationTimestamp.Add(c.startUp)
		isStarting := pod.Spec.NodeName != "" && pod.Status.Conditions == nil && pod.Labels[hashLabel] != brokenHash
		if isLost(pod) {
			setReady(pod, corev1.ConditionFalse, time.Now())
		} else if isStarting && !time.Now().Before(started) {
			setReady(pod, corev1.ConditionTrue, started)
		}
	}
}

// runDeployment scales, or makes one step of a rolling update with maxSurge 1 and maxUnavailable 25%.
func (c *cluster) runDeployment() {
	old := c.sets[0]
	if c.hash == firstHash || c.paused {
		*old.Spec.Replicas = int32(c.replicas)
		return
	}
	if len(c.sets) == 1 {
		c.addSet(0)
	}
	latest := c.sets[1]
	*latest.Spec.Replicas = int32(min(c.replicas, c.replicas+1-wantedBy(old)))
	// Whether or not the old pods are available, they go once enough new ones are.
	mustStay := c.replicas - c.replicas/4 - c.available(c.podsOf(latest))
	*old.Spec.Replicas = int32(max(0, min(wantedBy(old), mustStay)))
}

func (c *cluster) podsOf(set *appsv1.ReplicaSet) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range c.pods {
		if metav1.IsControlledBy(pod, set) && pod.DeletionTimestamp == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (c *cluster) runReplicaSet(set *appsv1.ReplicaSet) {
	hash := set.Labels[hashLabel]
	for _, pod := range c.pods {
		if metav1.GetControllerOfNoCopy(pod) == nil && pod.Labels[hashLabel] == hash {
			pod.OwnerReferences = []metav1.OwnerReference{controllerRef(set)}
		}
	}
	pods := c.podsOf(set)
	for range wantedBy(set) - len(pods) {
		if !c.quotaIsFull {
			c.addPod(fmt.Sprint("web-", c.made), hash, controllerRef(set))
		}
	}
	// It deletes those that are not Ready first, and the youngest among equals.
	slices.Reverse(pods)
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return ready([]*corev1.Pod{a}) - ready([]*corev1.Pod{b}) })
	for _, pod := range pods[:max(0, len(pods)-wantedBy(set))] {
		terminate(pod)
	}
}

func (c *cluster) budgetStatus() policyv1.PodDisruptionBudgetStatus {
	healthy := ready(c.pods)
	return policyv1.PodDisruptionBudgetStatus{
		CurrentHealthy: int32(healthy), DesiredHealthy: int32(c.minAvailable), DisruptionsAllowed: int32(max(0, healthy-c.minAvailable)),
	}
}

// budgetAllows judges an eviction as the API server does. A pod that is not Ready may go only while the budget is met.
func (c *cluster) budgetAllows(pod *corev1.Pod) bool {
	if c.minAvailable == 0 || hasFinished(pod) {
		return true
	}
	if isReady(pod) {
		return ready(c.pods) > c.minAvailable
	}
	return ready(c.pods) >= c.minAvailable
}
