package whatif

import (
	"cmp"
	"maps"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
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
	var meant, others []*cluster.Host
	for _, host := range s.in.Cluster.Hosts {
		if !host.Ready || s.cluster.Closed(host) {
			continue
		}
		switch check.Node(host).Rule {
		case reason.NodeName, reason.Cordoned, reason.Taint, reason.NodeAffinity:
			others = append(others, host)
		default:
			meant = append(meant, host)
		}
		if len(meant) == mostNodesExplained {
			break
		}
	}
	if len(meant) == 0 {
		return others[:min(len(others), mostNodesExplained)]
	}
	return meant
}
