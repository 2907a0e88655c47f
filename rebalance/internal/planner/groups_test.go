package planner

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

var systemSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"system": "mon"}}

func inSystem(t *corev1.PodTemplateSpec) {
	t.Labels["system"], t.Spec.Containers[0].Image = "mon", "ceph:19"
}

// addMembers adds the Deployments mon-a, mon-b and so on, each on its nodes.
func addMembers(c *clustertest.Cluster, nodes []string, edit func(i int, t *corev1.PodTemplateSpec)) []*clustertest.Workload {
	var members []*clustertest.Workload
	for i, on := range nodes {
		members = append(members, c.Deployment(fmt.Sprintf("mon-%c", 'a'+i), on, inSystem, func(t *corev1.PodTemplateSpec) { edit(i, t) }))
	}
	return members
}

func addSystemBudget(c *clustertest.Cluster) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: clustertest.Meta("mons"),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: systemSelector, MaxUnavailable: new(intstr.FromInt32(1))},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1},
	}
	c.Add(budget)
	return budget
}

func avoidsSystem(t *corev1.PodTemplateSpec) {
	t.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: host, MaxSkew: 1, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: systemSelector}}
}

func TestWhatMakesAGroup(t *testing.T) {
	type template = *corev1.PodTemplateSpec
	spread, apart := []string{"mon-a-0 n1>n2,n3", "mon-b-0 n1>n3"}, []string{"mon-a: single-replica", "mon-b: single-replica", "mon-c: single-replica"}
	for name, test := range map[string]struct {
		budget bool
		edit   func(int, template)
		want   []string
		why    string
	}{
		"one image alone":         {false, func(int, template) {}, apart, ""},
		"one image and a budget":  {true, func(int, template) {}, spread, "(group mon: they run one image, and PodDisruptionBudget mons selects them all)"},
		"a budget over strangers": {true, func(i int, t template) { t.Spec.Containers[0].Image = fmt.Sprint("image", i) }, apart, ""},
		"other versions":          {true, func(i int, t template) { t.Spec.Containers[0].Image = fmt.Sprint("ceph:", i) }, apart, ""},
		"shards":                  {true, func(i int, t template) { t.Labels["operator.prometheus.io/shard"] = fmt.Sprint(i) }, apart, ""},
		"rules for each other":    {false, func(_ int, t template) { avoidsSystem(t) }, spread, "their placement rules select each other"},
		"one's rule for the others": {false, func(i int, t template) {
			if i == 0 {
				avoidsSystem(t)
			}
		}, apart, ""},
		"a mark": {false, func(i int, t template) {
			t.Annotations[mark.GroupKey], t.Spec.Containers[0].Image = "ceph", fmt.Sprint("image", i)
		}, spread, "(group ceph: they share respread.io/group)"},
		"one kept out": {true, func(i int, t template) {
			if i == 0 {
				t.Labels[mark.GroupKey] = "none"
			}
		}, []string{"mon-b-0 n1>n2,n3", "mon-a: single-replica"}, "group mon"},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New("n1 n2 n3")
			if addMembers(c, []string{"n1", "n1", "n1"}, test.edit); test.budget {
				addSystemBudget(c)
			}
			for _, move := range expect(t, input(c), test.want...).Moves {
				if !strings.Contains(move.Why, test.why) || move.Group == "" {
					t.Errorf("%+v does not say %q", move, test.why)
				}
			}
		})
	}
}

