package planner

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

func (s situation) podQuota(hard string) {
	s.cluster.Add(&corev1.ResourceQuota{
		ObjectMeta: clustertest.Meta("pods"),
		Spec:       corev1.ResourceQuotaSpec{Hard: clustertest.Quantities("pods=" + hard)},
		Status:     corev1.ResourceQuotaStatus{Used: clustertest.Quantities("pods=2")},
	})
}

func (s situation) surgedAgo(ago time.Duration) {
	s.Journal.Recent = []state.Move{{Workload: s.Ref, Strategy: state.Surge, Outcome: state.Spread, Evicted: true, Ended: s.Now.Add(-ago)}}
}

func (s situation) failedToStart(ago time.Duration) {
	ended := s.Now.Add(-ago)
	s.Journal.End(state.Move{
		ID: "1", Workload: s.Ref, Strategy: state.Surge, Outcome: state.Abandoned, Cause: state.NeverReady,
		WaitingFor: "the readiness gate example.com/up", Started: ended, Ended: ended,
	}, 10*time.Minute)
}

func TestAutoSurgesWhereItCan(t *testing.T) {
	for name, test := range map[string]struct {
		change func(situation)
		// Either the move has that strategy, or the workload that hold. says is part of the reason given.
		strategy state.Strategy
		hold     reason.Code
		says     string
	}{
		"by default":       {func(situation) {}, state.Surge, "", ""},
		"marked evict":     {func(s situation) { s.annotate(mark.StrategyKey, "evict") }, state.Evict, "", ""},
		"marked auto":      {func(s situation) { s.Policy.Strategy = state.Evict; s.annotate(mark.StrategyKey, "auto") }, state.Surge, "", ""},
		"Recreate":         {func(s situation) { s.Deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }, state.Evict, "", "Recreate"},
		"an older account": {func(s situation) { s.NoSurge = true }, state.Evict, "", "permission to patch pods"},

		"a budget is a veto":                          {func(s situation) { s.cluster.Budget("pdb", s.Workload, 0) }, "", reason.BudgetExhausted, "pdb"},
		"a budget that allows one":                    {func(s situation) { s.cluster.Budget("pdb", s.Workload, 1) }, state.Surge, "", ""},
		"a full quota":                                {func(s situation) { s.podQuota("2") }, state.Evict, "", "ResourceQuota"},
		"a quota with room for one":                   {func(s situation) { s.podQuota("3") }, state.Surge, "", ""},
		"a quota that may still count the last surge": {func(s situation) { s.podQuota("2"); s.surgedAgo(time.Second) }, "", reason.QuotaExceeded, ""},
		"a quota that is full long after":             {func(s situation) { s.podQuota("2"); s.surgedAgo(time.Minute) }, state.Evict, "", "ResourceQuota"},

		"a failed start":                    {func(s situation) { s.failedToStart(time.Minute) }, "", reason.StartFailed, "the readiness gate example.com/up"},
		"a failed start, past the back-off": {func(s situation) { s.failedToStart(11 * time.Minute) }, state.Surge, "", ""},
		"a failed start, and no room":       {func(s situation) { s.failedToStart(11 * time.Minute); s.podQuota("2") }, "", reason.StartFailed, "respread.io/strategy: evict"},
		"a failed start, and no permission": {func(s situation) { s.failedToStart(11 * time.Minute); s.NoSurge = true }, "", reason.StartFailed, ""},
		"a failed start, marked evict":      {func(s situation) { s.failedToStart(time.Minute); s.annotate(mark.StrategyKey, "evict") }, state.Evict, "", ""},
		"a failed start that a younger pod disproves": {func(s situation) {
			s.failedToStart(5 * time.Minute)
			s.podQuota("2")
			s.Pods[1].CreationTimestamp = metav1.NewTime(s.Now.Add(-4 * time.Minute))
		}, state.Evict, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			pass := Next(arrange(test.change))
			var strategy state.Strategy
			var hold Hold
			var says string
			if pass.First != nil {
				strategy, says = pass.First.Strategy, pass.First.NoSurge
			} else if len(pass.Holds) > 0 {
				hold, says = pass.Holds[0], pass.Holds[0].Message
			}
			if strategy != test.strategy || hold.Reason != test.hold || !strings.Contains(says, test.says) {
				t.Errorf("got strategy %q, hold %q and %q", strategy, hold.Reason, says)
			}
		})
	}
}

func TestAutoEvictsWhereOnlyALeavingPodMakesRoom(t *testing.T) {
	c := clustertest.New("n1:a n2:a n3:b")
	c.Deployment("web", "n1 n1 n3", clustertest.Spreads(zone, 1, corev1.DoNotSchedule))
	move := Next(input(c)).First
	if move == nil || move.Strategy != state.Evict || move.Targets[0] != "n2" || !strings.Contains(move.Why, "no surge: the new pod") {
		t.Errorf("got %+v", move)
	}
}

func TestOnlyASurgeByChoiceGivesWayToAnEviction(t *testing.T) {
	for name, test := range map[string]struct {
		change func(situation)
		want   bool
	}{
		"auto":                 {func(situation) {}, true},
		"surge":                {func(s situation) { s.Policy.Strategy = state.Surge }, false},
		"after a failed start": {func(s situation) { s.failedToStart(11 * time.Minute) }, false},
	} {
		if got := Next(arrange(test.change)).First.MayEvict; got != test.want {
			t.Errorf("%s: MayEvict is %t", name, got)
		}
	}
}

func TestADisprovedFailedStartIsForgotten(t *testing.T) {
	standing := Next(arrange(func(s situation) { s.failedToStart(5 * time.Minute) }))
	if len(standing.FailedStarts) != 1 {
		t.Errorf("the failed starts are %v", standing.FailedStarts)
	}
	disproved := Next(arrange(func(s situation) {
		s.failedToStart(5 * time.Minute)
		s.Pods[1].CreationTimestamp = metav1.NewTime(s.Now.Add(-4 * time.Minute))
	}))
	if len(disproved.FailedStarts) > 0 || len(disproved.Memories) != 1 || disproved.Memories[0].FailedStart != nil || !disproved.Memories[0].BackOffUntil.IsZero() {
		t.Errorf("the pass is %+v", disproved)
	}
}
