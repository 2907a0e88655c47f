package chart_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
)

// rights returns the writes that the roles grant, and the resources that they let be read.
func rights(t *testing.T, out manifests) (writes, reads []string) {
	t.Helper()
	role := only[rbacv1.Role](t, out, "Role")
	for scope, rules := range map[string][]rbacv1.PolicyRule{
		"":                      withName[rbacv1.ClusterRole](t, out, "ClusterRole", "respread").Rules,
		" in " + role.Namespace: role.Rules,
	} {
		for _, rule := range rules {
			for _, resource := range rule.Resources {
				target := strings.Join(append([]string{resource}, rule.ResourceNames...), " ") + scope
				for _, verb := range rule.Verbs {
					if slices.Contains([]string{"get", "list", "watch"}, verb) {
						reads = append(reads, target)
					} else {
						writes = append(writes, fmt.Sprint(verb, " ", target))
					}
				}
			}
		}
	}
	return slices.Sorted(slices.Values(writes)), slices.Compact(slices.Sorted(slices.Values(reads)))
}

func TestWriteRightsFollowTheSettings(t *testing.T) {
	always := func(namespace string, more ...string) []string {
		return slices.Sorted(slices.Values(append(more, "create events", "create pods/eviction",
			"create configmaps in "+namespace, "update configmaps respread in "+namespace,
			"create leases in "+namespace, "update leases respread in "+namespace)))
	}
	for setting, want := range map[string][]string{
		inMode(deployment):            always("kube-system", "patch nodes", "patch pods"),
		inMode(cronJob):               always("kube-system", "patch nodes", "patch pods"),
		`config.steer=false`:          always("kube-system", "patch pods"),
		`config.lock-namespace="ops"`: always("ops", "patch nodes", "patch pods"),
		`config.steer-with="gate"`: always("kube-system", "patch pods", "patch pods/status",
			"create gates respread", "patch gates respread", "delete gates respread", "surge gates respread"),
		`config.strategy="evict"`: always("kube-system", "patch nodes", "patch pods", "order-scale-down gates respread"),
		`config.dry-run=true`:     nil,
	} {
		got, _ := rights(t, render(t, setting, withPolicyAPI))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", setting, diff)
		}
	}
}

func TestPodsMayBePatchedByDefaultOnlyUnderAPolicy(t *testing.T) {
	const before130, since130 = "--kube-version=1.29.4", "--kube-version=1.30.0"
	for _, test := range []struct {
		settings []string
		want     bool
	}{
		{[]string{since130}, true},
		{[]string{since130, "admissionPolicy.enabled=false"}, false},
		{[]string{since130, `config.strategy="evict"`}, true},
		{[]string{since130, `config.strategy="evict"`, "admissionPolicy.enabled=false"}, false},
		{[]string{since130, `config.strategy="evict"`, "config.order-scale-down=false"}, false},
		{[]string{since130, `config.strategy="evict"`, "config.order-scale-down=false", "rbac.allowSurge=true"}, true},
		{[]string{before130}, false},
		{[]string{before130, "rbac.allowSurge=true"}, true},
		{[]string{before130, `config.strategy="surge"`}, true},
	} {
		writes, _ := rights(t, render(t, test.settings...))
		if got := slices.Contains(writes, "patch pods"); got != test.want {
			t.Errorf("%v: may patch pods: %t, want %t", test.settings, got, test.want)
		}
	}
}

func TestEveryReadIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/permissions.md")
	must(t, err)
	_, reads := rights(t, render(t))
	for _, read := range reads {
		if resource := strings.Fields(read)[0]; !strings.Contains(string(page), "`"+resource+"`") {
			t.Errorf("docs/reference/permissions.md does not say why %s are read", resource)
		}
	}
}

func TestTheViewerRoleOnlyReadsAndIsBoundToNobody(t *testing.T) {
	out := render(t)
	viewer := withName[rbacv1.ClusterRole](t, out, "ClusterRole", "respread-viewer")
	for _, rule := range viewer.Rules {
		writes := slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" })
		anyConfigMap := slices.Contains(rule.Resources, "configmaps") && len(rule.ResourceNames) == 0
		if writes || anyConfigMap || slices.Contains(rule.Resources, "secrets") {
			t.Errorf("it allows %+v", rule)
		}
	}
	if count := strings.Count(string(out), viewer.Name); count != 1 {
		t.Errorf("it is named %d times, so something binds it", count)
	}
}
