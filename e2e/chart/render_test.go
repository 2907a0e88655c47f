// Package chart_test checks charts/respread: what it renders, and what that allows on a real control plane.
package chart_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/respread/respread/e2e/internal/proc"
	"github.com/respread/respread/e2e/internal/tools"
)

const (
	chartDir   = "../../charts/respread"
	deployment = "Deployment"
	cronJob    = "CronJob"
	// These are the names of the hooks' Jobs.
	cleanupJob = "respread-cleanup"
	checkJob   = "respread-check"
)

var modes = []string{deployment, cronJob}

// manifests is the output of helm template.
type manifests string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// helm runs helm with no cluster.
func helm(t *testing.T, args ...string) (manifests, error) {
	t.Helper()
	program, err := tools.Find(t.Context(), tools.Helm)
	must(t, err)
	out, err := proc.Output(t.Context(), exec.Command(program, append(args, "--kubeconfig="+os.DevNull)...))
	return manifests(out), err
}

// tryRender takes helm flags, and settings as key=JSON.
func tryRender(t *testing.T, settings ...string) (manifests, error) {
	t.Helper()
	args := []string{"template", "respread", chartDir, "--namespace=ops", "--kube-version=" + tools.KubernetesVersion}
	return helm(t, append(args, helmFlags(settings)...)...)
}

func helmFlags(settings []string) []string {
	flags := []string{`--set-json=image.repository="localhost/respread"`}
	for _, setting := range settings {
		if !strings.HasPrefix(setting, "--") {
			setting = "--set-json=" + setting
		}
		flags = append(flags, setting)
	}
	return flags
}

func render(t *testing.T, settings ...string) manifests {
	t.Helper()
	out, err := tryRender(t, settings...)
	must(t, err)
	return out
}

func inMode(mode string) string { return `mode="` + mode + `"` }

// ofKind returns the documents of one kind.
func (m manifests) ofKind(t *testing.T, kind string) [][]byte {
	t.Helper()
	var found [][]byte
	for document := range bytes.SplitSeq([]byte(m), []byte("\n---\n")) {
		var meta metav1.TypeMeta
		must(t, yaml.Unmarshal(document, &meta))
		if meta.Kind == kind {
			found = append(found, document)
		}
	}
	return found
}

// only returns the one object of a kind.
func only[T any](t *testing.T, m manifests, kind string) T {
	t.Helper()
	found := m.ofKind(t, kind)
	if len(found) != 1 {
		t.Fatalf("got %d of kind %s, want 1", len(found), kind)
	}
	var object T
	must(t, yaml.UnmarshalStrict(found[0], &object))
	return object
}

// withName returns one of several objects of a kind.
func withName[T any](t *testing.T, m manifests, kind, name string) (object T) {
	t.Helper()
	for _, document := range m.ofKind(t, kind) {
		var meta metav1.PartialObjectMetadata
		must(t, yaml.Unmarshal(document, &meta))
		if meta.Name == name {
			must(t, yaml.UnmarshalStrict(document, &object))
			return object
		}
	}
	t.Fatalf("there is no %s %s", kind, name)
	return object
}

// pod returns the pod template of the Deployment, the CronJob or a hook's Job.
func (m manifests) pod(t *testing.T, kind string) corev1.PodTemplateSpec {
	t.Helper()
	switch kind {
	case deployment:
		return only[appsv1.Deployment](t, m, kind).Spec.Template
	case cronJob:
		return only[batchv1.CronJob](t, m, kind).Spec.JobTemplate.Spec.Template
	default:
		return withName[batchv1.Job](t, m, "Job", kind).Spec.Template
	}
}

func (m manifests) configFile(t *testing.T) string {
	t.Helper()
	return only[corev1.ConfigMap](t, m, "ConfigMap").Data["config.yaml"]
}

func readChartFile[T any](t *testing.T, name string) T {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(chartDir, name))
	must(t, err)
	var content T
	must(t, yaml.Unmarshal(text, &content))
	return content
}

func TestLint(t *testing.T) {
	for _, mode := range modes {
		if out, err := helm(t, append([]string{"lint", "--strict", chartDir}, helmFlags([]string{inMode(mode)})...)...); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	}
}
