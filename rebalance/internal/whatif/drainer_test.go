package whatif

import (
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/rebalance/internal/cluster"
	ct "github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/state"
)

func floor(c *ct.Cluster, w *ct.Workload) {
	c.Budget("floor", w, 0).Spec.MinAvailable = new(intstr.FromInt(len(w.Pods)))
}

func veto(c *ct.Cluster, w *ct.Workload) {
	c.Budget("veto", w, 0).Spec.MaxUnavailable = new(intstr.FromInt(0))
}

// ownWebhook registers respread's, which is served by the pods of the workload respread.
func ownWebhook(c *ct.Cluster) *admissionv1.ValidatingWebhook {
	config := &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "respread"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:          "evictions.respread.io",
			FailurePolicy: new(admissionv1.Ignore),
			ClientConfig:  admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: metav1.NamespaceSystem, Name: "respread"}},
			Rules:         []admissionv1.RuleWithOperations{{Rule: admissionv1.Rule{Resources: []string{"pods/eviction"}}}},
		}},
	}
	c.Add(config, &corev1.Service{ObjectMeta: ct.Meta("respread"), Spec: corev1.ServiceSpec{Selector: ct.Selector("respread").MatchLabels}})
	return &config.Webhooks[0]
}

func TestEachDrainer(t *testing.T) {
	down := []string{"down web no-replica for 0"}
	blocked := []string{"blocked web-0 budget-exhausted"}
	for _, tt := range []struct {
		name                       string
		build                      func(*ct.Cluster)
		kubectl, webhook, respread []string
	}{
		{name: "a sole replica", build: func(c *ct.Cluster) { c.Deployment("web", "n1") }, kubectl: down},
		{name: "all replicas on the node", build: func(c *ct.Cluster) { c.Deployment("web", "n1 n1 n1") }, kubectl: down},
		{name: "a floor", build: func(c *ct.Cluster) { floor(c, c.Deployment("web", "n1")) }, kubectl: blocked},
		{name: "a veto", build: func(c *ct.Cluster) { veto(c, c.Deployment("web", "n1")) }, kubectl: blocked, webhook: blocked, respread: blocked},
		{
			name:    "a veto of a workload that asks for surges",
			build:   func(c *ct.Cluster) { veto(c, c.Deployment("web", "n1", marked("respread.io/strategy", "surge"))) },
			kubectl: blocked,
		},
		{
			name:    "a workload that asks for evictions",
			build:   func(c *ct.Cluster) { c.Deployment("web", "n1", marked("respread.io/strategy", "evict")) },
			kubectl: down, webhook: down, respread: down,
		},
		{name: "a StatefulSet of one", build: func(c *ct.Cluster) { c.StatefulSet("web", "n1") }, kubectl: down, webhook: down, respread: down},
		{name: "a StatefulSet of two", build: func(c *ct.Cluster) { c.StatefulSet("web", "n1 n1") }, kubectl: down, webhook: down},
		{
			name: "room for one of two",
			build: func(c *ct.Cluster) {
				c.Deployment("api", "n1", ct.Requests("cpu=1500m"))
				c.Deployment("web", "n1", ct.Requests("cpu=1500m"))
				fill(c, "n2", "2")
				fill(c, "n3", "4")
			},
			kubectl:  []string{"down api no-replica for 0", "down web no-replica for good", "pending web-0 resources"},
			webhook:  []string{"down web no-replica for good", "pending web-0 resources"},
			respread: []string{"pending web-0 no-target"},
		},
		{
			name:    "no node while both pods exist",
			build:   func(c *ct.Cluster) { c.Deployment("web", "n1", ct.Avoids("web", zoneKey)) },
			kubectl: down, webhook: down, respread: down,
		},
		{
			name:    "the other replica is never Ready",
			build:   func(c *ct.Cluster) { unready(c.Deployment("web", "n1 n2").Pods[1]) },
			kubectl: down, webhook: down, respread: []string{"blocked web-0 unavailable"},
		},
		{
			name:  "one of three is never Ready",
			build: func(c *ct.Cluster) { unready(c.Deployment("web", "n1 n2 n3").Pods[1]) },
		},
		{
			name:    "a rollout that may end",
			build:   func(c *ct.Cluster) { c.Deployment("web", "n1").Deployment.Generation++ },
			kubectl: down, webhook: down, respread: []string{"unknown web-0 still-starting"},
		},
		{
			name: "a follower moves after the pod that it follows",
			build: func(c *ct.Cluster) {
				c.Deployment("follower", "n1", ct.Joins("web", hostKey))
				c.Deployment("web", "n1")
			},
			kubectl: []string{"down follower no-replica for 0", "down web no-replica for 0"},
			webhook: []string{"down follower no-replica for 0"},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := ct.New("n1:a n2:a n3:a")
			tt.build(c)
			for with, want := range map[Drainer][]string{WithKubectl: tt.kubectl, WithWebhook: tt.webhook, WithRespread: tt.respread} {
				t.Run(string(with), func(t *testing.T) {
					check(t, ask(t, c, Question{Event: Drain, Targets: []string{"n1"}, With: with}), want...)
				})
			}
		})
	}
}

