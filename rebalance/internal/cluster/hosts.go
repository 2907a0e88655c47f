package cluster

import "slices"

// Host is a node with the pods that take room on it.
type Host struct {
	*Node
	// Index is the host's place in Snapshot.Hosts.
	Index int
	// Pods includes terminating ones. Neither list is in any order.
	Pods, Nominees []*Pod
	// These are the sums over Pods.
	Requested       Resources
	DefaultRequests DefaultRequests
}

// Host returns the node of that name, or nil.
func (s *Snapshot) Host(name string) *Host {
	index, found := s.hostIndexes[name]
	if !found {
		return nil
	}
	return s.Hosts[index]
}

// takeOverHosts shares the hosts of an earlier snapshot that has the same nodes, but for those that have changed.
func (s *Snapshot) takeOverHosts(earlier *Snapshot, changedNodes []replacement[Node]) {
	s.Hosts = slices.Clone(earlier.Hosts)
	s.hostIndexes = earlier.hostIndexes
	for _, node := range changedNodes {
		s.ownCopy(s.Host(node.key.Name), earlier).Node = node.after
	}
}

// updateHosts follows takeOverHosts, for the pods that have changed.
func (s *Snapshot) updateHosts(earlier *Snapshot, changedPods []replacement[Pod]) {
	for _, pod := range changedPods {
		if host := s.hostFor(pod.before); host != nil {
			s.ownCopy(host, earlier).remove(pod.before)
		}
		if host := s.hostFor(pod.after); host != nil {
			s.ownCopy(host, earlier).add(pod.after)
		}
	}
}

func (s *Snapshot) indexAllHosts() {
	nodes := recordsOf[Node](s.store, Nodes).sortedIn("")
	s.hostIndexes = make(map[string]int, len(nodes))
	for i, node := range nodes {
		s.Hosts = append(s.Hosts, &Host{Node: node, Index: i})
		s.hostIndexes[node.Name] = i
	}
	for _, pod := range s.Pods.All() {
		if host := s.hostFor(pod); host != nil {
			host.add(pod)
		}
	}
}

// hostFor returns the node to which a pod is bound or for which it is nominated. It is nil if there is none, or no pod.
func (s *Snapshot) hostFor(pod *Pod) *Host {
	switch {
	case pod == nil:
		return nil
	case pod.Node != "":
		return s.Host(pod.Node)
	default:
		return s.Host(pod.Nominated)
	}
}

// ownCopy returns a host in a form that the earlier snapshot does not share.
func (s *Snapshot) ownCopy(host *Host, earlier *Snapshot) *Host {
	if host != earlier.Hosts[host.Index] {
		return host
	}
	s.Hosts[host.Index] = host.Clone()
	return s.Hosts[host.Index]
}

func (h *Host) add(pod *Pod) {
	if pod.Node == "" {
		h.Nominees = append(h.Nominees, pod)
	} else {
		h.Place(pod, pod.Requests)
	}
}

func (h *Host) remove(pod *Pod) {
	if pod.Node == "" {
		h.Nominees = without(h.Nominees, pod)
	} else {
		h.Vacate(pod, pod.Requests)
	}
}

// Clone returns a host that may be changed.
func (h *Host) Clone() *Host {
	own := *h
	own.Pods = slices.Clone(h.Pods)
	own.Nominees = slices.Clone(h.Nominees)
	return &own
}

// Place has a pod take room on a Clone. In a simulation its requests are those of its replacement.
func (h *Host) Place(pod *Pod, requests Resources) {
	h.Pods = append(h.Pods, pod)
	h.Requested = h.Requested.Plus(requests)
	h.DefaultRequests = h.DefaultRequests.Plus(pod.DefaultRequests)
}

// Vacate takes back a Place.
func (h *Host) Vacate(pod *Pod, requests Resources) {
	h.Pods = without(h.Pods, pod)
	h.Requested = h.Requested.Minus(requests)
	h.DefaultRequests = h.DefaultRequests.Minus(pod.DefaultRequests)
}

func without(pods []*Pod, pod *Pod) []*Pod {
	return slices.DeleteFunc(pods, func(other *Pod) bool { return other == pod })
}
