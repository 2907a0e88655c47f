package chart_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

// otherValues gives a valid other value where a flipped bool or the next number will not do.
var otherValues = map[string]string{
	"image.repository": `"registry.example.com:5000/ops/respread"`, "image.tag": `"other"`, "image.pullPolicy": `"Always"`,
	"image.digest": `"sha256:` + strings.Repeat("0", 64) + `"`, "imagePullSecrets": `[{"name": "other"}]`,

	"config.critical-namespaces": `["dns"]`, "config.critical-selector": `"a=b,c=d"`, "config.topology-keys": `["example.com/rack"]`,
	"config.only-namespaces": `["default"]`, "config.exclude-namespaces": `["kube-public"]`, "config.exclude-selector": `"a=b"`,
	"config.movable-selector": `"a=b"`, "config.primary-selectors": `["a=b,c=d"]`, "config.scheduler-names": `["other"]`,
	"config.halt":   `"namespace"`,
	"config.settle": `"0s"`, "config.pause": `"0s"`, "config.move-timeout": `"1m30s"`, "config.interval": `"1m"`, "config.backoff": `"1h"`,
	"config.strategy": `"surge"`, "config.windows": `["Sat 00:00-06:00"]`, "config.lease-duration": `"30s"`,
	"config.lock-namespace": `"ops"`, "config.listen": `":9090"`, "config.state": `"/data/moves.db"`,
	"config.webhook-hold": `"1m"`, "config.history-max-age": `"24h"`, "config.log-format": `"json"`, "config.log-level": `"debug"`,

	"schedule": `"0 3 * * *"`, "cronJob.timeZone": `"Europe/Berlin"`,
	"persistence.existingClaim": `"other"`, "persistence.accessMode": `"ReadWriteMany"`,
	"persistence.size": `"2Gi"`, "persistence.storageClassName": `"other"`,
	"metrics.serviceMonitor.interval": `"1m"`, "metrics.serviceMonitor.labels": `{"a": "b"}`,
	"metrics.prometheusRule.labels": `{"a": "b"}`, "metrics.dashboard.labels.grafana_dashboard": `"2"`,

	"resources.requests.cpu": `"123m"`, "resources.requests.memory": `"123Mi"`, "resources.limits.memory": `"1234Mi"`,
	"priorityClassName": `"other"`, "nodeSelector": `{"pool": "system"}`,
	"tolerations": `[{"key": "dedicated", "operator": "Exists"}]`,
	"affinity": `{"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
		{"matchExpressions": [{"key": "pool", "operator": "Exists"}]}]}},
		"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "rack"}]}}`,
	"topologySpreadConstraints": `[{"topologyKey": "rack", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule",
		"labelSelector": {"matchLabels": {"a": "b"}}}]`,
	"podSecurityContext.seccompProfile.type": `"Unconfined"`, "securityContext.capabilities.drop": `["NET_RAW"]`,
	"podLabels": `{"team": "ops"}`, "podAnnotations": `{"note": "kept"}`, "commonLabels": `{"cost": "shared"}`,
	"serviceAccount.annotations": `{"a": "b"}`, "extraEnv": `[{"name": "GOGC", "value": "50"}]`,
	"nameOverride": `"other"`, "fullnameOverride": `"other"`,
}

// onlyInMode and needs go by the start of a value's path.
var (
	onlyInMode = map[string]string{
		"replicaCount": deployment, "podDisruptionBudget": deployment, "metrics": deployment, "config.listen": deployment,
		"schedule": cronJob, "cronJob": cronJob,
	}
	needs = map[string]string{
		"persistence": "persistence.enabled=true", "priorityClassQuota": "priorityClassQuota.enabled=true",
		"metrics.serviceMonitor": "metrics.serviceMonitor.enabled=true", "metrics.prometheusRule": "metrics.prometheusRule.enabled=true",
		"metrics.dashboard": "metrics.dashboard.enabled=true", "rbac.allowSurge": `config.strategy="evict"`,
	}
)

