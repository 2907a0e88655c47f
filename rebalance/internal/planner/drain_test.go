package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/window"
	"github.com/respread/respread/state"
)

// soleReplica is one replica on n1, which is about to be drained, and an empty n2.
func soleReplica(change func(situation)) Input {
	c := clustertest.New("n1 n2")
	s := situation{c, c.Deployment("web", "n1"), &Input{Policy: DefaultPolicy(), Now: clustertest.Now}}
	change(s)
	s.Cluster = c.Snapshot()
	return *s.Input
}

func podNamed(in Input, name string) *cluster.Pod {
	return in.Cluster.Pods.Get(cluster.Key{Namespace: metav1.NamespaceSystem, Name: name})
}

// brief is "surge n2,n3" or "evict n2" for a move, and otherwise the action with its reason.
func brief(step DrainStep) string {
	if step.Action == DrainMove {
		return fmt.Sprintf("%s %s", step.Order.Strategy, strings.Join(step.Order.Targets, ","))
	}
	return fmt.Sprintf("%s %s", step.Action, step.Why.Code)
}

func expectSteps(t *testing.T, in Input, d *Drain, pods string, want ...string) {
	t.Helper()
	var got []string
	for _, name := range strings.Fields(pods) {
		got = append(got, brief(d.Plan(podNamed(in, name))))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("steps for %s (-want +got):\n%s", pods, diff)
	}
}

func drainN1(in Input, inFlight ...state.Move) *Drain { return NewDrain(in, []string{"n1"}, inFlight) }

func (s situation) floor(minAvailable string) {
	s.cluster.Budget("pdb", s.Workload, 0).Spec.MinAvailable = new(intstr.Parse(minAvailable))
}

func (s situation) veto() {
	s.cluster.Budget("pdb", s.Workload, 0).Spec.MaxUnavailable = new(intstr.FromInt32(0))
}

func (s situation) recreate() {
	s.Deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
}

func (s situation) closeWindow() {
	night, _ := window.Parse("22:00-06:00")
	s.Policy.Windows = []window.Window{night}
}

func TestDrainOfASoleReplica(t *testing.T) {
	for name, test := range map[string]struct {
		change func(situation)
		want   string
	}{
		"it surges":              {func(situation) {}, "surge n2"},
		"the node is cordoned":   {func(s situation) { s.cluster.Nodes["n1"].Spec.Unschedulable = true }, "surge n2"},
		"it is not critical":     {func(s situation) { s.moveToNamespace("shop") }, "surge n2"},
		"it cannot surge":        {situation.recreate, "evict n2"},
		"no permission to patch": {func(s situation) { s.NoSurge = true }, "evict n2"},
		"a full quota":           {func(s situation) { s.podQuota("2") }, "evict n2"},
		"the setting is evict":   {func(s situation) { s.Policy.Strategy = state.Evict }, "evict n2"},
		"it writes to its node":  {func(s situation) { s.mountHostPath(false) }, "surge n2"},

		"a floor of one":            {func(s situation) { s.floor("1") }, "surge n2"},
		"a floor of all":            {func(s situation) { s.floor("100%") }, "surge n2"},
		"a floor, and no surge":     {func(s situation) { s.floor("1"); s.recreate() }, "blocked budget-exhausted"},
		"a floor, and a full quota": {func(s situation) { s.floor("1"); s.podQuota("2") }, "blocked budget-exhausted"},
		"a veto":                    {situation.veto, "blocked budget-exhausted"},
		"a veto, marked surge":      {func(s situation) { s.veto(); s.annotate(mark.StrategyKey, "surge") }, "surge n2"},
		"a stale budget":            {func(s situation) { s.cluster.Budget("pdb", s.Workload, 1).Generation = 2 }, "wait budget-stale"},
		"two budgets":               {func(s situation) { s.floor("1"); s.cluster.Budget("two", s.Workload, 1) }, "blocked budget-overlap"},
		"a budget that another pod has used up": {func(s situation) {
			s.cluster.Budget("pdb", s.Workload, 0).Status.ExpectedPods = 2
			s.recreate()
		}, "wait budget-exhausted"},

		"marked evict":    {func(s situation) { s.annotate(mark.StrategyKey, "evict") }, "as-kubectl opted-out"},
		"opted out":       {func(s situation) { s.annotate(mark.IgnoreKey, "true"); s.floor("1") }, "as-kubectl opted-out"},
		"excluded":        {func(s situation) { s.Policy.ExcludeNamespaces = []string{"kube-system"} }, "as-kubectl excluded"},
		"not Ready":       {func(s situation) { s.Pods[0].Status.Conditions = nil }, "as-kubectl unavailable"},
		"it has no owner": {func(s situation) { s.Pods[0].OwnerReferences = nil }, "as-kubectl unknown-controller"},
		"a rollout":       {func(s situation) { s.Deployment.Generation = 2 }, "wait rollout"},

		"a failed start":                   {func(s situation) { s.failedToStart(time.Minute) }, "surge n2"},
		"a failed start, and no surge":     {func(s situation) { s.failedToStart(time.Minute); s.podQuota("2") }, "blocked start-failed"},
		"a failed start, setting evict":    {func(s situation) { s.failedToStart(time.Minute); s.Policy.Strategy = state.Evict }, "blocked start-failed"},
		"a failed start, and marked evict": {func(s situation) { s.failedToStart(time.Minute); s.annotate(mark.StrategyKey, "evict") }, "as-kubectl opted-out"},

		"outside the window": {situation.closeWindow, "surge n2"},
		"no moves an hour":   {func(s situation) { s.Policy.MovesPerHour = 0 }, "surge n2"},
		"suspended":          {func(s situation) { s.Journal.Suspensions = []state.Suspension{{}} }, "surge n2"},
		"pod and target are only just Ready": {func(s situation) {
			s.Pods[0].Status.Conditions[0].LastTransitionTime = metav1.NewTime(s.Now)
			s.cluster.Nodes["n2"].Status.Conditions[0].LastTransitionTime = metav1.NewTime(s.Now)
		}, "surge n2"},

		"no room":                    {func(s situation) { s.cluster.Bystander("ballast", "n2", clustertest.Requests("cpu=4")) }, "blocked no-target"},
		"the other node is cordoned": {func(s situation) { s.cluster.Nodes["n2"].Spec.Unschedulable = true; s.tolerate("") }, "blocked no-target"},
		"the other node is spot":     {func(s situation) { s.cluster.Nodes["n2"].Labels["karpenter.sh/capacity-type"] = "spot" }, "surge n2"},
	} {
		t.Run(name, func(t *testing.T) {
			in := soleReplica(test.change)
			step := drainN1(in).Plan(in.Cluster.Host("n1").Pods[0])
			if got := brief(step); got != test.want {
				t.Errorf("got %q (%s), want %q", got, step.Why.Message, test.want)
			}
		})
	}
}

