package audit

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/scheduling"
)

func (a *auditor) indexSingles(workloads []*cluster.Workload) {
	a.singles = map[*cluster.Host][]*cluster.Workload{}
	for _, workload := range workloads {
		if !workload.Unit().IsSingle() {
			continue
		}
		if host := a.soleHost(a.onNodes(workload.Replicas)); host != nil {
			a.singles[host] = append(a.singles[host], workload)
		}
	}
}

// checkReplicas finds a workload with one replica.
func (s *subject) checkReplicas() *Finding {
	if !s.unit.IsSingle() {
		return nil
	}
	finding := s.singleReplicaFinding()
	if !s.webhookWouldProtect() {
		return finding
	}
	finding.WebhookProtects = true
	if s.in.Cluster.EvictionWebhook == nil {
		finding.Brief += "; the webhook would protect it"
		finding.Message += "; respread's eviction webhook would keep it up through a drain"
	} else {
		finding.Brief += "; the webhook protects it"
		finding.Message += "; respread's eviction webhook keeps it up through a drain"
	}
	return finding
}

func (s *subject) webhookWouldProtect() bool {
	if s.replacement == nil || !s.Kind.CanSurge || !s.in.WebhookCovers(s.Workload) {
		return false
	}
	if s.drain == nil {
		s.drain = planner.NewDrainOn(s.in, s.cluster)
	}
	return s.drain.WouldSurge(s.replacement.Victim)
}

// singleReplicaFinding suggests a second replica only on evidence: two of a controller that expects to be alone can do harm.
func (s *subject) singleReplicaFinding() *Finding {
	var fix Fix
	switch {
	case s.replacement == nil:
		fix = advice("Get the replica running first.")
	case s.obstacleToTwo() != "":
		fix = advice("Leave it at one: %s.", s.obstacleToTwo())
	case s.evidenceForTwo() == "":
		fix = advice("Leave it at one unless its own manual says that it can run twice: it shows no leader election.")
	default:
		return s.finding(SingleReplica, Medium, s.secondReplicaFix(), "could run two", s.describeSingle())
	}
	return s.finding(SingleReplica, Low, fix, "one replica", s.describeSingle())
}

func (s *subject) describeSingle() string {
	host := s.soleHost(s.placed)
	if host == nil {
		return "it has one replica"
	}
	message := "it has one replica, on node " + host.Name
	var others []string
	for _, other := range s.singles[host] {
		if other != s.Workload {
			others = append(others, other.Ref.Namespace+"/"+other.Ref.Name)
		}
	}
	if len(others) > 0 {
		message += ", which also has the only replica of " + enumerate(others)
	}
	return message
}

// secondReplicaFix includes the budget that two replicas call for, so that the next audit has nothing new to say.
func (s *subject) secondReplicaFix() Fix {
	evidence := s.evidenceForTwo()
	if !s.hasRoomForTwo() {
		return advice("It could run twice, as %s, but no other node has a place for it.", evidence)
	}
	step := fmt.Sprintf("Run two, as %s (if an autoscaler sets the number, raise its minimum)", evidence)
	two := change{summary: step + "."} // Where a rollout is an outage, rules can follow once there are two.
	if !s.rolloutIsOutage() {
		two = s.repairRules().asChange(step)
	}
	two.replicas = 2
	fix := s.patchFix(two)
	if !s.lacksBudget() {
		return fix
	}
	budget := s.newBudgetFix()
	fix.Summary += " " + budget.Summary
	if fix.Command == "" || budget.Command == "" {
		return Fix{Summary: fix.Summary}
	}
	fix.Command += " &&\n" + budget.Command
	return fix
}

// obstacleToTwo returns a sign that the workload must not run twice, or "".
func (s *subject) obstacleToTwo() string {
	switch {
	case s.KeepsNames():
		return "only the application's own manual can say how to add a member to a StatefulSet"
	case s.hasFlag(electionOff):
		return "its leader election is switched off"
	case s.replacement.Unshared() != "":
		return "only one node can have the volume of PersistentVolumeClaim " + s.replacement.Unshared()
	case s.replacement.HostData() != "":
		return "it writes to " + s.replacement.HostData()
	case s.Recreate:
		return "its Recreate strategy says that two must not run at once"
	case s.isDeployment() && s.maxSurge() == 0 && !s.electsLeader():
		return "its maxSurge of 0 says that two must not run at once"
	}
	return ""
}

// runTwice gives, by the last part of an image's name, software that is made to run
// as many equal replicas, and needs no setting for that.
var runTwice = map[string]string{
	"coredns":                  "CoreDNS",
	"hardened-coredns":         "CoreDNS",
	"mirrored-coredns-coredns": "CoreDNS",
	"metrics-server":           "metrics-server",
	"mirrored-metrics-server":  "metrics-server",
}

// evidenceForTwo returns a sign that the workload can run twice, or "". To serve a Service is none: a lone database does.
func (s *subject) evidenceForTwo() string {
	if s.electsLeader() {
		return "it elects a leader"
	}
	containers := s.replacement.Pod.Spec.Containers
	if len(containers) == 0 {
		return ""
	}
	name, _, _ := strings.Cut(path.Base(containers[0].Image), "@")
	name, _, _ = strings.Cut(name, ":")
	if software := runTwice[name]; software != "" {
		return software + " is made for that"
	}
	return ""
}

// A flag that only configures an election, such as --leader-election-namespace, does not say that there is one.
var (
	electionOn  = regexp.MustCompile(`^--?((enable-)?leader-?elect(ion)?([-.]enabled?)?(=(true|t|1))?|election-id=.+)$`)
	electionOff = regexp.MustCompile(`^--?((enable-)?leader-?elect(ion)?([-.]enabled?)?=(false|f|0)|(disable|no)-leader-elect(ion)?(=true)?)$`)
)

func (s *subject) electsLeader() bool {
	return s.cluster.Leads(s.replacement.Victim, s.in.Now) || s.hasFlag(electionOn)
}

func (s *subject) hasFlag(flag *regexp.Regexp) bool {
	for _, container := range s.replacement.Pod.Spec.Containers {
		for _, arg := range slices.Concat(container.Command, container.Args) {
			// A shell's script is one argument.
			if slices.ContainsFunc(strings.Fields(strings.ToLower(arg)), flag.MatchString) {
				return true
			}
		}
	}
	return false
}

// hasRoomForTwo keeps the fix from leaving a pod Pending, for which an autoscaler would add a node.
func (s *subject) hasRoomForTwo() bool {
	check := s.replacement.At(scheduling.Released)
	return !s.replacement.Refusal(scheduling.Released).Blocks() && s.poolWithVolumes(check).hasRoom(check)
}
