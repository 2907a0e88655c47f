package cluster

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
)

// Claim is the record of a PersistentVolumeClaim.
type Claim struct {
	// Volume is "" until the claim is bound.
	Volume string
	// Provisioner is the driver that is asked for a volume.
	Provisioner string
	Modes       []corev1.PersistentVolumeAccessMode
	Deleting    bool
	// ControllerUID is that of the workload that made it, if that controls it.
	ControllerUID types.UID
}

func newClaim(pvc *corev1.PersistentVolumeClaim) *Claim {
	claim := &Claim{
		Provisioner:   pvc.Annotations[volume.AnnStorageProvisioner],
		Modes:         pvc.Spec.AccessModes,
		Deleting:      pvc.DeletionTimestamp != nil,
		ControllerUID: ownerOf(pvc).UID,
	}
	if pvc.Status.Phase != corev1.ClaimLost {
		claim.Volume = pvc.Spec.VolumeName
	}
	return claim
}

// ZoneLabels are the labels with which a volume is tied to a place, each with
// the node label that has replaced it.
var ZoneLabels = map[string]string{
	corev1.LabelTopologyZone:            corev1.LabelTopologyZone,
	corev1.LabelTopologyRegion:          corev1.LabelTopologyRegion,
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
}

// Volume is the record of a PersistentVolume.
type Volume struct {
	// Zones holds those of its labels that are in ZoneLabels.
	Zones    map[string]string
	Affinity *corev1.NodeSelector
	Modes    []corev1.PersistentVolumeAccessMode
	// Driver is "" for a volume that counts against no attach limit.
	Driver, Handle string
	HostPath       bool
}

func newVolume(pv *corev1.PersistentVolume) *Volume {
	v := &Volume{Modes: pv.Spec.AccessModes, Handle: pv.Name, HostPath: pv.Spec.HostPath != nil}
	v.Zones = keepIf(pv.Labels, func(key string) bool { return ZoneLabels[key] != "" })
	if pv.Spec.NodeAffinity != nil {
		v.Affinity = pv.Spec.NodeAffinity.Required
	}
	// Volumes of the former in-tree plugins are attached by these CSI drivers.
	source := &pv.Spec.PersistentVolumeSource
	switch {
	case source.CSI != nil:
		v.Driver, v.Handle = source.CSI.Driver, source.CSI.VolumeHandle
	case source.AWSElasticBlockStore != nil:
		v.Driver = "ebs.csi.aws.com"
	case source.GCEPersistentDisk != nil:
		v.Driver = "pd.csi.storage.gke.io"
	case source.AzureDisk != nil:
		v.Driver = "disk.csi.azure.com"
	case source.Cinder != nil:
		v.Driver = "cinder.csi.openstack.org"
	case source.VsphereVolume != nil:
		v.Driver = "csi.vsphere.vmware.com"
	case source.PortworxVolume != nil:
		v.Driver = "pxd.portworx.com"
	}
	return v
}

// CSINode holds how many volumes each of a node's drivers can attach.
type CSINode struct{ Limits map[string]int }

func newCSINode(node *storagev1.CSINode) *CSINode {
	limits := make(map[string]int, len(node.Spec.Drivers))
	for _, driver := range node.Spec.Drivers {
		limits[driver.Name] = math.MaxInt
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			limits[driver.Name] = int(*driver.Allocatable.Count)
		}
	}
	return &CSINode{Limits: limits}
}

// Attachment is a volume that is attached to a node, perhaps for a pod that is gone.
type Attachment struct{ Node, Volume string }

func newAttachment(attachment *storagev1.VolumeAttachment) *Attachment {
	name := attachment.Spec.Source.PersistentVolumeName
	if name == nil {
		return nil
	}
	return &Attachment{Node: attachment.Spec.NodeName, Volume: *name}
}

// SpareClaim names a claim that a workload may give to its next pod in place of the claims of the pod that went, or is "".
func (s *Snapshot) SpareClaim(w *Workload) string {
	if !w.ReusesClaims {
		return ""
	}
	inUse := map[string]bool{}
	for _, pod := range w.Replicas {
		for _, name := range pod.Claims {
			inUse[name] = true
		}
	}
	var spare []string
	for name, claim := range s.Claims.In(w.Ref.Namespace) {
		if claim.ControllerUID == w.UID && !claim.Deleting && !inUse[name] {
			spare = append(spare, name)
		}
	}
	if len(spare) == 0 {
		return ""
	}
	return slices.Min(spare)
}
