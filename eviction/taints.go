package eviction

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"

	"github.com/respread/respread/state"
)

const nodesAtOnce = 10

var nodeRetries = wait.Backoff{Steps: 8, Duration: 20 * time.Millisecond, Factor: 1.7, Jitter: 0.5}

// taints steers with a soft taint on the nodes where the replacement is not wanted.
type taints struct{ *Mover }

func (m taints) apply(ctx context.Context, move state.Move, expiry time.Time) error {
	taint := corev1.Taint{Key: state.SteerTaint, Value: strconv.FormatInt(expiry.Unix(), 10), Effect: corev1.TaintEffectPreferNoSchedule}
	return m.setSteering(ctx, move.Steered, []corev1.Taint{taint})
}

func (m taints) clear(ctx context.Context, move state.Move) error {
	return m.Unsteer(ctx, move.Steered)
}

func (m *Mover) sweepTaints(ctx context.Context) error {
	var tainted []string
	nodes := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return m.Client.CoreV1().Nodes().List(ctx, options)
	})
	nodes.PageBufferSize = 0
	err := nodes.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		if node := object.(*corev1.Node); slices.ContainsFunc(node.Spec.Taints, isSteering) {
			tainted = append(tainted, node.Name)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("list nodes: %w", err)
	}
	if err = m.Unsteer(ctx, tainted); err == nil && len(tainted) > 0 {
		m.Log.Info("removed stale steering taints", "nodes", tainted)
	}
	return err
}

func isSteering(taint corev1.Taint) bool { return taint.Key == state.SteerTaint }

// Unsteer takes the steering taint off nodes. It writes only to those that have it.
func (m *Mover) Unsteer(ctx context.Context, nodes []string) error {
	return m.setSteering(ctx, nodes, nil)
}

// setSteering tries every node, whichever fail.
func (m *Mover) setSteering(ctx context.Context, nodes []string, own []corev1.Taint) error {
	var group errgroup.Group
	group.SetLimit(nodesAtOnce)
	for _, node := range nodes {
		group.Go(func() error {
			mayPass := func(err error) bool {
				return ctx.Err() == nil && m.Recorder.Fence() == nil && (apierrors.IsConflict(err) || !isRefusal(err))
			}
			err := retry.OnError(nodeRetries, mayPass, func() error { return m.patchTaints(ctx, node, own) })
			if err = cmp.Or(err, ctx.Err()); err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("patch nodes %s: %w", node, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (m *Mover) patchTaints(ctx context.Context, name string, own []corev1.Taint) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	node, err := m.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(node.Spec.Taints), isSteering)
	if len(own) == 0 && len(others) == len(node.Spec.Taints) {
		return nil
	}
	// A patch replaces the whole list, so the resource version guards other writers' taints.
	body, err := json.Marshal(fields{
		"metadata": fields{"resourceVersion": node.ResourceVersion},
		"spec":     fields{"taints": slices.Concat(others, own)},
	})
	if err != nil {
		return err
	}
	// A leader that has been replaced would disturb its successor's steering.
	if err := m.Recorder.Fence(); err != nil {
		return err
	}
	_, err = m.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: state.Name})
	return err
}
