package audit

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/respread/respread/rebalance/internal/scheduling"
)

// checkReplicas finds a workload with one replica.
func (s *subject) checkReplicas() *Finding {
	if !s.isSingle() {
		return nil
	}
	message := "it has one replica"
	if host := s.soleHost(s.placed); host != nil {
		message += ", on node " + host.Name
		var others []string
		for _, other := range s.singles[host] {
			if other != s.Workload {
				others = append(others, other.Ref.Namespace+"/"+other.Ref.Name)
			}
		}
		if len(others) > 0 {
			message += ", which also has the only replica of " + enumerate(others)
		}
	}
	const brief = "one replica"
	if s.next == nil {
		return s.finding(SingleReplica, Low, advice("Get the replica running first."), brief, "%s", message)
	}
	// A second replica is suggested only on evidence: two of a controller that expects to be alone can do harm.
	if obstacle := s.obstacleToTwo(); obstacle != "" {
		return s.finding(SingleReplica, Low, advice("Leave it at one: %s.", obstacle), brief, "%s", message)
	}
	evidence := s.evidenceForTwo()
	if evidence == "" {
		fix := advice("Leave it at one unless its own manual says that it can run twice: it shows no leader election.")
		return s.finding(SingleReplica, Low, fix, brief, "%s", message)
	}
	fix := advice("It could run twice, as %s, but no other node has a place for it.", evidence)
	if s.hasRoomForTwo() {
		step, two := fmt.Sprintf("Run two, as %s (if an autoscaler sets the number, raise its minimum)", evidence), fields{"replicas": 2}
		if s.rolloutIsOutage() { // Rules can follow once there are two.
			fix = s.patch(step+".", two, nil, false)
		} else {
			fix = s.repairRules().fix(two, step)
		}
	}
	return s.finding(SingleReplica, Medium, fix, "could run two", "%s", message)
}

// obstacleToTwo returns a sign that the workload must not run twice, or "".
func (s *subject) obstacleToTwo() string {
	switch {
	case s.KeepsNames():
		return "only the application's own manual can say how to add a member to a StatefulSet"
	case s.hasFlag(electionOff):
		return "its leader election is switched off"
	case s.next.Unshared() != "":
		return "only one node can have the volume of PersistentVolumeClaim " + s.next.Unshared()
	case s.next.HostData() != "":
		return "it writes to " + s.next.HostData()
	case s.Recreate:
		return "its Recreate strategy says that two must not run at once"
	case s.rolls() && s.maxSurge() == 0 && !s.electsLeader():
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
	if containers := s.next.Pod.Spec.Containers; len(containers) > 0 {
		image := path.Base(containers[0].Image)
		if software := runTwice[image[:strings.IndexAny(image+":", ":@")]]; software != "" {
			return software + " is made for that"
		}
	}
	return ""
}

// A flag that only configures an election, such as --leader-election-namespace, does not say that there is one.
var (
	electionOn  = regexp.MustCompile(`^--?((enable-)?leader-?elect(ion)?([-.]enabled?)?(=(true|t|1))?|election-id=.+)$`)
	electionOff = regexp.MustCompile(`^--?((enable-)?leader-?elect(ion)?([-.]enabled?)?=(false|f|0)|(disable|no)-leader-elect(ion)?(=true)?)$`)
)

func (s *subject) electsLeader() bool {
	return s.cluster.Leads(s.next.Victim, s.now) || s.hasFlag(electionOn)
}

func (s *subject) hasFlag(flag *regexp.Regexp) bool {
	for _, container := range s.next.Pod.Spec.Containers {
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
	check := s.next.At(scheduling.Released)
	return !s.next.Refusal(scheduling.Released).Blocks() && s.poolWithVolumes(check).hasPlace(check, false)
}
