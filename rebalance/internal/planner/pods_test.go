package planner

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/window"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// fate is what must become of a situation: a hold whose sentence names something, or else the usual move.
type fate struct {
	change func(situation)
	want   reason.Code
	names  string
}

func expectFates(t *testing.T, build func(func(situation)) Input, fates map[string]fate) {
	for name, test := range fates {
		t.Run(name, func(t *testing.T) {
			in := build(test.change)
			if test.want == "" {
				expect(t, in, "web-0 n1>n2")
			} else if holds := expect(t, in, "web: "+string(test.want)).Holds; len(holds) == 1 && !strings.Contains(holds[0].Message, test.names) {
				t.Errorf("%q does not name %q", holds[0].Message, test.names)
			}
		})
	}
}

func (s situation) label(key, value string) {
	s.eachPod(func(pod *corev1.Pod) { pod.Labels[key] = value })
}

func (s situation) markNamespace(key, value string) {
	s.cluster.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, Annotations: map[string]string{key: value}}})
}

func (s situation) startedAgo(ago time.Duration) {
	s.eachPod(func(pod *corev1.Pod) { pod.Status.StartTime = new(metav1.NewTime(s.Now.Add(-ago))) })
}

func selector(text string) labels.Selector {
	parsed, err := labels.Parse(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

func TestStatefulSetsThatNeedConsent(t *testing.T) {
	build := func(change func(situation)) Input {
		c := clustertest.New("n1 n2")
		s := situation{c, c.StatefulSet("web", "n1 n1"), &Input{Policy: DefaultPolicy(), Now: clustertest.Now}}
		change(s)
		s.Cluster = c.Snapshot()
		return *s.Input
	}
	onDelete := func(s situation) { s.StatefulSet.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType }
	scratch := func(s situation, more ...corev1.Volume) {
		mount := func(spec *corev1.PodSpec) {
			spec.Volumes = append([]corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}, more...)
			spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data"}}
		}
		mount(&s.StatefulSet.Spec.Template.Spec)
		s.eachPod(func(pod *corev1.Pod) { mount(&pod.Spec) })
	}
	const movable = mark.MovableKey
	expectFates(t, build, map[string]fate{
		"OnDelete":                  {onDelete, reason.OnDelete, movable},
		"consent on the pods":       {func(s situation) { onDelete(s); s.annotate(movable, "true") }, "", ""},
		"consent on the set":        {func(s situation) { onDelete(s); s.StatefulSet.Labels = map[string]string{movable: "True"} }, "", ""},
		"consent on the namespace":  {func(s situation) { onDelete(s); s.markNamespace(movable, "true") }, "", ""},
		"consent by selector":       {func(s situation) { onDelete(s); s.Policy.MovableSelector = selector("app=web") }, "", ""},
		"another's selector":        {func(s situation) { onDelete(s); s.Policy.MovableSelector = selector("app=db") }, reason.OnDelete, ""},
		"a selector that spares it": {func(s situation) { onDelete(s); s.Policy.MovableSelector = selector("app!=web") }, reason.OnDelete, ""},
		"a no within a yes":         {func(s situation) { onDelete(s); s.markNamespace(movable, "true"); s.annotate(movable, "false") }, reason.OnDelete, ""},
		"an emptyDir":               {func(s situation) { scratch(s) }, reason.EmptyDir, movable},
		"an emptyDir with consent":  {func(s situation) { scratch(s); s.annotate(movable, "true") }, "", ""},
		"an emptyDir and a claim": {func(s situation) {
			scratch(s, corev1.Volume{Name: "disk", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "disk"}}})
		}, "", ""},
	})
}

func (s situation) mountDevice(path string) {
	s.mountHostPath(false)
	s.eachPod(func(pod *corev1.Pod) { pod.Spec.Volumes[0].HostPath.Path = path })
}

