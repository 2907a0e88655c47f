package whatif

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
)

// This file words the facts of a simulation. A function returns the zero Why where there is nothing to say.

func (s *simulator) assumptions() []string {
	assumptions := []string{"An autoscaler may add a node, which is not counted. Where room is tight, the scheduler's choices decide."}
	if s.event == Lose {
		assumptions = append(assumptions, "Times follow Kubernetes' defaults, for nodes that stay dead and are not deleted.")
	}
	if s.drainer == WithWebhook {
		assumptions = append(assumptions, "The webhook has a leader behind it, and each workload's new pods are Ready before its hold ends.")
	}
	if s.planStopped != "" {
		assumptions = append(assumptions, "respread makes no move for now: "+s.planStopped+".")
	}
	return assumptions
}

func (f controlPlaneFault) why() reason.Why {
	const effect = "so the API server stops, and no pod is replaced until it is back"
	if f.noNode {
		return controlPlaneDown.Because("no control-plane node is left, %s", effect)
	}
	return controlPlaneDown.Because("etcd has only %d of the %d members that make its majority, %s", f.etcdLeft, f.etcdMajority, effect)
}

func (c *servingCount) why() reason.Why {
	subject := "it"
	if c.group != "" {
		subject = "group " + c.group
	}
	switch {
	case len(c.webhooks) > 0:
		return webhookDown.Because("webhook %s, which fails closed, has no pod", strings.Join(c.webhooks, ", "))
	case c.lowest == 0 && c.previews:
		return noReplica.Because("%s has no available replica of the revision that its Service selects", subject)
	case c.lowest == 0:
		return noReplica.Because("%s has no available replica", subject)
	}
	return noMajority.Because("%s has only %d of the %d replicas that make its majority", subject, c.lowest, c.majority)
}

// phrase goes on from the sentence that says what is down.
func (r recovery) phrase() string {
	const minute = 60
	switch {
	case !r.happens:
		return ", and does not come back by itself"
	case r.byStandby:
		return " until a standby has taken over its Lease"
	case r.afterSeconds == 0:
		return " until replacements have started"
	}
	return fmt.Sprintf(" for about %d min", (r.afterSeconds+minute/2)/minute)
}

// whyBlocked is for a pod that a drain has left on its node.
func (s *simulation) whyBlocked(d *displacedPod) reason.Why {
	if d.treatment == keep {
		return d.keptBecause
	}
	code := s.evictionObstacle(d)
	switch code {
	case reason.NotReady:
		return code.Because("node %s is not Ready, so pod %s would never finish terminating", d.from.Name, d.Name)
	case reason.BudgetOverlap:
		return code.Because("PodDisruptionBudgets %s and %s both select pod %s, so it can never be evicted", d.budgets[0].Name, d.budgets[1].Name, d.Name)
	case reason.BudgetStale:
		return code.Because("pod %s cannot be evicted while the status of PodDisruptionBudget %s is older than its spec", d.Name, d.budgets[0].Name)
	}
	pod := "pod " + d.Name
	if s.countsAsStarted(d.Pod) {
		pod = "once it has started, " + pod
	}
	budget := d.budgets[0]
	return code.Because("%s cannot be evicted: PodDisruptionBudget %s %s", pod, budget.Name, s.describeExhausted(budget))
}

// whyKept is for a pod that the planner lets no drain move.
func whyKept(d *displacedPod, obstacle reason.Why) reason.Why {
	if isLackOfPlace(obstacle.Code) {
		return obstacle.Code.Because("pod %s stays, since its replacement would be Pending or not be created: %s", d.Name, obstacle.Message)
	}
	return obstacle.Code.Because("pod %s cannot be moved: %s", d.Name, obstacle.Message)
}

func whySurgeFails(d *displacedPod) reason.Why {
	return reason.NoTarget.Because("pod %s stays, since its replacement finds no node to run on while both exist", d.Name)
}

func unlessItMovesLater(why reason.Why) reason.Why {
	return stillStarting.Because("%s; it may move once its workload is at rest", why.Message)
}

func webhookAdmitsAll(cause string) reason.Why {
	return webhookIdle.Because("%s, so this is judged as a drain without the webhook", cause)
}

func (s *simulation) describeExhausted(budget *cluster.Budget) string {
	away := s.podsAway(budget)
	switch {
	case away > 0:
		return "is used up by " + english.Plural(away, "pod", "") + " that did not come back"
	case budget.Form() == cluster.BudgetWithoutNumber:
		return "has neither minAvailable nor maxUnavailable, so it never allows a disruption"
	}
	healthy := budget.Healthy + s.healthyChange(budget)
	return fmt.Sprintf("allows no disruption, with %d healthy and %d needed", healthy, budget.DesiredHealthy)
}

