package whatif

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/words"
	"github.com/respread/respread/rebalance/reason"
)

// mostExplained is how many nodes are asked for all their objections, which costs more than the search did.
const mostExplained = 100

// whyNoNode names the rules that keep a replacement off the nodes, the one that bars the most first.
func (p *play) whyNoNode(e *evacuee) reason.Why {
	check := e.next.At(scheduling.Gone)
	hosts := p.meantFor(check)
	counts, examples := map[reason.Code]int{}, map[reason.Code]string{}
	for _, host := range hosts {
		for _, miss := range check.Rejections(host) {
			if counts[miss.Rule]++; counts[miss.Rule] == 1 {
				examples[miss.Rule] = host.Name + ": " + miss.Why().Message
			}
		}
	}
	if len(counts) == 0 {
		return reason.NoTarget.Because("has no Ready node to go to")
	}
	rules := slices.SortedFunc(maps.Keys(counts), func(a, b reason.Code) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	var parts []string
	for _, rule := range rules {
		parts = append(parts, fmt.Sprintf("%s on %s (%s)", rule, words.Plural(counts[rule], "node"), examples[rule]))
	}
	sample := ""
	if len(hosts) == mostExplained {
		sample = fmt.Sprintf("; of the first %d", mostExplained)
	}
	return rules[0].Because("fits on no node%s: %s", sample, strings.Join(parts, "; "))
}

// meantFor returns some of the nodes that are left. Those that were never meant for
// the pod would hide what is wrong with the others, so they count only if there are no others.
func (p *play) meantFor(check *scheduling.Check) []*cluster.Host {
	var meant, others []*cluster.Host
	for _, host := range p.Hosts {
		if !host.Ready || p.Closed(host) {
			continue
		}
		switch check.Node(host).Rule {
		case reason.NodeName, reason.Cordoned, reason.Taint, reason.NodeAffinity:
			others = append(others, host)
		default:
			if meant = append(meant, host); len(meant) == mostExplained {
				return meant
			}
		}
	}
	if len(meant) == 0 {
		return others[:min(len(others), mostExplained)]
	}
	return meant
}

// whyStillNoNode is whyNoNode for the end of a play, when siblings all get the same answer.
func (p *play) whyStillNoNode(e *evacuee) reason.Why {
	key := siblings{e.Shape, e.Labels}
	if len(e.Claims) > 0 || !p.noNode[key].Blocks() {
		p.noNode[key] = p.whyNoNode(e)
	}
	return p.noNode[key]
}