func TestMarksOnPods(t *testing.T) {
	const karpenter, movable, leaderWorker = "karpenter.sh/do-not-disrupt", mark.MovableKey, "leaderworkerset.sigs.k8s.io/"
	expectFates(t, arrange, map[string]fate{
		"a hostPath names consent":    {func(s situation) { s.mountHostPath(false) }, reason.HostPath, movable},
		"a device":                    {func(s situation) { s.mountDevice("/dev/ttyUSB0") }, reason.HostPath, "uses a device"},
		"a device with consent":       {func(s situation) { s.mountDevice("/dev/ttyUSB0"); s.annotate(movable, "true") }, "", ""},
		"a hostPath with consent":     {func(s situation) { s.mountHostPath(false); s.annotate(movable, "true") }, "", ""},
		"consent lifts no opt-out":    {func(s situation) { s.annotate(movable, "true"); s.markNamespace(mark.IgnoreKey, "true") }, reason.OptedOut, "namespace"},
		"consent lifts no budget":     {func(s situation) { s.annotate(movable, "true"); s.cluster.Budget("pdb", s.Workload, 0) }, reason.BudgetExhausted, "pdb"},
		"consent lifts no primary":    {func(s situation) { s.annotate(movable, "true"); s.label("spilo-role", "master") }, reason.Primary, "spilo-role=master"},
		"a standby":                   {func(s situation) { s.label("spilo-role", "replica") }, "", ""},
		"a role that all have":        {func(s situation) { s.label("role", "master") }, "", ""},
		"a primary of the user's":     {func(s situation) { s.Policy.PrimarySelectors = []labels.Selector{selector("app in (web)")} }, reason.Primary, "app in (web)"},
		"a leader with workers":       {func(s situation) { s.annotate(movable, "true"); s.label(leaderWorker+"name", "llm") }, reason.RestartsOthers, "web-0"},
		"a leader with none":          {func(s situation) { s.label(leaderWorker+"name", "llm"); s.annotate(leaderWorker+"size", "1") }, "", ""},
		"evict on completion":         {func(s situation) { s.annotate("cluster-autoscaler.kubernetes.io/safe-to-evict", "on-completion") }, reason.OptedOut, "safe-to-evict"},
		"do not disrupt":              {func(s situation) { s.annotate(karpenter, "true") }, reason.OptedOut, karpenter},
		"a time that is none":         {func(s situation) { s.annotate(karpenter, "0") }, reason.OptedOut, karpenter},
		"do disrupt":                  {func(s situation) { s.annotate(karpenter, "false") }, "", ""},
		"protected for a while yet":   {func(s situation) { s.annotate(karpenter, "2h"); s.startedAgo(time.Hour) }, reason.OptedOut, "until 2026-03-02T13:00:00Z"},
		"protected no longer":         {func(s situation) { s.annotate(karpenter, "2h"); s.startedAgo(3 * time.Hour) }, "", ""},
		"a strategy on the namespace": {func(s situation) { s.markNamespace(mark.StrategyKey, "surg") }, reason.UnknownStrategy, "surg"},

		"outside its own hours":    {func(s situation) { s.markNamespace(mark.WindowsKey, "01:00-02:00; Sat") }, reason.OutsideWindow, mark.WindowsKey},
		"hours that make no sense": {func(s situation) { s.annotate(mark.WindowsKey, "nightly") }, reason.InvalidWindows, "nightly"},
		"inside its own hours": {func(s situation) {
			night, _ := window.Parse("22:00-06:00")
			s.Policy.Windows = []window.Window{night}
			s.markNamespace(mark.WindowsKey, "Sat; 11:00-13:00")
		}, "", ""},
	})
}

func TestAPrimaryStaysAndTheOthersMove(t *testing.T) {
	for key, value := range map[string]string{"cnpg.io/instanceRole": "primary", "role": "master"} {
		c := clustertest.New("n1 n2 n3")
		c.Deployment("web", "n1 n1 n1").Pods[0].Labels[key] = value
		expect(t, input(c), "web-1 n1>n2,n3", "web-2 n1>n3")
	}
}

