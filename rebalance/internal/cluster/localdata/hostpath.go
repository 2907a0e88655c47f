package localdata

import (
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

var (
	diskPath   = regexp.MustCompile(`^/dev/((sd|vd|xvd|hd)[a-z]|nvme\d|md\d|dm-\d|loop\d|disk/|mapper/)`)
	devicePath = regexp.MustCompile(`^/dev/(tty[A-Z]|serial|bus|dri|snd|video|nvidia|kvm|infiniband|vfio|gpio|i2c|apex)`)

	// systemPath matches what the kernel and the operating system provide on every node.
	systemPath = regexp.MustCompile(`^(/dev|/proc|/sys|(/usr)?/lib/modules|(/var)?/run/(udev|netns|xtables\.lock)|/etc/localtime)($|/)`)
	socketPath = regexp.MustCompile(`\.(sock|socket)$`)
	// kubeletPath matches the kubelet's root and the directories that it manages there.
	// Distributions move the root, as to /var/lib/k0s/kubelet, but keep its name.
	kubeletPath = regexp.MustCompile(`/kubelet($|/(pods|plugins|plugins_registry|device-plugins|pod-resources)($|/))`)
)

// kindOfHostPath returns HostPath, Device, or "" for something that every node has and that holds no data.
func kindOfHostPath(source *corev1.HostPathVolumeSource) Kind {
	name := cleanPath(source.Path)
	declared := ptr.Deref(source.Type, corev1.HostPathUnset)
	switch {
	case declared == corev1.HostPathBlockDev, diskPath.MatchString(name):
		return HostPath
	case devicePath.MatchString(name):
		return Device
	case systemPath.MatchString(name), kubeletPath.MatchString(name):
		return ""
	case declared == corev1.HostPathSocket, socketPath.MatchString(name):
		return ""
	case declared == corev1.HostPathCharDev:
		return Device
	}
	return HostPath
}
