package scheduling

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/admission"
	"github.com/respread/respread/rebalance/reason"
)

// Refusal returns why the API server would not let the controller create the replacement, or as
// reason.Unpredictable why it might not. Quotas get the victim's share back unless it is Released.
func (r *Replacement) Refusal(moment Moment) reason.Why {
	if r.refusal == nil {
		r.refusal = new(r.refusalAtAnyMoment())
	}
	var doubt reason.Why
	for _, why := range []reason.Why{*r.refusal, r.deadWebhook(moment), r.overQuota(moment)} {
		if why.Blocks() && why.Code != reason.Unpredictable {
			return why
		}
		if !doubt.Blocks() {
			doubt = why
		}
	}
	return doubt
}

// refusalAtAnyMoment is the part of Refusal that does not depend on what has become of the victim.
func (m *model) refusalAtAnyMoment() reason.Why {
	if failure := m.workload.CreationFailure(); failure != "" {
		return admission.Refused(failure)
	}
	if missing := m.missingReference(); missing != "" {
		return admission.Refused(missing)
	}
	if why := admission.CheckLimitRanges(m.namespace, m.Pod); why.Blocks() {
		return why
	}
	return admission.CheckPodSecurity(m.namespace, m.Pod, m.cluster.Version)
}

// missingReference names something that the pod needs and that is gone.
func (m *model) missingReference() string {
	account := m.Pod.Spec.ServiceAccountName
	// A class that only the victim names was the default of its day.
	priorityClass := cmp.Or(m.template, m.Pod).Spec.PriorityClassName
	runtimeClass := ptr.Deref(m.Pod.Spec.RuntimeClassName, "")
	switch {
	case m.namespace.Terminating:
		return "namespace " + m.namespace.Name + " is being deleted"
	case m.cluster.IsMissing(cluster.ServiceAccounts, cluster.Key{Namespace: m.namespace.Name, Name: account}):
		return "ServiceAccount " + account + " does not exist"
	case m.cluster.IsMissing(cluster.PriorityClasses, cluster.Key{Name: priorityClass}):
		return "PriorityClass " + priorityClass + " does not exist"
	case m.cluster.IsMissing(cluster.RuntimeClasses, cluster.Key{Name: runtimeClass}):
		return "RuntimeClass " + runtimeClass + " does not exist"
	default:
		return ""
	}
}

// ChargeSurge counts a replacement against its namespace's ResourceQuotas from now on,
// as the extra pod of a surge that is planned and has not begun. Undo does not take it back.
func (c *Cluster) ChargeSurge(r *Replacement) {
	if c.surges == nil {
		c.surges = map[*cluster.Namespace][]*corev1.Pod{}
	}
	c.surges[r.namespace] = append(c.surges[r.namespace], r.Pod)
}

// EndSurges takes back every ChargeSurge.
func (c *Cluster) EndSurges() { c.surges = nil }

func (r *Replacement) overQuota(moment Moment) reason.Why {
	if len(r.namespace.Quotas) == 0 {
		return reason.Why{}
	}
	others := admission.Uncounted{Coming: r.cluster.surges[r.namespace]}
	if moment != Released {
		others.Leaving = r.Victim.Admitted.Decode()
	}
	return admission.CheckQuotas(r.namespace, r.Pod, others)
}

// deadWebhook finds a webhook that must answer for the replacement and has no pod to do so.
func (r *Replacement) deadWebhook(moment Moment) reason.Why {
	if !r.cluster.Has(cluster.Services) {
		return reason.Why{}
	}
	var doubt reason.Why
	for _, hook := range r.cluster.Webhooks {
		applies := hook.Pods && hook.Namespaces.Matches(r.namespace.Labels) && hook.Objects.Matches(labels.Set(r.Pod.Labels))
		if !applies || r.isServed(hook.Service, moment) {
			continue
		}
		problem := fmt.Sprintf("webhook %s fails closed, and its Service %s would have no ready pod", hook.Name, hook.Service)
		if !hook.Conditional {
			return admission.Refused(problem)
		}
		if !doubt.Blocks() {
			doubt = reason.Unpredictable.Because(
				"a new pod may be refused: %s; respread cannot tell whether its matchConditions select the pod", problem)
		}
	}
	return doubt
}

// isServed reports whether a Service may be taken to answer at a moment.
func (r *Replacement) isServed(service cluster.Key, moment Moment) bool {
	pods, known := r.cluster.Backends(service)
	if !known {
		return true
	}
	for _, pod := range pods {
		evicted := pod == r.Victim && moment != Released
		if !evicted && r.cluster.Serves(pod) {
			return true
		}
	}
	return false
}
