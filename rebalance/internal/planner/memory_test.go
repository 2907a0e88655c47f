package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// timeline plays the loop on one workload, with a journal that lasts.
type timeline struct {
	*clustertest.Cluster
	*clustertest.Workload
	journal   state.Journal
	now       time.Time
	evictions int
}

func newTimeline(nodes, replicas string) *timeline {
	c := clustertest.New(nodes)
	return &timeline{Cluster: c, Workload: c.Deployment("web", replicas), now: clustertest.Now}
}

// run makes every move, and returns the hold that is left.
func (l *timeline) run() Hold {
	for {
		l.now = l.now.Add(time.Second)
		pass := Next(Input{Cluster: l.Snapshot(), Policy: DefaultPolicy(), Journal: l.journal, Now: l.now})
		l.journal.Revise(pass.Memories, pass.Recovered)
		if pass.First == nil {
			return append(pass.Holds, Hold{})[0]
		}
		l.evictions++
		move := pass.First
		l.Pods[slices.IndexFunc(l.Pods, func(pod *corev1.Pod) bool { return pod.Name == move.Pod })].Spec.NodeName = move.Targets[0]
		l.journal.End(state.Move{ID: fmt.Sprint(l.evictions), Workload: l.Ref, From: move.From, To: move.Targets[0], Evicted: true, Outcome: state.Spread, Ended: l.now}, DefaultBackoff)
	}
}

func (l *timeline) drain(from, to string) {
	for _, pod := range l.Pods {
		if pod.Spec.NodeName == from {
			pod.Spec.NodeName = to
		}
	}
}

func (l *timeline) remove(node string) {
	l.Objects = slices.DeleteFunc(l.Objects, func(object cluster.Object) bool { return object.GetName() == node })
}

func (l *timeline) expect(t *testing.T, evictions int, held reason.Code) Hold {
	t.Helper()
	hold := l.run()
	if l.evictions != evictions || hold.Reason != held {
		t.Fatalf("%d evictions and then %+v, want %d and %q", l.evictions, hold, evictions, held)
	}
	return hold
}

func TestNodesThatJoinAreNoRestacking(t *testing.T) {
	l := newTimeline("n1", "n1 n1 n1 n1 n1")
	for _, node := range []string{"n2", "n3", "n4", "n5"} {
		l.Node(node, "")
		l.run()
	}
	l.expect(t, 5, "")
}

func TestRollingUpgradesAreNoRestacking(t *testing.T) {
	l, nodes := newTimeline("n1 n2 n3 n4", "n1 n2 n3 n4"), []string{"n1", "n2", "n3", "n4", "n1"}
	for range 2 {
		for i, node := range nodes[:4] {
			l.drain(node, nodes[i+1])
			l.run()
		}
	}
	l.expect(t, 8, "")
}

func TestOneNodeThatKeepsLosingItsReplica(t *testing.T) {
	for name, test := range map[string]struct {
		away      func(*timeline)
		evictions int
		held      reason.Code
	}{
		"and stays in service": {func(*timeline) {}, 3, reason.KeepsRestacking},
		"and is made anew": {func(l *timeline) {
			l.remove("n2")
			l.run()
			l.Node("n2", "").UID = types.UID(l.now.String())
		}, 3, reason.KeepsRestacking},
		"and is seen cordoned": {func(l *timeline) {
			l.Nodes["n2"].Spec.Unschedulable = true
			l.run()
			l.Nodes["n2"].Spec.Unschedulable = false
		}, 6, ""},
		"and reboots": {func(l *timeline) {
			l.Nodes["n2"].Status.Conditions[0].LastTransitionTime = metav1.NewTime(l.now)
			l.now = l.now.Add(5 * time.Minute)
		}, 6, ""},
	} {
		t.Run(name, func(t *testing.T) {
			l := newTimeline("n1 n2", "n1 n1")
			for range 5 {
				l.run()
				l.drain("n2", "n1")
				test.away(l)
			}
			l.expect(t, test.evictions, test.held)
		})
	}
}

func TestRestackingWaitsLongerEachTimeAndThenMoves(t *testing.T) {
	l := newTimeline("n1 n2", "n1 n1")
	for range 3 {
		l.run()
		l.drain("n2", "n1")
	}
	for i, wait := range []time.Duration{30 * time.Minute, time.Hour, 2 * time.Hour} {
		until := l.now.Add(time.Second + wait)
		if hold := l.expect(t, 3+i, reason.KeepsRestacking); !strings.HasSuffix(hold.Message, until.Format(time.RFC3339)) {
			t.Errorf("%q does not end at %s", hold.Message, until)
		}
		l.now = until.Add(-2 * time.Second)
		l.expect(t, 3+i, reason.KeepsRestacking)
		l.expect(t, 4+i, "")
		l.drain("n2", "n1")
	}
}

