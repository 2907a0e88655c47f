package landings_test

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/respread"
)

// move is one move as the log has it, with the nodes of all replicas before it.
type move struct {
	workload cluster.Workload
	layout   []string
	// target is the first that respread named.
	from, target, to string
	// undone is true of a surge that kept the old pod, because the new one landed no better.
	surge, undone bool
}

// moves returns those in which a replacement was bound, in order.
func moves(log respread.Log, workloads []cluster.Workload, layouts map[string][]string) []move {
	var all []move
	ends := log.Records("move ended")
	for _, start := range log.Records("moving") {
		i := slices.IndexFunc(ends, func(end respread.Record) bool { return end.Pod == start.Pod && end.Time.After(start.Time) })
		if i < 0 || ends[i].To == "" {
			continue
		}
		w := workloads[slices.IndexFunc(workloads, func(w cluster.Workload) bool { return w.String() == start.Workload })]
		if layouts[w.String()] == nil {
			layouts[w.String()] = strings.Fields(w.On)
		}
		layout := layouts[w.String()]
		m := move{workload: w, layout: slices.Clone(layout), from: start.From, target: start.Targets[0], to: ends[i].To}
		m.surge = start.Strategy == "surge"
		m.undone = ends[i].Outcome == "abandoned"
		all = append(all, m)
		if !m.undone {
			layout[slices.Index(layout, start.From)] = ends[i].To
		}
	}
	return all
}

// gain is how much more even a move to a node makes the replicas over nodes and zones, or 0 if it makes either worse.
func (s *site) gain(m move, to string) (gain int) {
	for _, key := range []string{host, zone} {
		count := func(node string) (replicas int) {
			for _, other := range m.layout {
				if s.byName[other].Labels[key] == s.byName[node].Labels[key] {
					replicas++
				}
			}
			return replicas
		}
		switch difference := count(m.from) - count(to); {
		case s.byName[m.from].Labels[key] == s.byName[to].Labels[key]:
		case difference <= 0:
			return 0
		case difference > 1:
			gain += difference
		}
	}
	return gain
}

// concedes reports whether a move to a node is a last resort: to spot, or to where the pod's affinities draw it less.
func (s *site) concedes(m move, to string) bool {
	affinity := cluster.Template(m.workload.Name, "", m.workload.Pod).Spec.Affinity
	liking := func(node string) (weight int32) {
		if affinity.NodeAffinity != nil {
			term := affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0]
			if rule := term.Preference.MatchExpressions[0]; slices.Contains(rule.Values, s.byName[node].Labels[rule.Key]) {
				weight += term.Weight
			}
		}
		hasDB := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node && pod.Labels[cluster.AppLabel] == "db" }
		if affinity.PodAffinity != nil && slices.ContainsFunc(s.ballast, hasDB) {
			weight += affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].Weight
		}
		return weight
	}
	return liking(to) < liking(m.from) || s.byName[to].Labels[capacityType] != "" && s.byName[m.from].Labels[capacityType] == ""
}

// landedWell is true of a move that helped, and gave up nothing that its target would not have.
func (s *site) landedWell(m move) bool {
	if !s.concedes(m, m.to) {
		return s.gain(m, m.to) > 0
	}
	return s.gain(m, m.to) > 0 && s.concedes(m, m.target) && !slices.Contains(m.layout, m.to)
}

func (s *site) onTarget(m move) bool {
	return s.landedWell(m) && s.gain(m, m.to) >= s.gain(m, m.target)
}
