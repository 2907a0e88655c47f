package scheduling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/reason"
)

// eachCheck plays on random clusters, in which pods move and nodes die, and judges a check at each step.
func eachCheck(t *testing.T, clusters uint64, judge func(quick, thorough *Check) error) {
	for seed := range clusters {
		s := clustertest.Random(seed).Snapshot()
		quick, thorough := New(s), New(s)
		thorough.NoShortcuts = true
		for i, w := range s.Workloads {
			if i == len(s.Workloads)-1 {
				quick.Kill(s.Hosts[:len(s.Hosts)/3])
				thorough.Kill(s.Hosts[:len(s.Hosts)/3])
			}
			pod, moment := w.Replicas[0], Moment((int(seed)+i)%3)
			a, b := quick.Replacement(w, pod), thorough.Replacement(w, pod)
			if err := judge(a.At(moment), b.At(moment)); err != nil {
				t.Fatalf("cluster %d, pod %s: %v", seed, pod.Name, err)
			}
			quick.Move(a, s.Hosts[i%len(s.Hosts)])
			thorough.Move(b, s.Hosts[i%len(s.Hosts)])
		}
	}
}

func TestOneNodeStandsForItsClass(t *testing.T) {
	spokenFor := map[reason.Code]int{}
	eachCheck(t, 400, func(quick, thorough *Check) error {
		judge := func(k *Check, liking Preference, host *cluster.Host) (rules []reason.Code, scores [2]int64) {
			for _, rejection := range append(k.Rejections(host), k.StartFailure(host)) {
				rules = append(rules, rejection.Rule)
			}
			return rules, [2]int64{int64(k.SoftTaints(host)), liking.Of(host)}
		}
		classes, liking := quick.Partition(), quick.Attraction()
		liking.Distinguish(classes)
		left := len(quick.cluster.Hosts)
		for first, class := range classes.Classes(quick.cluster.AllNodes()) {
			rules, scores := judge(quick, liking, first)
			for host := range class.All() {
				if own, ownScores := judge(thorough, liking, host); !slices.Equal(own, rules) || ownScores != scores {
					return fmt.Errorf("%s has %v %v, and stands for %s with %v %v", first.Name, rules, scores, host.Name, own, ownScores)
				}
				left--
			}
			for _, rule := range rules {
				spokenFor[rule] += class.Len() - 1
			}
		}
		if left != 0 {
			return fmt.Errorf("the classes leave out %d nodes", left)
		}
		return nil
	})
	for _, rule := range []reason.Code{
		"", reason.NodeName, reason.Cordoned, reason.NotReady, reason.Taint, reason.NodeAffinity, reason.NodeFeature, reason.HostPort, reason.Resources,
		reason.VolumeAffinity, reason.VolumeZone, reason.VolumeInUse, reason.TopologySpread, reason.PodAffinity, reason.PodAntiAffinity,
		reason.OtherOS, reason.VolumeDriver, reason.RuntimeHandler,
	} {
		if spokenFor[rule] == 0 {
			t.Errorf("no node stood for another under the rule %q, only under %q", rule, slices.Sorted(maps.Keys(spokenFor)))
		}
	}
}

func TestNoNodeOnWhichPreemptionWorksIsPassedOver(t *testing.T) {
	preempted, passedOver := 0, 0
	eachCheck(t, 400, func(k, _ *Check) error {
		worth := k.PreemptionCandidates(k.cluster.AllNodes())
		for _, host := range k.cluster.Hosts {
			switch fits := k.Preempting(host).Fits(); {
			case fits && !worth.Has(host):
				return fmt.Errorf("%s is passed over", host.Name)
			case fits && !k.Node(host).Fits():
				preempted++
			case !worth.Has(host):
				passedOver++
			}
		}
		return nil
	})
	if preempted < 100 || passedOver < 100 {
		t.Errorf("preemption worked on %d nodes and %d were passed over, which proves little", preempted, passedOver)
	}
}

func TestScoresAreTheSameForAClassAndForEachNode(t *testing.T) {
	eachCheck(t, 200, func(k, _ *Check) error {
		scores := k.Scores(k.cluster.AllNodes())
		apartFromResources := func(host *cluster.Host) int64 { return scores.Of(host) - k.resourceScore(host) }
		for first, class := range k.softRules().classes().Classes(k.cluster.AllNodes()) {
			for host := range class.All() {
				if apartFromResources(host) != apartFromResources(first) {
					return fmt.Errorf("%s stands for %s, which has other scores", first.Name, host.Name)
				}
			}
			want := slices.SortedStableFunc(class.All(), func(a, b *cluster.Host) int {
				return cmp.Compare(k.cluster.rank(a, scores.Of(a)), k.cluster.rank(b, scores.Of(b)))
			})
			if got := k.bestByResources(class, 1); got[0] != want[0] {
				return fmt.Errorf("the best of its class is %s, want %s", got[0].Name, want[0].Name)
			}
		}
		return nil
	})
}

func TestMayFitLeavesOutNoNodeThatFits(t *testing.T) {
	leftOut := 0
	eachCheck(t, 200, func(quick, thorough *Check) error {
		for host := range quick.cluster.AllNodes().Minus(quick.MayFit()).All() {
			if thorough.Node(host).Fits() {
				return fmt.Errorf("it leaves out %s", host.Name)
			}
			leftOut++
		}
		return nil
	})
	if leftOut < 1000 {
		t.Errorf("it left out only %d nodes", leftOut)
	}
}
