package localdata

import (
	"path"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
)

// The words by which the path and the name of a mount tell what is in it.
var (
	scratchWords = []string{
		"tmp", "temp", "scratch", "cache", "caches", "run", "log", "logs", "sock", "socket", "sockets",
		"etc", "conf", "config", "configs", "plugins", "cert", "certs", "tls", "secret", "secrets",
	}
	dataWords = []string{
		"data", "datadir", "datastore", "pgdata", "db", "database", "tsdb", "wal",
		"storage", "persistence", "persistent", "uploads",
	}
)

func emptyDirHoldsData(annotations map[string]string, spec *corev1.PodSpec, volume *corev1.Volume, role Role) bool {
	hasClaim := slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	switch {
	case role == Task:
		return false
	case role == Member && !hasClaim:
		// It has an identity, and nowhere else to keep what goes with that.
		return isWritten(spec, volume.Name)
	case volume.EmptyDir.Medium != corev1.StorageMediumDefault, mark.IsDisposable(annotations, volume.Name):
		return false
	}
	// What only an init container writes, the next pod's will write again.
	for container := range podspec.LastingContainers(spec) {
		for _, mount := range container.VolumeMounts {
			if writesTo(mount, volume.Name) && isDataDirectory(container.Image, mount, hasClaim) {
				return true
			}
		}
	}
	return false
}

// isDataDirectory goes by what is known of the software, and else by the words in the mount's path and name.
func isDataDirectory(image string, mount corev1.VolumeMount, podHasClaim bool) bool {
	directory := cleanPath(mount.MountPath)
	software := map[string]string{path.Base(podspec.Repository(image)): directory}
	switch {
	case mark.DataDirectory.In(software) != "":
		return true
	case mark.ScratchDirectory.In(software) != "":
		return false
	case hasWord(directory, scratchWords), hasWord(mount.Name, scratchWords):
		return false
	case hasWord(directory, dataWords), strings.HasPrefix(directory, "/var/lib/"):
		return true
	}
	// A pod with a claim has a better place for its data, so a name alone says too little.
	return hasWord(mount.Name, dataWords) && !podHasClaim
}

func hasWord(text string, words []string) bool {
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), isNoLetter) {
		if slices.Contains(words, word) {
			return true
		}
	}
	return false
}

func isNoLetter(r rune) bool { return !unicode.IsLetter(r) }
