package scheduling

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/reason"
)

func traps(r *Replacement) []reason.Code {
	rules := make([]reason.Code, len(r.cluster.Hosts))
	if r.MayFailToStart() {
		for i, host := range r.cluster.Hosts {
			rules[i] = r.StartFailure(host).Rule
		}
	}
	return rules
}

func TestAnInlineVolumeNeedsItsDriver(t *testing.T) {
	c := clustertest.New("n1 n2 n3 n4")
	for node, driver := range map[string]string{"n1": "secrets", "n2": "secrets", "n3": "disks"} {
		c.Add(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: driver}}}})
	}
	w := c.Deployment("web", "n1", mounts(corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: "secrets"}}, true))
	if diff := cmp.Diff([]reason.Code{"", "", reason.VolumeDriver, reason.VolumeDriver}, traps(replacementOf(c, w))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRuntimeTraps(t *testing.T) {
	c := clustertest.New("n1 n2 n3 n4")
	all := &corev1.NodeRuntimeHandlerFeatures{UserNamespaces: new(true), RecursiveReadOnlyMounts: new(true)}
	c.Nodes["n1"].Status.RuntimeHandlers = []corev1.NodeRuntimeHandler{{Name: "runsc", Features: all}, {Features: all}}
	c.Nodes["n1"].Status.Features = &corev1.NodeFeatures{SupplementalGroupsPolicy: new(true)}
	c.Nodes["n2"].Status.RuntimeHandlers = []corev1.NodeRuntimeHandler{{Name: "runsc"}, {Features: all}}
	c.Nodes["n3"].Status.RuntimeHandlers = []corev1.NodeRuntimeHandler{{Features: &corev1.NodeRuntimeHandlerFeatures{UserNamespaces: new(false)}}}
	// n4 reports nothing.
	c.Add(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "sandbox"}, Handler: "runsc"})
	sandboxed := func(t *corev1.PodTemplateSpec) { t.Spec.RuntimeClassName = new("sandbox") }
	ownUsers := func(t *corev1.PodTemplateSpec) { t.Spec.HostUsers = new(false) }
	recursive := func(mode corev1.RecursiveReadOnlyMode) clustertest.Edit {
		return func(t *corev1.PodTemplateSpec) {
			t.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "config", RecursiveReadOnly: &mode}}
		}
	}
	strictGroups := func(t *corev1.PodTemplateSpec) {
		t.Spec.SecurityContext = &corev1.PodSecurityContext{SupplementalGroupsPolicy: new(corev1.SupplementalGroupsPolicyStrict)}
	}
	const lacks = reason.RuntimeHandler
	for w, want := range map[*clustertest.Workload][]reason.Code{
		c.Deployment("plain", "n1"):                                                                {"", "", "", ""},
		c.Deployment("sandboxed", "n1", sandboxed):                                                 {"", "", lacks, lacks},
		c.Deployment("on-an-old-runtime", "n4", sandboxed):                                         {"", "", lacks, ""},
		c.Deployment("own-users", "n1", ownUsers):                                                  {"", "", lacks, lacks},
		c.Deployment("own-users-sandboxed", "n1", sandboxed, ownUsers):                             {"", lacks, lacks, lacks},
		c.Deployment("recursive", "n1", recursive(corev1.RecursiveReadOnlyEnabled)):                {"", "", lacks, lacks},
		c.Deployment("recursive-if-possible", "n1", recursive(corev1.RecursiveReadOnlyIfPossible)): {"", "", "", ""},
		c.Deployment("strict-groups", "n1", strictGroups):                                          {"", lacks, lacks, lacks},
	} {
		if diff := cmp.Diff(want, traps(replacementOf(c, w))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", w.Ref.Name, diff)
		}
	}
}

func TestDeclaredFeatures(t *testing.T) {
	const feature, lacks = "RestartAllContainersOnContainerExits", reason.NodeFeature
	for name, test := range map[string]struct {
		server   string
		action   corev1.ContainerRestartRuleAction
		declared []string
		want     []reason.Code
	}{
		"one node has it":          {"v1.36.0", corev1.ContainerRestartRuleActionRestartAllContainers, []string{"Future", feature}, []reason.Code{"", lacks}},
		"the pod needs none":       {"v1.36.0", corev1.ContainerRestartRuleActionRestart, []string{feature}, []reason.Code{"", ""}},
		"the kubelets are older":   {"v1.36.0", corev1.ContainerRestartRuleActionRestartAllContainers, nil, []reason.Code{lacks, lacks}},
		"the filter is off":        {"v1.35.2", corev1.ContainerRestartRuleActionRestartAllContainers, nil, []reason.Code{"", ""}},
		"the filter was turned on": {"v1.35.2", corev1.ContainerRestartRuleActionRestartAllContainers, []string{feature}, []reason.Code{"", lacks}},
		"the version is not known": {"", corev1.ContainerRestartRuleActionRestartAllContainers, nil, []reason.Code{lacks, lacks}},
	} {
		c := clustertest.New("n1 n2")
		c.Nodes["n1"].Status.DeclaredFeatures = test.declared
		w := c.Deployment("web", "n1", func(t *corev1.PodTemplateSpec) {
			t.Spec.Containers[0].RestartPolicyRules = []corev1.ContainerRestartRule{{Action: test.action}}
		})
		if diff := cmp.Diff(test.want, rejections(replacementAt(version.Info{GitVersion: test.server}, c, w), Gone)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
