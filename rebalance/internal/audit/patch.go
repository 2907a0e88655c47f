package audit

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
)

// change is an edit to a workload.
type change struct {
	summary string
	// replicas is 0 to leave their number alone.
	replicas int
	// podSpec is the merge patch of the template's spec. Unless it is empty, the change starts a rollout.
	podSpec fields
	// relaxes is true if it softens or drops a hard rule.
	relaxes bool
}

// patchFix returns a change as a command, with what follows from it. Where that is not safe, it is advice.
func (s *subject) patchFix(c change) Fix {
	if why := s.whyNoPatch(c); why != "" {
		return advice("%s %s", c.summary, why)
	}
	summary := c.summary
	spec := fields{}
	if c.replicas > 0 {
		spec["replicas"] = c.replicas
	}
	if len(c.podSpec) > 0 {
		if why := s.whyNoRollout(); why != "" {
			return advice("%s %s", summary, why)
		}
		if s.rolloutWouldHang(c) {
			if s.insistsOnExtraPod() {
				return advice("%s First make room for an extra pod: the rollout would wait for one for ever.", summary)
			}
			spec["strategy"] = fields{"rollingUpdate": fields{"maxUnavailable": 1}}
			summary += " There is no room for an extra pod, so the rollout may take one down first."
		}
		spec["template"] = fields{"spec": c.podSpec}
		summary += " " + s.rolloutEffect()
	}
	key := cluster.Key{Namespace: s.Ref.Namespace, Name: s.Ref.Name}
	return Fix{Summary: summary, Command: patchCommand(s.Ref.Kind, key, fields{"spec": spec})}
}

// whyNoPatch says why a change is for a person to make, or returns "".
func (s *subject) whyNoPatch(c change) string {
	curesStranded := c.relaxes && s.isStrandedByRules()
	switch {
	case s.Kind.Custom:
		return fmt.Sprintf("Make the change in the %s: only its own manual can say how that is rolled out.", s.Kind.Kind)
	case s.template == nil:
		return fmt.Sprintf("For a patch, add the %s to the dump.", s.Ref.Kind)
	case s.onlyLeaderIsReady:
		return "Only its leader is Ready, so a rolling update would wait for ever. Make the change as its manual says."
	case len(s.outage.nodes) > 0, len(s.unready) > 0:
		return "Wait until all replicas are available: a rollout now could lose another."
	case s.stranded != nil && !curesStranded:
		return fmt.Sprintf("For a patch, first clear %s: a rollout now could lose a replica.", CannotReschedule)
	case s.in.FailedStart(s.Workload) != nil:
		return fmt.Sprintf("For a patch, first clear %s: a rollout now could lose a replica.", FailedStart)
	case s.Owner.Kind != "":
		return fmt.Sprintf("Make the change in its owner, %s %s, which would undo a patch.", s.Owner.Kind, s.Owner.Name)
	}
	return ""
}

// whyNoRollout says why a change to the template is for a person to make, or returns "".
func (s *subject) whyNoRollout() string {
	if s.OnDelete {
		return "Its update strategy is OnDelete, so a changed template leaves it half updated until you have replaced each pod, as its manual says."
	}
	if s.Partitioned {
		return "Its rollingUpdate has a partition, so a changed template leaves it half updated until you lower that."
	}
	if s.replacement == nil {
		return ""
	}
	if volume := s.replacement.HostData(); volume != "" {
		return fmt.Sprintf("A rollout could leave the data in its %s behind, so first give it a volume that can follow the pod.", strings.TrimPrefix(volume, "the "))
	}
	if claim := s.replacement.Unshared(); claim != "" && !s.KeepsNames() && s.Desired > 1 {
		return fmt.Sprintf("First give each replica its own PersistentVolumeClaim, or one that is ReadWriteMany: %s can be used on one node only.", claim)
	}
	if volume := s.replacement.ScratchData(); volume != "" {
		return fmt.Sprintf("A rollout would erase the data in its %s, so make the change with its next upgrade.", volume)
	}
	if s.rolloutIsOutage() && len(s.servingPods()) > 0 {
		return "Its rollout is a short outage, so choose the time yourself."
	}
	return ""
}

func (s *subject) rolloutEffect() string {
	switch {
	case s.Paused:
		return "It takes effect when the rollout is resumed."
	case !s.isDeployment() && !s.KeepsNames():
		return "It takes effect as each pod is replaced."
	case s.KeepsNames() && len(s.placed) < len(s.Replicas):
		return "The rollout starts once you delete the Pending pod."
	}
	return "This starts a rollout."
}

func (s *subject) rolloutIsOutage() bool {
	switch {
	case s.Recreate:
		return true
	case s.KeepsNames():
		return s.Desired == 1
	}
	return s.isDeployment() && s.maxUnavailable() >= s.Desired
}

// rolloutWouldHang reports whether a rolling update would wait for ever for an extra pod.
func (s *subject) rolloutWouldHang(c change) bool {
	if !s.isDeployment() || s.Recreate || s.replacement == nil || s.maxUnavailable() > 0 {
		return false
	}
	if s.replacement.Refusal(scheduling.Released).Code == reason.QuotaExceeded {
		return true
	}
	newPod := s.replacement
	if c.relaxes && s.isStrandedByRules() {
		newPod = newPod.WithSpreads(nil)
	}
	check := newPod.At(scheduling.Released)
	if newPod.Source.Ready && check.Node(newPod.Source).Fits() {
		return false
	}
	return !s.poolWithVolumes(check).hasRoom(check)
}

// insistsOnExtraPod reports whether a maxUnavailable of 0 is meant, and not only the result of rounding.
func (s *subject) insistsOnExtraPod() bool {
	return s.Desired == 1 || s.MaxUnavailable != nil && s.MaxUnavailable.Type == intstr.Int
}

var defaultRollingShare = new(intstr.FromString("25%"))

func (s *subject) maxSurge() int {
	return cluster.Scaled(cmp.Or(s.MaxSurge, defaultRollingShare), s.Desired, true)
}

// maxUnavailable follows the Deployment controller, which takes 1 where both limits come to 0.
func (s *subject) maxUnavailable() int {
	limit := cluster.Scaled(cmp.Or(s.MaxUnavailable, defaultRollingShare), s.Desired, false)
	if limit == 0 && s.maxSurge() == 0 {
		return 1
	}
	return limit
}