func byPrefix(table map[string]string, path string) (found string) {
	for prefix, entry := range table {
		if strings.HasPrefix(path, prefix) {
			found = entry
		}
	}
	return found
}

// flatten returns every default in values.yaml as JSON, by its path.
func flatten(prefix string, tree map[string]json.RawMessage) map[string]string {
	leaves := map[string]string{}
	for key, value := range tree {
		var subtree map[string]json.RawMessage
		if json.Unmarshal(value, &subtree) == nil && len(subtree) > 0 {
			maps.Copy(leaves, flatten(prefix+key+".", subtree))
		} else {
			leaves[prefix+key] = string(value)
		}
	}
	return leaves
}

func defaultValues(t *testing.T) map[string]string {
	t.Helper()
	return flatten("", readChartFile[map[string]json.RawMessage](t, "values.yaml"))
}

func otherValue(t *testing.T, path, value string) string {
	t.Helper()
	var number int64
	switch {
	case otherValues[path] != "":
		return otherValues[path]
	case value == "true" || value == "false":
		return fmt.Sprint(value == "false")
	case json.Unmarshal([]byte(value), &number) == nil:
		return fmt.Sprint(number + 1)
	}
	t.Fatalf("add %s to otherValues", path)
	return ""
}

func TestEveryValueChangesTheOutput(t *testing.T) {
	values := defaultValues(t)
	delete(values, "mode")
	// It needs an API that these renderings lack, and has tests of its own.
	delete(values, "config.steer-with")
	// The webhook has tests of its own too. Its new certificate would make any two renderings differ.
	maps.DeleteFunc(values, func(path, _ string) bool { return strings.HasPrefix(path, "webhook.") })
	before := map[string]manifests{}
	for _, path := range slices.Sorted(maps.Keys(values)) {
		for _, mode := range modes {
			if own := byPrefix(onlyInMode, path); own != "" && own != mode {
				continue
			}
			t.Run(mode+"/"+path, func(t *testing.T) {
				base := []string{inMode(mode), "replicaCount=1"}
				if enabler := byPrefix(needs, path); enabler != "" && enabler != path+"=true" {
					base = append(base, enabler)
				}
				key := strings.Join(base, " ")
				if before[key] == "" {
					before[key] = render(t, base...)
				}
				if render(t, append(base, path+"="+otherValue(t, path, values[path]))...) == before[key] {
					t.Error("the output is the same")
				}
			})
		}
	}
}

func given[T any](t *testing.T, path string) T {
	t.Helper()
	var value T
	must(t, json.Unmarshal([]byte(otherValues[path]), &value))
	return value
}

func TestPodValuesReachThePod(t *testing.T) {
	var settings []string
	for _, path := range []string{
		"affinity", "topologySpreadConstraints", "tolerations", "nodeSelector", "priorityClassName", "imagePullSecrets",
		"resources.requests.cpu", "resources.limits.memory", "podLabels", "podAnnotations", "commonLabels",
	} {
		settings = append(settings, path+"="+otherValues[path])
	}
	type placement struct {
		Affinity                              corev1.Affinity
		Spread                                []corev1.TopologySpreadConstraint
		Tolerated                             []string
		Pool, Priority, Secret                string
		CPU, Memory, Label, Common, Annotated string
	}
	for _, kind := range []string{deployment, cronJob, cleanupJob, checkJob} {
		want := placement{
			given[corev1.Affinity](t, "affinity"), given[[]corev1.TopologySpreadConstraint](t, "topologySpreadConstraints"),
			[]string{"dedicated", corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable},
			"system", "other", "other", "123m", "1234Mi", "ops", "shared", "kept",
		}
		mode := kind
		if kind == checkJob {
			want.Priority = ""
		}
		if kind == cleanupJob || kind == checkJob {
			// Rules about the replicas' neighbours could leave the hook no node.
			mode, want.Spread, want.Affinity.PodAntiAffinity = deployment, nil, nil
		}
		pod := render(t, append(settings, inMode(mode))...).pod(t, kind)
		spec, resources := pod.Spec, pod.Spec.Containers[0].Resources
		got := placement{
			*spec.Affinity, spec.TopologySpreadConstraints, nil, spec.NodeSelector["pool"], spec.PriorityClassName, spec.ImagePullSecrets[0].Name,
			resources.Requests.Cpu().String(), resources.Limits.Memory().String(), pod.Labels["team"], pod.Labels["cost"], pod.Annotations["note"],
		}
		for _, toleration := range spec.Tolerations {
			got.Tolerated = append(got.Tolerated, toleration.Key)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", kind, diff)
		}
	}
}

