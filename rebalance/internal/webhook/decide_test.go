package webhook

import (
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

var now = clustertest.Now

// drainOfN1 returns a cluster whose node n1 is cordoned.
func drainOfN1() *clustertest.Cluster {
	c := clustertest.New("n1 n2")
	c.Nodes["n1"].Spec.Unschedulable = true
	return c
}

// evictionOf returns the first eviction of a pod, while a leader is at work.
func evictionOf(snapshot *cluster.Snapshot, pod string) situation {
	s := situation{longestHold: 90 * time.Second}
	s.Input = planner.Input{Cluster: snapshot, Policy: planner.DefaultPolicy(), Journal: state.Journal{WebhookLeader: "a"}, Now: now}
	s.lease = &cluster.Lease{Holder: "a", Renewed: now.Add(-time.Second), Duration: 15 * time.Second}
	s.pod = snapshot.Pods.Get(cluster.Key{Namespace: metav1.NamespaceSystem, Name: pod})
	s.node = snapshot.Host(s.pod.Node).Node
	return s
}

// release does to the first pod what a surge does.
func release(web *clustertest.Workload) {
	pod := web.Pods[0]
	pod.Labels[state.ReleasedLabel] = pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	delete(pod.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	pod.OwnerReferences[0].Controller = nil
	pod.OwnerReferences = append(pod.OwnerReferences, *metav1.NewControllerRef(web.Deployment, appsv1.SchemeGroupVersion.WithKind("Deployment")))
}

func withReplacement(ready corev1.ConditionStatus) func(*clustertest.Cluster, *clustertest.Workload) {
	return func(c *clustertest.Cluster, web *clustertest.Workload) {
		replacement := web.Pods[0].DeepCopy()
		replacement.Name = "web-new"
		replacement.UID = "uid-web-new"
		replacement.Spec.NodeName = "n2"
		replacement.Status.Conditions[0].Status = ready
		c.Add(replacement)
		release(web)
	}
}

func withBudget(spec func(*policyv1.PodDisruptionBudgetSpec)) func(*clustertest.Cluster, *clustertest.Workload) {
	return func(c *clustertest.Cluster, web *clustertest.Workload) { spec(&c.Budget("web", web, 0).Spec) }
}

func heldFor(d time.Duration, outcome state.HoldOutcome) func(*situation) {
	return func(s *situation) { s.held = &state.HeldEviction{Since: now.Add(-d), Outcome: outcome} }
}

func TestDecide(t *testing.T) {
	type (
		objects  = *clustertest.Cluster
		workload = *clustertest.Workload
	)
	for name, test := range map[string]struct {
		cluster   func(objects, workload)
		situation func(*situation)
		holds     bool
		why       string
	}{
		"a sole replica on a cordoned node": {holds: true, why: "replacement for pod web-0 first; try again, and the eviction is admitted in 1m30s"},
		"a node in service": {
			cluster: func(c objects, _ workload) { c.Nodes["n1"].Spec.Unschedulable = false },
			why:     "in service",
		},
		"a cordon that the snapshot lacks": {
			cluster:   func(c objects, _ workload) { c.Nodes["n1"].Spec.Unschedulable = false },
			situation: func(s *situation) { s.node = &cluster.Node{Name: "n1", Ready: true, Cordoned: true} },
			holds:     true,
		},
		"a node that an autoscaler removes": {
			cluster: func(c objects, _ workload) {
				c.Nodes["n1"].Spec = corev1.NodeSpec{Taints: []corev1.Taint{{Key: "karpenter.sh/disrupted", Effect: corev1.TaintEffectNoSchedule}}}
			},
			holds: true,
		},
		"a node that is down": {
			cluster: func(c objects, _ workload) { c.Nodes["n1"].Status.Conditions[0].Status = corev1.ConditionUnknown },
			why:     "costs no availability",
		},
		"a node of respread drain":        {cluster: markDrain(time.Minute), why: "`respread drain` is at work"},
		"a node of a dead respread drain": {cluster: markDrain(-time.Minute), holds: true},
		"a pod that is not Ready": {
			cluster: func(_ objects, web workload) { web.Pods[0].Status.Conditions[0].Status = corev1.ConditionFalse },
			why:     "costs no availability",
		},
		"an excluded workload": {
			situation: func(s *situation) { s.Policy.ExcludeNamespaces = []string{metav1.NamespaceSystem} },
			why:       "not critical",
		},
		"a workload marked evict": {
			cluster: func(_ objects, web workload) { web.Deployment.Annotations["respread.io/strategy"] = "evict" },
			why:     "cannot surge",
		},
		"the strategy Recreate": {
			cluster: func(_ objects, web workload) {
				web.Deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
			},
			why: "can only be evicted",
		},
		"no room": {
			cluster: func(c objects, _ workload) { c.Bystander("filler", "n2", clustertest.Requests("cpu=4")) },
			why:     "cannot surge",
		},
		"a floor": {
			cluster: withBudget(func(spec *policyv1.PodDisruptionBudgetSpec) { spec.MinAvailable = new(intstr.FromInt32(1)) }),
			holds:   true,
		},
		"a veto": {
			cluster: withBudget(func(spec *policyv1.PodDisruptionBudgetSpec) { spec.MaxUnavailable = new(intstr.FromInt32(0)) }),
			why:     "cannot surge",
		},
		"no permission to surge":    {situation: func(s *situation) { s.NoSurge = true }, why: "can only be evicted"},
		"no leader":                 {situation: func(s *situation) { s.lease = nil }, why: "no leader"},
		"a leader that is silent":   {situation: func(s *situation) { s.lease.Renewed = now.Add(-16 * time.Second) }, why: "no leader"},
		"a leader with no webhook":  {situation: func(s *situation) { s.lease.Holder = "b" }, why: "no leader"},
		"a suspension":              {situation: suspendUntil(time.Minute), why: "suspended"},
		"a suspension that is over": {situation: suspendUntil(-time.Second), holds: true},
		"a halt": {
			situation: func(s *situation) {
				s.Journal.Halts = []state.Halt{{Workload: state.Workload{Name: "other"}, Since: now}}
			},
			holds: true,
		},
		"a full journal": {
			situation: func(s *situation) {
				for i := 0; s.Journal.CanHoldMore(); i++ {
					s.Journal.AddHeldEviction(state.HeldEviction{PodUID: types.UID(strconv.Itoa(i))})
				}
			},
			why: "too many",
		},
		"the last second of a hold":                     {situation: heldFor(89*time.Second, ""), holds: true, why: "in 1s"},
		"a hold that has run out":                       {situation: heldFor(90*time.Second, ""), why: "run out"},
		"a hold that a wrong clock has timed":           {situation: heldFor(-time.Hour, ""), why: "run out"},
		"a hold that the leader has given up":           {situation: heldFor(time.Second, state.HoldSurgeFailed), why: "surge-failed"},
		"a released pod whose replacement starts":       {cluster: withReplacement(corev1.ConditionFalse), holds: true},
		"a released pod whose replacement is available": {cluster: withReplacement(corev1.ConditionTrue), situation: heldFor(time.Second, ""), why: "costs no"},
		"a released pod at the end of its hold":         {cluster: withReplacement(corev1.ConditionFalse), situation: heldFor(time.Hour, ""), why: "run out"},
	} {
		t.Run(name, func(t *testing.T) {
			c := drainOfN1()
			web := c.Deployment("web", "n1")
			if test.cluster != nil {
				test.cluster(c, web)
			}
			s := evictionOf(c.Snapshot(), "web-0")
			if test.situation != nil {
				test.situation(&s)
			}
			if got := s.decide(newForecast(s.Input)); got.holds != test.holds || !strings.Contains(got.why, test.why) {
				t.Errorf("got %+v, want holds:%t and %q", got, test.holds, test.why)
			}
		})
	}
}

func markDrain(left time.Duration) func(*clustertest.Cluster, *clustertest.Workload) {
	return func(c *clustertest.Cluster, _ *clustertest.Workload) {
		c.Nodes["n1"].Annotations = map[string]string{state.DrainAnnotation: strconv.FormatInt(now.Add(left).Unix(), 10)}
	}
}

func suspendUntil(left time.Duration) func(*situation) {
	return func(s *situation) {
		s.Journal.Suspensions = []state.Suspension{{Since: now.Add(-time.Hour), Until: now.Add(left)}}
	}
}

func TestEvictionsThatComeTogether(t *testing.T) {
	large := clustertest.Requests("cpu=3")
	for name, test := range map[string]struct {
		build       func(*clustertest.Cluster)
		asked, held string
	}{
		"a second replica waits for the surge of the first": {
			build: func(c *clustertest.Cluster) { c.Deployment("web", "n1 n1") },
			asked: "web-0 web-1", held: "web-0 web-1",
		},
		"no replica waits for the eviction of another": {
			build: func(c *clustertest.Cluster) { c.StatefulSet("db", "n1 n1") },
			asked: "db-0 db-1", held: "",
		},
		"room for one is booked once": {
			build: func(c *clustertest.Cluster) {
				c.Deployment("a", "n1", large)
				c.Deployment("b", "n1", large)
			},
			asked: "a-0 a-0 b-0", held: "a-0 a-0",
		},
		"two nodes do not both get the room for one": {
			build: func(c *clustertest.Cluster) {
				c.Node("n3", "").Spec.Unschedulable = true
				c.Deployment("a", "n1", large)
				c.Deployment("b", "n3", large)
				c.Deployment("small", "n3")
			},
			asked: "a-0 b-0 small-0", held: "a-0 small-0",
		},
		"a large cluster has room for one pod on each node": {
			build: func(c *clustertest.Cluster) {
				for i := range 150 {
					c.Node("spare"+strconv.Itoa(i), "")
				}
				c.Deployment("a", "n1", large)
				c.Deployment("b", "n1", large)
				c.Deployment("huge", "n1", clustertest.Requests("cpu=5"))
			},
			asked: "a-0 b-0 huge-0", held: "a-0 b-0",
		},
		"pods that can go anywhere do not fill the only node for another": {
			build: func(c *clustertest.Cluster) {
				c.Node("a-special", "")
				for i := range 150 {
					c.Node("spare"+strconv.Itoa(i), "")
				}
				half := clustertest.Requests("cpu=2")
				c.Deployment("a", "n1", half)
				c.Deployment("b", "n1", half)
				c.Deployment("pinned", "n1", half, func(template *corev1.PodTemplateSpec) {
					template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "a-special"}
				})
			},
			asked: "a-0 b-0 pinned-0", held: "a-0 b-0 pinned-0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := drainOfN1()
			test.build(c)
			snapshot := c.Snapshot()
			pods := strings.Fields(test.asked)
			shared := newForecast(evictionOf(snapshot, pods[0]).Input)
			var held []string
			for _, pod := range pods {
				if evictionOf(snapshot, pod).decide(shared).holds {
					held = append(held, pod)
				}
			}
			if got := strings.Join(held, " "); got != test.held {
				t.Errorf("held %q, want %q", got, test.held)
			}
		})
	}
}

// BenchmarkFirstEvictionsOfADrain decides on 100 pods of one node, in a cluster of 5,000 nodes and 150,000 pods.
func BenchmarkFirstEvictionsOfADrain(b *testing.B) {
	const nodes, evictions, replicas = 5000, 100, 30
	c := clustertest.New("")
	for i := range nodes {
		c.Node("n"+strconv.Itoa(i), "z"+strconv.Itoa(i%3))
	}
	c.Node("drained", "z0").Spec.Unschedulable = true
	for app := range nodes {
		var on []string
		for replica := range replicas {
			on = append(on, "n"+strconv.Itoa((app+replica)%nodes))
		}
		if app < evictions {
			on[0] = "drained"
		}
		c.Deployment("app"+strconv.Itoa(app), strings.Join(on, " "))
	}
	snapshot := c.Snapshot()
	for b.Loop() {
		shared := newForecast(evictionOf(snapshot, "app0-0").Input)
		for app := range evictions {
			if got := evictionOf(snapshot, "app"+strconv.Itoa(app)+"-0").decide(shared); !got.holds {
				b.Fatal(got.why)
			}
		}
	}
}
