package chart_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/respread"
)

// flagDefaults reads each setting and its default from the help of `respread run`. A zero value has none there.
func flagDefaults(t *testing.T) map[string]string {
	t.Helper()
	help, err := respread.Command{Kubeconfig: os.DevNull, State: os.DevNull}.Run(t.Context(), "run", "--help")
	must(t, err)
	_, flags, _ := strings.Cut(help.Stdout, "\nFlags:")
	defaults := map[string]string{}
	for _, entry := range regexp.MustCompile(`\n {2,6}(-\w, )?--`).Split(flags, -1)[1:] {
		words := strings.Fields(entry)
		_, rest, _ := strings.Cut(strings.Join(words, " "), "(default ")
		value, _, _ := strings.Cut(rest, ")")
		defaults[words[0]] = strings.Trim(value, `"`)
	}
	// These say where the settings, the cluster and the webhook are, which the chart decides, or are no settings.
	for _, flag := range []string{"config", "kubeconfig", "context", "webhook-listen", "webhook-cert-dir", "namespace", "help"} {
		delete(defaults, flag)
	}
	return defaults
}

func TestConfigHasEverySettingWithItsDefault(t *testing.T) {
	want := flagDefaults(t)
	type schema struct{ Properties map[string]schema }
	allowed := readChartFile[schema](t, "values.schema.json").Properties["config"].Properties
	if diff := cmp.Diff(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(allowed))); diff != "" {
		t.Errorf("settings (-binary +schema):\n%s", diff)
	}

	delete(want, "once")
	want["listen"], want["state"] = ":8080", "/var/lib/respread/history.db"
	got := map[string]string{}
	for key, value := range readChartFile[struct{ Config map[string]json.RawMessage }](t, "values.yaml").Config {
		got[key] = strings.ReplaceAll(string(value), `"`, "")
		if got[key] == "false" || got[key] == "[]" {
			got[key] = ""
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("defaults (-binary +values.yaml):\n%s", diff)
	}
}

// start runs the binary as the chart's pod would: as its account, with its arguments and its configuration file.
func start(t *testing.T, kind string, settings []string, flags ...string) *respread.Process {
	t.Helper()
	return startWithJournal(t, kind, "", settings, flags...)
}

// startWithJournal lets the process find a journal, unless that is "".
func startWithJournal(t *testing.T, kind, journal string, settings []string, flags ...string) *respread.Process {
	t.Helper()
	_, account := install(t, settings...)
	out, dir := render(t, settings...), t.TempDir()
	lockNamespace := only[rbacv1.Role](t, out, "Role").Namespace
	must(t, cluster.Forget(t.Context(), plane(t).Client, lockNamespace))
	if journal != "" {
		meta := metav1.ObjectMeta{Namespace: lockNamespace, Name: "respread"}
		must(t, cluster.Create(t.Context(), plane(t).Client, &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"journal": journal}}))
	}
	for _, path := range []string{"nodes", "namespaces/" + lockNamespace + "/configmaps?fieldSelector=metadata.name%3Drespread"} {
		eventually(t, func() error { return request{path, http.MethodGet, "/api/v1/" + path, "", allowed}.check(t, account) })
	}

	file := filepath.Join(dir, "config.yaml")
	must(t, os.WriteFile(file, []byte(out.configFile(t)), 0o644))
	command := respread.Command{Kubeconfig: plane(t).Kubeconfig(account), State: filepath.Join(dir, "history.db"), Env: []string{"RESPREAD_CONFIG=" + file}}
	process, err := command.Start(t.Context(), append(out.pod(t, kind).Spec.Containers[0].Args, flags...)...)
	must(t, err)
	t.Cleanup(process.Kill)
	return process
}

func TestBinaryRunsWithTheRightsThatItsSettingsGive(t *testing.T) {
	var everySetting []string
	for path, value := range otherValues {
		if strings.HasPrefix(path, "config.") && path != "config.lock-namespace" {
			everySetting = append(everySetting, path+"="+value)
		}
	}
	for name, settings := range map[string][]string{
		"defaults":               nil,
		"every setting changed":  everySetting,
		"dry run":                {"config.dry-run=true"},
		"a locked-down provider": {"config.steer=false", `config.lock-namespace="default"`},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), cluster.Patience)
			defer cancel()
			result, err := start(t, cronJob, append(settings, inMode(cronJob))).Wait(ctx)
			must(t, err)
			ending := "nothing left to move"
			if name == "dry run" {
				ending = "the dry run is over"
			}
			if result.Exit != 0 || len(result.Log.Records(ending)) != 1 {
				t.Errorf("exit %d:\n%s", result.Exit, result.Log)
			}
		})
	}
}

func TestBinaryServesWhatTheChartAsksFor(t *testing.T) {
	must(t, cluster.Create(t.Context(), plane(t).Client, cluster.Node("n1"), cluster.Node("n2")))
	// Holds have no series until there is one, as for these pods of an unknown controller.
	for _, name := range []string{"a", "b"} {
		template := cluster.Template("held", "held")
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.Name, pod.Spec.NodeName = "kube-system", name, "n1"
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Other", Name: "held", UID: "1", Controller: new(true)}}
		must(t, cluster.Create(t.Context(), plane(t).Client, pod))
	}
	// Nor have failed starts.
	must(t, cluster.Create(t.Context(), plane(t).Client, cluster.Workload{Namespace: "kube-system", Name: "broken"}.Objects("broken")...))
	journal := `{"format": 2, "workloads": [{"workload": {"kind": "Deployment", "namespace": "kube-system", "name": "broken"},
		"failedStart": {"at": "2026-01-01T00:00:00Z", "waitingFor": "its image"}}]}`
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	process := startWithJournal(t, deployment, journal, nil, "--listen="+listener.Addr().String())
	get := func(path string) (body []byte) {
		eventually(t, func() error {
			response, err := http.Get("http://" + listener.Addr().String() + path)
			if err != nil {
				return fmt.Errorf("%w\n%s", err, process.Log())
			}
			defer response.Body.Close()
			if body, err = io.ReadAll(response.Body); err == nil && response.StatusCode != http.StatusOK {
				return fmt.Errorf("%s answered %s", path, response.Status)
			}
			return err
		})
		return body
	}
	container := render(t).pod(t, deployment).Spec.Containers[0]
	get(container.ReadinessProbe.HTTPGet.Path)
	get(container.LivenessProbe.HTTPGet.Path)

	metricName := regexp.MustCompile(`respread_[a-z_]+`)
	page, err := os.ReadFile("../../docs/reference/metrics.md")
	must(t, err)
	used := metricName.FindAllString(fmt.Sprint(string(alertRules(t)), dashboardQueries(t), string(page)), -1)
	eventually(t, func() error {
		served := metricName.FindAllString(string(get("/metrics")), -1)
		if missing := slices.DeleteFunc(slices.Clone(used), func(name string) bool { return slices.Contains(served, name) }); len(missing) > 0 {
			return fmt.Errorf("%v are not served", missing)
		}
		return nil
	})
}
