package chart_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/tools"
)

// helmWithHooks runs helm on the release that is named after its namespace, and plays the Jobs
// that helm waits for. It returns what each of them wrote, by its command.
func helmWithHooks(t *testing.T, verb, namespace string, args ...string) (map[string]respread.Result, error) {
	t.Helper()
	p := plane(t)
	done := make(chan error, 1)
	go func() {
		_, err := p.Run(t.Context(), tools.Helm, nil, append([]string{verb, namespace, "--namespace", namespace}, args...)...)
		done <- err
	}()
	results := map[string]respread.Result{}
	for {
		select {
		case err := <-done:
			return results, err
		case <-time.After(100 * time.Millisecond):
		}
		jobs, err := p.Client.BatchV1().Jobs(namespace).List(t.Context(), metav1.ListOptions{})
		must(t, err)
		for _, job := range jobs.Items {
			if len(job.Status.Conditions) == 0 {
				results[job.Spec.Template.Spec.Containers[0].Args[0]] = playJob(t, &job)
			}
		}
	}
}

// playJob runs the binary with what the Job's pod would have, and reports its end as the Job controller would.
func playJob(t *testing.T, job *batchv1.Job) respread.Result {
	t.Helper()
	pod, dir := job.Spec.Template, t.TempDir()
	file := filepath.Join(dir, "config.yaml")
	must(t, os.WriteFile(file, []byte(mountedConfig(t, job.Namespace, pod)), 0o644))
	command := respread.Command{Kubeconfig: os.DevNull, State: filepath.Join(dir, "history.db"), Env: []string{"RESPREAD_CONFIG=" + file}}
	if name := pod.Spec.ServiceAccountName; name != "" {
		account, err := plane(t).ServiceAccount(t.Context(), job.Namespace, name)
		must(t, err)
		command.Kubeconfig = plane(t).Kubeconfig(account)
	}
	result, err := command.Run(t.Context(), pod.Spec.Containers[0].Args...)
	must(t, err)

	now := metav1.Now()
	job.Status = batchv1.JobStatus{StartTime: &now, Failed: 1}
	conditions := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
	if result.Exit == 0 {
		job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1}
		conditions = []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
	}
	for _, condition := range conditions {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: condition, Status: corev1.ConditionTrue})
	}
	_, err = plane(t).Client.BatchV1().Jobs(job.Namespace).UpdateStatus(t.Context(), job, metav1.UpdateOptions{})
	must(t, err)
	return result
}

// mountedConfig returns the content of a hook's one volume.
func mountedConfig(t *testing.T, namespace string, pod corev1.PodTemplateSpec) string {
	t.Helper()
	volume := pod.Spec.Volumes[0]
	if volume.DownwardAPI != nil {
		key := strings.TrimPrefix(volume.DownwardAPI.Items[0].FieldRef.FieldPath, "metadata.annotations")
		return pod.Annotations[strings.Trim(key, "[']")]
	}
	configMap, err := plane(t).Client.CoreV1().ConfigMaps(namespace).Get(t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
	must(t, err)
	return configMap.Data["config.yaml"]
}

// versions lists the objects of a release that settings have a say in, each with its resourceVersion.
func versions(t *testing.T, namespace string) string {
	t.Helper()
	out, err := plane(t).Run(t.Context(), tools.Kubectl, nil, "get", "deployments,configmaps,serviceaccounts,roles,clusterroles",
		"--all-namespaces", "--selector=app.kubernetes.io/instance="+namespace,
		`--output=jsonpath={range .items[*]}{.kind}/{.metadata.name}@{.metadata.resourceVersion} {end}`)
	must(t, err)
	return string(out)
}

func TestATypoInTheValues(t *testing.T) {
	withWindow := func(zone string) []string {
		return append([]string{chartDir}, helmFlags([]string{`config.windows=["22:00-06:00 ` + zone + `"]`})...)
	}
	expectRefused := func(verb, namespace string) {
		t.Helper()
		before := versions(t, namespace)
		hooks, err := helmWithHooks(t, verb, namespace, withWindow("Europe/Berln")...)
		if log := string(hooks["check-settings"].Log); err == nil || !strings.Contains(log, `"Europe/Berln" is not an IANA time zone`) {
			t.Fatalf("helm %s gave %v, and the hook's log is %q", verb, err, log)
		}
		if diff := cmp.Diff(before, versions(t, namespace)); diff != "" {
			t.Errorf("helm %s changed the release:\n%s", verb, diff)
		}
	}
	namespace := newNamespace(t)
	expectRefused("install", namespace)

	_, err := helmWithHooks(t, "upgrade", namespace, append(withWindow("Europe/Berlin"), "--install")...)
	must(t, err)
	if installed := versions(t, namespace); !strings.Contains(installed, "Deployment/") {
		t.Fatalf("the corrected install made only %s", installed)
	}
	expectRefused("upgrade", namespace)

	// With the check turned off, a typo does reach the release. It must not block the uninstall.
	_, err = helmWithHooks(t, "upgrade", namespace, append(withWindow("Europe/Berln"), "--set=checkHook.enabled=false")...)
	must(t, err)
	hooks, err := helmWithHooks(t, "uninstall", namespace)
	must(t, errors.Join(err, cluster.Forget(t.Context(), plane(t).Client, metav1.NamespaceSystem)))
	if left := versions(t, namespace); left != "" || !strings.Contains(hooks["cleanup"].Stdout, "Cleanup is done.") {
		t.Errorf("left are %q, after %+v", left, hooks["cleanup"])
	}
}

func TestTheCheckNeedsNothingOfTheRelease(t *testing.T) {
	out := render(t, "checkHook=null")
	pod := out.pod(t, checkJob)
	if spec := pod.Spec; spec.ServiceAccountName != "" || spec.PriorityClassName != "" || *spec.AutomountServiceAccountToken {
		t.Errorf("got %+v", spec)
	}
	if diff := cmp.Diff(out.configFile(t), mountedConfig(t, "", pod)+"\n"); diff != "" {
		t.Errorf("it checks other settings than the release gets:\n%s", diff)
	}
}
