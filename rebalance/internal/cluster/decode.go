package cluster

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/internal/cluster/protomask"
)

// mostRecentParts is a few times the number of pods that may be starting or stopping at once.
const mostRecentParts = 1024

// Decoder decodes protobuf objects just far enough for the Put of one Store. Its zero value is ready.
type Decoder struct {
	// masked is reused for what a mask keeps of each object.
	masked []byte
	// A list is sorted by name, so most of a pod is as in the pod before.
	// lastCommon is that part, still encoded.
	last       splitPod
	lastCommon []byte
	// A watch brings one pod several times within seconds, with other pods in between. So earlier parts are kept too, by their hashes.
	recent map[[sha256.Size]byte]*commonPart
	// nodeNames has one copy of each, for all the pods of that node.
	nodeNames map[string]string
	// set is used again for each ReplicaSet, since most of them leave no record.
	set appsv1.ReplicaSet
}

// splitPod is a pod in two parts: its own, and the one that it has in common with others.
type splitPod struct {
	// Pod has only its own part, its namespace and its owners.
	corev1.Pod
	// common is nil if the masks leave too little of such a pod.
	common *commonPart
}

// commonPart is what podCommonMask keeps of a pod.
type commonPart struct {
	namespace string
	owners    []metav1.OwnerReference
	// The first Put turns decoded into record.
	decoded *corev1.Pod
	record  *Pod
}

// Decode returns an object that keeps no reference to data. Put it before the next call.
func (d *Decoder) Decode(kind *Kind, data []byte) (Object, error) {
	object, err := d.decodePart(kind, data)
	if err == nil && object == nil {
		object = kind.New()
		err = d.unmarshal(object, defaultMask, data)
	}
	if err != nil {
		return nil, fmt.Errorf("decode a %s: %w", kind.Name, err)
	}
	return object, nil
}

// decodePart returns nil for an object whose kind has no mask of its own, or whose record needs what that skips.
func (d *Decoder) decodePart(kind *Kind, data []byte) (Object, error) {
	switch {
	case kind == Pods:
		return d.decodeSplitPod(data)
	case kind == ReplicaSets:
		return d.decodeOwnedSet(data)
	case masks[kind] != nil:
		object := kind.New()
		return object, d.unmarshal(object, masks[kind], data)
	default:
		return nil, nil
	}
}

func (d *Decoder) decodeOwnedSet(data []byte) (Object, error) {
	clear(d.set.Annotations)
	d.set = appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Annotations: d.set.Annotations}}
	if err := d.unmarshal(&d.set, ownedReplicaSetMask, data); err != nil {
		return nil, err
	}
	if !ownerOf(&d.set).usesReplicaSets() {
		return nil, nil
	}
	return &d.set, nil
}

func (d *Decoder) decodeSplitPod(data []byte) (Object, error) {
	if err := d.mask(podCommonMask, data); err != nil {
		return nil, err
	}
	if !bytes.Equal(d.masked, d.lastCommon) {
		common, err := d.commonPartOf(d.masked)
		if err != nil {
			return nil, err
		}
		d.last.common = common
		d.lastCommon = append(d.lastCommon[:0], d.masked...)
	}
	common := d.last.common
	if common == nil {
		return nil, nil
	}
	pod := &d.last.Pod
	// No record refers to the annotations or the conditions, so their room is used again.
	clear(pod.Annotations)
	*pod = corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: common.namespace, OwnerReferences: common.owners, Annotations: pod.Annotations},
		Status:     corev1.PodStatus{Conditions: pod.Status.Conditions[:0]},
	}
	if err := d.unmarshal(pod, podOwnMask, data); err != nil {
		return nil, err
	}
	pod.Spec.NodeName = d.sharedNodeName(pod.Spec.NodeName)
	return &d.last, nil
}

func (d *Decoder) sharedNodeName(name string) string {
	if shared, known := d.nodeNames[name]; known {
		return shared
	}
	if d.nodeNames == nil {
		d.nodeNames = map[string]string{}
	}
	d.nodeNames[name] = name
	return name
}

// commonPartOf returns nil for a pod that must be decoded whole.
func (d *Decoder) commonPartOf(masked []byte) (*commonPart, error) {
	hash := sha256.Sum256(masked)
	if common, known := d.recent[hash]; known {
		return common, nil
	}
	pod := &corev1.Pod{}
	if err := pod.Unmarshal(masked); err != nil {
		return nil, err
	}
	if mustBeDecodedWhole(pod) {
		return nil, nil
	}
	if d.recent == nil || len(d.recent) == mostRecentParts {
		d.recent = map[[sha256.Size]byte]*commonPart{}
	}
	d.recent[hash] = &commonPart{namespace: pod.Namespace, owners: pod.OwnerReferences, decoded: pod}
	return d.recent[hash], nil
}

// mustBeDecodedWhole finds the few pods whose records need what the masks skip.
func mustBeDecodedWhole(pod *corev1.Pod) bool {
	// The claim for an ephemeral volume is named after the pod.
	hasEphemeralVolume := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })
	return hasEphemeralVolume || tracksNoRevision(pod, ownerOf(pod))
}

func (d *Decoder) unmarshal(object Object, mask *protomask.Mask, data []byte) error {
	if err := d.mask(mask, data); err != nil {
		return err
	}
	return object.Unmarshal(d.masked)
}

func (d *Decoder) mask(mask *protomask.Mask, data []byte) (err error) {
	d.masked, err = mask.Apply(d.masked[:0], data)
	return err
}
