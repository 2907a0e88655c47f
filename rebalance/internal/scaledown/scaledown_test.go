package scaledown

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/eviction/deletioncost"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

const threeZones = "a1:a a2:a a3:a b1:b b2:b b3:b c1:c c2:c c3:c"

// fixture is one workload, web, on nodes that are named for their zones.
type fixture struct {
	*clustertest.Cluster
	web     *clustertest.Workload
	policy  planner.Policy
	journal state.Journal
}

func newFixture(on string) *fixture {
	c := clustertest.New(threeZones)
	return &fixture{Cluster: c, web: c.Deployment("web", on), policy: planner.DefaultPolicy()}
}

func (f *fixture) input() planner.Input {
	return planner.Input{Cluster: f.Snapshot(), Policy: f.policy, Journal: f.journal, Now: clustertest.Now}
}

// write makes the changes that are due, and returns them in the form "web-0=9900".
func (f *fixture) write() []string {
	var written []string
	for _, update := range new(Keeper).Next(f.input()).Updates {
		for _, change := range update.Changes {
			i := slices.IndexFunc(f.web.Pods, func(pod *corev1.Pod) bool { return pod.Name == change.Pod.Name })
			setOwnCost(f.web.Pods[i], change.Cost)
			written = append(written, fmt.Sprintf("%s=%d", change.Pod.Name, change.Cost))
		}
	}
	return written
}

func setOwnCost(pod *corev1.Pod, cost int32) {
	for _, key := range []string{corev1.PodDeletionCost, deletioncost.MarkKey} {
		pod.Annotations[key] = strconv.Itoa(int(cost))
		if cost == 0 {
			delete(pod.Annotations, key)
		}
	}
}

func (f *fixture) setCosts(costs ...int32) {
	for i, cost := range costs {
		setOwnCost(f.web.Pods[i], cost)
	}
}

func (f *fixture) lead(pod int) {
	f.Add(&coordinationv1.Lease{ObjectMeta: clustertest.Meta("web"), Spec: coordinationv1.LeaseSpec{HolderIdentity: &f.web.Pods[pod].Name}})
}

func (f *fixture) makeSpot(nodes ...string) {
	for _, node := range nodes {
		f.Nodes[node].Labels["karpenter.sh/capacity-type"] = "spot"
	}
}

func (f *fixture) setUnready(pod int) {
	f.web.Pods[pod].Status.Conditions[0].Status = corev1.ConditionFalse
}

