package planner

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

func requestMove(t *testing.T, in Input, to string) (*Order, reason.Why) {
	t.Helper()
	order, why, err := Request(in, podNamed(in, "web-0").Key, to)
	if err != nil {
		t.Fatal(err)
	}
	return order, why
}

func TestARequestNeedsNoGainAndSaysWhatItHarms(t *testing.T) {
	for name, test := range map[string]struct {
		nodes, replicas, to string
		// Either the move has these targets, or the request that hold. says is part of the reason given.
		targets string
		hold    reason.Code
		says    string
	}{
		"it is spread already":       {nodes: "n1 n2 n3", replicas: "n1 n2", targets: "n3", says: "the move was requested"},
		"the best node":              {nodes: "n1:a n2:a n3:b", replicas: "n1 n1", targets: "n3"},
		"a named node":               {nodes: "n1:a n2:a n3:b", replicas: "n1 n1", to: "n2", targets: "n2"},
		"one of many alike":          {nodes: "n1 n2 n3 n4", replicas: "n1 n1", to: "n3", targets: "n3"},
		"every node harms":           {nodes: "n1 n2", replicas: "n1 n2", hold: reason.NoTarget, says: "1 harms (n2: node n2 would have more"},
		"a named node that harms":    {nodes: "n1 n2", replicas: "n1 n2", to: "n2", targets: "n2", says: "it makes the spread worse"},
		"the node that it is on":     {nodes: "n1 n2", replicas: "n1 n1", to: "n1", hold: reason.NoTarget, says: "already on node n1"},
		"there is only one node":     {nodes: "n1", replicas: "n1 n1", hold: reason.NoTarget, says: "no other node"},
		"a sole replica, by a surge": {nodes: "n1 n2", replicas: "n1", targets: "n2"},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New(test.nodes)
			c.Deployment("web", test.replicas)
			order, why := requestMove(t, input(c), test.to)
			targets, says := "", why.Message
			if order != nil {
				targets, says = strings.Join(order.Targets, ","), order.Why
			}
			if targets != test.targets || why.Code != test.hold || !strings.Contains(says, test.says) {
				t.Errorf("got targets %q, hold %q and %q", targets, why.Code, says)
			}
		})
	}
}

func TestARequestObeysTheGuards(t *testing.T) {
	for name, test := range map[string]struct {
		change func(situation)
		want   reason.Code
	}{
		"nothing in the way":   {func(situation) {}, ""},
		"a cordoned source":    {func(s situation) { s.cluster.Nodes["n1"].Spec.Unschedulable = true }, ""},
		"opted out":            {func(s situation) { s.annotate(mark.IgnoreKey, "true") }, reason.OptedOut},
		"data on its node":     {func(s situation) { s.mountHostPath(false) }, reason.HostPath},
		"a budget":             {func(s situation) { s.floor("2") }, reason.BudgetExhausted},
		"an unready sibling":   {func(s situation) { s.Pods[1].Status.Conditions = nil }, reason.Unavailable},
		"no room":              {func(s situation) { s.cluster.Bystander("ballast", "n2", clustertest.Requests("cpu=4")) }, reason.NoTarget},
		"it cannot be steered": {func(s situation) { s.taintSoftly("spot", "old") }, reason.Outvoted},
		"suspended":            {func(s situation) { s.Journal.Suspensions = []state.Suspension{{}} }, reason.Suspended},
		"no owner":             {func(s situation) { s.Pods[0].OwnerReferences = nil }, reason.UnknownController},
	} {
		t.Run(name, func(t *testing.T) {
			order, why := requestMove(t, arrange(test.change), "n2")
			if why.Code != test.want || (order == nil) != why.Blocks() {
				t.Errorf("got %+v and %+v, want %q", order, why, test.want)
			}
		})
	}
}

func TestARequestNeverEvictsASoleReplica(t *testing.T) {
	if order, _ := requestMove(t, soleReplica(func(situation) {}), ""); order.Strategy != state.Surge || order.MayEvict {
		t.Errorf("the order is %+v", order)
	}
	if _, why := requestMove(t, soleReplica(situation.recreate), ""); why.Code != reason.SingleReplica || !strings.Contains(why.Message, "Recreate") {
		t.Errorf("with the strategy Recreate, got %+v", why)
	}
	if _, why := requestMove(t, soleReplica(func(s situation) { s.podQuota("2") }), ""); why.Code != reason.QuotaExceeded {
		t.Errorf("with a full quota, got %+v", why)
	}
}

func TestARequestIsSteeredToItsNode(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	c.Deployment("web", "n1 n1")
	order, _ := requestMove(t, input(c), "n3")
	if diff := cmp.Diff([]string{"n1", "n2"}, slices.Sorted(slices.Values(order.Steer))); diff != "" {
		t.Errorf("steering (-want +got):\n%s", diff)
	}
}

func TestARequestForWhatIsNotThereIsAnError(t *testing.T) {
	in := arrange(func(situation) {})
	if _, _, err := Request(in, cluster.Key{Namespace: "kube-system", Name: "gone"}, ""); err == nil {
		t.Error("a missing pod gave no error")
	}
	if _, _, err := Request(in, podNamed(in, "web-0").Key, "gone"); err == nil {
		t.Error("a missing node gave no error")
	}
}
