package whatif

// controlPlaneFault says how a loss stops the control plane. The zero value is no fault.
type controlPlaneFault struct {
	// noNode is true if no control-plane node is left.
	noNode bool
	// etcdLeft is how many members etcd still has. Both are 0 unless that is fewer than etcdMajority.
	etcdLeft, etcdMajority int
}

func (f controlPlaneFault) exists() bool { return f != controlPlaneFault{} }

// findControlPlaneFault is for a loss. A drain leaves the control plane running, since that consists of static pods.
func (s *simulation) findControlPlaneFault() controlPlaneFault {
	nodesLost, nodesLeft := 0, 0
	for _, host := range s.controlPlane.Nodes {
		switch {
		case s.isUp(host):
			nodesLeft++
		case host.Ready:
			nodesLost++
		}
	}
	if nodesLost > 0 && nodesLeft == 0 {
		return controlPlaneFault{noNode: true}
	}

	membersLost, membersLeft := 0, 0
	for _, member := range s.controlPlane.Etcd {
		switch {
		case !member.Healthy:
		case s.cluster.Dead(member.Host):
			membersLost++
		default:
			membersLeft++
		}
	}
	majority := len(s.controlPlane.Etcd)/2 + 1
	if membersLost > 0 && membersLeft < majority {
		return controlPlaneFault{etcdLeft: membersLeft, etcdMajority: majority}
	}
	return controlPlaneFault{}
}
