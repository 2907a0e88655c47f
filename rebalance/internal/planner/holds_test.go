package planner

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/window"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// situation is two replicas on n1 beside an empty n2, which moves unless something is changed.
type situation struct {
	cluster *clustertest.Cluster
	*clustertest.Workload
	*Input
}

func (s situation) eachPod(change func(*corev1.Pod)) {
	for _, pod := range s.Pods {
		change(pod)
	}
}

func (s situation) annotate(key, value string) {
	s.eachPod(func(pod *corev1.Pod) { pod.Annotations[key] = value })
}

func (s situation) mountHostPath(readOnly bool) {
	s.eachPod(func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "disk", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}}}
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "disk", ReadOnly: readOnly}}
	})
}

func (s situation) readySince(ago time.Duration) {
	s.Pods[1].Status.Conditions[0].LastTransitionTime = metav1.NewTime(s.Now.Add(-ago))
}

func (s situation) addDeadNodes(names ...string) {
	for _, name := range names {
		node := s.cluster.Node(name, "")
		node.Status.Conditions = nil
		node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}}
	}
}

func (s situation) tolerate(effect corev1.TaintEffect) {
	s.eachPod(func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: effect}}
	})
}

func (s situation) taintSoftly(keys ...string) {
	for _, key := range keys {
		s.cluster.Nodes["n2"].Spec.Taints = append(s.cluster.Nodes["n2"].Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule})
	}
}

func arrange(change func(situation)) Input {
	c := clustertest.New("n1 n2")
	s := situation{c, c.Deployment("web", "n1 n1"), &Input{Policy: DefaultPolicy(), Now: clustertest.Now}}
	change(s)
	s.Cluster = c.Snapshot()
	return *s.Input
}

