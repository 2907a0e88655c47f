package whatif

import "github.com/respread/respread/rebalance/internal/cluster"

// controlPlaneFault says how a loss stops the control plane. The zero value is no fault.
type controlPlaneFault struct {
	// noNode is true if no node with a working API server is left.
	noNode bool
	// etcdLeft is how many members etcd still has. Both are 0 unless that is fewer than etcdMajority.
	etcdLeft, etcdMajority int
}

func (f controlPlaneFault) exists() bool { return f != controlPlaneFault{} }

// findControlPlaneFault is for a loss. A drain leaves the control plane running, since that consists of static pods.
func (s *simulation) findControlPlaneFault() controlPlaneFault {
	lost, left := s.countInstances(s.controlPlane.APIServers)
	if lost > 0 && left == 0 {
		return controlPlaneFault{noNode: true}
	}
	lost, left = s.countInstances(s.controlPlane.Etcd)
	majority := len(s.controlPlane.Etcd)/2 + 1
	if lost > 0 && left < majority {
		return controlPlaneFault{etcdLeft: left, etcdMajority: majority}
	}
	return controlPlaneFault{}
}

// countInstances counts only those that were healthy before the loss.
func (s *simulation) countInstances(instances []cluster.Instance) (lost, left int) {
	for _, instance := range instances {
		switch {
		case !instance.Healthy:
		case s.cluster.Dead(instance.Host):
			lost++
		default:
			left++
		}
	}
	return lost, left
}