// whyPending is zero for a pod that has no replacement to wait for, and for one whose place cannot be foreseen.
func (s *simulation) whyPending(d *displacedPod) reason.Why {
	if !s.isReplaced(d) || d.stuck != notStuck {
		return reason.Why{}
	}
	why := s.troubleOfReplacement(d)
	if !why.Blocks() {
		return why
	}
	return why.Code.Because("the replacement of pod %s %s", d.Name, why.Message)
}

// troubleOfReplacement has a message that goes on from "the replacement".
func (s *simulation) troubleOfReplacement(d *displacedPod) reason.Why {
	host := s.cluster.HostOf(d.Pod)
	if host != nil {
		if d.cannotRun.Blocks() {
			return d.cannotRun.Code.Because("lands on node %s and cannot run there: %s", host.Name, d.cannotRun.Message)
		}
		if len(d.preempted) > 0 {
			pods := english.Plural(len(d.preempted), "pod", "")
			return preempts.Because("fits only by preempting %s on node %s, such as %s", pods, host.Name, d.preempted[0])
		}
		return reason.Why{}
	}
	if pod := s.unreadyPredecessor(d); pod != nil {
		return waitsInOrder.Because("is created only once pod %s is Ready", pod.Name)
	}
	if refusal := certainRefusal(d); refusal.Blocks() {
		return refusal.Code.Because("is not created: %s", refusal.Message)
	}
	if d.replacement.Unpredictable().Blocks() {
		return reason.Why{}
	}
	// With no volumes of their own, siblings all get the same answer.
	key := replacementKeyOf(d.Pod)
	if len(d.Claims) > 0 || !s.noNodeReasons[key].Blocks() {
		s.noNodeReasons[key] = s.findObjections(d).why()
	}
	return s.noNodeReasons[key]
}

// why has a message that goes on from "the replacement".
func (o objections) why() reason.Why {
	if len(o.rules) == 0 {
		return reason.NoTarget.Because("has no Ready node to go to")
	}
	var parts []string
	for _, rule := range o.rules {
		nodes := english.Plural(rule.nodes, "node", "")
		parts = append(parts, fmt.Sprintf("%s on %s (%s: %s)", rule.example.Rule, nodes, rule.exampleNode, rule.example.Why().Message))
	}
	sample := ""
	if o.sampled {
		sample = fmt.Sprintf("; of the first %d", mostNodesExplained)
	}
	return o.rules[0].example.Rule.Because("fits on no node%s: %s", sample, strings.Join(parts, "; "))
}

func (s *simulation) whyPendingOnceGivenUp(d *displacedPod) reason.Why {
	why := s.findObjections(d).why()
	return why.Code.Because("even once node %s is given up, the replacement of pod %s %s", d.from.Name, d.Name, why.Message)
}

func whyStuck(d *displacedPod) reason.Why {
	var cause string
	switch d.stuck {
	case controlPlaneStopped:
		return stuck.Because("pod %s stays down until the control plane is back", d.Name)
	case evictionsStopped:
		cause = "with so many nodes down, Kubernetes evicts none of their pods"
	case toleratesForEver:
		cause = "it tolerates an unreachable node for ever"
	case controllerWaits:
		cause = "its controller waits until the old pod is known to be gone"
	case operatorMayWait:
		cause = "its operator may wait until the old pod is known to be gone"
	case volumeStaysAttached:
		cause = "the volume of PersistentVolumeClaim " + d.replacement.Unshared() + " stays attached there"
	}
	return stuck.Because("pod %s stays down until node %s is back, deleted or tainted %s: %s", d.Name, d.from.Name, corev1.TaintNodeOutOfService, cause)
}

func (s *simulation) whatIsLost(d *displacedPod) reason.Why {
	fate := s.fateOfJob(d)
	switch {
	case d.released:
		return reason.Why{}
	case d.workload == nil && d.Owner.Kind == "":
		return notRecreated.Because("pod %s has no controller, so nothing recreates it", d.Name)
	case d.workload == nil:
		return notRecreated.Because("the %s that owned pod %s is gone, so nothing recreates it", d.Owner.Kind, d.Name)
	case fate == jobOutOfRetries:
		return jobFails.Because("pod %s counts as failed, so its Job passes its backoffLimit of %d and fails for good", d.Name, *d.job.BackoffLimit)
	case fate == jobFailsByPolicy:
		return jobFails.Because("the podFailurePolicy of its Job fails it for good when pod %s is stopped", d.Name)
	case fate == indexFails:
		return jobFails.Because("the index of pod %s gets no further retry, so its Job ends as failed", d.Name)
	case d.replacement == nil:
		return reason.Why{}
	}
	volume := s.volumeLeftBehind(d)
	if volume == "" || s.in.Movable(d.workload, d.Pod) {
		return reason.Why{}
	}
	return localData.Because("pod %s loses what it has written to %s on node %s", d.Name, volume, d.from.Name)
}

