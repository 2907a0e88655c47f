package cluster

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster/protomask"
)

// Short names keep the tables below readable.
type fields = protomask.Fields

var (
	keep, skip   = protomask.Keep, protomask.Skip
	except, only = protomask.Except, protomask.Only
)

// Of every object, field 1 is the metadata, 2 the spec and 3 the status.
var (
	metaMask    = except(fields{2: skip /* generateName */, 14: skip /* finalizers */, 17: skip /* managedFields */})
	defaultMask = except(fields{1: metaMask})

	// These three leave nothing of a usual probe, hook or mount. Pod Security forbids a host.
	handlerMask = only(fields{2: only(fields{3: keep /* httpGet.host */}), 3: only(fields{2: keep /* tcpSocket.host */})})
	probeMask   = only(fields{1: handlerMask})
	mountMask   = only(fields{7: keep /* recursiveReadOnly */, 8: keep /* bindMountOptions */})

	containerMask = containerWith(skip, mountMask)
	// keptMask is for a template that is kept. What becomes of its variables and mounts is for slim to say.
	keptMask = except(fields{2: except(fields{2: containerWith(keep, keep), 20: containerWith(keep, keep)})})

	containerStatusMask = only(fields{
		1: keep /* name */, 10: keep /* allocatedResources */, 11: keep, /* resources */
		2: only(fields{1: only(fields{1: keep /* state.waiting.reason */})}),
		3: only(fields{3: only(fields{3: keep /* lastState.terminated.reason */})}),
	})
	// The token's volume is a projected one, with another name in each pod.
	volumeMask = except(nil).Where(func(volume []byte) bool {
		source := protomask.ValueOf(volume, 2)
		number, _, end := protomask.FirstField(source)
		return number != 26 /* projected */ || end != len(source)
	})
	annotationMask    = except(nil).Where(func(entry []byte) bool { return matters(string(protomask.ValueOf(entry, 1))) })
	templatedSpecMask = except(fields{3: except(fields{
		1: except(fields{12: annotationMask}),
		2: except(fields{1: volumeMask, 2: containerMask, 20: containerMask}),
	})})

	// A pod is decoded in two parts: what Pod.of reads, and the rest, which replicas have in common.
	ownMask = only(fields{
		1: only(fields{1: keep /* name */, 5: keep /* uid */, 6: keep /* resourceVersion */, 8: keep, 9: keep /* creation and deletion */}),
		2: only(fields{10: keep /* nodeName */}),
		3: only(fields{
			1: keep /* phase */, 7: keep /* startTime */, 11: keep, /* nominatedNodeName */
			2: except(fields{3: skip /* lastProbeTime */, 5: skip, 6: skip /* texts */}).Where(func(condition []byte) bool {
				return string(protomask.ValueOf(condition, 1)) == string(corev1.PodReady)
			}),
		}),
	})
	commonMask = except(fields{
		1: only(fields{3: keep /* namespace */, 11: keep /* labels */, 12: annotationMask, 13: keep /* ownerReferences */}),
		2: except(fields{1: volumeMask, 2: containerMask, 20: containerMask, 10: skip /* nodeName */, 16: skip /* hostname */, 34: skip /* ephemeralContainers */}),
		3: except(fields{
			1: skip, 7: skip, 11: skip /* its own */, 5: skip, 6: skip, 12: skip, 16: skip /* addresses */, 17: skip, /* observedGeneration */
			2: only(fields{1: keep /* type */, 2: keep /* status */, 5: keep /* reason */}), 8: containerStatusMask, 10: containerStatusMask, 13: skip, /* ephemeral containers */
		}),
	})

	masks = map[*Kind]*protomask.Mask{
		Nodes: except(fields{1: metaMask, 3: only(fields{
			2: keep /* allocatable */, 4: except(fields{3: skip /* heartbeat */, 5: skip, 6: skip /* texts */}), 12: keep /* runtimeHandlers */, 13: keep /* features */, 14: keep, /* declaredFeatures */
		})}),
		Deployments:  except(fields{1: metaMask, 2: templatedSpecMask}),
		StatefulSets: except(fields{1: metaMask, 2: templatedSpecMask}),
		ReplicaSets: except(fields{
			1: except(fields{2: skip /* generateName */, 11: skip /* labels */, 17: skip /* managedFields */}),
			2: except(fields{2: skip /* selector */, 3: skip /* template */}),
		}),
	}
)

