package scheduling

import (
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	securityapi "k8s.io/pod-security-admission/api"

	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/reason"
)

func TestPodSecurityAtTheServersVersion(t *testing.T) {
	// Forbidden from 1.34.
	probesHost := func(t *corev1.PodTemplateSpec) {
		t.Spec.Containers[0].StartupProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Host: "db"}}}
	}
	// Allowed from 1.29.
	keepAlive := func(t *corev1.PodTemplateSpec) {
		t.Spec.SecurityContext = &corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{{Name: "net.ipv4.tcp_keepalive_time"}}}
	}
	at := func(text string) version.Info { return version.Info{GitVersion: text} }
	for name, test := range map[string]struct {
		pod    clustertest.Edit
		server version.Info
		pinned string
		want   reason.Code
	}{
		"a new rule":                        {probesHost, at("v1.34.3"), "latest", reason.AdmissionRefused},
		"a server before it":                {probesHost, at("v1.33.5-eks-3025e55"), "latest", ""},
		"a server that emulates one":        {probesHost, version.Info{GitVersion: "v1.34.3", EmulationMajor: "1", EmulationMinor: "33"}, "latest", ""},
		"a namespace pinned before it":      {probesHost, at("v1.34.3"), "v1.33", ""},
		"a pin beyond the server":           {probesHost, at("v1.33.0"), "v1.34", ""},
		"a new rule on an unknown server":   {probesHost, at(""), "latest", reason.Unpredictable},
		"a loosened rule":                   {keepAlive, at("v1.29.0"), "latest", ""},
		"a server before that":              {keepAlive, at("v1.28.0"), "latest", reason.AdmissionRefused},
		"a loosened rule on an unknown one": {keepAlive, at(""), "latest", reason.Unpredictable},
		"a pin that leaves no doubt":        {keepAlive, at(""), "v1.25", reason.AdmissionRefused},
	} {
		c := clustertest.New("n1")
		c.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, Labels: map[string]string{
			securityapi.EnforceLevelLabel: "baseline", securityapi.EnforceVersionLabel: test.pinned,
		}}})
		if got := replacementAt(test.server, c, c.Deployment("web", "n1", test.pod)).Refusal(Gone); got.Code != test.want {
			t.Errorf("%s: got %+v, want %q", name, got, test.want)
		}
	}
}

func TestMatchConditionsLeaveADoubt(t *testing.T) {
	hook := func(service, resource, condition string) admissionv1.ValidatingWebhook {
		h := admissionv1.ValidatingWebhook{
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: metav1.NamespaceSystem, Name: service}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.OperationAll},
				Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
			}},
		}
		if condition != "" {
			h.MatchConditions = []admissionv1.MatchCondition{{Expression: condition}}
		}
		return h
	}
	const condition = "has(object.spec.hostNetwork)"
	for name, test := range map[string]struct {
		hooks []admissionv1.ValidatingWebhook
		want  reason.Code
	}{
		"it has no pod":           {[]admissionv1.ValidatingWebhook{hook("dead", "pods", condition)}, reason.Unpredictable},
		"it has one":              {[]admissionv1.ValidatingWebhook{hook("web", "pods", condition)}, ""},
		"it is switched off":      {[]admissionv1.ValidatingWebhook{hook("dead", "pods", "false")}, ""},
		"it is for another kind":  {[]admissionv1.ValidatingWebhook{hook("dead", "secrets", "")}, ""},
		"another leaves no doubt": {[]admissionv1.ValidatingWebhook{hook("dead", "pods", condition), hook("dead", "pods", "")}, reason.AdmissionRefused},
	} {
		c := clustertest.New("n1")
		c.Add(
			&corev1.Service{ObjectMeta: clustertest.Meta("web"), Spec: corev1.ServiceSpec{Selector: clustertest.Selector("web").MatchLabels}},
			&admissionv1.ValidatingWebhookConfiguration{Webhooks: test.hooks},
		)
		if got := replacementOf(c, c.Deployment("web", "n1 n1")).Refusal(Gone); got.Code != test.want {
			t.Errorf("%s: got %+v, want %q", name, got, test.want)
		}
	}
}

func TestAPlannedSurgeTakesItsShareOfAQuota(t *testing.T) {
	c := clustertest.New("n1")
	w := c.Deployment("web", "n1 n1")
	c.Add(&corev1.ResourceQuota{
		ObjectMeta: clustertest.Meta("team"),
		Spec:       corev1.ResourceQuotaSpec{Hard: quantities("pods=3")},
		Status:     corev1.ResourceQuotaStatus{Used: quantities("pods=2")},
	})
	r := replacementOf(c, w)
	if why := r.Refusal(Released); why.Blocks() {
		t.Errorf("the first surge is refused: %s", why.Message)
	}
	r.cluster.ChargeSurge(r)
	if why := r.Refusal(Released); why.Code != reason.QuotaExceeded {
		t.Errorf("a second surge gets %+v", why)
	}
	if why := r.Refusal(Gone); why.Blocks() {
		t.Errorf("an eviction beside the surge is refused: %s", why.Message)
	}
}
