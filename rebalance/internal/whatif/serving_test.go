package whatif

import (
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	ct "github.com/respread/respread/rebalance/internal/clustertest"
)

const rolloutHash = "rollouts-pod-template-hash"

// twoRevisions adds the pods of the Rollout web: blue-0 on n1, and the younger green-0 on n2.
func twoRevisions(c *ct.Cluster) {
	for revision, node := range map[string]string{"blue": "n1", "green": "n2"} {
		set := c.ReplicaSet(revision, node, marked(mark.MovableKey, "true"))
		set.ReplicaSet.OwnerReferences = []metav1.OwnerReference{{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: "web", Controller: new(true)}}
		set.Pods[0].Labels = map[string]string{"app": "web", rolloutHash: revision}
		if revision == "green" {
			set.Pods[0].CreationTimestamp = metav1.NewTime(ct.Now)
		}
	}
}

// addService adds one for a revision of web, or with "" for all.
func addService(c *ct.Cluster, name, revision string) {
	selector := map[string]string{"app": "web"}
	if revision != "" {
		selector[rolloutHash] = revision
	}
	c.Add(&corev1.Service{ObjectMeta: ct.Meta(name), Spec: corev1.ServiceSpec{Selector: selector}})
}

func TestOnlyWhatTheServiceSelectsServes(t *testing.T) {
	rollout := func(c *ct.Cluster, strategy, status string) {
		twoRevisions(c)
		object := owner.Named("Rollout.argoproj.io").New()
		text := `{"metadata": {"namespace": "kube-system", "name": "web"}, "spec": {"strategy": ` + strategy + `}, "status": {` + status + `}}`
		if err := object.Unmarshal([]byte(text)); err != nil {
			t.Fatal(err)
		}
		c.Add(object)
	}
	blueGreen := func(active string) func(*ct.Cluster) {
		return func(c *ct.Cluster) {
			rollout(c, `{"blueGreen": {"activeService": "active"}}`, "")
			addService(c, "active", active)
			addService(c, "preview", "green")
			addService(c, "metrics", "")
		}
	}
	down := []string{"down web no-replica for 350"}
	run(t, Lose, []row{
		{name: "a-preview-does-not-serve", build: blueGreen("blue"), want: down},
		{name: "the preview is lost", targets: "node/n2", build: blueGreen("blue")},
		{name: "it was promoted", build: blueGreen("green")},
		{
			name: "the Service was not read",
			build: func(c *ct.Cluster) {
				rollout(c, `{"blueGreen": {"activeService": "active"}}`, `"blueGreen": {"activeSelector": "blue"}`)
			},
			want: down,
		},
		{name: "a canary serves", build: func(c *ct.Cluster) {
			rollout(c, `{"canary": {"stableService": "stable"}}`, "")
			addService(c, "stable", "blue")
			addService(c, "root", "")
		}},
		{
			name: "but not in place of a stable revision behind a router",
			build: func(c *ct.Cluster) {
				rollout(c, `{"canary": {"stableService": "stable", "trafficRouting": {"nginx": {}}}}`, `"stableRS": "blue"`)
			},
			want: down,
		},
		{
			name: "the Rollout was not read",
			build: func(c *ct.Cluster) {
				twoRevisions(c)
				addService(c, "active", "blue")
				addService(c, "preview", "green")
			},
			want: []string{"down web no-replica for good", "warning blue-0 stuck"},
		},
		{name: "and no Service either", build: twoRevisions, want: []string{"unknown blue-0 missing-from-dump", "warning blue-0 stuck"}},
	})
}

func TestAStandbyTakesOver(t *testing.T) {
	leaderOnly := func(c *ct.Cluster) *ct.Workload {
		web := c.Deployment("web", "n1 n2 n3")
		for _, pod := range web.Pods[1:] {
			unready(pod)
			pod.CreationTimestamp = metav1.NewTime(ct.Now)
		}
		c.Add(&coordinationv1.Lease{ObjectMeta: ct.Meta("web"), Spec: coordinationv1.LeaseSpec{HolderIdentity: new("web-0_1234")}})
		return web
	}
	run(t, Lose, []row{
		{name: "the leader is lost", build: func(c *ct.Cluster) { leaderOnly(c) }, want: []string{"down web no-replica for 0"}},
		{name: "a standby is lost", targets: "node/n2", build: func(c *ct.Cluster) { leaderOnly(c) }},
	})
	run(t, Drain, []row{
		{name: "a young standby is not starting", build: func(c *ct.Cluster) { floorOfOne(c, leaderOnly(c)) }, want: []string{"blocked web-0 budget-exhausted"}},
	})
}

func TestTheControlPlaneCounts(t *testing.T) {
	withRole := func(role, nodes string) func(*ct.Cluster) {
		return func(c *ct.Cluster) {
			for name := range strings.FieldsSeq(nodes) {
				c.Nodes[name].Labels["node-role.kubernetes.io/"+role] = "true"
			}
		}
	}
	etcd := func(c *ct.Cluster, nodes string) *ct.Workload {
		withRole("control-plane", nodes)(c)
		pods := c.Bystander("etcd", nodes, func(t *corev1.PodTemplateSpec) { t.Labels["component"] = "etcd" })
		ownedBy(pods, "v1", "Node")
		return pods
	}
	apiServers := func(c *ct.Cluster, nodes string) *ct.Workload {
		pods := c.Bystander("api", nodes, func(t *corev1.PodTemplateSpec) { t.Labels["component"] = "kube-apiserver" })
		ownedBy(pods, "v1", "Node")
		return pods
	}
	down := []string{"down control-plane-down for good"}
	run(t, Lose, []row{
		{name: "the-only-control-plane", build: withRole("control-plane", "n1"), want: down},
		{name: "under the older label", build: withRole("master", "n1"), want: down},
		{name: "a worker", build: withRole("control-plane", "n2")},
		{name: "one of two, with etcd elsewhere", build: withRole("control-plane", "n1 n2")},
		{name: "the only API server, on a node with no role", build: func(c *ct.Cluster) { apiServers(c, "n1") }, want: down},
		{name: "one of two API servers", build: func(c *ct.Cluster) { apiServers(c, "n1 n2") }},
		{
			name: "one of two API servers, of which the other is not Ready",
			build: func(c *ct.Cluster) {
				withRole("control-plane", "n1 n2")(c)
				unready(apiServers(c, "n1 n2").Pods[1])
			},
			want: down,
		},
		{name: "one of two etcd members", build: func(c *ct.Cluster) { etcd(c, "n1 n2") }, want: down},
		{name: "one of three", build: func(c *ct.Cluster) { etcd(c, "n1 n2 n3") }},
		{name: "one of three, of which another is not Ready", build: func(c *ct.Cluster) { unready(etcd(c, "n1 n2 n3").Pods[2]) }, want: down},
		{name: "two of three that run in no pod", targets: "node/n1 node/n2", build: withRole("etcd", "n1 n2 n3"), want: down},
		{name: "an application's etcd", build: func(c *ct.Cluster) {
			c.Deployment("etcd", "n1 n2", func(t *corev1.PodTemplateSpec) { t.Labels["component"] = "etcd" })
		}},
		{
			name: "nothing is replaced without it",
			build: func(c *ct.Cluster) {
				withRole("control-plane", "n1")(c)
				c.Deployment("web", "n1")
			},
			want: []string{down[0], "down web no-replica for good", "warning web-0 stuck"},
		},
	})
	run(t, Drain, []row{{name: "a drain leaves it running", build: func(c *ct.Cluster) { etcd(c, "n1") }}})
}
