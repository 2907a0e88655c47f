package cluster

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/eviction/deletioncost"
	"github.com/respread/respread/rebalance/internal/cluster/localdata"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/state"
)

// Shape is what the replicas of one revision share. The fields are those that
// every pass needs; the rest stays encoded until a move is in question.
type Shape struct {
	Owner Owner
	// ReleasedBy is the Deployment that owns the pod with no ReplicaSet in control, as during a surge.
	ReleasedBy Owner
	Marks      *mark.Marks
	Priority   int32
	// HostPorts are the ports that the pod takes on its node.
	HostPorts []corev1.ContainerPort
	// AntiAffinity is the pod's required anti-affinity, which binds other pods too.
	AntiAffinity []Term
	// AffectsScores is true if the pod has affinity terms that count when nodes are scored for other pods.
	AffectsScores bool
	// SelectsOtherNamespaces is true if any of its affinity terms may select pods outside its own namespace.
	SelectsOtherNamespaces bool
	// Gated is true while the pod has respread's scheduling gate.
	Gated bool
	// Skews holds the key and maxSkew of each spread rule, hard or soft.
	Skews []Skew
	// LocalVolumes are those whose data or device does not follow the pod. It is nil for a pod that is no replica.
	LocalVolumes []localdata.Volume
	// Admitted is the pod as it was admitted, without its labels and claims. Of a
	// pod that is no replica, it has only what the fields above need.
	Admitted Encoded
}

// hasRulesForOthers reports whether the pod has a say in where other pods go, beyond the room that it takes.
func (s *Shape) hasRulesForOthers() bool {
	return len(s.HostPorts) > 0 || len(s.AntiAffinity) > 0 || s.AffectsScores
}

// Skew is how uneven a spread rule lets a level be.
type Skew struct {
	Key string
	Max int
}

var shapes interner[Shape]

// shapeOf returns the one Shape of all pods that are like this one. With whole,
// which is for a pod that may be replaced elsewhere, it takes the pod's spec apart.
func shapeOf(pod *corev1.Pod, owner Owner, whole bool) *Shape {
	shared := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{
		Namespace:       pod.Namespace,
		Labels:          keepMarks(pod.Labels),
		Annotations:     keepMarks(pod.Annotations),
		OwnerReferences: mainOwnerReference(pod),
	}}
	var localVolumes []localdata.Volume
	if whole {
		localVolumes = localdata.Find(pod.Annotations, &pod.Spec, owner.roleOfPods())
		shared.Spec = replicaSpec(pod, owner)
	} else {
		shared.Spec = footprint(&pod.Spec)
	}

	// The encoded pod lacks its mounts, so what was learnt from them is a part of the key too.
	key := encode(&shared)
	encodedLength := len(key)
	for _, volume := range localVolumes {
		key = fmt.Appendf(key, "\x00%s %s", volume.Kind, volume.Name)
	}
	return shapes.get(key, func(key string) *Shape {
		shape := newShape(&shared, owner)
		shape.LocalVolumes = localVolumes
		shape.Admitted = Encoded(key[:encodedLength])
		return shape
	})
}

// mainOwnerReference returns a list of the pod's controller, or else of the Deployment that owns it, or nil.
func mainOwnerReference(pod *corev1.Pod) []metav1.OwnerReference {
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		return []metav1.OwnerReference{*ref}
	}
	if i := slices.IndexFunc(pod.OwnerReferences, isDeployment); i >= 0 {
		return pod.OwnerReferences[i : i+1]
	}
	return nil
}

// replicaSpec returns what a pod's replacement would have of its spec.
func replicaSpec(pod *corev1.Pod, owner Owner) corev1.PodSpec {
	spec := pod.Spec
	slim(&spec, tracksNoRevision(pod, owner))
	spec.NodeName, spec.Hostname = "", ""
	// The scheduler has made a claim for an extended resource, and would again.
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil && len(status.RequestMappings) > 0 {
		spec.ResourceClaims = append(spec.ResourceClaims, corev1.PodResourceClaim{Name: status.RequestMappings[0].ResourceName})
	}
	return spec
}

func newShape(pod *corev1.PodTemplateSpec, owner Owner) *Shape {
	spec := &pod.Spec
	shape := &Shape{
		Owner:     owner,
		Marks:     shareMarks(mark.ReadPod(pod)),
		HostPorts: podspec.HostPorts(spec),
		Gated:     slices.Contains(spec.SchedulingGates, corev1.PodSchedulingGate{Name: state.SteerGate}),
		Priority:  ptr.Deref(spec.Priority, 0),
	}
	if refs := pod.OwnerReferences; len(refs) > 0 && isDeployment(refs[0]) {
		shape.ReleasedBy = Owner{Group: Deployments.Group, Kind: Deployments.Name, Name: refs[0].Name, UID: refs[0].UID}
	}
	for _, term := range podspec.AffinityTerms(spec) {
		if term.Anti && term.Weight == 0 {
			shape.AntiAffinity = append(shape.AntiAffinity, NewTerm(pod.Namespace, term.PodAffinityTerm))
		} else {
			shape.AffectsScores = true
		}
		isOther := func(namespace string) bool { return namespace != pod.Namespace }
		if term.NamespaceSelector != nil || slices.ContainsFunc(term.Namespaces, isOther) {
			shape.SelectsOtherNamespaces = true
		}
	}
	for _, rule := range spec.TopologySpreadConstraints {
		shape.Skews = append(shape.Skews, Skew{Key: rule.TopologyKey, Max: int(rule.MaxSkew)})
	}
	return shape
}

func isDeployment(ref metav1.OwnerReference) bool {
	return ref.Kind == Deployments.Name && strings.HasPrefix(ref.APIVersion, Deployments.Group+"/")
}

// keepMarks returns the entries that respread or Pod Security admission reads.
func keepMarks(set map[string]string) map[string]string { return keepIf(set, isMark) }

func isMark(key string) bool { return slices.Contains(mark.Keys, key) || setsSecurityProfile(key) }

// isReadAnnotation reports whether a record reads an annotation of a pod or template.
func isReadAnnotation(key string) bool { return isMark(key) || deletioncost.IsKey(key) }

func keepIf(set map[string]string, wanted func(key string) bool) map[string]string {
	var kept map[string]string
	for key, value := range set {
		if wanted(key) {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}

func setsSecurityProfile(key string) bool {
	return key == corev1.SeccompPodAnnotationKey || strings.HasPrefix(key, corev1.SeccompContainerAnnotationKeyPrefix) ||
		strings.HasPrefix(key, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix)
}

// footprint returns what a pod that stays where it is means for other pods.
func footprint(spec *corev1.PodSpec) corev1.PodSpec {
	kept := corev1.PodSpec{Priority: spec.Priority, SchedulingGates: spec.SchedulingGates, Containers: []corev1.Container{{Ports: podspec.HostPorts(spec)}}}
	if affinity := spec.Affinity; affinity != nil && (affinity.PodAffinity != nil || affinity.PodAntiAffinity != nil) {
		kept.Affinity = &corev1.Affinity{PodAffinity: affinity.PodAffinity, PodAntiAffinity: affinity.PodAntiAffinity}
	}
	return kept
}
