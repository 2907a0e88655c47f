package eviction

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/client-go/rest"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/drain"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/state"
)

const (
	// requestTimeout binds the API server too, for a write to a pod, so that one
	// whose reply was lost cannot take effect later than doubtPeriod after its record.
	requestTimeout   = 12 * time.Second
	discoveryTimeout = 5 * time.Second
)

// mode tells a write from a question whether it would be accepted.
type mode bool

const forReal, dryRun mode = false, true

// CheckSupport returns an error unless the cluster serves the policy/v1 Eviction API.
func CheckSupport(config *rest.Config) error {
	// The drain helper takes no context for this.
	config = rest.CopyConfig(config)
	config.Timeout = discoveryTimeout
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("make a client: %w", err)
	}
	version, err := drain.CheckEvictionSupport(client)
	if err != nil {
		return fmt.Errorf("look for the Eviction API: %w", err)
	}
	if version != policyv1.SchemeGroupVersion {
		return errors.New("the cluster does not serve the policy/v1 Eviction API")
	}
	return nil
}

func (f *Flight) drainer(ctx context.Context) *drain.Helper {
	return &drain.Helper{
		Ctx:    ctx,
		Client: pinnedClient{f.mover.Client, f.move},
		// -1 leaves the pod its own, where 0 would kill it at once.
		GracePeriodSeconds: ptr.Deref(f.mover.GracePeriodSeconds, -1),
		PodSelector:        f.move.Before.Selector,
		DeleteEmptyDirData: true,
		Out:                io.Discard,
		ErrOut:             io.Discard,
	}
}

// vet returns the victim if it is still on its node and kubectl drain would evict it.
func (f *Flight) vet(ctx context.Context) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Beside a list, the errors are about pods that are left out of it.
	list, errs := f.drainer(ctx).GetPodsForDeletion(f.move.From)
	if list == nil {
		return nil, fmt.Errorf("list pods on node %s: %w", f.move.From, errors.Join(errs...))
	}
	pods := list.Pods()
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.UID == f.move.PodUID && pod.DeletionTimestamp == nil })
	if i < 0 {
		return nil, CalledOff(fmt.Sprintf("pod %s is no longer a replica on node %s", f.move.Pod, f.move.From))
	}
	if f.move.Strategy == state.Surge && (pods[i].Labels[hashLabel] == "" || metav1.GetControllerOfNoCopy(&pods[i]) == nil) {
		return nil, CalledOff("pod " + f.move.Pod + " has left its ReplicaSet")
	}
	return &pods[i], nil
}

func (f *Flight) evict(ctx context.Context, victim *corev1.Pod, mode mode) error {
	drainer := f.drainer(ctx)
	if mode == dryRun {
		drainer.DryRunStrategy = cmdutil.DryRunServer
	}
	return drainer.EvictPod(*victim, policyv1.SchemeGroupVersion)
}

// EvictPod asks once for the eviction of a pod that no move is for, as kubectl drain does. It can hit no other pod of that name.
func (m *Mover) EvictPod(ctx context.Context, pod *corev1.Pod) error {
	return m.evictWithoutMove(ctx, pod, forReal)
}

// TryEvictPod is EvictPod as a dry run.
func (m *Mover) TryEvictPod(ctx context.Context, pod *corev1.Pod) error {
	return m.evictWithoutMove(ctx, pod, dryRun)
}

func (m *Mover) evictWithoutMove(ctx context.Context, pod *corev1.Pod, mode mode) error {
	f := &Flight{mover: m, move: &state.Move{PodUID: pod.UID}}
	return f.evict(ctx, pod, mode)
}

// tryEviction asks by a dry run whether the victim could be evicted.
func (f *Flight) tryEviction(ctx context.Context) error {
	f.triedEviction = true
	victim := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: f.move.Workload.Namespace, Name: f.move.Pod}}
	return f.evict(ctx, victim, dryRun)
}

// victimWasDetached reports whether the victim has just lost the workload's labels. If that cannot be read, the last check tells.
func (f *Flight) victimWasDetached(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	v := &view{workload: recordedWorkload(f.move)}
	return f.lookAtVictim(ctx, v) == nil && v.detached
}

// pinnedClient makes the drain helper's eviction safe: it can hit only the pod with
// the move's UID, and is sent once, where client-go would repeat it up to ten times.
type pinnedClient struct {
	kubernetes.Interface
	move *state.Move
}

func (c pinnedClient) CoreV1() coreclient.CoreV1Interface {
	return pinnedCore{c.Interface.CoreV1(), c.move}
}

type pinnedCore struct {
	coreclient.CoreV1Interface
	move *state.Move
}

func (c pinnedCore) Pods(string) coreclient.PodInterface {
	return pinnedPods{c.CoreV1Interface.Pods(c.move.Workload.Namespace), c.move.Pod}
}

// pinnedPods lists one pod. For all those of a node, an API server before 1.31 would read every pod from etcd.
type pinnedPods struct {
	coreclient.PodInterface
	name string
}

func (p pinnedPods) List(ctx context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
	options.FieldSelector += "," + metav1.ObjectNameField + "=" + p.name
	return p.PodInterface.List(ctx, options)
}

func (c pinnedClient) PolicyV1() policyclient.PolicyV1Interface {
	return pinnedPolicy{c.Interface.PolicyV1(), c.move.PodUID}
}

type pinnedPolicy struct {
	policyclient.PolicyV1Interface
	uid types.UID
}

func (p pinnedPolicy) Evictions(string) policyclient.EvictionInterface { return p }

func (p pinnedPolicy) Evict(ctx context.Context, eviction *policyv1.Eviction) error {
	eviction.DeleteOptions.Preconditions = &metav1.Preconditions{UID: &p.uid}
	metav1.SetMetaDataAnnotation(&eviction.ObjectMeta, state.OwnEvictionAnnotation, "true")
	request := p.RESTClient().Post().AbsPath("/api/v1").Namespace(eviction.Namespace).Resource("pods").Name(eviction.Name).
		SubResource("eviction").MaxRetries(0).Timeout(requestTimeout).Body(eviction)
	// Webhooks are told of a dry run only if the URL says so too.
	if len(eviction.DeleteOptions.DryRun) > 0 {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return request.Do(ctx).Error()
}
