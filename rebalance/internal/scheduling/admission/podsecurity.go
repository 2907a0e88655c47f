// Package admission repeats what the API server's built-in admission plugins would say to a new
// pod: LimitRanger, PodSecurity and ResourceQuota. It knows nothing of nodes.
package admission

import (
	"cmp"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	securityapi "k8s.io/pod-security-admission/api"
	securitypolicy "k8s.io/pod-security-admission/policy"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
)

// OldestServer is the oldest version of Kubernetes that the chart allows.
var OldestServer = version.MajorMinor(1, 27)

// Refused returns the reason for a pod that the API server would not create.
func Refused(problem string) reason.Why {
	return reason.AdmissionRefused.Because("a new pod would be refused: %s", problem)
}

var podSecurity = sync.OnceValue(func() securitypolicy.Evaluator {
	evaluator, err := securitypolicy.NewEvaluator(securitypolicy.DefaultChecks(), nil)
	if err != nil {
		panic(err) // the library's own checks are valid
	}
	return evaluator
})

// CheckPodSecurity returns why a namespace's Pod Security level forbids a pod. If the server's
// version is nil, and only some versions forbid the pod, the reason is reason.Unpredictable.
func CheckPodSecurity(namespace *cluster.Namespace, pod *corev1.Pod, server *version.Version) reason.Why {
	open := securityapi.LevelVersion{Level: securityapi.LevelPrivileged, Version: securityapi.LatestVersion()}
	// For a label that it cannot read, this returns the strictest policy, as admission does.
	policy, _ := securityapi.PolicyToEvaluate(namespace.Labels, securityapi.Policy{Enforce: open, Audit: open, Warn: open})
	if policy.Enforce.Level == securityapi.LevelPrivileged {
		return reason.Why{}
	}
	// Versions loosen rules as well as add them, so a server that is not known may be the oldest or the newest.
	newest := forbidden(pod, policy.Enforce, server)
	oldest := newest
	if server == nil {
		oldest = forbidden(pod, policy.Enforce, OldestServer)
	}
	enforces := "namespace " + namespace.Name + " enforces Pod Security " + policy.Enforce.String()
	switch {
	case newest != "" && oldest != "":
		return Refused(enforces + ", which forbids " + newest)
	case newest != "" || oldest != "":
		return reason.Unpredictable.Because(
			"a new pod may be refused: %s, which in some versions forbids %s, and the server's version is not known",
			enforces, cmp.Or(newest, oldest))
	default:
		return reason.Why{}
	}
}

// forbidden returns what a server, or the newest for nil, has against a pod under a policy.
func forbidden(pod *corev1.Pod, policy securityapi.LevelVersion, server *version.Version) string {
	if server != nil {
		own := securityapi.MajorMinorVersion(int(server.Major()), int(server.Minor()))
		if own.Older(policy.Version) {
			policy.Version = own
		}
	}
	result := securitypolicy.AggregateCheckResults(podSecurity().EvaluatePod(policy, &pod.ObjectMeta, &pod.Spec))
	return result.ForbiddenReason()
}
