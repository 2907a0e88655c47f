package chart_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/tools"
)

const (
	withWebhook   = "webhook.enabled=true"
	webhookKind   = "ValidatingWebhookConfiguration"
	webhookName   = "respread-webhook"
	someAuthority = "-----BEGIN CERTIFICATE-----"
)

func (m manifests) webhook(t *testing.T) registrationv1.ValidatingWebhookConfiguration {
	t.Helper()
	return only[registrationv1.ValidatingWebhookConfiguration](t, m, webhookKind)
}

// mountedCertificate returns the Secret that the pods have in the folder that their flag names.
func (m manifests) mountedCertificate(t *testing.T) string {
	t.Helper()
	spec := m.pod(t, deployment).Spec
	container := spec.Containers[0]
	for _, mount := range container.VolumeMounts {
		// The kubelet renews no file under a subPath.
		if !slices.Contains(container.Args, "--webhook-cert-dir="+mount.MountPath) || mount.SubPath != "" {
			continue
		}
		i := slices.IndexFunc(spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
		return spec.Volumes[i].Secret.SecretName
	}
	t.Fatalf("nothing is mounted for %v", container.Args)
	return ""
}

// install.yaml is such a rendering.
func TestByDefaultThereIsNoWebhookAndNoKey(t *testing.T) {
	for _, out := range []manifests{render(t), render(t, "webhook=null")} {
		if len(out.ofKind(t, webhookKind)) > 0 || len(out.ofKind(t, "Secret")) > 0 || strings.Contains(string(out), "--webhook") {
			t.Errorf("got\n%s", out)
		}
	}
}

func TestTheWebhookFailsOpenAndReachesThePods(t *testing.T) {
	out := render(t, withWebhook, "webhook.port=9443", `webhook.namespaceSelector={"matchLabels": {"a": "b"}}`, `webhook.annotations={"c": "d"}`)
	config := out.webhook(t)
	hook := config.Webhooks[0]
	if *hook.FailurePolicy != registrationv1.Ignore || hook.NamespaceSelector.MatchLabels["a"] != "b" || config.Annotations["c"] != "d" {
		t.Errorf("got %+v", config)
	}
	port := withName[corev1.Service](t, out, "Service", hook.ClientConfig.Service.Name).Spec.Ports[0]
	container := out.pod(t, deployment).Spec.Containers[0]
	opened := slices.Contains(container.Ports, corev1.ContainerPort{Name: port.TargetPort.StrVal, ContainerPort: 9443})
	if port.Port != *hook.ClientConfig.Service.Port || !opened || !slices.Contains(container.Args, "--webhook-listen=:9443") {
		t.Errorf("the Service has %+v, and the container %+v and %v", port, container.Ports, container.Args)
	}
}

func TestTheWebhookNeedsNoFurtherPermission(t *testing.T) {
	without, with := render(t), render(t, withWebhook)
	for _, kind := range []string{"ClusterRole", "Role"} {
		roles := bytes.Join(with.ofKind(t, kind), nil)
		if !bytes.Equal(roles, bytes.Join(without.ofKind(t, kind), nil)) || bytes.Contains(roles, []byte("secrets")) {
			t.Errorf("got\n%s", roles)
		}
	}
}

func TestTheChartsCertificateFitsItsWebhook(t *testing.T) {
	out := render(t, withWebhook)
	secret := withName[corev1.Secret](t, out, "Secret", out.mountedCertificate(t))
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	must(t, err)
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(out.webhook(t).Webhooks[0].ClientConfig.CABundle)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: trusted, DNSName: webhookName + ".ops.svc"})
	must(t, err)
}

func TestTheCertificateMayComeFromASecret(t *testing.T) {
	out := render(t, withWebhook, `webhook.existingSecret={"name": "mine", "caBundle": "`+someAuthority+`"}`)
	caBundle := string(out.webhook(t).Webhooks[0].ClientConfig.CABundle)
	if out.mountedCertificate(t) != "mine" || caBundle != someAuthority || len(out.ofKind(t, "Secret")) > 0 {
		t.Errorf("got\n%s", out)
	}
}

func TestTheCertificateMayComeFromCertManager(t *testing.T) {
	type certificate struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta
		Spec     struct {
			SecretName string
			DNSNames   []string
			IssuerRef  struct{ Kind, Name string }
		}
	}
	for issuer, issuerRef := range map[string]string{webhookName: "{}", "internal": `{"kind": "ClusterIssuer", "name": "internal"}`} {
		out := render(t, withWebhook, "webhook.certManager.enabled=true", "webhook.certManager.issuerRef="+issuerRef)
		got := only[certificate](t, out, "Certificate")
		if got.Spec.SecretName != out.mountedCertificate(t) || got.Spec.IssuerRef.Name != issuer || got.Spec.DNSNames[0] != webhookName+".ops.svc" {
			t.Errorf("got %+v", got)
		}
		if from := out.webhook(t).Annotations["cert-manager.io/inject-ca-from"]; from != "ops/"+got.Metadata.Name {
			t.Errorf("the authority is injected from %q", from)
		}
		if hasIssuer := len(out.ofKind(t, "Issuer")) > 0; hasIssuer != (issuer == webhookName) || len(out.ofKind(t, "Secret")) > 0 {
			t.Errorf("got\n%s", out)
		}
	}
}

func TestAWebhookThatCouldNotWorkIsExplained(t *testing.T) {
	for want, settings := range map[string][]string{
		"needs mode=Deployment": {inMode(cronJob)},
		"permission to surge":   {"admissionPolicy.enabled=false"},
		"needs its caBundle":    {`webhook.existingSecret.name="mine"`},
		"only one of":           {`webhook.existingSecret.name="mine"`, "webhook.certManager.enabled=true"},
		"must differ":           {"webhook.port=8080"},
	} {
		if _, err := tryRender(t, append(settings, withWebhook)...); err == nil || !strings.Contains(helmSaid(err), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestAnUpgradeKeepsTheCertificateAndAnUninstallRemovesTheWebhook(t *testing.T) {
	p, namespace := plane(t), newNamespace(t)
	runHelm := func(args ...string) {
		t.Helper()
		_, err := p.Run(t.Context(), tools.Helm, nil, append(args, "--namespace="+namespace, "--no-hooks")...)
		must(t, err)
	}
	get := func() (*registrationv1.ValidatingWebhookConfiguration, error) {
		return p.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(t.Context(), namespace+"-webhook", metav1.GetOptions{})
	}
	var bundles [][]byte
	for range 2 {
		runHelm(append([]string{"upgrade", "--install", namespace, chartDir}, helmFlags([]string{withWebhook, "rbac.allowSurge=true"})...)...)
		config, err := get()
		must(t, err)
		bundles = append(bundles, config.Webhooks[0].ClientConfig.CABundle)
	}
	if len(bundles[0]) == 0 || !bytes.Equal(bundles[0], bundles[1]) {
		t.Errorf("the upgrade changed the authority from\n%s\nto\n%s", bundles[0], bundles[1])
	}
	runHelm("uninstall", namespace)
	if _, err := get(); !apierrors.IsNotFound(err) {
		t.Errorf("got %v, want the configuration gone", err)
	}
}