func TestALeaderMovesLast(t *testing.T) {
	for name, test := range map[string]struct {
		namespace, holder string
		renewed           time.Duration
		stateful          bool
		victim            string
	}{
		"on another node":             {"kube-system", "web-0_f00d", time.Second, false, "web-1 n2"},
		"with a suffix":               {"kube-system", "web-0-external-controller", time.Second, false, "web-1 n2"},
		"with a Lease elsewhere":      {"other", "web-0", time.Second, false, "web-1 n2"},
		"not if the Lease has lapsed": {"kube-system", "web-0", time.Hour, false, "web-0 n1"},
		"not for a longer name":       {"kube-system", "web-01", time.Second, false, "web-0 n1"},
		"not for a namesake":          {"other", "web-0", time.Second, true, "web-0 n1"},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New("n1:a n2:a n3:b")
			if test.stateful {
				c.StatefulSet("web", "n1 n2")
			} else {
				c.Deployment("web", "n1 n2")
			}
			c.Add(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: test.namespace, Name: "lock"}, Spec: coordinationv1.LeaseSpec{
				HolderIdentity: &test.holder, LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(clustertest.Now.Add(-test.renewed))),
			}})
			expect(t, input(c), test.victim+">n3")
		})
	}
}

func TestALeaderMovesIfNoOtherGainsAsMuch(t *testing.T) {
	c := clustertest.New("n1:a n2:a n3:b")
	pods := c.Deployment("web", "n1 n1 n2").Pods
	pods[0].Annotations[corev1.PodDeletionCost], pods[1].Annotations[corev1.PodDeletionCost] = "5", "6"
	expect(t, input(c), "web-0 n1>n3")
}

func TestScope(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Policy)
		want   string
	}{
		"everything":            {func(*Policy) {}, "[dns web]"},
		"an excluded namespace": {func(p *Policy) { p.ExcludeNamespaces = []string{"kube-system"} }, "[web]"},
		"only one namespace":    {func(p *Policy) { p.OnlyNamespaces = []string{"shop"} }, "[web]"},
		"only narrows":          {func(p *Policy) { p.All, p.OnlyNamespaces = false, []string{"kube-system"} }, "[dns]"},
		"an excluded label":     {func(p *Policy) { p.ExcludeSelector = selector("app=dns") }, "[web]"},
		"one that is not critical": {func(p *Policy) {
			p.All, p.Only = false, state.Workload{Kind: "Deployment", Namespace: "shop", Name: "web"}
		}, "[web]"},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New("n1 n2")
			c.Deployment("web", "n1 n1")
			for _, object := range c.Objects[2:] {
				object.SetNamespace("shop")
			}
			c.Deployment("dns", "n1 n1", func(t *corev1.PodTemplateSpec) { t.Spec.Priority = new(int32(systemPriority)) })
			in := input(c)
			in.Policy.All = true
			test.change(&in.Policy)
			plan := Simulate(in)
			var moved []string
			for _, move := range plan.Moves {
				moved = append(moved, move.Workload.Name)
			}
			if got := fmt.Sprint(moved); got != test.want || len(plan.Holds)+plan.NotCritical > 0 {
				t.Errorf("moved %s, want %s and no more: %+v", got, test.want, plan)
			}
		})
	}
}

func TestASettingThatMatchesNothingNamesTheNearest(t *testing.T) {
	c := clustertest.New("n1:a")
	c.Deployment("web", "n1")
	in := input(c)
	in.Policy.ExcludeNamespaces, in.Policy.TopologyKeys = []string{"kube-system", "kube-systen"}, []string{host, "topology.kubernetes.io/zones"}
	want := "[--exclude-namespaces: there is no namespace kube-systen; the nearest is kube-system " +
		"--topology-keys: no node has the label topology.kubernetes.io/zones; the nearest is topology.kubernetes.io/zone]"
	if got := fmt.Sprint(Next(in).Warnings); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
