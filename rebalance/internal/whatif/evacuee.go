package whatif

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// evacuee is a pod that has to leave its node, with what becomes of it in one play.
type evacuee struct {
	*cluster.Pod
	from    *cluster.Host
	budgets []*cluster.Budget
	// workload and next are nil if nothing makes a replacement.
	workload *cluster.Workload
	next     *scheduling.Replacement

	// stuck is why the pod of a dead node is not replaced, or its replacement does not start.
	stuck string
	// trap is why the replacement cannot run on the node that it got.
	trap reason.Why
	// victims are the pods that the replacement preempted.
	victims []*cluster.Pod
	// mayReturn is true if the scheduler could put the replacement on a closed node.
	mayReturn bool
}

// evacuee returns the one record of a pod that is on a node.
func (p *play) evacuee(pod *cluster.Pod) *evacuee {
	if e := p.byPod[pod]; e != nil {
		return e
	}
	e := &evacuee{Pod: pod, from: p.HostOf(pod), workload: p.owners[pod.Shape], budgets: p.Namespaces[pod.Namespace].BudgetsOf(pod.Labels.Set)}
	if pod.Owner.IsJob() {
		e.workload = &cluster.Workload{Ref: p.refOf(pod), Kind: &owner.Kind{}, Controller: &cluster.Controller{Labels: &cluster.Labels{}}, Inferred: true}
	}
	if e.workload != nil && !e.workload.Deleting {
		e.next = p.replacement(e.workload, pod)
	}
	p.byPod[pod], p.evacuees = e, append(p.evacuees, e)
	return e
}

func (w *world) refOf(pod *cluster.Pod) state.Workload {
	if workload := w.owners[pod.Shape]; workload != nil {
		return workload.Ref
	}
	return state.Workload{Kind: cmp.Or(pod.Owner.Kind, cluster.Pods.Name), Namespace: pod.Namespace, Name: cmp.Or(pod.Owner.Name, pod.Name)}
}

// predecessor returns a replica that must be Ready before the controller creates this one's replacement, and is not.
func (p *play) predecessor(e *evacuee) *cluster.Pod {
	if !e.workload.InOrder {
		return nil
	}
	for _, pod := range e.workload.Replicas {
		if ordinal(pod) < ordinal(e.Pod) && !p.serves(pod) {
			return pod
		}
	}
	return nil
}

func ordinal(pod *cluster.Pod) int {
	n, _ := strconv.Atoi(pod.Name[strings.LastIndexByte(pod.Name, '-')+1:]) // a pod with no number waits for none
	return n
}