func TestNext(t *testing.T) {
	const (
		four    = "a1 a2 b1 b2"
		ranked  = "web-0=9900 web-2=9800 web-1=9700 web-3=9600"
		removed = "web-0=0 web-1=0 web-2=0 web-3=0"
	)
	isRanked := func(f *fixture) { f.setCosts(900, 700, 800, 600) }
	for _, test := range []struct {
		name, on string
		prepare  func(*fixture)
		want     string
		wake     time.Duration
	}{
		{name: "zones take turns", on: four, want: ranked},
		{name: "nodes take turns within a zone", on: "a1 a1 a2 a2", want: ranked},
		{name: "zones count before nodes", on: "a1 a1 b1 b2 b3", want: "web-0=9900 web-2=9800 web-3=9700 web-1=9600 web-4=9500"},
		{name: "one in each zone needs no order", on: "a1 b1 c1"},
		{name: "one zone needs no order", on: "a1 a2 a3"},
		{name: "the controller starts with the one crowded node", on: "a1 a1 a1 b1 c1"},
		{name: "a further topology key counts", on: "a1 a2 a3", want: "web-0=9900 web-2=9800 web-1=9700", prepare: func(f *fixture) {
			f.policy.TopologyKeys = []string{"rack"}
			for node, rack := range map[string]string{"a1": "r1", "a2": "r1", "a3": "r2"} {
				f.Nodes[node].Labels["rack"] = rack
			}
		}},
		{name: "the leader goes last", on: "a1 b1", prepare: func(f *fixture) { f.lead(1) }, want: "web-1=9900 web-0=9800"},
		{name: "the last on-demand replica goes after a leader", on: "a1 b1 c1", want: "web-2=9900 web-1=9800 web-0=9700", prepare: func(f *fixture) {
			f.makeSpot("a1", "b1")
			f.lead(1)
		}},
		{name: "a member keeps the pod that is away from its group", on: "a1 a2 b1", want: "web-2=9900 web-1=9800 web-0=9700", prepare: func(f *fixture) {
			f.web.Deployment.Annotations[mark.GroupKey] = "shop"
			f.Deployment("other", "a1").Deployment.Annotations[mark.GroupKey] = "shop"
		}},

		{name: "ranks that are right stay", on: four, prepare: isRanked},
		{name: "a new pod goes into a gap", on: four + " c1", prepare: isRanked, want: "web-4=750"},
		{name: "a new pod goes below the others", on: four + " a3", prepare: isRanked, want: "web-4=500"},
		{name: "a closed gap is opened", on: "a1 b1 a2 c1", prepare: func(f *fixture) { f.setCosts(900, 800, 799) }, want: "web-3=700 web-2=600"},
		{name: "with no room below all start afresh", on: "a1 b1 a2", prepare: func(f *fixture) { f.setCosts(2, 1) }, want: "web-0=9900 web-1=9800 web-2=9700"},
		{name: "equal costs are parted", on: "a1 b1 a2", prepare: func(f *fixture) { f.setCosts(900, 500, 500) }, want: "web-2=400"},
		{name: "a new leader takes one write", on: "a1 b1 c1", want: "web-2=5450", prepare: func(f *fixture) {
			f.setCosts(900, 800, 700)
			f.lead(2)
		}},

		{name: "the owner set a cost", on: four, prepare: func(f *fixture) { f.web.Pods[1].Annotations[corev1.PodDeletionCost] = "0" }},
		{name: "an overwritten cost takes the others away", on: four, want: "web-0=0 web-2=0 web-3=0", prepare: func(f *fixture) {
			isRanked(f)
			f.web.Pods[1].Annotations[corev1.PodDeletionCost] = "5"
		}},
		{name: "a removed cost is not put back", on: four, prepare: func(f *fixture) { f.web.Pods[1].Annotations[deletioncost.MarkKey] = "700" }},
		{name: "the setting is off", on: four, want: removed, prepare: func(f *fixture) {
			isRanked(f)
			f.policy.OrderScaleDown = false
		}},
		{name: "the workload turns it off", on: four, want: removed, prepare: func(f *fixture) {
			isRanked(f)
			f.web.Deployment.Annotations[mark.OrderScaleDownKey] = "false"
		}},
		{name: "the namespace turns it off", on: four, prepare: func(f *fixture) {
			f.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, Labels: map[string]string{mark.OrderScaleDownKey: "false"}}})
		}},
		{name: "true changes nothing", on: four, want: ranked, prepare: func(f *fixture) { f.web.Deployment.Annotations[mark.OrderScaleDownKey] = "true" }},
		{name: "no longer critical", on: four, want: removed, prepare: func(f *fixture) {
			isRanked(f)
			for _, object := range f.Objects {
				if object.GetNamespace() != "" {
					object.SetNamespace("shop")
				}
			}
		}},
		{name: "a run for another workload", on: four + " c1", prepare: func(f *fixture) {
			isRanked(f)
			f.policy.Only = state.Workload{Kind: "Deployment", Namespace: "shop", Name: "cart"}
		}},
		{name: "an opt-out", on: four, prepare: func(f *fixture) { f.web.Pods[3].Annotations[mark.IgnoreKey] = "true" }},
		{name: "watching only", on: four, prepare: func(f *fixture) { f.policy.MovesPerHour = 0 }},
		{name: "a suspension", on: four, wake: time.Hour, prepare: func(f *fixture) {
			f.journal.Suspensions = []state.Suspension{{Since: clustertest.Now, Until: clustertest.Now.Add(time.Hour)}}
		}},
		{name: "its own move", on: four, prepare: func(f *fixture) { f.journal.Move = &state.Move{Workload: f.web.Ref} }},
		{name: "another's move", on: four, want: ranked, prepare: func(f *fixture) { f.journal.Move = &state.Move{} }},
		{name: "a StatefulSet reads no costs", prepare: func(f *fixture) { f.web = f.StatefulSet("db", four) }},
		{name: "a bare ReplicaSet does not see co-location", want: "set-0=9900 set-2=9800 set-1=9700", prepare: func(f *fixture) {
			f.web = f.ReplicaSet("set", "a1 a1 b1")
		}},

		{name: "a rollout", on: four, prepare: func(f *fixture) {
			next := f.web.ReplicaSet.DeepCopy()
			next.Name, next.UID = "web-def", "uid-web-def"
			f.Add(next)
		}},
		{name: "a paused Deployment still scales", on: four, want: ranked, prepare: func(f *fixture) { f.web.Deployment.Spec.Paused = true }},
		{name: "a scale-down is under way", on: four, prepare: func(f *fixture) { *f.web.Deployment.Spec.Replicas = 2 }},
		{name: "a scale-up is under way", on: four + " c1", wake: growthPatience, prepare: func(f *fixture) {
			f.setUnready(4)
			f.web.Pods[4].CreationTimestamp = metav1.NewTime(clustertest.Now)
		}},
		{name: "a pod that never starts is left out", on: four + " c1", want: ranked, prepare: func(f *fixture) { f.setUnready(4) }},
		{name: "a pod that is not yet available loses its cost", on: four, want: "web-3=0", wake: time.Minute, prepare: func(f *fixture) {
			isRanked(f)
			f.web.Deployment.Spec.MinReadySeconds = 60
			f.web.Pods[3].Status.Conditions[0].LastTransitionTime = metav1.NewTime(clustertest.Now)
		}},
		{name: "without minReadySeconds an unready pod goes first anyway", on: four, prepare: func(f *fixture) {
			isRanked(f)
			f.setUnready(3)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(test.on)
			if test.prepare != nil {
				test.prepare(f)
			}
			var wantWake time.Time
			if test.wake > 0 {
				wantWake = clustertest.Now.Add(test.wake)
			}
			if got := new(Keeper).Next(f.input()).Wake; !got.Equal(wantWake) {
				t.Errorf("wakes at %v, want %v", got, wantWake)
			}
			if got := strings.Join(f.write(), " "); got != test.want {
				t.Errorf("wrote %q, want %q", got, test.want)
			}
			if again := f.write(); len(again) > 0 {
				t.Errorf("a second look wrote %v", again)
			}
		})
	}
}

func BenchmarkNext(b *testing.B) {
	var nodes []string
	for i := range 5000 {
		nodes = append(nodes, fmt.Sprintf("n%d:z%d", i, i%3))
	}
	c := clustertest.New(strings.Join(nodes, " "))
	for w := range 15_000 {
		var on []string
		for i := range 10 {
			on = append(on, fmt.Sprint("n", (w*7+i*11)%len(nodes)))
		}
		c.Deployment(fmt.Sprint("web", w), strings.Join(on, " "))
	}
	in := planner.Input{Cluster: c.Snapshot(), Policy: planner.DefaultPolicy(), Now: clustertest.Now}
	for b.Loop() {
		new(Keeper).Next(in)
	}
}
