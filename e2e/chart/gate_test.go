package chart_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	registrationv1beta1 "k8s.io/api/admissionregistration/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/e2e/internal/judge"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/tools"
)

const (
	withGate          = `config.steer-with="gate"`
	withPolicyAPI     = "--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"
	withBetaPolicyAPI = "--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy"

	gatedPod  = "/api/v1/namespaces/default/pods/gated"
	queuedPod = "/api/v1/namespaces/default/pods/queued"
	ownGate   = `{"name": "respread.io/steer"}`
	otherGate = `{"name": "example.com/queue"}`
	nominate  = `{"status": {"nominatedNodeName": "plain"}}`
)

func TestGateUsesThePolicyAPIThatIsServed(t *testing.T) {
	for name, test := range map[string]struct {
		settings    []string
		wantVersion string
		wantHook    bool
	}{
		"only v1beta1":           {[]string{withBetaPolicyAPI}, "v1beta1", true},
		"only v1":                {[]string{withPolicyAPI}, "v1", false},
		"both":                   {[]string{withBetaPolicyAPI, withPolicyAPI}, "v1", false},
		"no cluster, and a 1.36": {[]string{"--kube-version=1.36.0"}, "v1", false},
	} {
		out := render(t, append(test.settings, withGate)...)
		policy := only[registrationv1beta1.MutatingAdmissionPolicy](t, out, "MutatingAdmissionPolicy")
		binding := only[registrationv1beta1.MutatingAdmissionPolicyBinding](t, out, "MutatingAdmissionPolicyBinding")
		for _, version := range []string{policy.APIVersion, binding.APIVersion} {
			if version != "admissionregistration.k8s.io/"+test.wantVersion {
				t.Errorf("%s: got %s, want %s", name, version, test.wantVersion)
			}
		}
		for _, annotations := range []map[string]string{policy.Annotations, binding.Annotations} {
			if _, isHook := annotations["helm.sh/hook"]; isHook != test.wantHook {
				t.Errorf("%s: is a hook: got %t, want %t", name, isHook, test.wantHook)
			}
		}
		if deletes := strings.Contains(string(out), "--delete-gate-policy"); deletes != test.wantHook {
			t.Errorf("%s: the cleanup Job deletes the policy: got %t, want %t", name, deletes, test.wantHook)
		}
		// Newer API servers read a named parameter live whenever it is absent.
		if parameter := binding.Spec.ParamRef; parameter.Name != "" || parameter.Selector == nil {
			t.Errorf("%s: the parameter is %+v, want a selector", name, parameter)
		}
	}
	if _, err := tryRender(t, withGate); err == nil || !strings.Contains(helmSaid(err), "needs MutatingAdmissionPolicy") {
		t.Errorf("on a cluster with neither, got %v", err)
	}
	if _, err := tryRender(t, withGate, withPolicyAPI, "admissionPolicy.enabled=false"); err == nil || !strings.Contains(helmSaid(err), "needs admissionPolicy.enabled") {
		t.Errorf("without the policies, got %v", err)
	}
	if out := render(t, withGate, "config.steer=false"); strings.Contains(string(out), "gates") {
		t.Error("with no steering, the chart still installs the gate")
	}
}

func gates(list ...string) string {
	return `{"spec": {"schedulingGates": [` + strings.Join(list, ",") + `]}}`
}

var gateRequests = []request{
	patch("remove another tool's gate", gatedPod, gates(ownGate), byPolicy),
	patch("remove its own gate", gatedPod, gates(otherGate), allowed),
	patch("remove it again", queuedPod, gates(otherGate), allowed),
	patch("remove both gates", gatedPod, gates(), byPolicy),
	patch("remove the only gate, another tool's", queuedPod, gates(), byPolicy),
	patch("add its gate", queuedPod, gates(otherGate, ownGate), byServer),
	patch("gate a pod that had no gate", ownedPod, gates(ownGate), byServer),
	patch("pin a gated pod", gatedPod, `{"spec": {"nodeSelector": {"a": "b"}}}`, byPolicy),
	patch("pin it as the gate goes", gatedPod, `{"spec": {"nodeSelector": {"a": "b"}, "schedulingGates": [`+otherGate+`]}}`, byPolicy),
	patch("give it a deadline", gatedPod, `{"spec": {"activeDeadlineSeconds": 1}}`, byPolicy),
	patch("change its image", gatedPod, `{"spec": {"containers": [{"name": "web", "image": "other"}]}}`, byPolicy),
	patch("label it", gatedPod, `{"metadata": {"labels": {"a": "b"}}}`, byPolicy),
	patch("annotate it", gatedPod, `{"metadata": {"annotations": {"a": "b"}}}`, byPolicy),
	patch("release a pod", ownedPod, relabel(release, formerSet, web), byPolicy),
	{"bind it", http.MethodPost, gatedPod + "/binding", named("gated"), byRBAC},
	patch("taint a node", plainNode, taints(steer), byRBAC),
	{"delete another Gate", http.MethodDelete, judge.GatePath + "-other", "", byRBAC},
	{"delete the policy", http.MethodDelete, "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies/any", "", byRBAC},
}

