package scheduling

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// place is one domain of one level.
type place struct {
	level  *nodeset.Level
	domain nodeset.Domain
}

func placeOf(level *nodeset.Level, host *cluster.Host) place { return place{level, level.Of(host)} }

func (m *model) readAffinity() {
	for _, term := range podspec.AffinityTerms(&m.Pod.Spec) {
		if term.Weight > 0 {
			continue // a preference, and no filter
		}
		if term.Anti {
			m.repels = append(m.repels, m.term(term.PodAffinityTerm))
		} else {
			m.attracts = append(m.attracts, m.term(term.PodAffinityTerm))
		}
	}
	m.repelledBy = m.cluster.repelling(m.namespace, m.Pod.Labels)
}

func (m *model) term(term corev1.PodAffinityTerm) cluster.Term {
	parsed := cluster.NewTerm(m.namespace.Name, term)
	parsed.Selector = m.withLabelKeys(parsed.Selector, term.MatchLabelKeys, selection.In)
	parsed.Selector = m.withLabelKeys(parsed.Selector, term.MismatchLabelKeys, selection.NotIn)
	return parsed
}

// withLabelKeys adds the pod's own values of some labels to a selector. Newer API
// servers have done so already, and twice is harmless.
func (m *model) withLabelKeys(selector labels.Selector, keys []string, operator selection.Operator) labels.Selector {
	for _, key := range keys {
		value, labelled := m.Pod.Labels[key]
		if !labelled {
			continue
		}
		requirement, err := labels.NewRequirement(key, operator, []string{value})
		if err == nil {
			selector = selector.Add(*requirement)
		}
	}
	return selector
}

// present yields what bound does, and the pods that terminate for ever on a dead node, which affinity still sees.
func (k *Check) present(term cluster.Term) iter.Seq2[*cluster.Pod, *cluster.Host] {
	return func(yield func(*cluster.Pod, *cluster.Host) bool) {
		for pod, host := range k.bound(term) {
			if !yield(pod, host) {
				return
			}
		}
		if !k.cluster.outage.dead {
			return
		}
		for pod := range k.cluster.SelectedPods(term) {
			host := k.cluster.strandedOn(pod)
			if host != nil && !yield(pod, host) {
				return
			}
		}
	}
}

// attraction is where the pods are that match all of the replacement's affinity terms.
type attraction struct {
	places map[place]bool
	// first is true if there is none and the replacement matches its own terms:
	// it may then start a group anywhere.
	first bool
}

func (k *Check) findAttraction() {
	if len(k.attracts) == 0 {
		return
	}
	places := map[place]bool{}
	for pod, host := range k.present(k.attracts[0]) {
		if !k.selectedByAll(k.attracts[1:], pod) {
			continue
		}
		for _, term := range k.attracts {
			at := placeOf(k.cluster.Level(term.Key), host)
			if at.domain != nodeset.Nowhere {
				places[at] = true
			}
		}
	}
	matchesItself := true
	for _, term := range k.attracts {
		matchesItself = matchesItself && term.Matches(k.namespace, k.Pod.Labels)
	}
	k.attraction = attraction{places: places, first: len(places) == 0 && matchesItself}
}

func (k *Check) selectedByAll(terms []cluster.Term, pod *cluster.Pod) bool {
	for _, term := range terms {
		if !k.selected(term, pod) {
			return false
		}
	}
	return true
}

// repulsion is the places that anti-affinity closes, each with a pod that is the cause.
type repulsion struct {
	levels []*nodeset.Level
	causes map[place]*cluster.Pod
}

func (k *Check) findRepulsion() {
	for _, term := range k.repels {
		for pod, host := range k.present(term) {
			k.repulsion.add(k.cluster.Level(term.Key), host, pod)
		}
	}
	for _, repeller := range k.repelledBy {
		for _, pod := range repeller.pods {
			if host := k.cluster.HostOf(pod); host != nil && !k.isGone(pod) {
				k.repulsion.add(k.cluster.Level(repeller.Key), host, pod)
			}
			if host := k.cluster.strandedOn(pod); host != nil {
				k.repulsion.add(k.cluster.Level(repeller.Key), host, pod)
			}
		}
	}
}

func (r *repulsion) add(level *nodeset.Level, host *cluster.Host, pod *cluster.Pod) {
	at := placeOf(level, host)
	if at.domain == nodeset.Nowhere {
		return
	}
	if r.causes == nil {
		r.causes = map[place]*cluster.Pod{}
	}
	if !slices.Contains(r.levels, level) {
		r.levels = append(r.levels, level)
	}
	r.causes[at] = firstByName(r.causes[at], pod)
}

func (k *Check) splitByAffinity(classes *nodeset.Partition) {
	for _, term := range k.attracts {
		level := k.cluster.Level(term.Key)
		classes.Split(level.Labelled, nodesIn(level, maps.Keys(k.attraction.places)))
	}
	for _, level := range k.repulsion.levels {
		classes.Split(nodesIn(level, maps.Keys(k.repulsion.causes)))
	}
}

// nodesIn returns the nodes in those of some places that are of a level.
func nodesIn(level *nodeset.Level, places iter.Seq[place]) nodeset.Set {
	nodes := level.Nodes()
	for at := range places {
		if at.level == level {
			level.AddTo(nodes, at.domain)
		}
	}
	return nodes
}

func (k *Check) affinityFit(host *cluster.Host) Rejection {
	for _, term := range k.attracts {
		at := placeOf(k.cluster.Level(term.Key), host)
		attracted := k.attraction.first || k.attraction.places[at]
		if at.domain == nodeset.Nowhere || !attracted {
			return Rejection{reason.PodAffinity, "no pod that the pod's affinity asks for shares its ", term.Key}
		}
	}
	var cause *cluster.Pod
	for _, level := range k.repulsion.levels {
		if pod := k.repulsion.causes[placeOf(level, host)]; pod != nil {
			cause = firstByName(cause, pod)
		}
	}
	for _, pod := range k.nominees(host) {
		if k.conflictsWithNominee(pod, host) {
			cause = firstByName(cause, pod)
		}
	}
	if cause != nil {
		return Rejection{reason.PodAntiAffinity, "anti-affinity keeps the pod away from pod ", cause.Name}
	}
	return Rejection{}
}

// conflictsWithNominee reports whether the anti-affinity of either pod keeps the replacement from a pod that is nominated for a node.
func (k *Check) conflictsWithNominee(nominee *cluster.Pod, host *cluster.Host) bool {
	for _, term := range k.repels {
		if host.Labels.Has(term.Key) && k.selected(term, nominee) {
			return true
		}
	}
	for _, term := range nominee.AntiAffinity {
		if host.Labels.Has(term.Key) && term.Matches(k.namespace, k.Pod.Labels) {
			return true
		}
	}
	return false
}
