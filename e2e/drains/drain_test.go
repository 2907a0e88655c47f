package drains_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/kubelet"
	"github.com/respread/respread/e2e/internal/operator"
	"github.com/respread/respread/e2e/internal/scenario"
)

// retryDelay is the wait before an eviction that the webhook has held is tried again.
const retryDelay = 300 * time.Millisecond

// drain empties nodes, and finds out what came of it.
type drain struct {
	*scenario.World
	with      drainer
	nodes     []string
	workloads []cluster.Workload
	jobs      []job

	pods []corev1.Pod
	// elsewhere has the pods that were seen on other nodes, from which only preemption removes them.
	elsewhere sets.Set[types.UID]
}

func (d *drain) run(predicted forecast) outcome {
	d.elsewhere = sets.New[types.UID]()
	d.cordon()
	d.list()
	outages := d.watchOutages()
	if d.with != withKubectl {
		plane.Kubelet.SetStartUp(startUp)
	}
	if d.with == withRespread {
		d.runRespreadDrain(predicted)
	} else {
		d.evictLikeKubectl()
	}
	d.Eventually(func() error {
		d.list()
		return outages.catchUpWith(d.pods)
	})
	return d.outcome(outages.wentDown())
}

func (d *drain) cordon() {
	for _, name := range d.nodes {
		// The played plane has no node lifecycle controller to add the taint.
		node, err := d.Client().CoreV1().Nodes().Get(d.Ctx, name, metav1.GetOptions{})
		d.Must(err)
		cluster.Cordoned(node)
		_, err = d.Client().CoreV1().Nodes().Update(d.Ctx, node, metav1.UpdateOptions{})
		d.Must(err)
	}
}

// evictLikeKubectl knows when nothing more will happen, and so needs no timeout.
func (d *drain) evictLikeKubectl() {
	for {
		evicted, held := d.evictAll()
		if !evicted && !held {
			return
		}
		if held {
			time.Sleep(retryDelay)
		}
		d.settle()
	}
}

func (d *drain) outcome(down []string) outcome {
	result := outcome{Down: down}
	for _, pod := range d.pods {
		d.elsewhere.Delete(pod.UID)
		if slices.Contains(d.nodes, pod.Spec.NodeName) {
			result.Blocked = append(result.Blocked, pod.Labels[cluster.AppLabel])
		}
	}
	for _, w := range d.workloads {
		// A StatefulSet does not even create a pod while an earlier one is Pending.
		for range len(strings.Fields(w.On)) - d.count(w, kubelet.Ready) {
			result.Pending = append(result.Pending, w.Name)
		}
	}
	for _, j := range d.jobs {
		if d.hasFailed(j) {
			result.FailedJobs = append(result.FailedJobs, j.Name)
			continue
		}
		for range d.count(j.Workload, unschedulable) {
			result.Pending = append(result.Pending, j.Name)
		}
	}
	result.Preempts = d.elsewhere.Len() > 0
	return result.sorted()
}

// evictAll tries each pod once, and reports whether any went or was held by the webhook. As on real nodes, no replacement is Ready that soon.
func (d *drain) evictAll() (evicted, held bool) {
	plane.Kubelet.Hold()
	defer plane.Kubelet.Release()
	// kubectl evicts in parallel, and UIDs are random.
	slices.SortFunc(d.pods, func(a, b corev1.Pod) int { return strings.Compare(string(a.UID), string(b.UID)) })
	for _, pod := range d.pods {
		if !slices.Contains(d.nodes, pod.Spec.NodeName) {
			continue
		}
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
		err := d.Client().CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
			SubResource("eviction").Body(eviction).MaxRetries(0).Do(d.Ctx).Error()
		switch {
		case err == nil, apierrors.IsNotFound(err):
			evicted = true
		case apierrors.IsTooManyRequests(err) && strings.Contains(err.Error(), "admission webhook"):
			held = true
		case !isRefusal(err):
			d.Must(err)
		}
	}
	return evicted, held
}

// isRefusal reports whether an eviction failed for a budget. For two budgets on one pod, only the text says so.
func isRefusal(err error) bool {
	return apierrors.IsTooManyRequests(err) || err != nil && strings.Contains(err.Error(), "more than one PodDisruptionBudget")
}

