package cluster

// LacksPods reports whether the snapshot is of a dump that left pods out: it does not cover some namespaces,
// or many of its nodes, and most of them, have no pod at all. A real node runs at least a network plugin.
func (s *Snapshot) LacksPods() bool {
	if len(s.LeftOut) > 0 {
		return true
	}
	const manyNodes = 10
	empty := 0
	for _, host := range s.Hosts {
		if len(host.Pods) == 0 {
			empty++
		}
	}
	return s.IsDump() && empty >= manyNodes && empty > len(s.Hosts)/2
}

// IsDump reports whether the snapshot was read from files, which may hold only a part of the cluster.
func (s *Snapshot) IsDump() bool { return s.Version == nil }