func TestAGroupWaitsForEveryMember(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*clustertest.Cluster, *clustertest.Workload, *Input)
		want   reason.Code
	}{
		"unready": {func(_ *clustertest.Cluster, w *clustertest.Workload, _ *Input) { w.Pods[0].Status.Conditions = nil }, reason.Unavailable},
		"without a pod": {func(_ *clustertest.Cluster, w *clustertest.Workload, _ *Input) {
			w.Pods[0].Status.Phase = corev1.PodFailed
		}, reason.Scaling},
		"rolling out": {func(_ *clustertest.Cluster, w *clustertest.Workload, _ *Input) { w.Deployment.Generation = 2 }, reason.Rollout},
		"being upgraded": {func(_ *clustertest.Cluster, w *clustertest.Workload, _ *Input) {
			w.Deployment.Spec.Template.Spec.Containers[0].Image, w.Pods[0].Status.Conditions = "ceph:20", nil
		}, reason.Unavailable},
		"backing off": {func(_ *clustertest.Cluster, w *clustertest.Workload, in *Input) {
			in.Journal.End(state.Move{Workload: w.Ref, Outcome: state.NoGain, Ended: in.Now}, DefaultBackoff)
		}, reason.BackingOff},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New("n1 n2 n3")
			members := addMembers(c, []string{"n1", "n1", "n2"}, func(int, *corev1.PodTemplateSpec) {})
			addSystemBudget(c)
			in := input(c)
			test.change(c, members[2], &in)
			in.Cluster = c.Snapshot()
			if plan := Simulate(in); len(plan.Moves) > 0 || plan.Holds[0].Reason != test.want || !strings.HasPrefix(plan.Holds[0].Message, "mon-c: ") {
				t.Errorf("got %+v, want a hold as %s for mon-c", plan, test.want)
			}
		})
	}
}

func TestMembersWithAZoneEach(t *testing.T) {
	ownZone := func(_ int, t *corev1.PodTemplateSpec) {
		others := systemSelector.DeepCopy()
		others.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []string{t.Labels["app"]}}}
		t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: zone, LabelSelector: others}},
		}}
	}
	build := func(first string) (*clustertest.Cluster, []*clustertest.Workload) {
		c := clustertest.New("a1:a a2:a b1:b b2:b c1:c")
		return c, addMembers(c, []string{first, "b1 b2"}, ownZone)
	}
	c, _ := build("a1 a2")
	expect(t, input(c))
	c, members := build("a1 a1")
	expect(t, input(c), "mon-a-0 a1>a2")
	members[1].Pods[0].Status.Conditions = nil
	expect(t, input(c), "mon-a: unavailable")
}

func TestNoMemberIsCoLocatedForItsGroup(t *testing.T) {
	c := clustertest.New("n1 n2")
	addMembers(c, []string{"n1 n2", "n1 n1"}, func(_ int, t *corev1.PodTemplateSpec) { avoidsSystem(t) })
	expect(t, input(c), "mon-b-0 n1>n2", "mon-a: already-even", "mon-b: already-even")
}

func TestNoMemberLosesAZoneForItsGroup(t *testing.T) {
	c := clustertest.New("a1:a a2:a a3:a a4:a b1:b b2:b c1:c c2:c")
	members := addMembers(c, []string{"a1 b1 c1", "a2 a3 a4"}, func(_ int, t *corev1.PodTemplateSpec) { avoidsSystem(t) })
	members[1].Deployment.Annotations[mark.IgnoreKey] = "true"
	expect(t, input(c), "mon-a: no-target", "mon-b: no-target")
}

func TestABudgetOverOtherProgramsTooMakesNoGroup(t *testing.T) {
	c := clustertest.New("n1 n2")
	addMembers(c, []string{"n1", "n1"}, func(int, *corev1.PodTemplateSpec) {})
	addSystemBudget(c).Spec.Selector = &metav1.LabelSelector{}
	expect(t, input(c), "mon-a-0 n1>n2")
	c.Deployment("web", "n1 n2")
	expect(t, input(c), "mon-a: single-replica", "mon-b: single-replica")
}

func TestEachMemberMayHaveItsPrimary(t *testing.T) {
	c := clustertest.New("n1 n2")
	for _, member := range addMembers(c, []string{"n1 n1", "n1 n1"}, func(_ int, t *corev1.PodTemplateSpec) { avoidsSystem(t) }) {
		member.Pods[0].Labels["role"] = "master"
	}
	expect(t, input(c), "mon-a-1 n1>n2", "mon-b-1 n1>n2", "mon-a: already-even", "mon-b: already-even")
}

func TestAMemberThatGivesNothingUpMovesFirst(t *testing.T) {
	c := clustertest.New("n1 n2")
	addMembers(c, []string{"n1", "n1"}, func(i int, t *corev1.PodTemplateSpec) {
		if avoidsSystem(t); i == 0 {
			prefersNodes("n1")(t)
		}
	})
	expect(t, input(c), "mon-b-0 n1>n2")
}

