package cluster

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/eviction/deletioncost"
	"github.com/respread/respread/rebalance/internal/cluster/protomask"
)

// The masks say which fields of an object are decoded from protobuf. The numbers are those in the
// generated.proto files of k8s.io/api. Of every object, 1 is the metadata, 2 the spec and 3 the status.
// TestSkippedFieldsChangeNoRecord fails if a record reads a field that is skipped here.

type fields = protomask.Fields

var (
	keep, skip   = protomask.Keep, protomask.Skip
	except, only = protomask.Except, protomask.Only
)

// masks has the kinds that need less than defaultMask keeps. Those for pods and ReplicaSets are below.
var masks = map[*Kind]*protomask.Mask{
	Nodes:        except(fields{1: metaMask, 3: nodeStatusMask}),
	Deployments:  except(fields{1: metaMask, 2: controllerSpecMask}),
	StatefulSets: except(fields{1: metaMask, 2: controllerSpecMask}),
}

var defaultMask = except(fields{1: metaMask})

var metaMask = except(fields{
	2:  skip, // generateName
	14: skip, // finalizers
	17: skip, // managedFields
})

var nodeStatusMask = only(fields{
	2: keep, // allocatable
	4: except(fields{ // conditions
		3: skip, // lastHeartbeatTime
		5: skip, // reason
		6: skip, // message
	}),
	12: keep, // runtimeHandlers
	13: keep, // features
	14: keep, // declaredFeatures
})

var controllerSpecMask = except(fields{
	3: except(fields{ // template
		1: except(fields{12: annotationMask}),
		2: except(fields{
			1:  volumeMask,
			2:  templateContainerMask,
			20: templateContainerMask, // initContainers
		}),
	}),
})

// ownedReplicaSetMask is for a ReplicaSet whose owner has the template and the selector.
var ownedReplicaSetMask = except(fields{
	1: except(fields{
		2:  skip, // generateName
		11: skip, // labels
		17: skip, // managedFields
	}),
	2: except(fields{
		2: skip, // selector
		3: skip, // template
	}),
})

// podOwnMask keeps what differs between replicas, which Pod.withOwnPart reads.
var podOwnMask = only(fields{
	1: only(fields{
		1:  keep, // name
		5:  keep, // uid
		6:  keep, // resourceVersion
		8:  keep, // creationTimestamp
		9:  keep, // deletionTimestamp
		12: deletionCostMask,
	}),
	2: only(fields{
		10: keep, // nodeName
	}),
	3: only(fields{
		1: keep, // phase
		2: readyConditionMask,
		7: keep, // startTime
	}),
})

var readyConditionMask = except(fields{
	3: skip, // lastProbeTime
	5: skip, // reason
	6: skip, // message
}).Where(isConditionOfType(corev1.PodReady))

var resizeConditionMask = only(fields{
	1: keep, // type
	2: keep, // status
	5: keep, // reason
}).Where(isConditionOfType(corev1.PodResizePending))

func isConditionOfType(wanted corev1.PodConditionType) func(condition []byte) bool {
	const conditionType = 1
	return func(condition []byte) bool {
		return string(protomask.ValueOf(condition, conditionType)) == string(wanted)
	}
}

// podCommonMask keeps what replicas have in common, so that it is decoded once for them all.
var podCommonMask = except(fields{
	1: only(fields{
		3:  keep, // namespace
		11: keep, // labels
		12: annotationMask,
		13: keep, // ownerReferences
	}),
	2: except(fields{
		1:  volumeMask,
		2:  podContainerMask,
		10: skip,             // nodeName
		16: skip,             // hostname
		20: podContainerMask, // initContainers
		34: skip,             // ephemeralContainers
	}),
	3: except(fields{
		1:  skip, // phase
		2:  resizeConditionMask,
		5:  skip, // hostIP
		6:  skip, // podIP
		7:  skip, // startTime
		8:  containerStatusMask,
		10: containerStatusMask, // initContainerStatuses
		12: skip,                // podIPs
		13: skip,                // ephemeralContainerStatuses
		16: skip,                // hostIPs
		17: skip,                // observedGeneration
	}),
})

var containerStatusMask = only(fields{
	1:  keep,                                   // name
	2:  only(fields{1: only(fields{1: keep})}), // state.waiting.reason
	3:  only(fields{3: only(fields{1: keep})}), // lastState.terminated.exitCode
	10: keep,                                   // allocatedResources
	11: keep,                                   // resources
})

// These two call their tests directly. Through a function value, each key of each pod would be allocated.
var (
	annotationMask   = except(nil).Where(func(entry []byte) bool { return isMark(string(keyOfEntry(entry))) })
	deletionCostMask = except(nil).Where(func(entry []byte) bool { return deletioncost.IsKey(string(keyOfEntry(entry))) })
)

func keyOfEntry(entry []byte) []byte {
	const key = 1
	return protomask.ValueOf(entry, key)
}

// volumeMask skips projected volumes. The token's is one, and has another name in each pod.
var volumeMask = except(nil).Where(func(volume []byte) bool {
	const volumeSource, projected = 2, 26
	return !protomask.HasOnly(protomask.ValueOf(volume, volumeSource), projected)
})

// The fields of a volume mount.
const (
	mountReadOnly          = 2
	mountRecursiveReadOnly = 7
	mountBindOptions       = 8
)

// mountOptionsMask keeps the options that not every node supports, and so nothing of a usual mount.
var mountOptionsMask = only(fields{mountRecursiveReadOnly: keep, mountBindOptions: keep})

// podMountMask also keeps the mounts that can be written to, since they tell where a pod's
// data is. The token's mount, which has another name in each pod, is read-only.
var podMountMask = except(nil).Where(func(mount []byte) bool {
	return !protomask.IsTrue(mount, mountReadOnly) ||
		protomask.ValueOf(mount, mountRecursiveReadOnly) != nil ||
		protomask.ValueOf(mount, mountBindOptions) != nil
})

var (
	podContainerMask      = containerMask(skip, podMountMask)
	templateContainerMask = containerMask(skip, mountOptionsMask)
)

// encodedMask is for a template that is kept as Encoded. What becomes of its variables and mounts is for slim to say.
var encodedMask = except(fields{
	2: except(fields{
		2:  containerMask(keep, keep),
		20: containerMask(keep, keep), // initContainers
	}),
})

func containerMask(env, mounts *protomask.Mask) *protomask.Mask {
	// Only a host is kept, which Pod Security forbids. Nothing is left of a usual probe or hook.
	handler := only(fields{
		2: only(fields{3: keep}), // httpGet.host
		3: only(fields{2: keep}), // tcpSocket.host
	})
	probe := only(fields{1: handler})
	return except(fields{
		7:  env,
		9:  mounts,
		10: probe,                                // livenessProbe
		11: probe,                                // readinessProbe
		12: only(fields{1: handler, 2: handler}), // lifecycle
		13: skip,                                 // terminationMessagePath
		14: skip,                                 // imagePullPolicy
		19: env,                                  // envFrom
		20: skip,                                 // terminationMessagePolicy
		22: probe,                                // startupProbe
		23: skip,                                 // resizePolicy
	})
}