func (s situation) moveToNamespace(namespace string) {
	for _, object := range s.cluster.Objects {
		if object.GetNamespace() != "" {
			object.SetNamespace(namespace)
		}
	}
}

func TestADrainGoesUnsteeredWhereItCannotSteer(t *testing.T) {
	underPressure := func(s situation) {
		node := s.cluster.Nodes["n2"]
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue})
	}
	for name, test := range map[string]struct {
		change  func(situation)
		steered bool
	}{
		"a gate":                   {func(s situation) { s.Policy.SteerWith = SteerGate }, true},
		"a taint on a bad node":    {func(s situation) { underPressure(s); s.cluster.Node("n3", "") }, true},
		"it tolerates every taint": {func(s situation) { underPressure(s); s.cluster.Node("n3", ""); s.tolerate("") }, false},
		"only a bad node is left":  {func(s situation) { underPressure(s); s.Policy.SteerWith = SteerGate }, false},
		"another scheduler's pod":  {func(s situation) { s.Policy.SteerWith = SteerGate; s.Pods[0].Spec.SchedulerName = "other" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			in := soleReplica(test.change)
			step := drainN1(in).Plan(podNamed(in, "web-0"))
			if step.Action != DrainMove || step.Order.Strategy != state.Surge {
				t.Fatalf("got %+v, want a surge", step)
			}
			if steered := step.Order.Gate || len(step.Order.Steer) > 0; steered != test.steered {
				t.Errorf("the order is %+v", step.Order)
			}
		})
	}
}

func TestADrainDoesWithoutTaintsWhereTheSchedulerPrefersATarget(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	c.Deployment("web", "n1 n2")
	in := input(c)
	order := drainN1(in).Plan(podNamed(in, "web-0")).Order
	if !order.Unaided || len(order.Steer) > 0 {
		t.Errorf("with an idle target, the order is %+v", order)
	}

	c.Bystander("ballast", "n3", clustertest.Requests("cpu=3800m"))
	c.Nodes["n3"].Spec.Taints = []corev1.Taint{{Key: "example.com/busy", Effect: corev1.TaintEffectPreferNoSchedule}}
	in = input(c)
	order = drainN1(in).Plan(podNamed(in, "web-0")).Order
	if order.Unaided || !slices.Equal(order.Steer, []string{"n2"}) {
		t.Errorf("with a target that the scheduler avoids, the order is %+v", order)
	}
}

