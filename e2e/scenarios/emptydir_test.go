package scenarios_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/scenario"
)

// runsWithEmptyDir runs an image with an emptyDir volume named files at a path.
func runsWithEmptyDir(image, path string) cluster.PodOption {
	return cluster.Spec(func(spec *corev1.PodSpec) {
		source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "files", VolumeSource: source})
		container := &spec.Containers[0]
		container.Image = image
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "files", MountPath: path})
	})
}

func TestEmptyDirsOfDeployments(t *testing.T) {
	redis := runsWithEmptyDir("redis:7", "/data")
	disposable := cluster.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes", "files")

	run(t, scenario.Scenario{
		Name: "data-in-an-empty-dir",
		Workloads: cases{
			holds(twoOnN1("redis", redis), "empty-dir", "emptyDir volume files.*"+movable),
			moves(twoOnN1("consenting", redis, consent), "n1", "n1 n[23]"),
			moves(twoOnN1("disposable", redis, disposable), "n1", "n1 n[23]"),
		},
	}, scenario.Scenario{
		Name: "scratch-in-an-empty-dir",
		Workloads: cases{
			moves(twoOnN1("web", runsWithEmptyDir("web:1", "/tmp")), "n1", "n1 n[23]"),
			moves(twoOnN1("traefik", runsWithEmptyDir("traefik:v3", "/data")), "n1", "n1 n[23]"),
		},
	})
}
