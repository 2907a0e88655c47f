package apitest

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
)

const (
	// StartUp is how long a new pod takes to become Ready.
	StartUp = 5 * time.Second
	// ShutDown is how long a terminating pod takes to go.
	ShutDown = time.Second

	appLabel = "app"
)

// KeepUnready keeps the new pods of an app from becoming Ready, until lift is called.
func (s *Server) KeepUnready(app string) (lift func()) {
	s.change(func() { s.neverReady[app] = true })
	return func() { s.change(func() { delete(s.neverReady, app) }) }
}

// BindAllTo makes the scheduler pick one node whatever its taints, until lift is called.
func (s *Server) BindAllTo(node string) (lift func()) {
	s.change(func() { s.forcedNode = node })
	return func() { s.change(func() { s.forcedNode = "" }) }
}

func (s *Server) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	s.runControllers()
}

func (s *Server) runControllersAfter(delay time.Duration) {
	time.AfterFunc(delay, func() { s.change(func() {}) })
}

// runControllers lets the ReplicaSets, the scheduler, the kubelets and the Deployments' statuses catch up. It plays no rollout.
func (s *Server) runControllers() {
	for _, set := range listLocked[*appsv1.ReplicaSet](s) {
		s.runReplicaSet(set)
	}
	for _, pod := range listLocked[*corev1.Pod](s) {
		s.runPod(pod)
	}
	for _, deployment := range listLocked[*appsv1.Deployment](s) {
		s.countAvailable(deployment)
	}
}

func (s *Server) runReplicaSet(set *appsv1.ReplicaSet) {
	template := set.Spec.Template
	// A Deployment would have given it these.
	if !maps.Equal(set.Labels, template.Labels) {
		set.Labels = template.Labels
		s.store(copyOf(set))
	}
	controller := []metav1.OwnerReference{*metav1.NewControllerRef(set, set.GroupVersionKind())}

	var replicas []*corev1.Pod
	for _, pod := range s.runningPods(set.Namespace, template.Labels) {
		if metav1.GetControllerOfNoCopy(pod) == nil {
			pod.OwnerReferences = controller
			s.store(copyOf(pod))
		}
		if metav1.IsControlledBy(pod, set) {
			replicas = append(replicas, pod)
		}
	}

	wanted := int(*set.Spec.Replicas)
	for range wanted - len(replicas) {
		own := template.DeepCopy()
		pod := &corev1.Pod{ObjectMeta: own.ObjectMeta, Spec: own.Spec, Status: corev1.PodStatus{Phase: corev1.PodPending}}
		pod.Namespace = set.Namespace
		pod.GenerateName = set.Name + "-"
		pod.OwnerReferences = controller
		s.store(pod)
	}
	// The youngest go first, which are those that are not Ready yet.
	slices.SortStableFunc(replicas, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, extra := range replicas[min(wanted, len(replicas)):] {
		s.terminate(extra)
	}
}

// runningPods returns those with the labels that are not terminating.
func (s *Server) runningPods(namespace string, with labels.Set) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range listLocked[*corev1.Pod](s) {
		if pod.Namespace == namespace && pod.DeletionTimestamp == nil && with.AsSelector().Matches(labels.Set(pod.Labels)) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (s *Server) terminate(pod *corev1.Pod) {
	if pod.DeletionTimestamp == nil {
		pod.DeletionTimestamp = new(metav1.Now())
		s.store(pod)
		s.runControllersAfter(ShutDown)
	}
}

// runPod takes a pod one step through its life.
func (s *Server) runPod(pod *corev1.Pod) {
	switch {
	case pod.DeletionTimestamp != nil:
		if time.Since(pod.DeletionTimestamp.Time) >= ShutDown {
			s.remove(pod)
		}
	case pod.Spec.NodeName == "":
		s.schedule(pod)
	case pod.Status.Phase == corev1.PodPending:
		if time.Since(pod.CreationTimestamp.Time) >= StartUp && !s.neverReady[pod.Labels[appLabel]] {
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
			s.store(pod)
		}
	}
}

// schedule picks, of the nodes that are not cordoned, the one with the fewest taints, and then with the fewest pods of the app.
func (s *Server) schedule(pod *corev1.Pod) {
	nodes := slices.DeleteFunc(listLocked[*corev1.Node](s), func(node *corev1.Node) bool {
		return node.Spec.Unschedulable || s.forcedNode != "" && node.Name != s.forcedNode
	})
	if len(nodes) == 0 || len(pod.Spec.SchedulingGates) > 0 {
		return
	}
	siblingsOn := map[string]int{}
	for _, sibling := range s.runningPods(pod.Namespace, labels.Set{appLabel: pod.Labels[appLabel]}) {
		siblingsOn[sibling.Spec.NodeName]++
	}
	best := slices.MinFunc(nodes, func(a, b *corev1.Node) int {
		return cmp.Or(cmp.Compare(len(a.Spec.Taints), len(b.Spec.Taints)), cmp.Compare(siblingsOn[a.Name], siblingsOn[b.Name]))
	})
	pod.Spec.NodeName = best.Name
	s.store(pod)
	s.runControllersAfter(StartUp)
}

func (s *Server) countAvailable(deployment *appsv1.Deployment) {
	available := int32(0)
	for _, pod := range s.runningPods(deployment.Namespace, deployment.Spec.Selector.MatchLabels) {
		controller := metav1.GetControllerOfNoCopy(pod)
		if pod.Status.Phase == corev1.PodRunning && controller != nil && controller.Kind == cluster.ReplicaSets.Name {
			available++
		}
	}
	if deployment.Status.AvailableReplicas != available {
		deployment.Status.AvailableReplicas = available
		s.store(deployment)
	}
}
