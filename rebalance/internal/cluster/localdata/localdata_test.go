package localdata

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// kindIn returns the kind of a spec's first volume, or "".
func kindIn(annotations map[string]string, spec *corev1.PodSpec, role Role) Kind {
	for _, volume := range Find(annotations, spec, role) {
		if volume.Name == spec.Volumes[0].Name {
			return volume.Kind
		}
	}
	return ""
}

func mounting(image, name, path string, source corev1.VolumeSource) *corev1.PodSpec {
	return &corev1.PodSpec{
		Volumes:    []corev1.Volume{{Name: name, VolumeSource: source}},
		Containers: []corev1.Container{{Image: image, VolumeMounts: []corev1.VolumeMount{{Name: name, MountPath: path}}}},
	}
}

func withEmptyDir(image, name, path string) *corev1.PodSpec {
	return mounting(image, name, path, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
}

func TestWhichEmptyDirsAreDataDirectories(t *testing.T) {
	for _, test := range []struct {
		image, name, path string
		want              Kind
	}{
		{"redis:7", "v", "/data", EmptyDir},
		{"example.com:5000/library/redis:7@sha256:0", "cache", "/data/", EmptyDir},
		{"redis:7", "tmp", "/tmp", ""},
		{"registry:2", "v", "/var/lib/registry", EmptyDir},
		{"prom/prometheus:v3", "v", "/prometheus", EmptyDir},
		{"prom/prometheus:v3", "config-out", "/etc/prometheus/config_out", ""},
		{"quay.io/coreos/etcd", "v", "/var/run/etcd", EmptyDir},
		{"shop", "v", "/data", EmptyDir},
		{"shop", "v", `C:\Data`, EmptyDir},
		{"shop", "v", "/srv/shop/uploads", EmptyDir},
		{"shop", "v", "/var/lib/shop", EmptyDir},
		{"shop", "shop-db", "/opt/shop", EmptyDir},
		{"shop", "home", "/home/shop", ""},
		{"shop", "metadata", "/metadata", ""},
		{"shop", "data", "/tmp", ""},
		{"shop", "cache", "/data", ""},
		{"shop", "v", "/data/cache", ""},
		{"shop", "v", "/var/lib/nginx", ""},
		{"docker.io/traefik:v3", "data", "/data", ""},
		{"docker.io/traefik:v3", "data", "/db", EmptyDir},
		{"haproxy", "data", "/usr/local/etc/haproxy", ""},
		{"grafana/loki", "data", "/var/loki", ""},
		{"grafana/loki", "v", "/loki", EmptyDir},
		{"envoyproxy/gateway", "wasm-cache", "/var/lib/eg/wasm", ""},
		{"csi-attacher", "socket-dir", "/var/lib/csi/sockets/pluginproxy/", ""},
		{"auto", "istio-data", "/var/lib/istio/data", ""},
	} {
		if got := kindIn(nil, withEmptyDir(test.image, test.name, test.path), Replica); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestWhatElseDecidesAboutAnEmptyDir(t *testing.T) {
	const (
		anyVolume   = "cluster-autoscaler.kubernetes.io/safe-to-evict"
		someVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	)
	inMemory := func(spec *corev1.PodSpec) { spec.Volumes[0].EmptyDir.Medium = corev1.StorageMediumMemory }
	readOnly := func(spec *corev1.PodSpec) { spec.Containers[0].VolumeMounts[0].ReadOnly = true }
	byInitContainer := func(spec *corev1.PodSpec) { spec.InitContainers, spec.Containers = spec.Containers, nil }
	bySidecar := func(spec *corev1.PodSpec) {
		byInitContainer(spec)
		spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	withClaim := func(spec *corev1.PodSpec) {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "disk", VolumeSource: source})
	}
	for name, test := range map[string]struct {
		path        string
		role        Role
		annotations map[string]string
		edit        func(*corev1.PodSpec)
		want        Kind
	}{
		"in memory":                    {path: "/data", edit: inMemory},
		"read-only":                    {path: "/data", edit: readOnly},
		"an init container's":          {path: "/data", edit: byInitContainer},
		"a sidecar's":                  {path: "/data", edit: bySidecar, want: EmptyDir},
		"a Job's":                      {path: "/data", role: Task},
		"safe to evict":                {path: "/data", annotations: map[string]string{anyVolume: "true"}},
		"not safe to evict":            {path: "/data", annotations: map[string]string{anyVolume: "false"}, want: EmptyDir},
		"named as safe":                {path: "/data", annotations: map[string]string{someVolumes: "other,data"}},
		"another is named as safe":     {path: "/data", annotations: map[string]string{someVolumes: "data-2"}, want: EmptyDir},
		"a claim, and only the name":   {path: "/opt/shop", edit: withClaim},
		"a claim, and the path":        {path: "/data", edit: withClaim, want: EmptyDir},
		"any of a member's":            {path: "/tmp", role: Member, edit: inMemory, want: EmptyDir},
		"a member's, marked safe":      {path: "/tmp", role: Member, annotations: map[string]string{anyVolume: "true"}, want: EmptyDir},
		"a member's, read-only":        {path: "/data", role: Member, edit: readOnly},
		"a member's beside a claim":    {path: "/tmp", role: Member, edit: withClaim},
		"a member's data, and a claim": {path: "/data", role: Member, edit: withClaim, want: EmptyDir},
	} {
		spec := withEmptyDir("shop", "data", test.path)
		if test.edit != nil {
			test.edit(spec)
		}
		if got := kindIn(test.annotations, spec, test.role); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestWhichHostPathsHoldData(t *testing.T) {
	for _, test := range []struct {
		path     string
		declared corev1.HostPathType
		want     Kind
	}{
		{path: "/dev"},
		{path: "/dev/"},
		{path: "/dev/net/tun", declared: corev1.HostPathCharDev},
		{path: "/dev/fuse"},
		{path: "/proc"},
		{path: "/sys/fs/cgroup"},
		{path: "/lib/modules"},
		{path: "/run/xtables.lock"},
		{path: "/etc/localtime"},
		{path: "/dev/ttyUSB0", want: Device},
		{path: "/dev/dri/renderD128", want: Device},
		{path: "/opt/meter", declared: corev1.HostPathCharDev, want: Device},
		{path: "/dev/sdb", want: HostPath},
		{path: "/dev/disk/by-id/one", want: HostPath},
		{path: "/dev/vg0/data", declared: corev1.HostPathBlockDev, want: HostPath},
		{path: "/development", want: HostPath},
		{path: "/dev/../data", want: HostPath},
		{path: "/srv/sys", want: HostPath},
	} {
		source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: test.path, Type: &test.declared}}
		if got := kindIn(nil, mounting("shop", "v", "/v", source), Replica); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