func TestARestartAfterARefusal(t *testing.T) {
	for name, test := range map[string]struct {
		restartsOn string
		after      time.Duration
		held       reason.Code
	}{"none": {}, "to no gain": {"n1", 45 * time.Second, reason.BackingOff}, "to a gain": {"n2", 45 * time.Second, ""}, "much later": {"n1", time.Hour, ""}} {
		t.Run(name, func(t *testing.T) {
			l := newTimeline("n1 n2 n3", "n1 n1 n1")
			victim := l.Pods[0]
			l.journal.End(state.Move{Workload: l.Ref, PodUID: victim.UID, From: "n1", Outcome: state.Refused, Ended: l.now}, DefaultBackoff)
			restarted := l.now.Add(test.after)
			if test.restartsOn != "" {
				victim.UID, victim.CreationTimestamp, victim.Spec.NodeName = "new", metav1.NewTime(restarted), test.restartsOn
			}
			l.now = restarted.Add(5 * time.Minute)
			if hold := l.run(); hold.Reason != test.held {
				t.Errorf("got %+v, want %q", hold, test.held)
			}
			if until := l.journal.Memory(l.Ref).BackOffUntil; test.held != "" && !until.Equal(restarted.Add(DefaultBackoff)) {
				t.Errorf("it backs off until %s", until)
			}
		})
	}
}

func TestGrowingOnOneNodeDoesNotRestartTheWait(t *testing.T) {
	for name, test := range map[string]struct {
		replicas string
		isNew    bool
		settles  bool
	}{
		"one more replica":            {"n1 n1 n1", true, false},
		"an old one that was unready": {"n1 n1 n1", false, true},
		"only just co-located":        {"n1 n1", true, true},
		"not on one node":             {"n1 n2 n1", true, true},
	} {
		t.Run(name, func(t *testing.T) {
			l := newTimeline("n1 n2 n3", test.replicas)
			last := l.Pods[len(l.Pods)-1]
			if last.Status.Conditions[0].LastTransitionTime = metav1.NewTime(l.now); test.isNew {
				last.CreationTimestamp = metav1.NewTime(l.now)
			}
			if l.run(); (l.evictions == 0) != test.settles {
				t.Errorf("%d evictions", l.evictions)
			}
		})
	}
}

func TestAHaltCanBindOneNamespace(t *testing.T) {
	c := clustertest.New("n1 n2")
	var journal state.Journal
	for _, namespace := range []string{"a", "b", "c"} {
		first := len(c.Objects)
		c.Deployment(namespace, "n1 n1")
		stalled := c.Deployment("stalled-"+namespace, "n1 n2")
		for _, object := range c.Objects[first:] {
			object.SetNamespace(namespace)
		}
		if stalled.Ref.Namespace = namespace; namespace != "b" {
			stalled.Pods[0].Status.Conditions = nil
		}
		journal.End(state.Move{ID: namespace, Workload: stalled.Ref, From: "n1", Evicted: true, Outcome: state.Stalled}, DefaultBackoff)
	}
	in := input(c)
	in.Journal, in.Policy.All = journal, true
	expect(t, in, "a: halted", "b: halted", "c: halted")
	in.Policy.Halt = HaltNamespace
	expect(t, in, "b-0 n1>n2", "a: halted", "c: halted")

	pass := Next(in)
	journal.Revise(pass.Memories, pass.Recovered)
	if halts := journal.Halts; len(halts) != 2 || halts[0].Workload.Namespace != "c" || halts[1].Workload.Namespace != "a" {
		t.Errorf("the halts left are %+v", halts)
	}
}

func TestAnAbandonedMoveLetsOthersGoFirst(t *testing.T) {
	c := clustertest.New("n1 n2")
	refs := map[string]state.Workload{}
	for _, name := range []string{"a", "b"} {
		refs[name] = c.Deployment(name, "n1 n1").Ref
	}
	in := input(c)
	for i, step := range []struct {
		outcome state.Outcome
		next    string
	}{{state.Abandoned, "a"}, {state.Abandoned, "b"}, {state.Abandoned, "b"}, {state.Abandoned, "a"}, {state.Abandoned, "b"}, {state.Spread, "b"}, {state.Spread, "b"}} {
		in.Journal.End(state.Move{ID: fmt.Sprint(i), Workload: Next(in).First.Workload, Outcome: step.outcome, Ended: in.Now.Add(time.Duration(i))}, DefaultBackoff)
		if got := Next(in).First.Workload; got != refs[step.next] {
			t.Fatalf("after move %d it is the turn of %s, want %s", i, got, step.next)
		}
	}
}

func TestOnlyAvailableReplicasCountAgainstRisk(t *testing.T) {
	c := clustertest.New("n1:a n2:b")
	w := c.Deployment("web", "n1 n2")
	if risks := Next(input(c)).AtRisk; len(risks) > 0 {
		t.Errorf("got %+v", risks)
	}
	c.Nodes["n2"].Status.Conditions = nil
	if risks := Next(input(c)).AtRisk; !slices.Equal(risks, []Risk{{w.Ref, true, true}}) {
		t.Errorf("with a node down, got %+v", risks)
	}
}
