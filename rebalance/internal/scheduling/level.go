package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// Domain is one value of a level's label, as an index into Level.Names.
type Domain int32

// Nowhere is the domain of a node that lacks the label.
const Nowhere Domain = -1

// Level sorts the nodes by the value of one label.
type Level struct {
	Key   string
	Names []string
	// Labelled is the nodes that are in any domain.
	Labelled Nodes

	cluster *Cluster
	of      []Domain
	named   map[string]Domain
	// members has each domain's nodes, and sets the same for those that are quicker to add as a set.
	members [][]*cluster.Host
	sets    map[Domain]Nodes
}

// Of returns a node's domain.
func (l *Level) Of(host *cluster.Host) Domain { return l.of[host.Index] }

// EachNode is the key of the level at which every node is its own domain, whatever its labels.
const EachNode = ""

// Level returns the level of a label key.
func (c *Cluster) Level(key string) *Level {
	if c.levels[key] == nil {
		c.levels[key] = c.newLevel(key, func(host *cluster.Host) (string, bool) {
			name, labelled := host.Labels[key]
			if key == EachNode {
				return host.Name, true
			}
			return name, labelled
		})
	}
	return c.levels[key]
}

func (c *Cluster) newLevel(key string, nameOf func(*cluster.Host) (string, bool)) *Level {
	l := &Level{Key: key, Labelled: c.NoNodes(), cluster: c, of: make([]Domain, len(c.Hosts)), named: map[string]Domain{}, sets: map[Domain]Nodes{}}
	if key == EachNode || key == corev1.LabelHostname {
		l.named, l.Names, l.members = make(map[string]Domain, len(c.Hosts)), slices.Grow(l.Names, len(c.Hosts)), slices.Grow(l.members, len(c.Hosts))
	}
	for i, host := range c.Hosts {
		name, labelled := nameOf(host)
		domain, known := l.named[name]
		switch {
		case !labelled:
			l.of[i] = Nowhere
			continue
		case known:
			l.members[domain] = append(l.members[domain], host)
		default:
			domain = Domain(len(l.Names))
			l.named[name], l.Names, l.members = domain, append(l.Names, name), append(l.members, c.Hosts[i:i+1:i+1])
		}
		l.of[i] = domain
		l.Labelled.Add(host)
	}
	return l
}

// Nodes returns a new set of those in some domains. None are in Nowhere.
func (l *Level) Nodes(domains ...Domain) Nodes {
	nodes := l.cluster.NoNodes()
	for _, domain := range domains {
		l.addTo(nodes, domain)
	}
	return nodes
}

// Named is Nodes for values of the label, which need not be in use.
func (l *Level) Named(names ...string) Nodes {
	nodes := l.cluster.NoNodes()
	for _, name := range names {
		if domain, known := l.named[name]; known {
			l.addTo(nodes, domain)
		}
	}
	return nodes
}

// reached counts the domains that have one of some nodes.
func (l *Level) reached(nodes Nodes) (count int) {
	for _, members := range l.members {
		if slices.ContainsFunc(members, nodes.Has) {
			count++
		}
	}
	return count
}

func (l *Level) addTo(nodes Nodes, domain Domain) {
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
		l.sets[domain] = l.cluster.NoNodes()
		for _, host := range members {
			l.sets[domain].Add(host)
		}
	}
	nodes.Join(l.sets[domain])
}
