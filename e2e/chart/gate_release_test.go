package chart_test

import (
	"context"
	"strings"
	"testing"

	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/tools"
)

const (
	withTaints  = `config.steer-with="taints"`
	policyKinds = "mutatingadmissionpolicies,mutatingadmissionpolicybindings"
)

// helmRelease is one that install made. Its namespace has the same name.
type helmRelease struct {
	t       *testing.T
	name    string
	account controlplane.User
}

func (r helmRelease) helm(verb string, args ...string) {
	r.t.Helper()
	hooks, err := helmWithHooks(r.t, verb, r.name, args...)
	if err != nil {
		r.t.Fatalf("helm %s: %v; its hooks wrote %v", verb, err, hooks)
	}
}

func (r helmRelease) upgrade(settings ...string) {
	r.t.Helper()
	r.helm("upgrade", append([]string{chartDir}, helmFlags(settings)...)...)
}

func (r helmRelease) uninstall() {
	r.t.Helper()
	r.helm("uninstall")
	// The cleanup Job's suspension made a journal, which other tests on this plane do not expect.
	_, err := plane(r.t).Run(r.t.Context(), tools.Kubectl, nil, "delete", "configmap", "respread", "--namespace=kube-system")
	must(r.t, err)
}

// wantObjects checks how many objects of some kinds have the release's label.
func (r helmRelease) wantObjects(when, kinds string, want int) {
	r.t.Helper()
	out, err := plane(r.t).Run(r.t.Context(), tools.Kubectl, nil, "get", kinds, "--output=name", "--selector=app.kubernetes.io/instance="+r.name)
	must(r.t, err)
	if got := strings.Fields(string(out)); len(got) != want {
		r.t.Errorf("%s: got %q, want %d objects", when, got, want)
	}
}

func installWithGate(t *testing.T) helmRelease {
	t.Helper()
	played.NeedGate(t)
	name, account := install(t, withGate)
	return helmRelease{t, name, account}
}

func TestTheGatesPolicyComesAndGoesWithTheRelease(t *testing.T) {
	r := installWithGate(t)
	r.wantObjects("after the install", policyKinds, 2)
	r.upgrade(withGate)
	r.wantObjects("after an upgrade", policyKinds, 2)
	r.upgrade(withTaints)
	r.wantObjects("with the gate turned off", policyKinds, 0)
	r.helm("rollback")
	r.wantObjects("after a rollback", policyKinds, 2)
	r.uninstall()
	r.wantObjects("after the uninstall", policyKinds+",clusterroles,clusterrolebindings", 0)
}

func TestAReleaseOutlivesTheBetaPolicyAPI(t *testing.T) {
	if tools.Since("1.36") {
		t.Skip("the chart uses v1beta1 only where v1 is not served")
	}
	r := installWithGate(t)
	p := plane(t)
	t.Cleanup(func() {
		must(t, p.RestartAPIServer(context.Background()))
		// Nothing could delete them while no version of their API was served.
		_, err := p.Run(context.Background(), tools.Kubectl, nil, "delete", policyKinds, "--selector=app.kubernetes.io/instance="+r.name)
		must(t, err)
	})
	must(t, p.RestartAPIServer(t.Context(),
		"--feature-gates=MutatingAdmissionPolicy=false", "--runtime-config=admissionregistration.k8s.io/v1beta1=false"))
	if _, err := p.Client.Discovery().ServerResourcesForGroupVersion("admissionregistration.k8s.io/v1beta1"); err == nil {
		t.Fatal("v1beta1 is still served")
	}

	r.upgrade(withTaints)
	// This puts back the revision that has the gate, so that it is the one to be uninstalled.
	r.helm("rollback", "--no-hooks")
	r.uninstall()
	r.wantObjects("after the uninstall", "customresourcedefinitions,clusterroles,clusterrolebindings", 0)
}
