package nodeset

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// Domain is one value of a level's label, such as one zone, as an index into Level.Names.
type Domain int32

// Nowhere is the domain of a node that lacks the label.
const Nowhere Domain = -1

// EachNode is the key of the level at which every node is its own domain, whatever its labels.
const EachNode = ""

// Level groups the nodes by the value of one label, which Kubernetes calls a topology key.
type Level struct {
	Key   string
	Names []string
	// Labelled is the nodes that are in any domain.
	Labelled Set

	hosts    []*cluster.Host
	domainOf []Domain
	named    map[string]Domain
	members  [][]*cluster.Host
	// sets has the members of large domains, which are quicker to add as a set.
	sets map[Domain]Set
}

// ByLabel returns the level of a label key, or of EachNode.
func ByLabel(key string, hosts []*cluster.Host) *Level {
	return NewLevel(key, hosts, func(host *cluster.Host) (string, bool) {
		if key == EachNode {
			return host.Name, true
		}
		name, labelled := host.Labels[key]
		return name, labelled
	})
}

// NewLevel groups a snapshot's hosts by the names that nameOf gives them. One that gets none is Nowhere.
func NewLevel(key string, hosts []*cluster.Host, nameOf func(*cluster.Host) (string, bool)) *Level {
	expected := 0
	if key == EachNode || key == corev1.LabelHostname {
		expected = len(hosts)
	}
	l := &Level{
		Key:      key,
		Names:    make([]string, 0, expected),
		Labelled: None(hosts),
		hosts:    hosts,
		domainOf: make([]Domain, len(hosts)),
		named:    make(map[string]Domain, expected),
		members:  make([][]*cluster.Host, 0, expected),
		sets:     map[Domain]Set{},
	}
	for i, host := range hosts {
		name, labelled := nameOf(host)
		if !labelled {
			l.domainOf[i] = Nowhere
			continue
		}
		domain, known := l.named[name]
		if known {
			l.members[domain] = append(l.members[domain], host)
		} else {
			domain = Domain(len(l.Names))
			l.named[name] = domain
			l.Names = append(l.Names, name)
			// A slice of hosts saves an allocation for each domain of one node.
			l.members = append(l.members, slices.Clip(hosts[i:i+1]))
		}
		l.domainOf[i] = domain
		l.Labelled.Add(host)
	}
	return l
}

// Of returns a node's domain.
func (l *Level) Of(host *cluster.Host) Domain { return l.domainOf[host.Index] }

// Members yields each domain with its nodes.
func (l *Level) Members() iter.Seq2[Domain, []*cluster.Host] {
	return func(yield func(Domain, []*cluster.Host) bool) {
		for i, members := range l.members {
			if !yield(Domain(i), members) {
				return
			}
		}
	}
}

// Nodes returns a new set of the nodes in some domains. None are in Nowhere.
func (l *Level) Nodes(domains ...Domain) Set {
	nodes := None(l.hosts)
	for _, domain := range domains {
		l.AddTo(nodes, domain)
	}
	return nodes
}

// Named is like Nodes, for values of the label. They need not be in use.
func (l *Level) Named(names ...string) Set {
	nodes := None(l.hosts)
	for _, name := range names {
		if domain, known := l.named[name]; known {
			l.AddTo(nodes, domain)
		}
	}
	return nodes
}

// CountDomains counts the domains that have a node of a set.
func (l *Level) CountDomains(nodes Set) int {
	const fewNodes = 100
	count := 0
	// In a large set each domain soon shows a member. A small one is quicker to go through by itself.
	if nodes.Len() <= fewNodes {
		seen := make([]bool, len(l.Names))
		for host := range nodes.All() {
			if domain := l.Of(host); domain != Nowhere && !seen[domain] {
				seen[domain] = true
				count++
			}
		}
		return count
	}
	for _, members := range l.members {
		if slices.ContainsFunc(members, nodes.Has) {
			count++
		}
	}
	return count
}

// AddTo adds a domain's nodes to a set.
func (l *Level) AddTo(nodes Set, domain Domain) {
	if domain == Nowhere {
		return
	}
	members := l.members[domain]
	if len(members) <= len(nodes.words) {
		for _, host := range members {
			nodes.Add(host)
		}
		return
	}
	if _, kept := l.sets[domain]; !kept {
		l.sets[domain] = None(l.hosts)
		for _, host := range members {
			l.sets[domain].Add(host)
		}
	}
	nodes.Join(l.sets[domain])
}
