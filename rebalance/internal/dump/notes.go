package dump

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// subjects says what cannot be checked without each kind, in the order in which it matters.
var subjects = []struct {
	name  string
	kinds []*cluster.Kind
}{
	{"budgets", []*cluster.Kind{cluster.Budgets}},
	{"rollouts and scaling", slices.DeleteFunc(slices.Clone(cluster.AllKinds), func(kind *cluster.Kind) bool { return kind.Adapter == nil })},
	{"namespace labels", []*cluster.Kind{cluster.Namespaces}},
	{"volumes", []*cluster.Kind{cluster.Claims, cluster.Volumes, cluster.CSINodes, cluster.Attachments}},
	{"leaders", []*cluster.Kind{cluster.Leases}},
	{"admission", []*cluster.Kind{
		cluster.Quotas, cluster.LimitRanges, cluster.ServiceAccounts, cluster.PriorityClasses, cluster.RuntimeClasses,
		cluster.MutatingWebhooks, cluster.ValidatingWebhooks, cluster.Services,
	}},
}

// Notes tells a user how far a judgement of the dump can be trusted.
func (d *Dump) Notes() []string {
	notes := []string{fmt.Sprintf("The dump is judged as of %s, going by its own timestamps.", d.Taken.Format(time.RFC3339))}
	var unchecked []string
	for _, subject := range subjects {
		var absent []string
		for _, kind := range subject.kinds {
			if !d.Cluster.Has(kind) && d.couldMatter(kind) {
				absent = append(absent, resourceOf(kind))
			}
		}
		if len(absent) > 0 {
			unchecked = append(unchecked, fmt.Sprintf("%s (%s)", subject.name, strings.Join(absent, ", ")))
		}
	}
	if d.Journal == nil {
		unchecked = append(unchecked, "back-offs and suspension (respread's journal)")
	}
	if len(unchecked) > 0 {
		notes = append(notes, "Not checked, because the dump has none of these, whether or not the cluster has: "+strings.Join(unchecked, "; ")+".")
	}
	return append(notes, d.gaps()...)
}

// resourceOf names a kind as kubectl get needs it.
func resourceOf(kind *cluster.Kind) string {
	if kind.Adapter != nil && kind.Adapter.Custom {
		return kind.GroupResource().String()
	}
	return kind.Resource
}

// couldMatter spares the user a note on a kind to which no pod refers.
func (d *Dump) couldMatter(kind *cluster.Kind) bool {
	if kind.Adapter != nil && kind != cluster.ReplicaSets {
		return slices.ContainsFunc(d.Cluster.Workloads, func(w *cluster.Workload) bool { return w.Kind == kind.Adapter })
	}
	switch kind {
	case cluster.Claims, cluster.Volumes, cluster.CSINodes, cluster.Attachments:
		return d.countPods(func(pod *cluster.Pod) bool { return len(pod.Claims) > 0 }) > 0
	}
	return true
}

// gaps finds the traces of a dump that is partial, or was cut between two documents.
func (d *Dump) gaps() []string {
	var notes []string
	if n := d.countPods(func(pod *cluster.Pod) bool { return pod.Node != "" && d.Cluster.Host(pod.Node) == nil }); n > 0 {
		notes = append(notes, fmt.Sprintf("The dump may be partial: it lacks the nodes of %d of its pods, which were not judged.", n))
	}
	var short []*cluster.Workload
	for _, w := range d.Cluster.Workloads {
		if len(w.Replicas) < w.Desired {
			short = append(short, w)
		}
	}
	if len(short) > 0 {
		notes = append(notes, fmt.Sprintf("The dump may be partial: it has too few pods for %d of its workloads, such as %s.", len(short), short[0].Ref))
	}
	return notes
}

func (d *Dump) countPods(match func(*cluster.Pod) bool) int {
	count := 0
	for _, pod := range d.Cluster.Pods {
		if match(pod) {
			count++
		}
	}
	return count
}