func serves(pod *corev1.Pod) bool {
	return kubelet.Ready(pod) && pod.DeletionTimestamp == nil && !operator.IsPreview(pod)
}

// settle waits until each pod is Ready, or was refused by the scheduler in the cluster as it now is.
func (d *drain) settle() {
	for {
		d.awaitRest()
		before := d.bound()
		// A new pod gets its verdict at once, where an old one may be backing off. A Job would take this for a failure.
		all := true
		for _, pod := range d.pods {
			if pod.Spec.NodeName == "" && !belongsToJob(&pod) {
				unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &pod.ResourceVersion}}
				if err := d.Client().CoreV1().Pods(pod.Namespace).Delete(d.Ctx, pod.Name, unchanged); apierrors.IsConflict(err) {
					all = false
				} else {
					d.Must(err)
				}
			}
		}
		d.awaitRest()
		if all && d.bound().Equal(before) {
			return
		}
	}
}

func (d *drain) awaitRest() {
	d.Eventually(func() error {
		d.list()
		d.stopJobPods()
		for _, pod := range d.pods {
			if pod.DeletionTimestamp != nil || !kubelet.Ready(&pod) && !unschedulable(&pod) {
				return fmt.Errorf("pod %s is not at rest: %+v", pod.Name, pod.Status)
			}
		}
		for _, w := range d.workloads {
			waits := w.Kind == cluster.StatefulSet && d.count(w, unschedulable) > 0
			if !waits && d.count(w, anyPod) != len(strings.Fields(w.On)) {
				return fmt.Errorf("%s lacks a pod", w)
			}
		}
		for _, j := range d.jobs {
			want := len(strings.Fields(j.On))
			if d.hasFailed(j) {
				want = 0
			}
			if got := d.count(j.Workload, anyPod); got != want {
				return fmt.Errorf("%s has %d pods, want %d", j, got, want)
			}
		}
		return budgetsAreCurrent(d.Ctx, d.pods)
	})
}

func anyPod(*corev1.Pod) bool { return true }

func unschedulable(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && pod.Status.NominatedNodeName == "" &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
}

func budgetsAreCurrent(ctx context.Context, pods []corev1.Pod) error {
	budgets, err := plane.Client().PolicyV1().PodDisruptionBudgets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, budget := range budgets.Items {
		// The controller keeps only one of a pod's two budgets current, and none that it cannot work out. Both refuse every eviction.
		condition := meta.FindStatusCondition(budget.Status.Conditions, policyv1.DisruptionAllowedCondition)
		if strings.Contains(budget.Name, overlapping) || condition != nil && condition.Reason == policyv1.SyncFailedReason {
			continue
		}
		healthy := int32(0)
		for _, pod := range pods {
			if kubelet.Ready(&pod) && labels.SelectorFromSet(budget.Spec.Selector.MatchLabels).Matches(labels.Set(pod.Labels)) {
				healthy++
			}
		}
		status := budget.Status
		allowed := max(0, healthy-status.DesiredHealthy)
		if budget.Spec.MinAvailable == nil && budget.Spec.MaxUnavailable == nil {
			allowed = 0
		}
		if status.ObservedGeneration != budget.Generation || status.CurrentHealthy != healthy || status.DisruptionsAllowed != allowed {
			return fmt.Errorf("budget %s has %d healthy pods and the status %+v", budget.Name, healthy, status)
		}
	}
	return nil
}

func (d *drain) list() {
	list, err := d.Client().CoreV1().Pods(metav1.NamespaceSystem).List(d.Ctx, metav1.ListOptions{})
	d.Must(err)
	d.pods = list.Items
	for _, pod := range d.pods {
		if d.elsewhere != nil && pod.Spec.NodeName != "" && !slices.Contains(d.nodes, pod.Spec.NodeName) {
			d.elsewhere.Insert(pod.UID)
		}
	}
}

func (d *drain) bound() sets.Set[types.UID] {
	bound := sets.New[types.UID]()
	for _, pod := range d.pods {
		if pod.Spec.NodeName != "" {
			bound.Insert(pod.UID)
		}
	}
	return bound
}

func (d *drain) count(w cluster.Workload, match func(*corev1.Pod) bool) (count int) {
	for _, pod := range d.pods {
		if pod.Labels[cluster.AppLabel] == w.Name && match(&pod) {
			count++
		}
	}
	return count
}
