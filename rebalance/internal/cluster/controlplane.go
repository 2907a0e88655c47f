package cluster

import "github.com/respread/respread/rebalance/internal/cluster/mark"

// ControlPlane is the part of the control plane that runs on the cluster's own nodes. For a managed one it is empty.
type ControlPlane struct {
	// Nodes run the API server.
	Nodes []*Host
	// Etcd has the members of the etcd cluster.
	Etcd []EtcdMember
}

// EtcdMember is a node that runs etcd.
type EtcdMember struct {
	Host    *Host
	Healthy bool
}

// ControlPlane finds etcd by its static pods or, where it runs in no pod, by the nodes' roles.
func (s *Snapshot) ControlPlane() ControlPlane {
	var plane ControlPlane
	for _, host := range s.Hosts {
		if mark.ControlPlaneNode.In(host.Labels) != "" {
			plane.Nodes = append(plane.Nodes, host)
		}
		pod := etcdPodOn(host)
		switch {
		case pod != nil:
			plane.Etcd = append(plane.Etcd, EtcdMember{Host: host, Healthy: host.Ready && pod.Ready})
		case mark.EtcdNode.In(host.Labels) != "":
			plane.Etcd = append(plane.Etcd, EtcdMember{Host: host, Healthy: host.Ready})
		}
	}
	return plane
}

// etcdPodOn passes over all but static pods, since applications run etcd too.
func etcdPodOn(host *Host) *Pod {
	for _, pod := range host.Pods {
		if pod.Owner.Is(Nodes) && mark.EtcdPod.In(pod.Labels.Set) != "" {
			return pod
		}
	}
	return nil
}
