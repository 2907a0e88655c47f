// Package permission finds out at the start which RBAC permissions are missing.
package permission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

type permission = authorizationv1.ResourceAttributes

var patchPods = permission{Verb: "patch", Resource: "pods"}

// Lacks says what respread must do without.
type Lacks struct {
	Surge bool
	// PodPatch rules out deletion costs, and surges too.
	PodPatch bool
}

// Check names every missing permission that the first list would not reveal, and reports those that respread can do without.
func Check(ctx context.Context, client kubernetes.Interface, lockNamespace string, policy planner.Policy) (Lacks, error) {
	var missing []string
	for _, p := range slices.Concat(forLeading(lockNamespace), forMoving(), forSteering(policy)) {
		allowed, err := isAllowed(ctx, client, p)
		if err != nil {
			return Lacks{}, err
		}
		if !allowed {
			missing = append(missing, describe(p))
		}
	}

	mayPatchPods, err := isAllowed(ctx, client, patchPods)
	if err != nil {
		return Lacks{}, err
	}
	patchesForCosts, err := isAllowed(ctx, client, onGate("order-scale-down"))
	if err != nil {
		return Lacks{}, err
	}
	// Where pods may be patched for the gate or for deletion costs, a made-up verb says whether admission would let a surge through.
	surge := patchPods
	if policy.Gates() || mayPatchPods && patchesForCosts {
		surge = onGate("surge")
	}
	maySurge, err := isAllowed(ctx, client, surge)
	if err != nil {
		return Lacks{}, err
	}
	if !maySurge && policy.Strategy == state.Surge {
		missing = append(missing, describe(surge))
	}
	if len(missing) > 0 {
		return Lacks{}, retry.Permanent(fmt.Errorf("missing permission to %s", strings.Join(missing, "; ")))
	}
	return Lacks{Surge: !maySurge, PodPatch: !mayPatchPods}, nil
}

// MayPatchPods reports whether the caller may do so in every namespace, as a surge needs.
func MayPatchPods(ctx context.Context, client kubernetes.Interface) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	return isAllowed(ctx, client, patchPods)
}

// forLeading is about the journal and the Lease.
func forLeading(namespace string) []permission {
	return []permission{
		{Verb: "create", Resource: "configmaps", Namespace: namespace},
		{Verb: "get", Resource: "configmaps", Namespace: namespace, Name: state.Name},
		{Verb: "update", Resource: "configmaps", Namespace: namespace, Name: state.Name},
		{Verb: "watch", Resource: "configmaps", Namespace: namespace, Name: state.Name},
		{Verb: "create", Group: coordinationv1.GroupName, Resource: "leases", Namespace: namespace},
		{Verb: "get", Group: coordinationv1.GroupName, Resource: "leases", Namespace: namespace, Name: state.Name},
		{Verb: "update", Group: coordinationv1.GroupName, Resource: "leases", Namespace: namespace, Name: state.Name},
	}
}

func forMoving() []permission {
	return []permission{
		{Verb: "create", Resource: "pods", Subresource: "eviction"},
		{Verb: "create", Resource: "events"},
		// A move reads these one by one, when it is too late to find that it may not.
		{Verb: "get", Resource: "pods"},
		{Verb: "get", Group: "policy", Resource: "poddisruptionbudgets"},
	}
}

func forSteering(policy planner.Policy) []permission {
	switch {
	case policy.Gates():
		patchStatus := permission{Verb: "patch", Resource: "pods", Subresource: "status"}
		return []permission{patchPods, patchStatus, onGate("get"), onGate("create"), onGate("patch"), onGate("delete")}
	case policy.Steer:
		return []permission{{Verb: "get", Resource: "nodes"}, {Verb: "patch", Resource: "nodes"}}
	default:
		return nil
	}
}

func onGate(verb string) permission {
	return permission{Verb: verb, Group: "respread.io", Resource: "gates", Name: state.Name}
}

func isAllowed(ctx context.Context, client kubernetes.Interface, p permission) (bool, error) {
	question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &p}}
	answer, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("check permissions: %w", err)
	}
	return answer.Status.Allowed, nil
}

func describe(r permission) string {
	text := r.Verb + " " + strings.TrimSuffix(r.Resource+"/"+r.Subresource, "/")
	if r.Namespace != "" {
		text += " in namespace " + r.Namespace
	}
	if r.Resource == "nodes" {
		text += " (not needed with --steer=false)"
	}
	return text
}