func TestSelectorsFindTheReplicasAndNotTheHook(t *testing.T) {
	out := render(t)
	replica := out.pod(t, deployment)
	selectors := []map[string]string{
		only[appsv1.Deployment](t, out, deployment).Spec.Selector.MatchLabels,
		only[corev1.Service](t, out, "Service").Spec.Selector,
		only[policyv1.PodDisruptionBudget](t, out, "PodDisruptionBudget").Spec.Selector.MatchLabels,
		replica.Spec.TopologySpreadConstraints[0].LabelSelector.MatchLabels,
	}
	for _, set := range selectors {
		selector := labels.SelectorFromSet(set)
		finds := func(kind string) bool { return selector.Matches(labels.Set(out.pod(t, kind).Labels)) }
		if !finds(deployment) || finds(cleanupJob) || finds(checkJob) {
			t.Errorf("%s misses the replicas or finds the hook", selector)
		}
	}
}

func TestChangedSettingRestartsThePods(t *testing.T) {
	if cmp.Equal(render(t).pod(t, deployment), render(t, `config.settle="1m"`).pod(t, deployment)) {
		t.Error("the pod template is the same")
	}
}

func TestCronJobRunsOnceAndAlone(t *testing.T) {
	out := render(t, inMode(cronJob))
	if got := only[batchv1.CronJob](t, out, cronJob).Spec.ConcurrencyPolicy; got != batchv1.ForbidConcurrent {
		t.Errorf("got concurrency policy %s", got)
	}
	if diff := cmp.Diff([]string{"run", "--once"}, out.pod(t, cronJob).Spec.Containers[0].Args); diff != "" {
		t.Errorf("arguments (-want +got):\n%s", diff)
	}
	if len(out.ofKind(t, deployment)) > 0 {
		t.Error("there is a Deployment too")
	}
}

// Helm reads numbers from a file as floats, and a careless template prints those as 2e+09.
func TestLargeNumbersStayWhole(t *testing.T) {
	var settings map[string]json.RawMessage
	out := render(t, inMode(cronJob), "cronJob.activeDeadlineSeconds=10000000", "notReadyTolerationSeconds=10000000")
	must(t, yaml.Unmarshal([]byte(out.configFile(t)), &settings))
	if strings.Contains(string(out), "e+0") || string(settings["critical-priority"]) != "2000000000" {
		t.Errorf("got\n%s", out)
	}
}

func TestPoliciesOnlyWhereTheClusterHasThem(t *testing.T) {
	for version, want := range map[string]int{"1.29.9": 0, "1.30.0-eks-1": 3} {
		if got := len(render(t, "--kube-version="+version).ofKind(t, "ValidatingAdmissionPolicy")); got != want {
			t.Errorf("on %s: got %d policies, want %d", version, got, want)
		}
	}
}

// A key with nothing after it in a values file is null, and Helm then removes its default.
func TestEmptyMapsAndListsMayBeNull(t *testing.T) {
	var nulls []string
	for path, value := range defaultValues(t) {
		if (value == "{}" || value == "[]") && !strings.HasPrefix(path, "config.") {
			nulls = append(nulls, path+"=null")
		}
	}
	for _, mode := range modes {
		if diff := cmp.Diff(render(t, inMode(mode)), render(t, append(nulls, inMode(mode))...)); diff != "" {
			t.Errorf("%s (-empty +null):\n%s", mode, diff)
		}
	}
}