var nominations = []request{
	patch("nominate for another tool's pod", queuedPod+"/status", nominate, byPolicy),
	patch("nominate", gatedPod+"/status", nominate, allowed),
	patch("nominate for a pod with no gate", ownedPod+"/status", nominate, byPolicy),
	patch("fail a gated pod", gatedPod+"/status", `{"status": {"phase": "Failed"}}`, byPolicy),
	patch("drop its conditions", gatedPod+"/status", `{"status": {"conditions": null}}`, byPolicy),
	patch("label it through its status", gatedPod+"/status", `{"metadata": {"labels": {"a": "b"}}}`, byPolicy),
}

func TestGate(t *testing.T) {
	played.NeedGate(t)
	namespace, account := install(t, withGate, `config.strategy="evict"`)
	t.Run("the account can only remove its own gate and nominate", func(t *testing.T) { checkAll(t, account, gateRequests, nominations) })

	const controller = `[{"apiVersion": "example.com/v1", "kind": "Cluster", "name": "db", "uid": "db", "controller": true}]`
	gatesOf := func(namespace, owners, spec string) []corev1.PodSchedulingGate {
		t.Helper()
		var pod corev1.Pod
		body := fmt.Sprintf(`{"metadata": {"name": "new", "ownerReferences": %s}, "spec": {%s "containers": [{"name": "db", "image": "db"}]}}`, owners, spec)
		must(t, plane(t).Client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Param("dryRun", "All").
			SetHeader("Content-Type", "application/json").Body([]byte(body)).Do(t.Context()).Into(&pod))
		return pod.Spec.SchedulingGates
	}
	switchOn := func(move string, expires time.Time) {
		t.Helper()
		body := fmt.Appendf(nil, `{apiVersion: respread.io/v1, kind: Gate, metadata: {name: respread}, spec: {move: %s, podNamespace: default, owner: db, expires: %q}}`, move, expires.UTC().Format(time.RFC3339))
		eventually(t, func() error {
			apply := plane(t).Client.Discovery().RESTClient().Patch(types.ApplyYAMLPatchType).AbsPath(judge.GatePath).Param("fieldManager", "test").Body(body)
			_, _ = apply.DoRaw(t.Context())
			if answer, _ := apply.Param("dryRun", "All").DoRaw(t.Context()); !bytes.Contains(answer, []byte(`"inForce":"`+move)) {
				return fmt.Errorf("a dry run gives %s", answer)
			}
			return nil
		})
	}
	own, other := corev1.PodSchedulingGate{Name: judge.SteerGate}, corev1.PodSchedulingGate{Name: "example.com/queue"}
	switchOn("first", time.Now().Add(time.Hour))
	for name, test := range map[string]struct{ got, want []corev1.PodSchedulingGate }{
		"the owner's pod":       {gatesOf("default", controller, ""), []corev1.PodSchedulingGate{own}},
		"one with another gate": {gatesOf("default", controller, `"schedulingGates": [`+otherGate+`],`), []corev1.PodSchedulingGate{other, own}},
		"one that has the gate": {gatesOf("default", controller, `"schedulingGates": [`+ownGate+`],`), []corev1.PodSchedulingGate{own}},
		"one that names a node": {gatesOf("default", controller, `"nodeName": "plain",`), nil},
		"another owner's":       {gatesOf("default", strings.Replace(controller, `"uid": "db"`, `"uid": "other"`, 1), ""), nil},
		"owned, not controlled": {gatesOf("default", strings.Replace(controller, "true", "false", 1), ""), nil},
		"one with no owner":     {gatesOf("default", "[]", ""), nil},
		"in another namespace":  {gatesOf("kube-system", controller, ""), nil},
	} {
		if !slices.Equal(test.got, test.want) {
			t.Errorf("%s has the gates %v, want %v", name, test.got, test.want)
		}
	}
	switchOn("second", time.Now().Add(-time.Second))
	if got := gatesOf("default", controller, ""); got != nil {
		t.Errorf("after the expiry, a pod has the gates %v", got)
	}

	const secondGate = `{apiVersion: respread.io/v1, kind: Gate, metadata: {name: second}, spec: {move: m, podNamespace: default, owner: db, expires: "2000-01-01T00:00:00Z"}}`
	_, err := plane(t).Run(t.Context(), tools.Kubectl, []byte("---\n"+secondGate), "create", "--filename=-")
	if err == nil || !strings.Contains(err.Error(), "the only Gate is named respread") {
		t.Errorf("a second Gate: got %v, want it refused", err)
	}

	// With its parameter's kind gone, the policy is broken.
	switchOn("third", time.Now().Add(time.Hour))
	_, err = plane(t).Run(t.Context(), tools.Kubectl, nil, "delete", "crd", "gates.respread.io")
	must(t, err)
	eventually(t, func() error {
		if got := gatesOf("default", controller, ""); got != nil {
			return fmt.Errorf("with no Gate, a pod has the gates %v", got)
		}
		return nil
	})
	helmRelease{t, namespace, account}.uninstall()
}
