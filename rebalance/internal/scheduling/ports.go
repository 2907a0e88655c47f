package scheduling

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

func (k *Check) portFit(host *cluster.Host) Rejection {
	var holder *cluster.Pod
	for _, port := range k.ports {
		for _, pod := range k.occupants(host) {
			if holdsPort(pod, port) {
				holder = firstByName(holder, pod)
			}
		}
	}
	if holder != nil {
		return Rejection{reason.HostPort, "a host port is taken by pod ", holder.String()}
	}
	return Rejection{}
}

func (k *Check) splitByPorts(classes *nodeset.Partition) {
	for _, port := range k.ports {
		taken := k.cluster.NoNodes()
		for _, pod := range k.cluster.usersOfPort(port.HostPort) {
			if holdsPort(pod, port) {
				taken.Add(k.cluster.HostOf(pod))
			}
		}
		classes.Split(taken)
	}
}

// holdsPort reports whether a pod has a host port that cannot be on one node with the wanted one.
func holdsPort(pod *cluster.Pod, wanted corev1.ContainerPort) bool {
	for _, held := range pod.HostPorts {
		sameProtocol := cmp.Or(held.Protocol, corev1.ProtocolTCP) == cmp.Or(wanted.Protocol, corev1.ProtocolTCP)
		sameAddress := held.HostIP == wanted.HostIP || isEveryAddress(held.HostIP) || isEveryAddress(wanted.HostIP)
		if held.HostPort == wanted.HostPort && sameProtocol && sameAddress {
			return true
		}
	}
	return false
}

func isEveryAddress(ip string) bool { return ip == "" || ip == "0.0.0.0" }