func containerWith(env, mounts *protomask.Mask) *protomask.Mask {
	return except(fields{
		7: env, 19: env /* envFrom */, 9: mounts, 10: probeMask, 11: probeMask, 22: probeMask,
		12: only(fields{1: handlerMask, 2: handlerMask}) /* lifecycle */, 13: skip, 20: skip /* termination message */, 14: skip /* imagePullPolicy */, 23: skip, /* resizePolicy */
	})
}

// Decoder decodes protobuf objects just far enough for the Put of one Store. Its zero value is ready.
type Decoder struct {
	scratch []byte
	// A list is sorted by name, so most of a pod is as in the pod before.
	last          sibling
	encodedCommon []byte
}

// sibling is a pod that has only its own part, its namespace and its owners.
type sibling struct {
	corev1.Pod
	// common is the rest, or nil if the masks leave too little of such a pod. Put takes it apart to make record.
	common *corev1.Pod
	record *Pod
}

// Decode returns an object that keeps no reference to data. Put it before the next call.
func (d *Decoder) Decode(kind *Kind, data []byte) (object Object, err error) {
	if kind == Pods {
		object, err = d.decodeSibling(data)
	} else if object, err = d.decode(kind.New(), cmp.Or(masks[kind], defaultMask), data); err == nil && needsMore(object) {
		object = nil
	}
	if object == nil && err == nil {
		object, err = d.decode(kind.New(), defaultMask, data)
	}
	if err != nil {
		return nil, fmt.Errorf("decode a %s: %w", kind.Name, err)
	}
	return object, nil
}

// needsMore finds the few objects whose records need what the masks skip.
func needsMore(object Object) bool {
	mountsMatter := func(spec *corev1.PodSpec) bool {
		return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil })
	}
	switch object := object.(type) {
	case *corev1.Pod:
		owner := ownerOf(object)
		// The claim for an ephemeral volume is named after the pod.
		return slices.ContainsFunc(object.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }) ||
			tracksNoRevision(object, owner) || (owner.hasReplicas() || owner.Kind == jobKind) && mountsMatter(&object.Spec) || scratchMatters(&object.Spec, owner)
	case *appsv1.ReplicaSet:
		return !ownerOf(object).usesReplicaSets()
	case *appsv1.Deployment:
		return mountsMatter(&object.Spec.Template.Spec)
	case *appsv1.StatefulSet:
		return mountsMatter(&object.Spec.Template.Spec)
	}
	return false
}

func (d *Decoder) decode(object Object, m *protomask.Mask, data []byte) (_ Object, err error) {
	if d.scratch, err = m.Apply(d.scratch[:0], data); err != nil {
		return nil, err
	}
	return object, object.Unmarshal(d.scratch)
}

// decodeSibling returns nil for a pod that needs more.
func (d *Decoder) decodeSibling(data []byte) (_ Object, err error) {
	if d.scratch, err = commonMask.Apply(d.scratch[:0], data); err != nil {
		return nil, err
	}
	if !bytes.Equal(d.scratch, d.encodedCommon) {
		common := &corev1.Pod{}
		if err := common.Unmarshal(d.scratch); err != nil {
			return nil, err
		}
		if needsMore(common) {
			common = nil
		}
		d.last, d.encodedCommon = sibling{common: common}, append(d.encodedCommon[:0], d.scratch...)
	}
	common := d.last.common
	if common == nil {
		return nil, nil
	}
	d.last.Pod = corev1.Pod{}
	d.last.Namespace, d.last.OwnerReferences = common.Namespace, common.OwnerReferences
	return d.decode(&d.last, ownMask, data)
}
