package scheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/clustertest"
)

func mounts(source corev1.VolumeSource, readOnly bool) clustertest.Edit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Volumes = append(t.Spec.Volumes, corev1.Volume{Name: "local", VolumeSource: source})
		t.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "local", ReadOnly: readOnly}}
	}
}

func TestHostData(t *testing.T) {
	for _, test := range []struct {
		path           string
		kind           corev1.HostPathType
		readOnly, data bool
	}{
		{path: "/data", data: true},
		{path: "/data", readOnly: true},
		{path: "/run/agent", kind: corev1.HostPathSocket},
		{path: "/run/agent", kind: corev1.HostPathDirectory, data: true},
		{path: "/var/run/docker.sock"},
		{path: "/var/lib/kubelet/"},
		{path: "/var/lib/kubelet/pods"},
		{path: "/var/lib/kubelet/plugins/driver.longhorn.io"},
		{path: "/var/lib/k0s/kubelet/plugins_registry"},
		{path: "/var/snap/microk8s/common/var/lib/kubelet/device-plugins"},
		{path: `C:\var\lib\kubelet\plugins\disks\`},
		{path: "/var/lib/kubelet/postgres", data: true},
		{path: "/var/lib/kubelet/plugins-data", data: true},
		{path: "/var/lib/kubelet/pods/../../postgres", data: true},
		{path: "/var/lib/my-kubelet", data: true},
	} {
		c := clustertest.New("n1")
		w := c.Deployment("web", "n1", mounts(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: test.path, Type: &test.kind}}, test.readOnly))
		if got := replacementOf(c, w).HostData(); (got != "") != test.data {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestScratchData(t *testing.T) {
	emptyDir := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	writes := mounts(emptyDir, false)
	c := clustertest.New("n1")
	injected := c.StatefulSet("injected", "n1")
	sidecar := corev1.PodTemplateSpec{Spec: injected.Pods[0].Spec}
	writes(&sidecar)
	injected.Pods[0].Spec = sidecar.Spec
	for w, want := range map[*clustertest.Workload]string{
		c.StatefulSet("writes", "n1", writes):                                     "emptyDir volume local",
		c.StatefulSet("reads", "n1", mounts(emptyDir, true)):                      "",
		c.StatefulSet("claims", "n1", withClaim(c, corev1.ReadWriteOnce), writes): "",
		c.Deployment("stateless", "n1", writes):                                   "",
		injected:                                                                  "",
	} {
		if got := replacementOf(c, w).ScratchData(); got != want {
			t.Errorf("%s: got %q, want %q", w.Ref.Name, got, want)
		}
	}
}