func TestAnInstalledWebhookIsTheDefault(t *testing.T) {
	idle := "warning webhook-idle"
	run(t, Drain, []row{
		{name: "it answers", build: func(c *ct.Cluster) {
			ownWebhook(c)
			c.Deployment("respread", "n2")
			c.Deployment("web", "n1")
		}},
		{
			name: "it has no Ready pod",
			build: func(c *ct.Cluster) {
				ownWebhook(c)
				unready(c.Deployment("respread", "n2").Pods[0])
				c.Deployment("web", "n1")
			},
			want: []string{"down web no-replica for 0", idle},
		},
		{name: "its own pod surges too", build: func(c *ct.Cluster) {
			ownWebhook(c)
			c.Deployment("respread", "n1")
			c.Deployment("web", "n1")
		}},
		{
			name: "its leader may be evicted at once",
			build: func(c *ct.Cluster) {
				ownWebhook(c)
				c.Deployment("respread", "n1 n2", marked("respread.io/strategy", "evict"))
				c.Deployment("web", "n1")
			},
			want: []string{"down web no-replica for 0", idle},
		},
		{
			name: "it is not asked about the namespace",
			build: func(c *ct.Cluster) {
				ownWebhook(c).NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": "shop"}}
				c.Deployment("respread", "n2")
				c.Deployment("web", "n1")
			},
			want: []string{"down web no-replica for 0"},
		},
	})
}

func TestASuspensionStopsTheWebhookAndNoDrain(t *testing.T) {
	c := ct.New("n1 n2")
	c.Deployment("web", "n1")
	in := input(c)
	in.Journal.Suspensions = []state.Suspension{{Since: ct.Now}}
	for with, want := range map[Drainer][]string{WithWebhook: {"down web no-replica for 0", "warning webhook-idle"}, WithRespread: nil} {
		forecast, err := Ask(in, Question{Event: Drain, Targets: []string{"n1"}, With: with})
		if err != nil {
			t.Fatal(err)
		}
		check(t, forecast, want...)
	}
}

func TestASoleReplicaSurgesThroughAWholeUpgrade(t *testing.T) {
	c := ct.New("n1 n2 n3")
	floor(c, c.Deployment("web", "n1"))
	check(t, ask(t, c, Question{Event: Drain, Each: node, With: WithRespread}))
}

func TestWhatStopsADrainAndWhatIsOnlyNamed(t *testing.T) {
	c := ct.New("n1 n2")
	c.StatefulSet("db", "n1")
	vetoed := c.Deployment("vetoed", "n1")
	veto(c, vetoed)
	c.Deployment("web", "n1")
	summarise := func(f Forecast) (found []string) {
		for _, obstacle := range f.Obstacles() {
			found = append(found, "stops: "+obstacle.Workload.Name)
		}
		for _, outage := range f.ShortOutages() {
			found = append(found, "named: "+outage.Workload.Name)
		}
		return found
	}

	question := Question{Event: Drain, Targets: []string{"n1"}, With: WithRespread}
	if diff := gocmp.Diff([]string{"stops: vetoed", "named: db"}, summarise(ask(t, c, question))); diff != "" {
		t.Errorf("with all pods (-want +got):\n%s", diff)
	}
	question.Pods = sets.New(cluster.Key{Namespace: metav1.NamespaceSystem, Name: "db-0"}, cluster.Key{Namespace: metav1.NamespaceSystem, Name: "web-0"})
	if diff := gocmp.Diff([]string{"named: db"}, summarise(ask(t, c, question))); diff != "" {
		t.Errorf("without the vetoed pod (-want +got):\n%s", diff)
	}
}
