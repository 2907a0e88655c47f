// Package operator plays controllers that are no part of Kubernetes, as far as respread can see them.
package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/kubelet"
)

// The played kinds, by the names that respread logs.
const (
	Rollout           cluster.Kind = "Rollout.argoproj.io"
	CloneSet          cluster.Kind = "CloneSet.apps.kruise.io"
	KruiseStatefulSet cluster.Kind = "StatefulSet.apps.kruise.io"
	// Database makes each pod again under its name. It needs no object, since respread cannot know its kind.
	Database cluster.Kind = "Database.example.com"
)

// Updating is an annotation: a workload that has it is paused with one replica at a new revision.
const Updating = "e2e.respread.io/updating"

// BlueGreen is an annotation for a Rollout: its last replica is a preview, and a Service of its name selects the others.
const BlueGreen = "e2e.respread.io/blue-green"

const (
	oldRevision = "5d8f"
	newRevision = "77c4"
	period      = 100 * time.Millisecond
)

// fields is part of a custom resource, for whose kind there is no Go type here.
type fields = map[string]any

// behaviour is what differs between the kinds.
type behaviour struct {
	version string
	// makePods creates what is missing, given the pods that exist. Creating something twice fails, and does no harm.
	makePods func(o *operator, ctx context.Context, pods []corev1.Pod) error
	// status is nil for a kind that has no object.
	status func(o *operator, pods []corev1.Pod) fields
}

var behaviours = map[cluster.Kind]behaviour{
	Rollout:           {"v1alpha1", (*operator).makeReplicaSets, (*operator).rolloutStatus},
	CloneSet:          {"v1alpha1", (*operator).makeClones, (*operator).kruiseStatus},
	KruiseStatefulSet: {"v1beta1", (*operator).makeOrdinals, (*operator).kruiseStatus},
	Database:          {"v1", (*operator).makeOrdinals, nil},
}

// Plays reports whether the kind is one of this package's.
func Plays(kind cluster.Kind) bool {
	_, played := behaviours[kind]
	return played
}

// operator looks after one workload.
type operator struct {
	cluster.Workload
	behaviour
	client   kubernetes.Interface
	image    string
	kind     schema.GroupVersionKind
	uid      types.UID
	replicas int
	// reported is the status that it wrote last.
	reported string
}

// Place is cluster.Place for a played kind, which it installs if need be. The controller then runs until stop.
func Place(ctx context.Context, c cluster.Cluster, w cluster.Workload) (stop func(), err error) {
	o := &operator{Workload: w, behaviour: behaviours[w.Kind], client: c.Client(), image: c.Image(), uid: types.UID(w.Name), replicas: len(strings.Fields(w.On))}
	o.kind = schema.ParseGroupKind(string(w.Kind)).WithVersion(o.version)
	if err := cluster.EnsureNamespace(ctx, o.client, w.Meta().Namespace); err != nil {
		return nil, err
	}
	if o.status != nil {
		if err := o.create(ctx); err != nil {
			return nil, fmt.Errorf("create %s: %w", w, err)
		}
	}
	err = cluster.Eventually(ctx, func() error {
		pods, err := o.reconcile(ctx)
		if err != nil {
			return err
		}
		// Once all are there they are bound by name, which puts a new revision last.
		if len(pods) < o.replicas {
			return fmt.Errorf("%s has %d pods", w, len(pods))
		}
		if err := cluster.Bind(ctx, c, w); err != nil {
			return err
		}
		if ready := count(pods, kubelet.Ready); ready != o.replicas {
			return fmt.Errorf("%s has %d Ready pods", w, ready)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running wait.Group
	running.Start(func() {
		wait.UntilWithContext(life, func(ctx context.Context) { _, _ = o.reconcile(ctx) }, period) // the next round tries again
	})
	return func() { cancel(); running.Wait() }, nil
}

// reconcile returns the pods that are not terminating, as the status now counts them.
func (o *operator) reconcile(ctx context.Context) ([]corev1.Pod, error) {
	pods, err := cluster.Pods(ctx, o.client, o.Workload)
	if err != nil {
		return nil, err
	}
	if len(pods) < o.replicas {
		err = o.makePods(o, ctx, pods)
	}
	if err != nil || o.status == nil {
		return pods, err
	}
	patch, err := json.Marshal(fields{"status": o.status(o, pods)})
	if err != nil || string(patch) == o.reported {
		return pods, err
	}
	err = o.client.Discovery().RESTClient().Patch(types.MergePatchType).AbsPath(o.collection(), o.Name, "status").Body(patch).Do(ctx).Error()
	if err == nil {
		o.reported = string(patch)
	}
	return pods, err
}

func (o *operator) owned() []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(&metav1.ObjectMeta{Name: o.Name, UID: o.uid}, o.kind)}
}

// updated is the number of replicas at the new revision.
func (o *operator) updated() int {
	if _, updating := o.Annotations[Updating]; updating || o.isBlueGreen() {
		return 1
	}
	return 0
}

func count(pods []corev1.Pod, counts func(*corev1.Pod) bool) int {
	return len(slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !counts(&pod) }))
}
