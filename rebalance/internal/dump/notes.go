package dump

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// subject is something that cannot be checked without its kinds.
type subject struct {
	name  string
	kinds []*cluster.Kind
	// weaker is the answer that suffers.
	weaker string
}

// subjects are in the order in which they matter.
var subjects = []subject{
	{
		name:   "budgets",
		kinds:  []*cluster.Kind{cluster.Budgets},
		weaker: "whether a PodDisruptionBudget blocks a move or a drain, or is missing",
	},
	{
		name:   "rollouts and scaling",
		kinds:  controllerKinds(),
		weaker: "how many replicas a workload should have, and whether it is being updated",
	},
	{
		name:   "namespace labels",
		kinds:  []*cluster.Kind{cluster.Namespaces},
		weaker: "what a namespace's labels and annotations select or forbid",
	},
	{
		name:   "volumes",
		kinds:  []*cluster.Kind{cluster.Claims, cluster.Volumes, cluster.CSINodes, cluster.Attachments},
		weaker: "whether a pod's volumes can follow it to another node",
	},
	{
		name:   "leaders",
		kinds:  []*cluster.Kind{cluster.Leases},
		weaker: "which replica is the leader",
	},
	{
		name: "admission",
		kinds: []*cluster.Kind{
			cluster.Quotas, cluster.LimitRanges, cluster.ServiceAccounts, cluster.PriorityClasses, cluster.RuntimeClasses,
			cluster.MutatingWebhooks, cluster.ValidatingWebhooks, cluster.Services,
		},
		weaker: "whether a replacement pod can be created",
	},
}

func controllerKinds() []*cluster.Kind {
	var kinds []*cluster.Kind
	for _, kind := range cluster.AllKinds {
		if kind.Adapter != nil {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// Notes tells a user how far a judgement of the dump can be trusted.
func (d *Dump) Notes() []string {
	asOf := fmt.Sprintf("The dump is judged as of %s, going by its own timestamps.", d.Taken.Format(time.RFC3339))
	return slices.Concat([]string{asOf}, d.skipped.notes(), d.lackingKinds(), d.gaps())
}

func (d *Dump) lackingKinds() []string {
	var unchecked, weaker []string
	for _, subject := range subjects {
		var absent []string
		for _, kind := range subject.kinds {
			if !d.Cluster.Has(kind) && d.couldMatter(kind) {
				absent = append(absent, resourceOf(kind))
			}
		}
		if len(absent) > 0 {
			unchecked = append(unchecked, fmt.Sprintf("%s (%s)", subject.name, strings.Join(absent, ", ")))
			weaker = append(weaker, subject.weaker)
		}
	}
	if d.Journal == nil {
		unchecked = append(unchecked, "back-offs and suspension (respread's journal)")
	}
	var notes []string
	if len(unchecked) > 0 {
		notes = append(notes, "Not checked, because the dump has none of these, whether or not the cluster has: "+strings.Join(unchecked, "; ")+".")
	}
	// Whoever is handed a bundle did not choose its kinds, and needs to be told what follows.
	if d.isBundle && len(weaker) > 0 {
		notes = append(notes, "So these answers are weaker: "+strings.Join(weaker, "; ")+".")
	}
	return notes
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
	if leftOut := d.Cluster.LeftOut; len(leftOut) > 0 {
		notes = append(notes, fmt.Sprintf("The bundle leaves out some namespaces, such as %s. "+
			"Their workloads were not judged, and nodes may look emptier than they are.", leftOut[0]))
	}
	onUnknownNodes := d.countPods(func(pod *cluster.Pod) bool { return pod.Node != "" && d.Cluster.Host(pod.Node) == nil })
	if onUnknownNodes > 0 {
		notes = append(notes, fmt.Sprintf("The dump may be partial: it lacks the nodes of %d of its pods, which were not judged.", onUnknownNodes))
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
	for _, pod := range d.Cluster.Pods.All() {
		if match(pod) {
			count++
		}
	}
	return count
}
