package synthetic

import (
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/e2e/internal/judge"
	"github.com/respread/respread/e2e/internal/kubelet"
)

const envVars = 15

func (a App) template(revision int) corev1.PodTemplateSpec {
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: a.labels(), Annotations: map[string]string{
			"checksum/config": digest(a.setName(revision)), "prometheus.io/scrape": "true", "prometheus.io/port": "9090",
		}},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{
				a.container("app", fmt.Sprintf("images.example.com/shop/%s:1.%d.0", a.Name, revision), 8080),
				a.container("proxy", "images.example.com/platform/proxy:2.7.1", 9090),
			},
			Volumes: []corev1.Volume{
				{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
					LocalObjectReference: corev1.LocalObjectReference{Name: a.Name}, DefaultMode: new(int32(0o644)),
				}}},
				{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{
					SecretName: a.Name + "-tls", DefaultMode: new(int32(0o644)),
				}}},
			},
			TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: a.selector(),
			}},
			SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true), RunAsUser: new(int64(1000))},
			RestartPolicy:   corev1.RestartPolicyAlways, DNSPolicy: corev1.DNSClusterFirst,
			SchedulerName: corev1.DefaultSchedulerName, TerminationGracePeriodSeconds: new(int64(30)),
		},
	}
	if a.Pool != "" {
		template.Spec.NodeSelector = map[string]string{poolLabel: a.Pool}
	} else if a.pinned {
		template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: nodeName(a.Hosts[0])}
	}
	return template
}

func (a App) container(name, image string, port int32) corev1.Container {
	probe := func(path string) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:   corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port), Scheme: corev1.URISchemeHTTP}},
			TimeoutSeconds: 1, PeriodSeconds: 10, SuccessThreshold: 1, FailureThreshold: 3,
		}
	}
	memory := *resource.NewQuantity(int64(128+a.number%8*32)<<20, resource.BinarySI)
	container := corev1.Container{
		Name: name, Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
		Ports: []corev1.ContainerPort{{Name: name, ContainerPort: port, Protocol: corev1.ProtocolTCP}},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{
				corev1.ResourceCPU: *resource.NewMilliQuantity(int64(50+a.number%7*10), resource.DecimalSI), corev1.ResourceMemory: memory,
			},
			Limits: corev1.ResourceList{corev1.ResourceMemory: memory},
		},
		VolumeMounts: []corev1.VolumeMount{
			{Name: "config", MountPath: "/etc/config", ReadOnly: true}, {Name: "tls", MountPath: "/etc/tls", ReadOnly: true},
		},
		LivenessProbe: probe("/healthz"), ReadinessProbe: probe("/readyz"),
		TerminationMessagePath: corev1.TerminationMessagePathDefault, TerminationMessagePolicy: corev1.TerminationMessageReadFile,
		SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true)},
	}
	for i := range envVars {
		container.Env = append(container.Env, corev1.EnvVar{
			Name:  strings.ToUpper(name) + "_SETTING_" + strconv.Itoa(i),
			Value: a.Name + "." + a.Namespace + ".svc/" + strconv.Itoa(i),
		})
	}
	return container
}

// Pod returns a running replica. Each generation is the replacement of the one before.
// The first has the deletion cost that respread would have given it, and later ones have none.
func (a App) Pod(replica, generation int) *corev1.Pod {
	template, set := a.template(latest), a.setName(latest)
	template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = a.hash(latest)
	name := fmt.Sprintf("%s-%d%04x", set, replica, generation)
	pod := &corev1.Pod{ObjectMeta: objectMeta(a.Namespace, name, template.Labels), Spec: template.Spec}
	pod.GenerateName, pod.Generation = set+"-", 1
	pod.Annotations, pod.OwnerReferences = template.Annotations, a.owner("ReplicaSet", set)
	pod.Spec.NodeName = nodeName(a.Hosts[replica])
	admit(pod)
	if generation == 0 {
		// The replicas go round the zones, so their own order is the best to keep them in.
		cost := strconv.Itoa(9900 - 100*replica)
		pod.Annotations[corev1.PodDeletionCost] = cost
		pod.Annotations[judge.CostMark] = cost
	}

	pod = kubelet.Running(pod, true, created.Time)
	status, number := &pod.Status, a.number*replicas+replica
	status.QOSClass = corev1.PodQOSBurstable
	status.HostIP, status.PodIP = nodeIP(a.Hosts[replica]), fmt.Sprintf("100.%d.%d.%d", 64+number>>16, number>>8&255, number&255)
	status.HostIPs, status.PodIPs = []corev1.HostIP{{IP: status.HostIP}}, []corev1.PodIP{{IP: status.PodIP}}
	status.Conditions = append(status.Conditions, corev1.PodCondition{
		Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionTrue, LastTransitionTime: created,
	})
	for i, container := range pod.Spec.Containers {
		report := &status.ContainerStatuses[i]
		repository, _, _ := strings.Cut(container.Image, ":")
		report.ImageID, report.ContainerID = repository+"@sha256:"+digest(container.Image), "containerd://"+digest(name, container.Name)
		for _, mount := range container.VolumeMounts {
			report.VolumeMounts = append(report.VolumeMounts, corev1.VolumeMountStatus{
				Name: mount.Name, MountPath: mount.MountPath, ReadOnly: true, RecursiveReadOnly: new(corev1.RecursiveReadOnlyDisabled),
			})
		}
	}
	return pod
}

// admit adds what the API server's admission does. The token volume has another name in every pod.
func admit(pod *corev1.Pod) {
	spec, token := &pod.Spec, "kube-api-access-"+digest(pod.Name)[:5]
	spec.ServiceAccountName, spec.DeprecatedServiceAccount = "default", "default"
	spec.Priority, spec.PreemptionPolicy, spec.EnableServiceLinks = new(int32(0)), new(corev1.PreemptLowerPriority), new(true)
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
			Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
		})
	}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: token, VolumeSource: corev1.VolumeSource{
		Projected: &corev1.ProjectedVolumeSource{DefaultMode: new(int32(0o644)), Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{ExpirationSeconds: new(int64(3607)), Path: "token"}},
			{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}, Items: []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
			}},
			{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{{
				Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"},
			}}}},
		}},
	}})
	for i := range spec.Containers {
		spec.Containers[i].VolumeMounts = append(spec.Containers[i].VolumeMounts, corev1.VolumeMount{
			Name: token, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount", ReadOnly: true,
		})
	}
}
