package whatif

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	ct "github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/window"
)

func TestEachLossListsTheWorstFirst(t *testing.T) {
	c := ct.New("n1:a n2:a n3:b n4")
	c.Deployment("web", "n2")
	c.StatefulSet("db", "n3")
	check(t, ask(t, c, Question{Event: Lose, Each: node}), "node/n3 down db no-replica for good", "node/n2 down web no-replica for 350", "node/n3 warning db-0 stuck")
	want := []Trial{
		{"zone/b", false, "1 workload stays down"}, {"zone/a", false, "1 workload is down for a time"},
		{"zone/(none)", true, "no workload goes down, and every replacement fits"},
	}
	if diff := cmp.Diff(want, ask(t, c, Question{Event: Lose, Each: zone}).Each); diff != "" {
		t.Errorf("trials (-want +got):\n%s", diff)
	}
	check(t, ask(t, c, Question{Event: Lose, Each: node, Targets: []string{"zone/a"}}), "node/n2 down web no-replica for 350")
}

func TestEachDrainStartsFromWhatTheLastOneLeft(t *testing.T) {
	c := ct.New("n1 n2")
	web := c.Deployment("web", "n1 n2")
	check(t, ask(t, c, Question{Event: Drain, Each: node}), "node/n2 down web no-replica for 0")
	c.Budget("web", web, 1)
	check(t, ask(t, c, Question{Event: Drain, Each: node}))
}

func TestASearchOfALargeClusterMissesNoNode(t *testing.T) {
	const nodes = 3 * fullSample
	important := func(template *corev1.PodTemplateSpec) { template.Spec.Priority = new(int32(10)) }
	for name, test := range map[string]struct {
		// The node "last" has a pod with lastHas, and each of the many others one with others.
		others, lastHas []ct.Edit
		want            []string
	}{
		"one has room":       {others: []ct.Edit{ct.Requests("cpu=4"), important}},
		"one can be cleared": {others: []ct.Edit{ct.Requests("cpu=4"), important}, lastHas: []ct.Edit{ct.Requests("cpu=4")}, want: []string{"pending web-0 preempts"}},
		"all have room, and one has no pod that it avoids": {others: []ct.Edit{ct.Avoids("web", hostKey), important}},
	} {
		t.Run(name, func(t *testing.T) {
			c := ct.New("drained home last")
			c.Deployment("web", "drained home", ct.Requests("cpu=3"), important)
			c.Deployment("on-last", "last home", test.lastHas...).Pods[1].Spec.Containers[0].Resources.Requests = nil
			for i := range nodes {
				node := c.Node(fmt.Sprint("n", i), "").Name
				c.Bystander("on-"+node, node, test.others...)
			}
			forecast := ask(t, c, Question{Event: Drain, Targets: []string{"drained"}})
			pending := slices.DeleteFunc(lines(forecast), func(line string) bool { return !strings.HasPrefix(line, "pending web") })
			if !slices.Equal(pending, test.want) {
				t.Errorf("got %q, want %q", lines(forecast), test.want)
			}
		})
	}
}

func TestAPendingPodReturnsItsBudgetWhenTheNodeIsBack(t *testing.T) {
	c := ct.New("n1 n2")
	c.Budget("web", c.Deployment("web", "n1 n2", ct.Avoids("web", hostKey)), 1)
	check(t, ask(t, c, Question{Event: Drain, Each: node}), "node/n1 pending web-0 pod-anti-affinity", "node/n2 pending web-1 pod-anti-affinity")
}

func TestAfterPlan(t *testing.T) {
	c := ct.New("n1 n2 n3")
	c.Deployment("web", "n1 n1")
	check(t, ask(t, c, Question{Event: Lose, Each: node}), "node/n1 down web no-replica for 350")
	check(t, ask(t, c, Question{Event: Lose, Each: node, AfterPlan: true}))
}

func TestAfterPlanLooksPastAClosedWindow(t *testing.T) {
	c := ct.New("n1 n2 n3")
	c.Deployment("web", "n1 n1")
	night, err := window.Parse("02:00-03:00 UTC")
	if err != nil {
		t.Fatal(err)
	}
	in := input(c)
	in.Policy.Windows = []window.Window{night}
	forecast, err := Ask(in, Question{Event: Lose, Each: node, AfterPlan: true})
	if err != nil {
		t.Fatal(err)
	}
	check(t, forecast)
}

func TestAfterPlanSaysWhatStopsTheMoves(t *testing.T) {
	c := ct.New("n1 n2 n3 n4 n5 n6")
	c.Deployment("web", "n1 n1")
	question := Question{Event: Lose, Targets: []string{"node/n1"}, AfterPlan: true}
	if got := fmt.Sprint(ask(t, c, question).Assumptions); strings.Contains(got, "no move") {
		t.Errorf("with nothing in the way, got %s", got)
	}
	for _, name := range []string{"n3", "n4", "n5", "n6"} {
		c.Nodes[name].Status.Conditions = nil
	}
	if got := fmt.Sprint(ask(t, c, question).Assumptions); !strings.Contains(got, "no move for now: 4 of 6 nodes are not Ready") {
		t.Errorf("in an outage, got %s", got)
	}
}

