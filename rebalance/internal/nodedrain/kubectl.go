package nodedrain

import (
	"context"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubectl "k8s.io/kubectl/pkg/drain"

	"github.com/respread/respread/rebalance/internal/retry"
)

// selectNodes leaves in Nodes the names of the nodes to drain, sorted. It is an error if one does not exist.
func (d *drain) selectNodes(ctx context.Context) error {
	if d.Selector == "" {
		d.Nodes = slices.Compact(slices.Sorted(slices.Values(d.Nodes)))
		for _, name := range d.Nodes {
			if _, err := d.readNode(ctx, name); err != nil {
				return err
			}
		}
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	list, err := d.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: d.Selector})
	if err != nil {
		return fmt.Errorf("list nodes: %w", err)
	}
	if len(list.Items) == 0 {
		return fmt.Errorf("no node matches the selector %s", d.Selector)
	}
	for _, node := range list.Items {
		d.Nodes = append(d.Nodes, node.Name)
	}
	return nil
}

func (d *drain) readNode(ctx context.Context, name string) (*corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	return d.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
}

// podsToEvict returns the pods that kubectl drain would evict, with its warnings, or its errors.
func (d *drain) podsToEvict(ctx context.Context) (pods []corev1.Pod, warnings []string, err error) {
	helper := &kubectl.Helper{
		Ctx:                 ctx,
		Client:              d.client,
		PodSelector:         d.PodSelector,
		IgnoreAllDaemonSets: d.IgnoreDaemonSets,
		DeleteEmptyDirData:  d.DeleteEmptyDirData,
		Force:               d.Force,
		Out:                 io.Discard,
		ErrOut:              io.Discard,
	}
	var refusals []string
	for _, node := range d.Nodes {
		list, errs := helper.GetPodsForDeletion(node)
		if list == nil {
			return nil, nil, fmt.Errorf("list the pods on node %s: %w", node, errs[0])
		}
		for _, err := range errs {
			refusals = append(refusals, fmt.Sprintf("node %s: %v", node, err))
		}
		if warning := list.Warnings(); warning != "" {
			warnings = append(warnings, warning)
		}
		pods = append(pods, list.Pods()...)
	}
	if len(refusals) > 0 {
		slices.Sort(refusals)
		return nil, nil, listError("some pods may not be evicted:", refusals)
	}
	return pods, warnings, nil
}

// listPods gives each pod that has to go its departure.
func (d *drain) listPods(ctx context.Context) error {
	pods, _, err := d.podsToEvict(ctx)
	for i := range pods {
		d.departures = append(d.departures, newDeparture(&pods[i]))
	}
	return err
}

func (d *drain) cordon(ctx context.Context) error {
	for _, name := range d.Nodes {
		if err := retry.Briefly(ctx, func() error { return d.cordonNode(ctx, name) }); err != nil {
			return fmt.Errorf("cordon node %s: %w", name, err)
		}
	}
	return nil
}

func (d *drain) cordonNode(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	node, err := d.readNode(ctx, name)
	if err != nil {
		return err
	}
	helper := kubectl.NewCordonHelper(node)
	if !helper.UpdateIfRequired(true) {
		return nil
	}
	// The second error only says that an update was sent in place of a patch.
	err, _ = helper.PatchOrReplaceWithContext(ctx, d.client, d.DryRun == DryRunServer)
	return err
}