func TestHolds(t *testing.T) {
	const moves = reason.Code("")
	for name, test := range map[string]struct {
		change func(situation)
		want   reason.Code
		// names is the object in the way.
		names string
	}{
		"paused":                 {func(s situation) { s.Deployment.Spec.Paused = true }, reason.Rollout, "paused"},
		"spec not seen":          {func(s situation) { s.Deployment.Generation = 2 }, reason.Rollout, "not yet seen"},
		"old revision":           {func(s situation) { s.Deployment.Annotations["deployment.kubernetes.io/revision"] = "2" }, reason.Rollout, "web-abc"},
		"scaling":                {func(s situation) { *s.Deployment.Spec.Replicas = 3 }, reason.Scaling, "wants 3"},
		"not Ready":              {func(s situation) { s.Pods[1].Status.Conditions = nil }, reason.Unavailable, "web-1"},
		"on a dead node":         {func(s situation) { s.cluster.Nodes["n1"].Status.Conditions = nil }, reason.Unavailable, "n1"},
		"minReadySeconds":        {func(s situation) { s.Deployment.Spec.MinReadySeconds = 600; s.readySince(5 * time.Minute) }, reason.Unavailable, "web-1"},
		"just Ready":             {func(s situation) { s.readySince(time.Minute) }, reason.Settling, "web-1"},
		"clock ahead, no settle": {func(s situation) { s.readySince(-time.Minute); s.Policy.Settle = 0 }, moves, ""},
		"own replacement": {func(s situation) {
			s.readySince(time.Minute)
			s.Journal.Recent = []state.Move{{ReplacementUID: s.Pods[1].UID, Ended: s.Now.Add(-time.Minute)}}
		}, moves, ""},
		"own replacement that flapped": {func(s situation) {
			s.readySince(time.Minute)
			s.Journal.Recent = []state.Move{{ReplacementUID: s.Pods[1].UID, Ended: s.Now.Add(-time.Hour)}}
		}, reason.Settling, "web-1"},
		"backing off": {func(s situation) {
			s.Journal.Workloads = []state.Memory{{Workload: s.Ref, Outcome: state.NoGain, BackOffUntil: s.Now.Add(time.Second)}}
		}, reason.BackingOff, "no-gain"},
		"co-located again twice": {func(s situation) {
			s.Journal.Workloads = []state.Memory{{Workload: s.Ref, Finished: true, Restacks: []time.Time{s.Now.Add(-25 * time.Hour), s.Now}}}
		}, moves, ""},
		"co-located again three times": {func(s situation) {
			s.Journal.Workloads = []state.Memory{{Workload: s.Ref, Finished: true, Restacks: []time.Time{s.Now, s.Now}}}
		}, reason.KeepsRestacking, "3 times in a day, so something undoes the moves, perhaps an autoscaler; the next try is at 2026-03-02T12:30:00Z"},
		"an operator's ReplicaSet": {func(s situation) {
			s.ReplicaSet.OwnerReferences[0].APIVersion, s.ReplicaSet.OwnerReferences[0].Kind = "argoproj.io/v1", "Rollout"
		}, reason.UnknownController, "Rollout.argoproj.io"},

		"ignored":              {func(s situation) { s.Deployment.Annotations["respread.io/ignore"] = "yes" }, reason.OptedOut, "respread.io/ignore"},
		"not ignored":          {func(s situation) { s.annotate("respread.io/ignore", "false") }, moves, ""},
		"not safe to evict":    {func(s situation) { s.annotate("cluster-autoscaler.kubernetes.io/safe-to-evict", "false") }, reason.OptedOut, "safe-to-evict"},
		"safe to evict":        {func(s situation) { s.annotate("cluster-autoscaler.kubernetes.io/safe-to-evict", "true") }, moves, ""},
		"descheduler's mark":   {func(s situation) { s.annotate("descheduler.alpha.kubernetes.io/prefer-no-eviction", "") }, reason.OptedOut, "prefer-no-eviction"},
		"writable hostPath":    {func(s situation) { s.mountHostPath(false) }, reason.HostPath, "disk"},
		"read-only hostPath":   {func(s situation) { s.mountHostPath(true) }, moves, ""},
		"cordoned source":      {func(s situation) { s.cluster.Nodes["n1"].Spec.Unschedulable = true }, reason.SourceDraining, "n1"},
		"spent budget":         {func(s situation) { s.cluster.Budget("pdb", s.Workload, 0) }, reason.BudgetExhausted, "pdb"},
		"stale budget":         {func(s situation) { s.cluster.Budget("pdb", s.Workload, 1).Generation = 2 }, reason.BudgetStale, "pdb"},
		"budget of everything": {func(s situation) { s.cluster.Budget("pdb", s.Workload, 0).Spec.Selector = &metav1.LabelSelector{} }, reason.BudgetExhausted, "pdb"},
		"budget of nothing":    {func(s situation) { s.cluster.Budget("pdb", s.Workload, 0).Spec.Selector = nil }, moves, ""},
		"two budgets":          {func(s situation) { s.cluster.Budget("one", s.Workload, 1); s.cluster.Budget("two", s.Workload, 1) }, reason.BudgetOverlap, "one and two"},

		"new target": {func(s situation) {
			s.cluster.Nodes["n2"].Status.Conditions[0].LastTransitionTime = metav1.NewTime(s.Now)
		}, reason.NoTarget, "node-settling"},
		"other OS": {func(s situation) {
			s.cluster.Nodes["n1"].Labels[corev1.LabelOSStable], s.cluster.Nodes["n2"].Labels[corev1.LabelOSStable] = "linux", "windows"
		}, reason.NoTarget, "other-os"},
		"dead node, steerable":    {func(s situation) { s.addDeadNodes("n3"); s.tolerate(corev1.TaintEffectNoSchedule) }, moves, ""},
		"dead node, tolerant pod": {func(s situation) { s.addDeadNodes("n3"); s.tolerate("") }, reason.BadNodeRisk, "n3"},
		"dead node, no steering": {func(s situation) {
			s.addDeadNodes("n3")
			s.tolerate(corev1.TaintEffectNoSchedule)
			s.Policy.Steer = false
		}, reason.BadNodeRisk, "steering is off"},
		"dead node, target with a soft taint": {func(s situation) {
			s.addDeadNodes("n3")
			s.tolerate(corev1.TaintEffectNoSchedule)
			s.taintSoftly("spot")
		}, reason.BadNodeRisk, "soft taints of target n2"},
		"target with a soft taint":    {func(s situation) { s.taintSoftly("spot") }, moves, ""},
		"target with two soft taints": {func(s situation) { s.taintSoftly("spot", "old") }, reason.Outvoted, "n2 has 2"},
		"dead nodes past the cap": {func(s situation) {
			s.addDeadNodes("n3", "n4")
			s.tolerate(corev1.TaintEffectNoSchedule)
			s.Policy.SteerLimit = 1
		}, reason.BadNodeRisk, "more such nodes"},

		"surge past a budget": {func(s situation) { s.cluster.Budget("pdb", s.Workload, 0); s.Policy.Strategy = state.Surge }, moves, ""},
		"surge, budget short": {func(s situation) {
			s.cluster.Budget("pdb", s.Workload, 0).Status.DesiredHealthy = 3
			s.Policy.Strategy = state.Surge
		}, reason.BudgetExhausted, "pdb"},
		"surge, no extra pod": {func(s situation) {
			s.cluster.Budget("pdb", s.Workload, 0)
			s.Policy.Strategy = state.Surge
			s.Deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("0%"))}
		}, reason.BudgetExhausted, "no surge: its maxSurge is 0"},
		"surge without the right": {func(s situation) { s.annotate("respread.io/strategy", "Surge"); s.NoSurge = true }, reason.SurgeNotPermitted, "patch pods"},
		"misspelt strategy":       {func(s situation) { s.annotate("respread.io/strategy", "surg") }, reason.UnknownStrategy, "surg"},

		"three nodes down": {func(s situation) { s.addDeadNodes("n3", "n4", "n5") }, moves, ""},
		"four nodes down":  {func(s situation) { s.addDeadNodes("n3", "n4", "n5", "n6") }, reason.ClusterUnhealthy, "4 of 6"},
		"suspended":        {func(s situation) { s.Journal.Suspensions = []state.Suspension{{Reason: "upgrade"}} }, reason.Suspended, "upgrade"},
		"suspension over":  {func(s situation) { s.Journal.Suspensions = []state.Suspension{{Until: s.Now}} }, moves, ""},
		"no moves allowed": {func(s situation) { s.Policy.MovesPerHour = 0 }, reason.HourlyLimit, "0 moves"},
		"outside the window": {func(s situation) {
			night, _ := window.Parse("22:00-06:00")
			s.Policy.Windows = []window.Window{night}
		}, reason.OutsideWindow, "22:00-06:00"},
		"halted": {func(s situation) {
			other := s.cluster.Deployment("other", "n1 n2")
			other.Pods[0].Status.Conditions = nil
			s.Journal.Halts = []state.Halt{{Workload: other.Ref}}
		}, reason.Halted, "other"},
		"halted by one that has recovered": {func(s situation) { s.Journal.Halts = []state.Halt{{Workload: s.Ref}} }, moves, ""},
		"journal lost, another short": {func(s situation) {
			s.cluster.Deployment("other", "n1 n2").Pods[0].Status.Conditions = nil
			s.Journal.CautiousUntil = s.Now.Add(time.Minute)
		}, reason.JournalLost, "other"},
		"journal lost, none short": {func(s situation) { s.Journal.CautiousUntil = s.Now.Add(time.Minute) }, moves, ""},
		"an empty mark":            {func(s situation) { s.cluster.Bystander("old", "n1").Pods[0].Labels[state.ReleasedLabel] = "" }, moves, ""},
	} {
		t.Run(name, func(t *testing.T) {
			in := arrange(test.change)
			if test.want == moves {
				expect(t, in, "web-0 n1>n2")
				return
			}
			plan := expect(t, in, "web: "+string(test.want))
			if len(plan.Holds) == 1 && !strings.Contains(plan.Holds[0].Message, test.names) {
				t.Errorf("%q does not name %q", plan.Holds[0].Message, test.names)
			}
			if pass := Next(in); pass.First != nil || !cmp.Equal(pass.Holds, plan.Holds) {
				t.Errorf("the loop sees %+v, and the plan %+v", pass, plan.Holds)
			}
		})
	}
}

