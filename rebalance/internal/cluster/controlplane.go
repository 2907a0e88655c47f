package cluster

import "github.com/respread/respread/rebalance/internal/cluster/mark"

// ControlPlane is the part of the control plane that runs on the cluster's own nodes. For a managed one it is empty.
type ControlPlane struct {
	APIServers, Etcd []Instance
}

// Instance is one node's copy of the API server or of etcd.
type Instance struct {
	Host    *Host
	Healthy bool
}

// ControlPlane finds each program by its static pods or, where it runs in no pod, by the nodes' roles.
func (s *Snapshot) ControlPlane() ControlPlane {
	return ControlPlane{
		APIServers: s.findInstances(mark.APIServerPod, mark.ControlPlaneNode),
		Etcd:       s.findInstances(mark.EtcdPod, mark.EtcdNode),
	}
}

func (s *Snapshot) findInstances(podMark, nodeMark mark.Meaning) []Instance {
	var instances []Instance
	for _, host := range s.Hosts {
		pod := staticPodOn(host, podMark)
		switch {
		case pod != nil:
			instances = append(instances, Instance{Host: host, Healthy: host.Ready && pod.Ready})
		case nodeMark.In(host.Labels) != "":
			instances = append(instances, Instance{Host: host, Healthy: host.Ready})
		}
	}
	return instances
}

// staticPodOn passes over all other pods, since applications run etcd and API servers too.
func staticPodOn(host *Host, meaning mark.Meaning) *Pod {
	for _, pod := range host.Pods {
		if pod.Owner.Is(Nodes) && meaning.In(pod.Labels.Set) != "" {
			return pod
		}
	}
	return nil
}
