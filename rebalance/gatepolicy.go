package rebalance

import (
	"context"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/eviction"
)

// DeleteGatePolicy deletes the gate's MutatingAdmissionPolicy and its binding, where the chart cannot leave that to Helm.
func DeleteGatePolicy(ctx context.Context, config *rest.Config, name string) error {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	return eviction.DeleteGatePolicy(ctx, client, name)
}