func TestADrainEndsSpread(t *testing.T) {
	for name, test := range map[string]struct{ nodes, replicas, want string }{
		"an empty node before one with a replica": {"n1 n2 n3", "n1 n2", "surge n3"},
		"an empty zone before an empty node":      {"n1:a n2:b n3:b n4:c", "n1 n2", "surge n4"},
		"its own zone, which it leaves empty":     {"n1:a n2:b n3:b n4:a", "n1 n2", "surge n4"},
		"a full zone before a shared node":        {"n1:a n2:a n3:a n4:a n5:b", "n1 n2 n3 n5", "surge n4"},
		"a shared node if there is no other":      {"n1 n2 n3", "n1 n2 n2 n3", "surge n3"},
		"a node in a zone before one in none":     {"n1:a n2:b n3:b n4", "n1 n2", "surge n3"},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New(test.nodes)
			c.Deployment("web", test.replicas)
			in := input(c)
			expectSteps(t, in, drainN1(in), "web-0", test.want)
		})
	}
}

func TestADrainEvictsWhereOnlyAGonePodMakesRoom(t *testing.T) {
	c := clustertest.New("n1:a n2:a n3:b")
	c.Deployment("web", "n1 n3", clustertest.Avoids("web", zone))
	in := input(c)
	expectSteps(t, in, drainN1(in), "web-0", "evict n2")
}

func TestADrainMovesOnePodOfAWorkloadAtATime(t *testing.T) {
	c := clustertest.New("n1 n2 n3 n4")
	c.Deployment("web", "n1 n1 n2")
	c.Bystander("ballast", "n3 n4", clustertest.Requests("cpu=2800m"))
	in := input(c)
	d := drainN1(in)
	first := d.Plan(podNamed(in, "web-0"))
	if brief(first) != "surge n3,n4" || !slices.Equal(first.Order.Steer, []string{"n2"}) || first.Order.Purpose != state.ForDrain {
		t.Errorf("the first order is %+v", first.Order)
	}
	expectSteps(t, in, d, "web-1", "wait move-in-flight")
	d.Finish()
	expectSteps(t, in, d, "web-1", "surge n4")
}

// roomForTwo has three sole replicas on n1, and room for two of them on n2.
func roomForTwo() (*clustertest.Cluster, *clustertest.Workload) {
	c := clustertest.New("n1 n2")
	c.Bystander("ballast", "n2", clustertest.Requests("cpu=2"))
	a := c.Deployment("a", "n1", clustertest.Requests("cpu=1"))
	c.Deployment("b", "n1", clustertest.Requests("cpu=1"))
	c.Deployment("c", "n1", clustertest.Requests("cpu=1"))
	return c, a
}

func TestADrainCountsRoomForAllItsMoves(t *testing.T) {
	c, a := roomForTwo()
	in := input(c)
	expectSteps(t, in, drainN1(in), "a-0 b-0 c-0", "surge n2", "surge n2", "blocked no-target")

	a.Pods[0].Annotations[mark.IgnoreKey] = "true"
	in = input(c)
	expectSteps(t, in, drainN1(in), "a-0 b-0 c-0", "as-kubectl opted-out", "surge n2", "blocked no-target")
}

func TestADrainCountsAMoveInFlightOnceAtEachStage(t *testing.T) {
	release := func(a *clustertest.Workload) *corev1.Pod {
		old, replacement := a.Pods[0], a.Pods[0].DeepCopy()
		old.Labels = map[string]string{"app": "a", state.ReleasedLabel: "abc"}
		old.OwnerReferences = []metav1.OwnerReference{controlledBy(a.Deployment)}
		replacement.Name, replacement.UID, replacement.Status = "new", "new", corev1.PodStatus{}
		return replacement
	}
	for name, stage := range map[string]func(*clustertest.Cluster, *clustertest.Workload){
		"planned":  func(*clustertest.Cluster, *clustertest.Workload) {},
		"released": func(_ *clustertest.Cluster, a *clustertest.Workload) { release(a) },
		"created": func(c *clustertest.Cluster, a *clustertest.Workload) {
			replacement := release(a)
			replacement.Spec.NodeName = ""
			c.Add(replacement)
		},
		"bound": func(c *clustertest.Cluster, a *clustertest.Workload) {
			replacement := release(a)
			replacement.Spec.NodeName = "n2"
			c.Add(replacement)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, a := roomForTwo()
			move := state.Move{Workload: a.Ref, Pod: "a-0", PodUID: a.Pods[0].UID, From: "n1", Targets: []string{"n2"}, Strategy: state.Surge}
			stage(c, a)
			in := input(c)
			expectSteps(t, in, drainN1(in, move), "a-0 b-0 c-0", "wait move-in-flight", "surge n2", "blocked no-target")
		})
	}
}

