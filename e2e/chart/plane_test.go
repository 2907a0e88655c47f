package chart_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/tools"
)

// shared is started by the first test that needs it. Nothing runs on it, so objects stay as a test writes them.
var shared *controlplane.Plane

var (
	dryRun     = []string{metav1.DryRunAll}
	dryCreate  = metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict}
	restricted = map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
)

func TestMain(m *testing.M) {
	code := m.Run()
	if shared != nil {
		shared.Stop()
	}
	os.Exit(code)
}

func plane(t *testing.T) *controlplane.Plane {
	t.Helper()
	if shared == nil {
		var err error
		shared, err = controlplane.Start(t.Context(), controlplane.Options{
			APIServerFlags: controlplane.MutatingPolicies(), NoControllers: true, NoScheduler: true, NoKubelet: true,
		})
		must(t, err)
	}
	return shared
}

// newNamespace makes one that admits only restricted pods.
func newNamespace(t *testing.T) string {
	t.Helper()
	created, err := plane(t).Client.CoreV1().Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "respread-", Labels: restricted}}, metav1.CreateOptions{})
	must(t, err)
	return created.Name
}

// install makes a release in a new namespace of the same name, and returns its account.
func install(t *testing.T, settings ...string) (namespace string, account controlplane.User) {
	t.Helper()
	p := plane(t)
	namespace = newNamespace(t)
	_, err := helmWithHooks(t, "install", namespace, append([]string{chartDir}, helmFlags(settings)...)...)
	must(t, err)
	account, err = p.ServiceAccount(t.Context(), namespace, namespace)
	must(t, err)
	return namespace, account
}

// eventually waits for the API server to take up a role or a policy.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}) != nil {
		t.Fatal(last)
	}
}

func TestPodsMeetTheRestrictedLevel(t *testing.T) {
	namespace, _ := install(t)
	admit := func(template corev1.PodTemplateSpec) error {
		template.Name = "respread"
		_, err := plane(t).Client.CoreV1().Pods(namespace).Create(t.Context(), &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, dryCreate)
		return err
	}
	for kind, out := range map[string]manifests{deployment: render(t), cleanupJob: render(t), checkJob: render(t), cronJob: render(t, inMode(cronJob))} {
		pod := out.pod(t, kind)
		// The system priority classes appear a moment after the server is ready.
		eventually(t, func() error { return admit(pod) })
		if !*pod.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem {
			t.Errorf("%s: the root is writable", kind)
		}
	}
	err := admit(render(t, "securityContext.allowPrivilegeEscalation=true").pod(t, deployment))
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "restricted") {
		t.Errorf("got %v, want the namespace to refuse a laxer pod", err)
	}
}

func TestServerAcceptsEveryOptionalObject(t *testing.T) {
	everything := []string{"persistence.enabled=true", `persistence.accessMode="ReadWriteMany"`, "priorityClassQuota.enabled=true"}
	longName := func(letter string) string { return `fullnameOverride="` + strings.Repeat(letter, 63) + `"` }
	for _, settings := range [][]string{
		{"metrics.dashboard.enabled=true", longName("a")},
		{inMode(cronJob), `cronJob.timeZone="UTC"`, longName("b")},
	} {
		out := render(t, slices.Concat(everything, settings, []string{"--namespace=default", "--kube-version=" + tools.ServerVersion()})...)
		_, err := plane(t).Run(t.Context(), tools.Kubectl, []byte(out), "create", "--dry-run=server", "--validate=strict", "--filename=-")
		must(t, err)
	}
}

func TestInstallBesideTheJournal(t *testing.T) {
	if name := only[corev1.ConfigMap](t, render(t, "--namespace=kube-system"), "ConfigMap").Name; name == "respread" {
		t.Error("the settings would overwrite the journal")
	}
}