func TestExplainJudgesAPodOfTheNamedMember(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	for _, member := range addMembers(c, []string{"n1", "n1", "n2"}, func(_ int, t *corev1.PodTemplateSpec) { avoidsSystem(t) }) {
		if got, err := Explain(input(c), member.Ref); err != nil || got.Pod != member.Pods[0].Name || got.Move.Pod != "mon-a-0" {
			t.Errorf("%s: got %+v, %v", member.Ref, got, err)
		}
	}
}

func TestAnExcludedMemberCountsAndStays(t *testing.T) {
	c := clustertest.New("n1 n2")
	addMembers(c, []string{"n1", "n1"}, func(_ int, t *corev1.PodTemplateSpec) { avoidsSystem(t) })
	in := input(c)
	in.Policy.ExcludeSelector = selector("app=mon-a")
	expect(t, in, "mon-b-0 n1>n2")
}

func TestAMajorityOnOneNodeComesSecond(t *testing.T) {
	for name, test := range map[string]struct {
		need func(*clustertest.Cluster, *clustertest.Workload)
		want string
	}{
		"the count proves nothing": {func(*clustertest.Cluster, *clustertest.Workload) {}, "all first last"},
		"a mark": {func(_ *clustertest.Cluster, w *clustertest.Workload) {
			w.StatefulSet.Annotations = map[string]string{mark.QuorumKey: "true"}
		}, "all last first"},
		"a budget for most": {func(c *clustertest.Cluster, w *clustertest.Workload) {
			c.Budget("pdb", w, 1).Spec.MinAvailable = new(intstr.FromInt32(2))
		}, "all last first"},
		"a budget for one": {func(c *clustertest.Cluster, w *clustertest.Workload) {
			c.Budget("pdb", w, 1).Spec.MinAvailable = new(intstr.FromInt32(1))
		}, "all first last"},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New("n1 n2 n3")
			c.Deployment("all", "n1 n1")
			c.Deployment("first", "n1 n1 n2")
			test.need(c, c.StatefulSet("last", "n1 n1 n2"))
			var order []string
			moves := Simulate(input(c)).Moves
			for _, move := range moves {
				order = append(order, move.Workload.Name)
			}
			said := strings.Contains(moves[1].Why, "the loss of node n1 would leave it without its majority")
			if got := strings.Join(order, " "); got != test.want || said != (order[1] == "last") {
				t.Errorf("got %s, want %s: %+v", got, test.want, moves)
			}
		})
	}
}

// handTo gives the pair of a situation to a custom resource, which the cluster has if text is not empty.
func (s situation) handTo(apiVersion, kind, text string) {
	ref := []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "web", UID: "custom", Controller: new(true)}}
	s.Deployment.Name, s.Deployment.Spec.Replicas = "gone", new(int32(0))
	if s.ReplicaSet.OwnerReferences = ref; kind != "Rollout" {
		s.ReplicaSet.Spec.Replicas = new(int32(0))
		s.eachPod(func(pod *corev1.Pod) { pod.OwnerReferences = ref })
	}
	if text == "" {
		return
	}
	group, _, _ := strings.Cut(apiVersion, "/")
	object := owner.Named(kind + "." + group).New()
	meta := `{"apiVersion": "` + apiVersion + `", "metadata": {"namespace": "kube-system", "name": "web", "uid": "custom", "generation": 2}, `
	if err := object.Unmarshal([]byte(meta + text + "}")); err != nil {
		panic(err)
	}
	s.cluster.Add(object)
}

