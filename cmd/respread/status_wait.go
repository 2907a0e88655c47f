package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

const (
	defaultWaitTimeout = 15 * time.Minute
	// Each look reads the whole cluster, so the rest after it is a multiple of the time that it took.
	minLookRest    = 2 * time.Second
	lookRestFactor = 4
	// maxNamedWork is how much of what is left an error names.
	maxNamedWork = 10
)

// waitUntilSettled judges the cluster itself. The leader's last word may be from before the change that the caller waits on.
func (a *app) waitUntilSettled(ctx context.Context, about subject, timeout time.Duration) error {
	cluster, err := a.connect(ctx)
	if err != nil {
		return err
	}
	if about.Name != "" && about.Namespace == "" {
		about.Namespace, err = a.currentNamespace()
		if err != nil {
			return err
		}
	}
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	left := []string{"the cluster has not been read yet"}
	for waiting.Err() == nil {
		began := time.Now()
		found, err := a.lookForWork(waiting, cluster, about)
		switch {
		case err != nil && waiting.Err() != nil:
			continue
		case err != nil:
			return err
		case len(found) == 0:
			return nil
		case found[0] != left[0]:
			a.log.Info("waiting", "because", found[0], "more", len(found)-1)
		}
		left = found
		select {
		case <-waiting.Done():
		case <-time.After(max(minLookRest, lookRestFactor*time.Since(began))):
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if len(left) > maxNamedWork {
		left = append(left[:maxNamedWork], fmt.Sprintf("and %d more", len(left)-maxNamedWork))
	}
	return fmt.Errorf("the cluster has not settled after %s:\n  %s", timeout, strings.Join(left, "\n  "))
}

// lookForWork says what is left to wait for. Its error is one that more waiting would not cure.
func (a *app) lookForWork(ctx context.Context, cluster *rest.Config, about subject) ([]string, error) {
	snapshot, err := rebalance.Load(ctx, cluster, a.settings.LockNamespace, nil)
	switch {
	case err == nil:
	case ctx.Err() != nil, apierrors.IsForbidden(err):
		return nil, fmt.Errorf("--wait reads the whole cluster: %w", err)
	default: // The API server may be restarting, in the very upgrade that waits here.
		return []string{"the cluster cannot be read: " + err.Error()}, nil
	}

	// A misspelt name must not pass for one that has settled.
	if about.Namespace != "" && !snapshot.HasNamespace(about.Namespace) {
		return nil, fmt.Errorf("there is no namespace %s", about.Namespace)
	}
	if about.Name != "" {
		workload, err := snapshot.FindWorkloadOrPod(state.Workload(about))
		if err != nil {
			return nil, err
		}
		about = subject(workload)
	}
	settings := a.settings // a copy, since the next leader may publish others
	if leader := snapshot.LeadersSettings(); leader != nil {
		if _, err := settings.Inherit(leader.Values); err != nil {
			return nil, err
		}
	}
	return snapshot.Unsettled(settings.Policy, about.coversWorkload), nil
}