func TestAPassSaysWhenAHoldEnds(t *testing.T) {
	in := arrange(func(s situation) { s.readySince(30 * time.Second) })
	if got, want := Next(in).Wake, in.Now.Add(90*time.Second); !got.Equal(want) {
		t.Errorf("wake at %s, want %s", got, want)
	}
}

func TestSteeringTaintsTheWorstFirst(t *testing.T) {
	c := clustertest.New("busy:a dead:b empty:a marked:a sibling:a source:a tainted:a wanted:b")
	c.Nodes["dead"].Status.Conditions = nil
	c.Nodes["marked"].Spec.Taints = []corev1.Taint{{Key: "DeletionCandidateOfClusterAutoscaler", Effect: corev1.TaintEffectPreferNoSchedule}}
	c.Nodes["tainted"].Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	c.Bystander("ballast", "busy", clustertest.Requests("cpu=3"))
	c.Deployment("web", "source source sibling")
	in := input(c)
	all := []string{"dead", "source", "sibling", "empty", "busy"}
	for _, limit := range []int{20, 3} {
		in.Policy.SteerLimit = limit
		if diff := cmp.Diff(all[:min(limit, len(all))], Next(in).First.Steer); diff != "" {
			t.Errorf("with a cap of %d (-want +got):\n%s", limit, diff)
		}
	}
}

func TestASourceThatIsFullOnlyWithTheVictimIsSteered(t *testing.T) {
	c := clustertest.New("n1 n2")
	c.Deployment("web", "n1 n1", clustertest.Requests("cpu=2"))
	if diff := cmp.Diff([]string{"n1"}, Next(input(c)).First.Steer); diff != "" {
		t.Errorf("steering (-want +got):\n%s", diff)
	}
}