func TestOtherOwners(t *testing.T) {
	argo := func(status string) func(situation) {
		return func(s situation) {
			s.handTo("argoproj.io/v1alpha1", "Rollout", `"spec": {"replicas": 2, "workloadRef": {}}, "status": {"currentPodHash": "abc", `+status+"}")
		}
	}
	const healthy = `"observedGeneration": "2", "phase": "Healthy", "stableRS": "abc"`
	kruise := func(version, kind, spec, status string) func(situation) {
		return func(s situation) {
			s.handTo("apps.kruise.io/"+version, kind, `"spec": {"replicas": 2`+spec+`}, "status": {"observedGeneration": 2, "currentRevision": "a", `+status+"}")
		}
	}
	const rests, claims = `"updateRevision": "a", "updatedReplicas": 2, "readyReplicas": 2`, `, "volumeClaimTemplates": [{}]`
	operator := func(s situation) { s.handTo("example.com/v1", "Database", "") }
	consent := func(s situation) { s.annotate(mark.MovableKey, "true") }
	expectFates(t, arrange, map[string]fate{
		"a Rollout at rest":  {argo(healthy), "", ""},
		"a Rollout not seen": {argo(`"observedGeneration": "1", "phase": "Healthy", "stableRS": "abc"`), reason.Rollout, "not yet seen"},
		"a canary":           {argo(`"observedGeneration": "2", "phase": "Paused", "stableRS": "old"`), reason.Rollout, "stable"},
		"a degraded Rollout": {argo(`"observedGeneration": "2", "phase": "Degraded", "stableRS": "abc"`), reason.Rollout, "Degraded"},
		"no such kind":       {func(s situation) { s.handTo("argoproj.io/v1alpha1", "Rollout", ""); consent(s) }, reason.UnknownController, "no such kind"},
		"a CloneSet at rest": {kruise("v1alpha1", "CloneSet", claims, rests), "", ""},
		"a partition":        {kruise("v1alpha1", "CloneSet", "", `"updateRevision": "b", "updatedReplicas": 2, "readyReplicas": 2`), reason.Rollout, "revision b"},
		"an update in place": {kruise("v1alpha1", "CloneSet", "", `"updateRevision": "a", "updatedReplicas": 1, "readyReplicas": 2`), reason.Rollout, "1 updated"},
		"claims that go":     {kruise("v1beta1", "CloneSet", claims, rests), reason.Unpredictable, "deletes the PersistentVolumeClaims"},
		"a spare claim": {func(s situation) {
			kruise("v1alpha1", "CloneSet", claims, rests)(s)
			spare := &corev1.PersistentVolumeClaim{ObjectMeta: clustertest.Meta("spare")}
			spare.OwnerReferences = s.Pods[0].OwnerReferences
			s.cluster.Add(spare)
		}, reason.Unpredictable, "PersistentVolumeClaim spare"},
		"Kruise's StatefulSet": {kruise("v1beta1", "StatefulSet", "", rests), "", ""},
		"Kruise's OnDelete":    {kruise("v1beta1", "StatefulSet", `, "updateStrategy": {"type": "OnDelete"}`, rests), reason.OnDelete, ""},
		"an operator":          {operator, reason.UnknownController, mark.MovableKey},
		"an operator, agreed":  {func(s situation) { operator(s); consent(s) }, "", ""},
		"a task in a namespace that agreed": {func(s situation) {
			operator(s)
			s.markNamespace(mark.MovableKey, "true")
			s.eachPod(func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever })
		}, reason.UnknownController, "runs to completion"},
		"an operator that lost a pod in a move": {func(s situation) {
			operator(s)
			consent(s)
			s.Journal.Halts = []state.Halt{{Workload: state.Workload{Kind: "Database.example.com", Namespace: s.Ref.Namespace, Name: "web"}, Replicas: 3}}
		}, reason.Halted, "Database"},
	})
}

func TestAKindThatMayNotBeReadIsHeld(t *testing.T) {
	var store *cluster.Store
	in := arrange(func(s situation) {
		s.handTo("argoproj.io/v1alpha1", "Rollout", "")
		s.annotate(mark.MovableKey, "true")
		store = s.cluster.Store()
	})
	store.Drop(cluster.KindOf(owner.Parse("rollout")), "it is forbidden")
	in.Cluster = store.Snapshot()
	held := expect(t, in, "web: unreadable-controller").Holds[0]
	if in.Journal.Halts = ([]state.Halt{{Workload: held.Workload}}); len(Next(in).Recovered) > 0 {
		t.Error("its halt ended, though nothing says how many replicas it wants")
	}
}
