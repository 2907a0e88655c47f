package planner

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

func (s situation) suspend() { s.Journal.Suspensions = []state.Suspension{{Reason: "freeze"}} }

func TestAPlanShowsWhatMovesAfterwards(t *testing.T) {
	for name, test := range map[string]struct {
		change     func(situation)
		now        string
		afterwards []string
	}{
		"nothing to wait for": {func(situation) {}, "web-0 n1>n2", nil},
		"suspended":           {situation.suspend, "web: suspended", []string{"web-0 n1>n2"}},
		"outside the window":  {situation.closeWindow, "web: outside-window", []string{"web-0 n1>n2"}},
		"outside its own":     {func(s situation) { s.annotate(mark.WindowsKey, "Sun") }, "web: outside-window", []string{"web-0 n1>n2"}},
		"held in any case":    {func(s situation) { s.suspend(); s.veto() }, "web: budget-exhausted", []string{"web: budget-exhausted"}},
		"a mistyped window":   {func(s situation) { s.suspend(); s.annotate(mark.WindowsKey, "Sum") }, "web: invalid-windows", []string{"web: invalid-windows"}},
	} {
		t.Run(name, func(t *testing.T) {
			in := arrange(test.change)
			var got []string
			if later := expect(t, in, test.now).Afterwards; later != nil {
				got = summary(*later)
			}
			if diff := cmp.Diff(test.afterwards, got); diff != "" {
				t.Errorf("afterwards (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAfterIgnoresSuspensionsAndWindows(t *testing.T) {
	in := arrange(func(s situation) { s.suspend(); s.closeWindow() })
	after, _ := After(in)
	if host := after.HostOf(podNamed(in, "web-0")); host.Name != "n2" {
		t.Errorf("the pod is on %s", host.Name)
	}
}

func TestAPassingHoldHidesNoLastingOne(t *testing.T) {
	type hold struct {
		cause func(situation)
		code  reason.Code
	}
	optedOut := hold{func(s situation) { s.annotate(mark.IgnoreKey, "true") }, reason.OptedOut}
	hostPath := hold{func(s situation) { s.mountHostPath(false) }, reason.HostPath}
	veto := hold{situation.veto, reason.BudgetExhausted}
	noRoom := hold{func(s situation) { s.cluster.Bystander("ballast", "n2", clustertest.Requests("cpu=4")) }, reason.NoTarget}
	freeze := hold{situation.suspend, reason.Suspended}
	for _, test := range []struct {
		passing hold
		lasting []hold
	}{
		{hold{func(s situation) { s.readySince(time.Minute) }, reason.Settling}, []hold{optedOut, hostPath, veto, noRoom, freeze}},
		{hold{func(s situation) { s.Journal.AllBackOffUntil = s.Now.Add(time.Minute) }, reason.BackingOff}, []hold{optedOut, hostPath, veto, noRoom}},
		{hold{func(s situation) { s.cluster.Budget("pdb", s.Workload, 1).Generation = 2 }, reason.BudgetStale}, []hold{optedOut, hostPath, noRoom}},
		{hold{func(s situation) { s.Deployment.Generation = 2 }, reason.Rollout}, []hold{optedOut, hostPath}},
		{hold{func(s situation) { s.Pods[1].Status.Conditions = nil }, reason.Unavailable}, []hold{optedOut, hostPath}},
	} {
		t.Run(string(test.passing.code), func(t *testing.T) {
			expect(t, arrange(test.passing.cause), "web: "+string(test.passing.code))
			for _, lasting := range test.lasting {
				both := func(s situation) {
					test.passing.cause(s)
					lasting.cause(s)
				}
				expect(t, arrange(both), "web: "+string(lasting.code))
			}
		})
	}
}

func TestOnePodsHoldDoesNotHideThatAnotherMovesSoon(t *testing.T) {
	expect(t, arrange(func(s situation) {
		s.Pods[0].Annotations[mark.IgnoreKey] = "true"
		s.readySince(time.Minute)
	}), "web: settling")
}

func TestAnEvenLayoutIsExplainedPlainly(t *testing.T) {
	for maxSkew, want := range map[int32]string{
		1: "node n1 has 2 of 3 replicas, and no move to another node would spread them better",
		3: "node n1 has 2 of 3 replicas, which is within the allowed difference of 3 from every other node",
	} {
		c := clustertest.New("n1 n2")
		c.Deployment("web", "n1 n1 n2", clustertest.Spreads(host, maxSkew, corev1.ScheduleAnyway))
		if got := Simulate(input(c)).Holds[0].Message; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