func TestAPartialDumpIsNotCalledSafe(t *testing.T) {
	c := ct.New("n1:a n2:a")
	db := c.StatefulSet("db", "n1 n2")
	attach(ct.New(""), db.Pods[0], zoneKey, "a")
	forecast, err := Ask(planner.Input{Cluster: c.Snapshot()}, Question{Event: Drain, Targets: []string{"node/n1"}})
	if err != nil {
		t.Fatal(err)
	}
	check(t, forecast, "unknown db-0 missing-from-dump", "unknown missing-from-dump")
	for _, event := range []Event{Drain, Lose} {
		// The node's pods may be in a namespace that the dump lacks.
		if forecast, err = Ask(planner.Input{Cluster: ct.New("n1 n2").Snapshot()}, Question{Event: event, Targets: []string{"node/n1"}}); err != nil {
			t.Fatal(err)
		}
		check(t, forecast, "unknown missing-from-dump")
	}
}

func TestADumpThatLacksPodsIsNotCalledSafe(t *testing.T) {
	emptyNodes := func(count int) func(*ct.Cluster) {
		return func(c *ct.Cluster) {
			for i := range count {
				c.Node(fmt.Sprint("empty", i), "")
			}
		}
	}
	withoutPods := func(available int32) func(*ct.Cluster) {
		return func(c *ct.Cluster) {
			db := c.StatefulSet("db", "").StatefulSet
			db.Spec.Replicas = new(int32(1))
			db.Status.AvailableReplicas = available
		}
	}
	partial := []string{"unknown missing-from-dump"}
	for _, tc := range []struct {
		name  string
		live  bool
		build func(*ct.Cluster)
		want  []string
	}{
		{name: "a few empty nodes", build: emptyNodes(3)},
		{name: "hardly any pods", build: emptyNodes(83), want: partial},
		{name: "a live cluster of unknown version", live: true, build: emptyNodes(83)},
		{name: "a workload that runs and has no pod", build: withoutPods(1), want: partial},
		{name: "a workload that does not run", build: withoutPods(0)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := ct.New("n1 n2")
			c.Budget("web", c.Deployment("web", "n1 n2"), 1)
			tc.build(c)
			snapshot := c.Snapshot()
			snapshot.FromDump = !tc.live
			forecast, err := Ask(planner.Input{Cluster: snapshot}, Question{Event: Drain, Targets: []string{"node/n1"}})
			if err != nil {
				t.Fatal(err)
			}
			check(t, forecast, tc.want...)
		})
	}
}

func TestAJobUnderAMovableSelector(t *testing.T) {
	c := ct.New("n1 n2")
	addJob(c, "n1", 6)
	in := input(c)
	in.Policy.MovableSelector = labels.Set{"app": "other"}.AsSelector()
	forecast, err := Ask(in, Question{Event: Drain, Targets: []string{"node/n1"}})
	if err != nil {
		t.Fatal(err)
	}
	check(t, forecast, "warning job-0 job-interrupted")
}

func TestBadQuestions(t *testing.T) {
	for want, q := range map[string]Question{
		"the event must be":            {Targets: []string{"node/n1"}},
		"name a target":                {Event: Drain},
		`not "pod/n1"`:                 {Event: Drain, Targets: []string{"pod/n1"}},
		"there is no node n7":          {Event: Drain, Targets: []string{"n7"}},
		`not "kured"`:                  {Event: Drain, Targets: []string{"n1"}, With: "kured"},
		`not "zone/"`:                  {Event: Drain, Targets: []string{"zone/"}},
		`not "rack"`:                   {Event: Drain, Each: "rack"},
		"the selector is empty":        {Event: Drain, Selector: labels.Everything()},
		"there is no node n9":          {Event: Drain, Targets: []string{"node/n1", "node/n9"}},
		"there is no zone a":           {Event: Lose, Targets: []string{"zone/a"}},
		"no node matches the selector": {Event: Lose, Targets: []string{"node/n1"}, Selector: labels.Set{"pool": "x"}.AsSelector()},
		"no node has a zone label":     {Event: Lose, Each: zone},
	} {
		if _, err := Ask(input(ct.New("n1 n2")), q); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got the error %v, want %q", q, err, want)
		}
	}
}

// This would catch a trial that leaves a trace in the cluster, and a result that follows the order of a map.
func TestEachLossIsJudgedAsIfItWereTheOnlyOne(t *testing.T) {
	for seed := range uint64(25) {
		r := rand.New(rand.NewPCG(seed, 0))
		c := ct.New("n0:a n1:a n2:b n3:b n4:c")
		for i := range 6 {
			name := fmt.Sprint("w", i)
			rule := []ct.Edit{ct.Spreads(zoneKey, 1, hard), ct.Avoids(name, zoneKey), ct.Joins("w0", hostKey), priority(1), priority(2), priority(-1)}[r.IntN(6)]
			c.Deployment(name, fmt.Sprintf("n%d n%d n%d", r.IntN(5), r.IntN(5), r.IntN(5)), rule, ct.Requests(fmt.Sprint("cpu=", 200+r.IntN(1200), "m")))
		}
		each := ask(t, c, Question{Event: Lose, Each: node})
		want := Forecast{Event: Lose, Nodes: each.Nodes, Assumptions: each.Assumptions}
		for _, trial := range each.Each {
			want.addTrial(trial.Target, new(ask(t, c, Question{Event: Lose, Targets: []string{trial.Target}})))
		}
		want.conclude()
		if diff := cmp.Diff(want, each); diff != "" {
			t.Fatalf("seed %d (-alone +in turn):\n%s", seed, diff)
		}
	}
}

func TestTheDocsListEveryReason(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	docs, codes := read("../../../docs/reference/what-if.md"), regexp.MustCompile(`Code = "(.+)"`).FindAllStringSubmatch(read("forecast.go"), -1)
	if len(codes) == 0 {
		t.Fatal("forecast.go has no codes")
	}
	for _, code := range codes {
		if !strings.Contains(docs, "`"+code[1]+"`") {
			t.Errorf("the docs lack %s", code[1])
		}
	}
}