// volumeLeftBehind names one whose data the replacement would not have, or returns "".
func (s *simulation) volumeLeftBehind(d *displacedPod) string {
	if d.workload.FreshClaims && len(d.Claims) > 0 {
		return "PersistentVolumeClaim " + d.Claims[0] + ", which is deleted with it,"
	}
	if volume := d.replacement.ScratchData(); volume != "" {
		return volume
	}
	nodeIsDead := s.cluster.Dead(d.from)
	if !nodeIsDead && s.cluster.HostOf(d.Pod) == d.from {
		return ""
	}
	if volume := d.replacement.HostData(); volume != "" {
		return volume
	}
	if nodeIsDead {
		return d.replacement.LocalVolume()
	}
	return ""
}

// whyUnsure returns why the simulated replacement may not be the real one.
func (s *simulation) whyUnsure(d *displacedPod) reason.Why {
	const ifItDoes = "; if it does, set " + mark.MovableKey + `: "true" or use --movable-selector`
	snapshot := s.in.Cluster
	movable := s.in.Movable(d.workload, d.Pod)
	restartsOthers := snapshot.MarksOf(d.workload, d.Pod).RestartsOthers
	switch {
	case len(d.Claims) > 0 && (!snapshot.Has(cluster.Claims) || !snapshot.Has(cluster.Volumes)):
		return missingFromDump.Because("the dump lacks the PersistentVolumeClaims or PersistentVolumes of pod %s", d.Name)
	case restartsOthers != "":
		return reason.RestartsOthers.Because("pod %s has the label %s, so the other pods of its group restart too", d.Name, restartsOthers)
	case snapshot.HidesWhoServes(d.workload):
		return missingFromDump.Because("the dump lacks the Services that tell which revision of the %s of pod %s serves", d.workload.Ref.Kind, d.Name)
	case d.workload.Unknown && !movable:
		return reason.UnknownController.Because("respread cannot tell whether a %s recreates pod %s%s", d.workload.Ref.Kind, d.Name, ifItDoes)
	case d.workload.OnDelete && !movable:
		return reason.OnDelete.Because("its update strategy is OnDelete, so the replacement of pod %s may not become Ready by itself%s", d.Name, ifItDoes)
	case d.Owner.Is(cluster.Jobs) && d.job == nil && !movable:
		return jobUnknown.Because("the Job of pod %s could not be read, and may have no retry left; add jobs to the dump, or get the RBAC permission to list them", d.Name)
	case s.fateOfJob(d) == indexMayFail && !movable:
		return jobUnknown.Because("the Job of pod %s has had failures, so the pod's index may have no retry left", d.Name)
	}
	if refusal := d.replacement.Refusal(scheduling.Gone); refusal.Code == reason.Unpredictable {
		return refusal
	}
	if why := d.replacement.Unpredictable(); why.Blocks() {
		return why
	}
	return d.replacement.OtherRevision()
}

// gapsInInput returns what keeps any forecast from this input from being sure.
func (s *simulator) gapsInInput() []Problem {
	// A dump has no trace of a kind of which the cluster has none. Every cluster has
	// ServiceAccounts, so with them it is taken for one of all kinds.
	if !s.in.Cluster.Has(cluster.Budgets) && !s.in.Cluster.Has(cluster.ServiceAccounts) {
		return []Problem{{Reason: missingFromDump, Message: "the dump is partial: it has no PodDisruptionBudgets, and may lack pods too"}}
	}
	if s.lacksPods {
		return []Problem{{Reason: missingFromDump, Message: "the dump is partial: its nodes may have pods that it lacks"}}
	}
	return nil
}

func (s *simulation) warning(d *displacedPod) reason.Why {
	switch {
	case d.mayReturn:
		return mayReturn.Because("nothing keeps the replacement of pod %s off node %s, so it may land there again", d.Name, d.from.Name)
	case d.job != nil:
		return jobInterrupted.Because("pod %s starts its work again", d.Name)
	case d.Owner.IsJob():
		return jobInterrupted.Because("pod %s starts its work again, unless its Job has reached its backoffLimit", d.Name)
	}
	return reason.Why{}
}

func whyJudgedAsStarted(pod *cluster.Pod) reason.Why {
	return stillStarting.Because("pod %s is still starting, and is judged as it will be once it is Ready", pod.Name)
}

func inAnotherCourse(why reason.Why) reason.Why {
	return schedulerDecides.Because("in another order, or if the scheduler picks other nodes, %s", why.Message)
}
