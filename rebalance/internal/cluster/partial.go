package cluster

import "slices"

// LacksPods reports whether the snapshot is of a dump that left pods out.
func (s *Snapshot) LacksPods() bool {
	if !s.FromDump {
		return false
	}
	return len(s.LeftOut) > 0 || s.hasMostlyEmptyNodes() || slices.ContainsFunc(s.Workloads, runsUnseen)
}

// hasMostlyEmptyNodes is true if many nodes, and most of them, have no pod at all. A real node runs at least a network plugin.
func (s *Snapshot) hasMostlyEmptyNodes() bool {
	const manyNodes = 10
	empty := 0
	for _, host := range s.Hosts {
		if len(host.Pods) == 0 {
			empty++
		}
	}
	return empty >= manyNodes && empty > len(s.Hosts)/2
}

// runsUnseen reports whether a workload has no pod, though its status says that it runs.
// Too few pods would prove nothing, since a dump's kinds are read one after another.
func runsUnseen(w *Workload) bool { return w.ReportsAvailable && w.Desired > 0 && w.HasNoPods() }

// HasNoPods counts terminating and released pods too.
func (w *Workload) HasNoPods() bool {
	return len(w.Replicas) == 0 && len(w.Released) == 0 && len(w.Leaving) == 0
}

// HidesWhoServes reports whether a workload may be blue-green, and a dump lacks both it and the Services that would tell.
func (s *Snapshot) HidesWhoServes(w *Workload) bool {
	return w.Unknown && w.HasSeveralRevisions() && !s.Has(Services)
}