func TestADrainSharesABudgetBetweenItsEvictions(t *testing.T) {
	c := clustertest.New("n1 n2")
	a := c.StatefulSet("a", "n1 n2")
	c.StatefulSet("b", "n1 n2")
	c.Budget("all", a, 1).Spec.Selector = &metav1.LabelSelector{}
	in := input(c)
	d := drainN1(in)
	expectSteps(t, in, d, "a-0 b-0", "evict n2", "wait budget-exhausted")
	d.Finish()
	expectSteps(t, in, d, "b-0", "evict n2")

	inFlight := state.Move{Workload: a.Ref, Pod: "a-0", PodUID: a.Pods[0].UID, Strategy: state.Evict, Before: state.Baseline{Budget: "all"}}
	expectSteps(t, in, drainN1(in, inFlight), "b-0", "wait budget-exhausted")
}

func TestADrainWaitsForAQuotaThatAnotherSurgeFills(t *testing.T) {
	var other *clustertest.Workload
	withQuota := func(pods string) Input {
		return soleReplica(func(s situation) {
			s.podQuota(pods)
			other = s.cluster.Deployment("other", "n1")
		})
	}
	in := withQuota("4")
	expectSteps(t, in, drainN1(in), "other-0 web-0", "surge n2", "surge n2")

	in = withQuota("3")
	d := drainN1(in)
	expectSteps(t, in, d, "other-0 web-0", "surge n2", "wait quota-exceeded")
	d.Finish()
	expectSteps(t, in, d, "web-0", "surge n2")

	inFlight := state.Move{Workload: other.Ref, Pod: "other-0", PodUID: other.Pods[0].UID, Strategy: state.Surge}
	expectSteps(t, in, drainN1(in, inFlight), "web-0", "wait quota-exceeded")
}

func TestAPreviewStandsInForNoActivePod(t *testing.T) {
	for name, test := range map[string]struct {
		selector  map[string]string
		takesLast bool
	}{
		"the Service selects one revision": {map[string]string{"revision": "blue"}, true},
		"it selects both":                  {map[string]string{"app": "web"}, false},
	} {
		c := clustertest.New("n1 n2")
		for revision, node := range map[string]string{"blue": "n1", "green": "n2"} {
			set := c.ReplicaSet(revision, node)
			set.ReplicaSet.OwnerReferences = []metav1.OwnerReference{{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: "web", Controller: new(true)}}
			set.Pods[0].Labels = map[string]string{"app": "web", "revision": revision}
		}
		c.Add(&corev1.Service{ObjectMeta: clustertest.Meta("web"), Spec: corev1.ServiceSpec{Selector: test.selector}})
		in := input(c)
		if cost := in.EvictionCost(podNamed(in, "blue-0")); cost.TakesLast != test.takesLast {
			t.Errorf("%s: got %+v", name, cost)
		}
	}
}

func TestEvictionCost(t *testing.T) {
	released := func(s situation) {
		s.Pods[0].Labels = map[string]string{"app": "web", state.ReleasedLabel: "abc"}
		s.Pods[0].OwnerReferences = []metav1.OwnerReference{controlledBy(s.Deployment)}
		*s.Deployment.Spec.Replicas = 1
	}
	for name, test := range map[string]struct {
		change                 func(situation)
		leavesShort, takesLast bool
	}{
		"one of two":             {func(situation) {}, true, false},
		"the other is not Ready": {func(s situation) { s.Pods[1].Status.Conditions = nil }, true, true},
		"it is not Ready":        {func(s situation) { s.Pods[0].Status.Conditions = nil }, false, false},
		"it is one too many":     {func(s situation) { *s.Deployment.Spec.Replicas = 1 }, false, false},
		"it has no owner":        {func(s situation) { s.Pods[0].OwnerReferences = nil }, false, false},
		"released, and replaced": {released, false, false},
		"released, and the new pod is within minReadySeconds": {func(s situation) {
			released(s)
			s.Deployment.Spec.MinReadySeconds = 60
			s.readySince(time.Second)
		}, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			in := arrange(test.change)
			cost := in.EvictionCost(podNamed(in, "web-0"))
			if cost.LeavesShort != test.leavesShort || cost.TakesLast != test.takesLast {
				t.Errorf("got %+v", cost)
			}
		})
	}
}
