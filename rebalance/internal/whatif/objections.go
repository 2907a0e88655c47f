package whatif

import (
	"cmp"
	"maps"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// mostNodesExplained is how many nodes are checked against every rule, which costs more than the search did.
const mostNodesExplained = 100

// objections is why a replacement fits on no node.
type objections struct {
	// rules has the one that bars the most nodes first. It is empty if no Ready node is left.
	rules []*objection
	// sampled is true if there may be more nodes than were checked.
	sampled bool
}

// objection is one of the scheduler's rules, with the number of nodes that it bars.
type objection struct {
	nodes       int
	example     scheduling.Rejection
	exampleNode string
}

func (s *simulation) findObjections(d *displacedPod) objections {
	check := d.replacement.At(scheduling.Gone)
	hosts := s.nodesMeantFor(check)
	byRule := map[reason.Code]*objection{}
	for _, host := range hosts {
		for _, miss := range check.Rejections(host) {
			if byRule[miss.Rule] == nil {
				byRule[miss.Rule] = &objection{example: miss, exampleNode: host.Name}
			}
			byRule[miss.Rule].nodes++
		}
	}
	rules := slices.SortedFunc(maps.Values(byRule), func(a, b *objection) int {
		return cmp.Or(cmp.Compare(b.nodes, a.nodes), cmp.Compare(a.example.Rule, b.example.Rule))
	})
	return objections{rules: rules, sampled: len(hosts) == mostNodesExplained}
}

// nodesMeantFor returns some of the nodes that are left. Those that were never meant for
// the pod would hide what is wrong with the others, so they count only if there are no others.
func (s *simulation) nodesMeantFor(check *scheduling.Check) []*cluster.Host {
	isMeant := func(host *cluster.Host) bool {
		rule := check.Node(host).Rule
		return rule != reason.Cordoned && rule != reason.Taint
	}
	if meant := s.firstNodesLeft(check.Selected(), isMeant); len(meant) > 0 {
		return meant
	}
	return s.firstNodesLeft(s.cluster.AllNodes(), func(*cluster.Host) bool { return true })
}

func (s *simulation) firstNodesLeft(among nodeset.Set, wanted func(*cluster.Host) bool) []*cluster.Host {
	var hosts []*cluster.Host
	for host := range among.All() {
		if host.Ready && !s.cluster.Closed(host) && wanted(host) {
			hosts = append(hosts, host)
		}
		if len(hosts) == mostNodesExplained {
			break
		}
	}
	return hosts
}
