package scheduling

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"
	securityapi "k8s.io/pod-security-admission/api"
	securitypolicy "k8s.io/pod-security-admission/policy"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
)

// Refusal returns why the API server would not let the controller create the
// replacement, or as reason.Unpredictable why it might not. Quotas get
// the victim's share back unless it is Released.
func (r *Replacement) Refusal(moment Moment) reason.Why {
	if r.refusal == nil {
		r.refusal = new(cmp.Or(refused(cmp.Or(r.controllerFailure(), r.missingReference(), r.limitRangeBreach())), r.podSecurityBreach()))
	}
	var doubt reason.Why
	for _, why := range []reason.Why{*r.refusal, r.deadWebhook(moment), r.overQuota(moment)} {
		if why.Code == reason.Unpredictable {
			doubt = cmp.Or(doubt, why)
		} else if why.Blocks() {
			return why
		}
	}
	return doubt
}

func refused(problem string) reason.Why {
	if problem == "" {
		return reason.Why{}
	}
	return reason.AdmissionRefused.Because("a new pod would be refused: %s", problem)
}

func (m *model) controllerFailure() string {
	failure := m.workload.Failure
	for _, set := range m.workload.Sets {
		failure = cmp.Or(failure, set.Failure)
	}
	return failure
}

func (m *model) missingReference() string {
	c, spec := m.cluster, &m.Pod.Spec
	account := cluster.Key{Namespace: m.namespace.Name, Name: spec.ServiceAccountName}
	// A class that only the victim names was the default of its day.
	class := cmp.Or(m.template, m.Pod).Spec.PriorityClassName
	switch {
	case m.namespace.Terminating:
		return "namespace " + m.namespace.Name + " is being deleted"
	case account.Name != "" && c.ServiceAccounts != nil && c.ServiceAccounts[account] == nil:
		return "ServiceAccount " + account.Name + " does not exist"
	case class != "" && c.PriorityClasses != nil && c.PriorityClasses[cluster.Key{Name: class}] == nil:
		return "PriorityClass " + class + " does not exist"
	case spec.RuntimeClassName != nil && c.RuntimeClasses != nil && c.RuntimeClasses[cluster.Key{Name: *spec.RuntimeClassName}] == nil:
		return "RuntimeClass " + *spec.RuntimeClassName + " does not exist"
	}
	return ""
}

var podSecurity = sync.OnceValue(func() securitypolicy.Evaluator {
	evaluator, err := securitypolicy.NewEvaluator(securitypolicy.DefaultChecks(), nil)
	if err != nil {
		panic(err) // the library's own checks are valid
	}
	return evaluator
})

// podSecurityBreach finds a namespace that was tightened after the victim was admitted.
func (m *model) podSecurityBreach() reason.Why {
	open := securityapi.LevelVersion{Level: securityapi.LevelPrivileged, Version: securityapi.LatestVersion()}
	// For a label that it cannot read, this returns the strictest policy, as admission does.
	policy, _ := securityapi.PolicyToEvaluate(m.namespace.Labels, securityapi.Policy{Enforce: open, Audit: open, Warn: open})
	if policy.Enforce.Level == securityapi.LevelPrivileged {
		return reason.Why{}
	}
	// Versions loosen rules as well as add them, so a server that is not known may be the oldest or the newest.
	server := m.cluster.Version
	newest := m.forbiddenBy(policy.Enforce, server)
	oldest := newest
	if server == nil {
		oldest = m.forbiddenBy(policy.Enforce, oldestServer)
	}
	enforces := "namespace " + m.namespace.Name + " enforces Pod Security " + policy.Enforce.String()
	switch {
	case newest != "" && oldest != "":
		return refused(enforces + ", which forbids " + newest)
	case newest != "" || oldest != "":
		return reason.Unpredictable.Because("a new pod may be refused: %s, which in some versions forbids %s, and the server's version is not known", enforces, cmp.Or(newest, oldest))
	}
	return reason.Why{}
}

// forbiddenBy returns what a server, or the newest for nil, has against the pod under a policy.
func (m *model) forbiddenBy(policy securityapi.LevelVersion, server *version.Version) string {
	if server != nil {
		if own := securityapi.MajorMinorVersion(int(server.Major()), int(server.Minor())); own.Older(policy.Version) {
			policy.Version = own
		}
	}
	result := securitypolicy.AggregateCheckResults(podSecurity().EvaluatePod(policy, &m.Pod.ObjectMeta, &m.Pod.Spec))
	return result.ForbiddenReason()
}

// deadWebhook finds a webhook that must answer for the replacement and has no pod to do so.
func (r *Replacement) deadWebhook(moment Moment) reason.Why {
	var doubt reason.Why
	if r.cluster.Services == nil {
		return doubt
	}
	for _, hook := range r.cluster.Webhooks {
		if !hook.Pods || !hook.Namespaces.Matches(r.namespace.Labels) || !hook.Objects.Matches(labels.Set(r.Pod.Labels)) || r.served(hook.Service, moment) {
			continue
		}
		problem := fmt.Sprintf("webhook %s fails closed, and its Service %s would have no ready pod", hook.Name, hook.Service)
		if !hook.Conditional {
			return refused(problem)
		}
		doubt = cmp.Or(doubt, reason.Unpredictable.Because("a new pod may be refused: %s; respread cannot tell whether its matchConditions select the pod", problem))
	}
	return doubt
}

func (r *Replacement) served(key cluster.Key, moment Moment) bool {
	pods, known := r.cluster.Backends(key)
	return !known || slices.ContainsFunc(pods, func(pod *cluster.Pod) bool {
		return r.cluster.Serves(pod) && (pod != r.Victim || moment == Released)
	})
}
