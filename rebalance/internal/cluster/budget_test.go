package cluster_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/reason"
)

func number(text string) *intstr.IntOrString {
	if text == "" {
		return nil
	}
	return new(intstr.Parse(text))
}

func TestWhatEachFormOfBudgetMeansForThreePods(t *testing.T) {
	for _, test := range []struct {
		minAvailable, maxUnavailable string
		ownerless                    bool
		form                         cluster.BudgetForm
		wanted                       int
		blocksAll                    bool
	}{
		{minAvailable: "2", form: cluster.BudgetFloor, wanted: 2},
		{minAvailable: "3", form: cluster.BudgetFloor, wanted: 3, blocksAll: true},
		{minAvailable: "66%", form: cluster.BudgetFloor, wanted: 2},
		{minAvailable: "67%", form: cluster.BudgetFloor, wanted: 3, blocksAll: true},
		{minAvailable: "0", form: cluster.BudgetFloor},
		{maxUnavailable: "1", form: cluster.BudgetLimit, wanted: 2},
		{maxUnavailable: "1%", form: cluster.BudgetLimit, wanted: 2},
		{maxUnavailable: "5", form: cluster.BudgetLimit},
		{maxUnavailable: "0", form: cluster.BudgetVeto, wanted: 3, blocksAll: true},
		{maxUnavailable: "0%", form: cluster.BudgetVeto, wanted: 3, blocksAll: true},
		{form: cluster.BudgetWithoutNumber, blocksAll: true},
		{ownerless: true, minAvailable: "2", form: cluster.BudgetFloor, wanted: 2},
		{ownerless: true, maxUnavailable: "1", form: cluster.BudgetLimit, blocksAll: true},
	} {
		c := clustertest.New("n1")
		add := c.Deployment
		if test.ownerless {
			add = c.Bystander
		}
		w := add("web", "n1 n1 n1")
		pdb := c.Budget("web", w, 0)
		pdb.Spec.MinAvailable = number(test.minAvailable)
		pdb.Spec.MaxUnavailable = number(test.maxUnavailable)

		snapshot := c.Snapshot()
		namespace := snapshot.Namespaces[w.Ref.Namespace]
		budget := namespace.Budgets[0]
		got := snapshot.Coverage(budget, namespace.Pods)
		if budget.Form() != test.form || got.Wanted != test.wanted || got.Most != 3 || got.BlocksAll != test.blocksAll {
			t.Errorf("%+v: got form %d and %+v", test, budget.Form(), got)
		}
	}
}

func TestEvictionRefusal(t *testing.T) {
	var (
		ready, unready = cluster.Pod{Ready: true}, cluster.Pod{}

		spare   = &cluster.Budget{Allowed: 1, Healthy: 3, DesiredHealthy: 2, Expected: 3}
		exact   = &cluster.Budget{Healthy: 3, DesiredHealthy: 3, Expected: 3}
		short   = &cluster.Budget{Healthy: 2, DesiredHealthy: 3, Expected: 3}
		lenient = &cluster.Budget{Healthy: 2, DesiredHealthy: 3, Expected: 3, EvictsUnready: true}
		failing = &cluster.Budget{Healthy: 3, DesiredHealthy: 2, Expected: 3, Failing: true}
		stale   = &cluster.Budget{Allowed: 1, Healthy: 3, DesiredHealthy: 2, Expected: 3, Stale: true}
		// This is the status of a budget with neither number.
		expectsNone = &cluster.Budget{Healthy: 3}
	)
	for name, test := range map[string]struct {
		pod           cluster.Pod
		budgets       []*cluster.Budget
		healthyChange int
		want          reason.Code
	}{
		"no budget":                      {ready, nil, 0, ""},
		"one to spare":                   {ready, []*cluster.Budget{spare}, 0, ""},
		"the spare one has gone":         {ready, []*cluster.Budget{spare}, -1, reason.BudgetExhausted},
		"none to spare":                  {ready, []*cluster.Budget{exact}, 0, reason.BudgetExhausted},
		"a new pod started first":        {ready, []*cluster.Budget{exact}, 1, ""},
		"a new pod only makes up":        {ready, []*cluster.Budget{short}, 1, reason.BudgetExhausted},
		"two new pods":                   {ready, []*cluster.Budget{short}, 2, ""},
		"a new pod, and a failing one":   {ready, []*cluster.Budget{failing}, 1, reason.BudgetExhausted},
		"a new pod, and neither number":  {ready, []*cluster.Budget{expectsNone}, 1, reason.BudgetExhausted},
		"a stale status":                 {ready, []*cluster.Budget{stale}, 0, reason.BudgetStale},
		"two budgets":                    {ready, []*cluster.Budget{spare, spare}, 0, reason.BudgetOverlap},
		"a Pending pod":                  {cluster.Pod{Starting: true}, []*cluster.Budget{short, short}, 0, ""},
		"not Ready, with enough healthy": {unready, []*cluster.Budget{exact}, 0, ""},
		"not Ready, with too few":        {unready, []*cluster.Budget{short}, 0, reason.BudgetExhausted},
		"not Ready, under AlwaysAllow":   {unready, []*cluster.Budget{lenient}, 0, ""},
		"not Ready, and neither number":  {unready, []*cluster.Budget{expectsNone}, 0, reason.BudgetExhausted},
	} {
		if got := cluster.EvictionRefusal(&test.pod, test.budgets, test.healthyChange); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
