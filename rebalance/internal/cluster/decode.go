package cluster

import (
	"bytes"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster/protomask"
)

// Decoder decodes protobuf objects just far enough for the Put of one Store. Its zero value is ready.
type Decoder struct {
	// masked is reused for what a mask keeps of each object.
	masked []byte
	// A list is sorted by name, so most of a pod is as in the pod before.
	// lastCommon is that part, still encoded.
	last       splitPod
	lastCommon []byte
}

// splitPod is a pod in two parts: its own, and the one that it has in common with the pod before.
type splitPod struct {
	// Pod has only its own part, its namespace and its owners.
	corev1.Pod
	// common is the rest, or nil if the masks leave too little of such a pod.
	common *corev1.Pod
	// commonRecord is made from common by the first Put.
	commonRecord *Pod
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
	if kind == Pods {
		return d.decodeSplitPod(data)
	}
	mask := masks[kind]
	if mask == nil {
		return nil, nil
	}
	object := kind.New()
	if err := d.unmarshal(object, mask, data); err != nil {
		return nil, err
	}
	if kind == ReplicaSets && !ownerOf(object).usesReplicaSets() {
		return nil, nil
	}
	return object, nil
}

func (d *Decoder) decodeSplitPod(data []byte) (Object, error) {
	if err := d.mask(podCommonMask, data); err != nil {
		return nil, err
	}
	if !bytes.Equal(d.masked, d.lastCommon) {
		common := &corev1.Pod{}
		if err := common.Unmarshal(d.masked); err != nil {
			return nil, err
		}
		if mustBeDecodedWhole(common) {
			common = nil
		}
		d.last = splitPod{common: common}
		d.lastCommon = append(d.lastCommon[:0], d.masked...)
	}
	common := d.last.common
	if common == nil {
		return nil, nil
	}
	d.last.Pod = corev1.Pod{}
	d.last.Namespace = common.Namespace
	d.last.OwnerReferences = common.OwnerReferences
	return &d.last, d.unmarshal(&d.last, podOwnMask, data)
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
