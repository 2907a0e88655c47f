package rebalance

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/controller"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// RequestFor returns the request to move a pod, to a node or with "" to the best one.
// It is an error if either does not exist, or if the pod is no replica.
func (s *Snapshot) RequestFor(namespace, name, to string) (state.Request, error) {
	pod := s.cluster.Pods.Get(cluster.Key{Namespace: namespace, Name: name})
	if pod == nil {
		return state.Request{}, fmt.Errorf("there is no running pod %s in namespace %s", name, namespace)
	}
	if to != "" && s.cluster.Host(to) == nil {
		return state.Request{}, fmt.Errorf("there is no node %s", to)
	}
	workload := s.cluster.WorkloadOf(pod)
	if workload == nil {
		return state.Request{}, fmt.Errorf("pod %s is no replica of a workload that respread moves", name)
	}
	return state.Request{Workload: workload.Ref, Pod: name, PodUID: pod.UID, To: to}, nil
}

// PlanRequest returns the move that a request would start now. The error says why there is none.
func (s *Snapshot) PlanRequest(policy Policy, request state.Request) (Move, error) {
	order, answer := planner.Serve(s.input(policy), request)
	if order == nil {
		return Move{}, answer.Err()
	}
	return order.Move, nil
}

// MovePod carries out a request of RequestFor: itself if the Lease is free, and otherwise through the leader.
// It returns what was done, in a phrase. The error says why the pod has not moved.
func MovePod(ctx context.Context, config *rest.Config, options Options, request state.Request) (string, error) {
	return controller.MovePod(ctx, config, options, request)
}
