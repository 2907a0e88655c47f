package cleanup

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/eviction/deletioncost"
)

const (
	podsPerPage = 500
	// parallelRemovals is enough for the client's rate limit to set the pace.
	parallelRemovals = 8
)

// removeCosts takes respread's deletion costs, and their marks, off every pod.
func (c cleaner) removeCosts(ctx context.Context) error {
	removals, err := c.findCosts(ctx)
	if err != nil || len(removals) == 0 {
		return err
	}
	var group errgroup.Group
	group.SetLimit(parallelRemovals)
	for _, removal := range removals {
		group.Go(func() error {
			if err := c.mover.ChangeCost(ctx, removal); !errors.Is(err, eviction.ErrPodChanged) {
				return err
			}
			return nil
		})
	}
	err = group.Wait()
	// A cost ends with its pod, so it is no reason to keep an uninstall from going on.
	if apierrors.IsForbidden(err) {
		c.Log.Warn("deletion costs are left; run `respread cleanup` as a user who may patch pods", "error", err)
		return nil
	}
	if err != nil {
		return fmt.Errorf("remove deletion costs: %w", err)
	}
	c.Log.Info("removed deletion costs", "pods", len(removals))
	return nil
}

// findCosts reads every pod, since no selector matches an annotation.
func (c cleaner) findCosts(ctx context.Context) ([]eviction.CostChange, error) {
	var removals []eviction.CostChange
	options := metav1.ListOptions{Limit: podsPerPage}
	for {
		page, err := c.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("list pods: %w", err)
		}
		for i := range page.Items {
			if pod := &page.Items[i]; metav1.HasAnnotation(pod.ObjectMeta, deletioncost.MarkKey) {
				removals = append(removals, eviction.CostRemoval(pod))
			}
		}
		if page.Continue == "" {
			return removals, nil
		}
		options.Continue = page.Continue
	}
}
