package cluster

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster/selectors"
)

// Webhook is an admission webhook in the cluster without whose answer no request that it selects is admitted, or respread's own.
type Webhook struct {
	Name                string
	Service             Key
	Namespaces, Objects labels.Selector
	// Pods is true if its rules cover the creation of pods.
	Pods bool
	// Conditional is true if it has matchConditions, which respread does not evaluate.
	Conditional bool
	// own is true for respread's eviction webhook, which fails open. Its Service is zero if it is called by a URL.
	own bool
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
		if isOwnWebhook(hook) {
			hooks.addOwn(hook)
		}
		hooks.add(hook)
	}
	return &hooks
}

func isOwnWebhook(hook admissionv1.ValidatingWebhook) bool {
	coversEvictions := func(rule admissionv1.RuleWithOperations) bool {
		return slices.Contains(rule.Resources, "pods/eviction")
	}
	return strings.HasSuffix(hook.Name, ".respread.io") && slices.ContainsFunc(hook.Rules, coversEvictions)
}

func (w *Webhooks) addOwn(hook admissionv1.ValidatingWebhook) {
	own := Webhook{Name: hook.Name, Namespaces: selectorOrEverything(hook.NamespaceSelector), own: true}
	if service := hook.ClientConfig.Service; service != nil {
		own.Service = Key{service.Namespace, service.Name}
	}
	*w = append(*w, own)
}

func (s *Snapshot) addWebhooks(hooks Webhooks) {
	for _, hook := range hooks {
		if hook.own {
			s.EvictionWebhook = &hook
		} else {
			s.Webhooks = append(s.Webhooks, hook)
		}
	}
}

func (w *Webhooks) add(hook admissionv1.ValidatingWebhook) {
	service := hook.ClientConfig.Service
	failsClosed := ptr.Deref(hook.FailurePolicy, admissionv1.Fail) == admissionv1.Fail
	neverMatches := len(hook.Rules) == 0 || slices.ContainsFunc(hook.MatchConditions, isAlwaysFalse)
	if service == nil || !failsClosed || neverMatches {
		return
	}
	*w = append(*w, Webhook{
		Name:        hook.Name,
		Service:     Key{service.Namespace, service.Name},
		Namespaces:  selectorOrEverything(hook.NamespaceSelector),
		Objects:     selectorOrEverything(hook.ObjectSelector),
		Pods:        slices.ContainsFunc(hook.Rules, coversPodCreation),
		Conditional: len(hook.MatchConditions) > 0,
	})
}

func isAlwaysFalse(condition admissionv1.MatchCondition) bool { return condition.Expression == "false" }

func selectorOrEverything(selector *metav1.LabelSelector) labels.Selector {
	if selector == nil {
		return labels.Everything()
	}
	return selectors.Parse(selector)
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
