package audit

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
)

// fields is a part of a merge patch or manifest. A nil value removes its field.
type fields map[string]any

// patch returns a fix that changes the controller's spec and that of its pods,
// and says what follows from that. frees means that it relaxes a hard rule.
func (s *subject) patch(summary string, spec, podSpec fields, frees bool) Fix {
	if len(podSpec) > 0 {
		spec["template"] = fields{"spec": podSpec}
	}
	hangs := len(podSpec) > 0 && s.rolloutWouldHang(frees)
	if why := s.whyNoPatch(len(podSpec) > 0, frees, hangs); why != "" {
		return advice("%s %s", summary, why)
	}
	if hangs {
		spec["strategy"] = fields{"rollingUpdate": fields{"maxUnavailable": 1}}
		summary += " There is no room for an extra pod, so the rollout may take one down first."
	}
	if len(podSpec) > 0 {
		summary += " " + s.rolloutEffect()
	}
	return Fix{Summary: summary, Command: patchCommand(s.Ref.Kind, cluster.Key{Namespace: s.Ref.Namespace, Name: s.Ref.Name}, spec)}
}

// whyNoPatch says why the change is for a person to make, or returns "".
func (s *subject) whyNoPatch(rolls, frees, hangs bool) string {
	switch {
	case s.Kind.Custom:
		return fmt.Sprintf("Make the change in the %s: only its own manual can say how that is rolled out.", s.Kind.Kind)
	case s.template == nil:
		return fmt.Sprintf("For a patch, add the %s to the dump.", s.Ref.Kind)
	case len(s.outage.nodes) > 0:
		return "Wait until all replicas are available: a rollout now could lose another."
	case s.stranded.Replacement != nil && (!frees || !s.stranded.byRules):
		return fmt.Sprintf("For a patch, first clear %s: a rollout now could lose a replica.", CannotReschedule)
	case s.Owner.Kind != "":
		return fmt.Sprintf("Make the change in its owner, %s %s, which would undo a patch.", s.Owner.Kind, s.Owner.Name)
	case !rolls:
	case s.OnDelete:
		return "Its update strategy is OnDelete, so a changed template leaves it half updated until you have replaced each pod, as its manual says."
	case s.Partitioned:
		return "Its rollingUpdate has a partition, so a changed template leaves it half updated until you lower that."
	case s.next != nil && s.next.HostData() != "":
		return fmt.Sprintf("A rollout could leave the data in its %s behind, so first give it a volume that can follow the pod.", strings.TrimPrefix(s.next.HostData(), "the "))
	case s.next != nil && !s.KeepsNames() && s.Desired > 1 && s.next.Unshared() != "":
		return fmt.Sprintf("First give each replica its own PersistentVolumeClaim, or one that is ReadWriteMany: %s can be used on one node only.", s.next.Unshared())
	case s.next != nil && s.next.ScratchData() != "":
		return fmt.Sprintf("A rollout would erase the data in its %s, so make the change with its next upgrade.", s.next.ScratchData())
	case s.rolloutIsOutage() && len(s.serving(s.placed)) > 0:
		return "Its rollout is a short outage, so choose the time yourself."
	case hangs && (s.Desired == 1 || s.MaxUnavailable != nil && s.MaxUnavailable.Type == intstr.Int):
		return "First make room for an extra pod: the rollout would wait for one for ever."
	}
	return ""
}

func (s *subject) rolloutEffect() string {
	switch {
	case s.Paused:
		return "It takes effect when the rollout is resumed."
	case !s.rolls() && !s.KeepsNames():
		return "It takes effect as each pod is replaced."
	case s.KeepsNames() && len(s.placed) < len(s.Replicas):
		return "The rollout starts once you delete the Pending pod."
	}
	return "This starts a rollout."
}

func (s *subject) rolloutIsOutage() bool {
	return s.Recreate || s.KeepsNames() && s.Desired == 1 || s.rolls() && s.maxUnavailable() >= s.Desired
}

// rolloutWouldHang reports whether a rolling update would wait for ever for an extra pod.
func (s *subject) rolloutWouldHang(frees bool) bool {
	if !s.rolls() || s.Recreate || s.next == nil || s.maxUnavailable() > 0 {
		return false
	}
	check := s.next.At(scheduling.Released)
	if s.next.Refusal(scheduling.Released).Code == reason.QuotaExceeded {
		return true
	}
	if frees && s.stranded.byRules {
		check = s.next.WithSpreads(nil).At(scheduling.Released)
	}
	home := s.next.Source
	return (!home.Ready || !check.Node(home).Fits()) && !s.poolWithVolumes(check).hasPlace(check, false)
}

var defaultRollingShare = new(intstr.FromString("25%"))

func (s *subject) maxSurge() int {
	return cluster.Scaled(cmp.Or(s.MaxSurge, defaultRollingShare), s.Desired, true)
}

// maxUnavailable follows the Deployment controller, which takes 1 where both limits come to 0.
func (s *subject) maxUnavailable() int {
	return max(cluster.Scaled(cmp.Or(s.MaxUnavailable, defaultRollingShare), s.Desired, false), 1-s.maxSurge())
}

// objectName matches what kubectl can only read as a name. A budget may be called --all, and nothing has validated a dump.
var objectName = regexp.MustCompile(`^\w[\w.:-]*$`)

// objectCommand returns "" for an object whose name is not plain.
func objectCommand(verb, kind string, object cluster.Key) string {
	if !objectName.MatchString(object.Namespace) || !objectName.MatchString(object.Name) {
		return ""
	}
	return fmt.Sprintf("kubectl -n %s %s %s %s", object.Namespace, verb, strings.ToLower(kind), object.Name)
}

func patchCommand(kind string, object cluster.Key, spec fields) string {
	const longestLine = 72
	command := objectCommand("patch", kind, object)
	if command == "" {
		return ""
	}
	const flags = "--type merge -p "
	if len(command)+len(flags) > longestLine {
		command += " \\\n "
	}
	return command + " " + flags + quotedYAML(fields{"spec": spec})
}

// createCommand uses no here-document, whose end would be missed when it is pasted with an indent.
func createCommand(manifest fields) string {
	return "echo " + quotedYAML(manifest) + " | kubectl create -f -"
}

func quotedYAML(value fields) string {
	text, err := yaml.Marshal(value)
	if err != nil {
		panic(err) // It holds only API types, numbers and strings.
	}
	return quote("\n" + strings.TrimSuffix(string(text), "\n"))
}

var plainWord = regexp.MustCompile(`^[\w./=:-]+$`)

// quote makes one shell word of any text. Names in a dump have passed no validation.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
