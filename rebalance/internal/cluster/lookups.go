package cluster

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster/selectors"
)

// Presence is the record of an object of which only the name matters.
type Presence struct{}

func exists[P Object](P) *Presence { return &Presence{} }

// Service is the record of a Service. Its selector is empty if its endpoints come from elsewhere.
type Service struct{ Selector labels.Set }

func newService(service *corev1.Service) *Service {
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return &Service{}
	}
	return &Service{Selector: service.Spec.Selector}
}

// Quota is the record of a ResourceQuota.
type Quota struct {
	Name       string
	Hard, Used corev1.ResourceList
	// Scopes must all match a pod for the quota to count it.
	Scopes []corev1.ScopedResourceSelectorRequirement
}

func newQuota(quota *corev1.ResourceQuota) *Quota {
	q := &Quota{Name: quota.Name, Hard: quota.Spec.Hard, Used: quota.Status.Used}
	for _, scope := range quota.Spec.Scopes {
		q.Scopes = append(q.Scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if quota.Spec.ScopeSelector != nil {
		q.Scopes = append(q.Scopes, quota.Spec.ScopeSelector.MatchExpressions...)
	}
	return q
}

// LimitRange is the record of a LimitRange.
type LimitRange struct {
	Name  string
	Items []corev1.LimitRangeItem
}

func newLimitRange(limits *corev1.LimitRange) *LimitRange {
	return &LimitRange{Name: limits.Name, Items: limits.Spec.Limits}
}

// RuntimeClass is what a RuntimeClass adds to a new pod.
type RuntimeClass struct {
	Handler    string
	Overhead   nodev1.Overhead
	Scheduling nodev1.Scheduling
}

func newRuntimeClass(class *nodev1.RuntimeClass) *RuntimeClass {
	return &RuntimeClass{Handler: class.Handler, Overhead: ptr.Deref(class.Overhead, nodev1.Overhead{}), Scheduling: ptr.Deref(class.Scheduling, nodev1.Scheduling{})}
}

// Webhook is an admission webhook in the cluster without whose answer no request that it selects is admitted.
type Webhook struct {
	Name                string
	Service             Key
	Namespaces, Objects labels.Selector
	// Pods is true if its rules cover the creation of pods.
	Pods bool
	// Conditional is true if it has matchConditions, which respread does not evaluate.
	Conditional bool
}

// Webhooks are those of one configuration.
type Webhooks []Webhook

func newMutatingWebhooks(config *admissionv1.MutatingWebhookConfiguration) *Webhooks {
	var hooks Webhooks
	for _, h := range config.Webhooks {
		hooks.add(admissionv1.ValidatingWebhook{
			Name: h.Name, ClientConfig: h.ClientConfig, Rules: h.Rules, FailurePolicy: h.FailurePolicy,
			NamespaceSelector: h.NamespaceSelector, ObjectSelector: h.ObjectSelector, MatchConditions: h.MatchConditions,
		})
	}
	return &hooks
}

func newValidatingWebhooks(config *admissionv1.ValidatingWebhookConfiguration) *Webhooks {
	var hooks Webhooks
	for _, hook := range config.Webhooks {
		hooks.add(hook)
	}
	return &hooks
}

func (w *Webhooks) add(hook admissionv1.ValidatingWebhook) {
	service := hook.ClientConfig.Service
	switchedOff := slices.ContainsFunc(hook.MatchConditions, func(c admissionv1.MatchCondition) bool { return c.Expression == "false" })
	if service == nil || ptr.Deref(hook.FailurePolicy, admissionv1.Fail) != admissionv1.Fail || len(hook.Rules) == 0 || switchedOff {
		return
	}
	everything := metav1.LabelSelector{}
	*w = append(*w, Webhook{
		Name:        hook.Name,
		Service:     Key{service.Namespace, service.Name},
		Namespaces:  selectors.Parse(new(ptr.Deref(hook.NamespaceSelector, everything))),
		Objects:     selectors.Parse(new(ptr.Deref(hook.ObjectSelector, everything))),
		Pods:        slices.ContainsFunc(hook.Rules, coversPodCreation),
		Conditional: len(hook.MatchConditions) > 0,
	})
}

func coversPodCreation(rule admissionv1.RuleWithOperations) bool {
	return containsAny(rule.Operations, admissionv1.Create, admissionv1.OperationAll) &&
		containsAny(rule.APIGroups, "", "*") && containsAny(rule.APIVersions, "v1", "*") &&
		containsAny(rule.Resources, "pods", "pods/*", "*", "*/*") &&
		ptr.Deref(rule.Scope, admissionv1.AllScopes) != admissionv1.ClusterScope
}

func containsAny[T comparable](list []T, wanted ...T) bool {
	return slices.ContainsFunc(list, func(item T) bool { return slices.Contains(wanted, item) })
}
