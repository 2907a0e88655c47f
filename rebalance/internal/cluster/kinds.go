package cluster

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/respread/respread/eviction/owner"
)

// Object is a typed API object.
type Object = owner.Object

// Kind is a kind of API object that the snapshot is made from.
type Kind struct {
	schema.GroupVersionResource
	// Name is the kind as manifests spell it.
	Name string
	// Adapter is nil for a kind that is no controller.
	Adapter *owner.Kind
	// New returns an empty object of the kind.
	New      func() Object
	newTable func() table
}

// The kinds, each with the function that shrinks an object to its record.
var (
	Nodes                  = kind(corev1.SchemeGroupVersion, "Node", "nodes", newNode)
	Pods                   = podKind
	Namespaces             = kind(corev1.SchemeGroupVersion, "Namespace", "namespaces", newNamespace)
	Deployments            = controllerKind(owner.Deployment)
	ReplicaSets            = controllerKind(owner.ReplicaSet)
	StatefulSets           = controllerKind(owner.StatefulSet)
	ReplicationControllers = controllerKind(owner.ReplicationController)
	Budgets                = kind(policyv1.SchemeGroupVersion, "PodDisruptionBudget", "poddisruptionbudgets", newBudget)
	Leases                 = kind(coordinationv1.SchemeGroupVersion, "Lease", "leases", newLease)
	Services               = kind(corev1.SchemeGroupVersion, "Service", "services", newService)
	Claims                 = kind(corev1.SchemeGroupVersion, "PersistentVolumeClaim", "persistentvolumeclaims", newClaim)
	Volumes                = kind(corev1.SchemeGroupVersion, "PersistentVolume", "persistentvolumes", newVolume)
	CSINodes               = kind(storagev1.SchemeGroupVersion, "CSINode", "csinodes", newCSINode)
	Attachments            = kind(storagev1.SchemeGroupVersion, "VolumeAttachment", "volumeattachments", newAttachment)
	Quotas                 = kind(corev1.SchemeGroupVersion, "ResourceQuota", "resourcequotas", newQuota)
	LimitRanges            = kind(corev1.SchemeGroupVersion, "LimitRange", "limitranges", newLimitRange)
	ServiceAccounts        = kind(corev1.SchemeGroupVersion, "ServiceAccount", "serviceaccounts", exists[*corev1.ServiceAccount])
	PriorityClasses        = kind(schedulingv1.SchemeGroupVersion, "PriorityClass", "priorityclasses", exists[*schedulingv1.PriorityClass])
	RuntimeClasses         = kind(nodev1.SchemeGroupVersion, "RuntimeClass", "runtimeclasses", newRuntimeClass)
	MutatingWebhooks       = kind(admissionv1.SchemeGroupVersion, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", newMutatingWebhooks)
	ValidatingWebhooks     = kind(admissionv1.SchemeGroupVersion, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", newValidatingWebhooks)
)

// Kinds lists the kinds that every cluster has.
var Kinds = []*Kind{
	Nodes, Pods, Namespaces, Deployments, ReplicaSets, StatefulSets, ReplicationControllers, Budgets,
	Leases, Services, Claims, Volumes, CSINodes, Attachments, Quotas, LimitRanges, ServiceAccounts,
	PriorityClasses, RuntimeClasses, MutatingWebhooks, ValidatingWebhooks,
}

func kind[T, R any, P interface {
	*T
	Object
}](version schema.GroupVersion, name, resource string, shrink func(P) *R) *Kind {
	return &Kind{
		GroupVersionResource: version.WithResource(resource),
		Name:                 name,
		New:                  func() Object { return P(new(T)) },
		newTable:             func() table { return newTable(shrink) },
	}
}
