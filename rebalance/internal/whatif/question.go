package whatif

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// Event is what happens to the nodes.
type Event string

const (
	// Drain cordons them and evicts their pods, as kubectl drain does.
	Drain Event = "drain"
	// Lose has them stop answering, all at once.
	Lose Event = "lose"
)

// The kinds of target.
const (
	node = "node"
	zone = "zone"
)

// Question says what happens to which nodes: those of Targets together with those that Selector selects.
type Question struct {
	Event Event
	// Targets have the form node/NAME or zone/NAME, or are the bare names of nodes.
	Targets []string
	// Selector may be nil.
	Selector labels.Selector
	// Each, if "node" or "zone", takes the nodes one node or zone at a time, and all nodes if none is named.
	// Each loss starts from the same cluster, and each drain from what the one before has left.
	Each string
	// AfterPlan starts from the cluster as respread's moves would leave it.
	AfterPlan bool
	// With is what drains the nodes. The default is WithWebhook where that is installed, and otherwise WithKubectl.
	With Drainer
	// Pods, unless nil, are the only ones that the drain takes off the nodes.
	Pods sets.Set[cluster.Key]
}

// Validate finds what is wrong with the question in any cluster.
func (q Question) Validate() error {
	switch {
	case q.Event != Drain && q.Event != Lose:
		return fmt.Errorf("the event must be %s or %s, not %q", Drain, Lose, q.Event)
	case q.Each != "" && q.Each != node && q.Each != zone:
		return fmt.Errorf("each must be %s or %s, not %q", node, zone, q.Each)
	case q.With != "" && !slices.Contains(Drainers(), q.With):
		return fmt.Errorf("a drain must be with %s, %s or %s, not %q", WithKubectl, WithWebhook, WithRespread, q.With)
	case q.Selector != nil && q.Selector.Empty():
		return errors.New("the selector is empty")
	case len(q.Targets) == 0 && q.Selector == nil && q.Each == "":
		return errors.New("name a target: node/NAME, zone/NAME, a selector, or each node or zone")
	}
	for _, target := range q.fullTargets() {
		kind, name, _ := strings.Cut(target, "/")
		if (kind != node && kind != zone) || name == "" {
			return fmt.Errorf("a target must be node/NAME or zone/NAME, not %q", target)
		}
	}
	return nil
}

// fullTargets returns each target with its kind.
func (q Question) fullTargets() []string {
	var targets []string
	for _, target := range q.Targets {
		if !strings.Contains(target, "/") {
			target = node + "/" + target
		}
		targets = append(targets, target)
	}
	return targets
}

// drainer is "" for a loss.
func (q Question) drainer(snapshot *cluster.Snapshot) Drainer {
	switch {
	case q.Event != Drain:
		return ""
	case q.With != "":
		return q.With
	case snapshot.EvictionWebhook != nil:
		return WithWebhook
	}
	return WithKubectl
}

// noZone stands for the zone of all nodes that have none. No label has this value.
const noZone = "(none)"

// targetOf names a node, or its zone.
func targetOf(host *cluster.Host, kind string) string {
	if kind == node {
		return node + "/" + host.Name
	}
	return zone + "/" + cmp.Or(host.Zone(), noZone)
}

// hosts returns the nodes in question, by name. A misspelt target must not pass for a safe one.
func (q Question) hosts(all []*cluster.Host) ([]*cluster.Host, error) {
	if len(all) == 0 {
		return nil, errors.New("there are no nodes")
	}
	if len(q.Targets) == 0 && q.Selector == nil {
		return all, nil
	}
	if q.Selector != nil && !slices.ContainsFunc(all, q.selects) {
		return nil, fmt.Errorf("no node matches the selector %s", q.Selector)
	}
	var hosts []*cluster.Host
	targets := q.fullTargets()
	exists := map[string]bool{}
	for _, host := range all {
		asNode, asZone := targetOf(host, node), targetOf(host, zone)
		exists[asNode] = true
		exists[asZone] = true
		if q.selects(host) || slices.Contains(targets, asNode) || slices.Contains(targets, asZone) {
			hosts = append(hosts, host)
		}
	}
	for _, target := range targets {
		if !exists[target] {
			return nil, fmt.Errorf("there is no %s", strings.Replace(target, "/", " ", 1))
		}
	}
	return hosts, nil
}

func (q Question) selects(host *cluster.Host) bool {
	return q.Selector != nil && q.Selector.Matches(host.Labels)
}

// groupByTarget sorts nodes by their target of a kind.
func groupByTarget(hosts []*cluster.Host, kind string) (targets []string, hostsOf map[string][]*cluster.Host) {
	hostsOf = map[string][]*cluster.Host{}
	for _, host := range hosts {
		target := targetOf(host, kind)
		hostsOf[target] = append(hostsOf[target], host)
	}
	return slices.Sorted(maps.Keys(hostsOf)), hostsOf
}
