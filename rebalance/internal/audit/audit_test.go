package audit

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/state"
)

var update = flag.Bool("update", false, "rewrite the golden file")

const (
	host      = "kubernetes.io/hostname"
	zone      = "topology.kubernetes.io/zone"
	misspelt  = "topology.kubernetes.io/hostname"
	quick     = "tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}],"
	tainted   = "spec: {taints: [{key: dedicated, effect: NoSchedule}]}"
	cordoned  = "spec: {unschedulable: true}"
	dead      = "status: {conditions: [{type: Ready, status: Unknown}]}"
	spot      = "metadata: {labels: {karpenter.sh/capacity-type: spot}}"
	owned     = "ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: db, uid: db, controller: true}]"
	primary   = "labels: {role: leader}"
	electing  = "containers: [{name: main, args: [--leader-elect]}],"
	webSelect = "labelSelector: {matchLabels: {app: web}}"
)

func spreads(rules ...string) string {
	return "topologySpreadConstraints: [" + strings.Join(rules, ",") + "],"
}

func soft(key string) string {
	return "{maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, topologyKey: " + key + ", " + webSelect + "}"
}

func hard(key string) string { return strings.Replace(soft(key), "ScheduleAnyway", "DoNotSchedule", 1) }

func required(kind, key string) string {
	return "affinity: {" + kind + ": {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " + key + ", " + webSelect + "}]}},"
}

var (
	sound      = spreads(soft(host))
	oneBudget  = map[string]string{"web": "maxUnavailable: 1"}
	twins      = map[string]string{"loose": "minAvailable: 1", "strict": "minAvailable: 2"}
	forPrimary = map[string]string{"web": "minAvailable: 1, selector: {matchLabels: {role: leader}}"}
	lease      = map[*cluster.Kind]string{cluster.Leases: "metadata: {name: web, namespace: kube-system}, spec: {holderIdentity: web-0_1234}"}
	service    = map[*cluster.Kind]string{cluster.Services: "metadata: {name: web, namespace: kube-system}, spec: {selector: {app: web}}"}
)

// web is a world of one app with a budget.
func web(on, pod string) world { return world{apps: []app{{on: on, pod: pod}}, budgets: oneBudget} }

func (w world) withNodes(nodes string) world { w.nodes = nodes; return w }

func (w world) withNode(name, edit string) world {
	edits := map[string]string{name: edit}
	maps.Copy(edits, w.nodeEdits)
	w.nodeEdits = edits
	return w
}

func (w world) withBudgets(budgets map[string]string) world { w.budgets = budgets; return w }

// cases each want these findings and no others; a ! marks one whose fix is a command. What they say is in testdata/findings.txt.
var cases = []struct {
	name  string
	world world
	want  string
}{
	{"healthy", web("n1 n2 n3", sound), ""},
	{"eleven on four", web("n1 n1 n1 n2 n2 n2 n3 n3 n3 n4 n4", sound).withNodes("n1 n2 n3 n4"), ""},
	{"as even as the untainted nodes allow", web("n1 n1 n2 n2", sound).withNode("n3", tainted), ""},
	{"as even as the live nodes allow", web("n1 n1 n2 n2", sound).withNode("n3", dead), ""},
	{"kept to one zone by choice", web("n1 n2", sound+"nodeSelector: {"+zone+": a}").withNodes("n1:a n2:a n3:b"), ""},
	{"kept apart by a host port", web("n1 n2", "containers: [{name: main, ports: [{hostPort: 80}]}]"), ""},
	{"a cluster of one node", web("n1 n1", "").withNodes("n1").withBudgets(nil), ""},
	{"budgets are absent from the dump", world{apps: []app{{on: "n1 n2", pod: sound}}, absent: []*cluster.Kind{cluster.Budgets}}, ""},

	{"stacked with no rule", web("n1 n1", "").withNodes("n1:a n2:b"), "high co-located!, low no-spread-rule!, low slow-failover!"},
	{"stacked despite its rule", web("n1 n1", sound+quick), "high co-located!"},
	{"stacked in a zone that its rule leaves out", web("n1 n2", sound).withNodes("n1:a n2:a n3:b"), "medium co-located!"},
	{"most on one node", web("n1 n1 n2", sound), "medium co-located!"},
	{"a little uneven", web("n1 n1 n2 n2", sound), "low co-located!"},
	{"stacked with nowhere to go", web("n1 n1", sound+quick).withNodes("n1 n2").withNode("n2", tainted), "high co-located"},
	{"packed on purpose", web("n1 n1", quick+required("podAffinity", host)), "low co-located"},
	{"an unknown controller", world{apps: []app{{kind: "Rollout", on: "n1 n1"}, {kind: "Workflow", name: "job", on: "n1"}}}, "high co-located"},

	{"no rule, and data on the node", web("n1 n2", "volumes: [{name: d, hostPath: {path: /d}}], containers: [{name: main, volumeMounts: [{name: d}]}]"), "low no-spread-rule"},
	{"no rule, and one disk for all", world{
		apps: []app{{on: "n1 n1", pod: quick + "volumes: [{name: d, persistentVolumeClaim: {claimName: d}}]"}}, budgets: oneBudget,
		objects: map[*cluster.Kind]string{cluster.Claims: "metadata: {name: d, namespace: kube-system}, spec: {volumeName: d, accessModes: [ReadWriteOnce]}"},
	}, "high co-located, low no-spread-rule"},
	{"no rule under a partition", world{budgets: oneBudget, apps: []app{{kind: "StatefulSet", on: "n1 n2", spec: "updateStrategy: {rollingUpdate: {partition: 1}}"}}}, "low no-spread-rule, low slow-failover"},

	{"one replica that elects a leader", web("n1", electing), "medium single-replica!, low slow-failover!"},
	{"one replica behind a Service", world{apps: []app{{on: "n1", pod: sound + quick}}, objects: service}, "low single-replica"},
	{"one replica of CoreDNS", web("n1", sound+quick+"containers: [{name: main, image: 'registry.example:5000/coredns/coredns:v1'}]"), "medium single-replica!"},
	{"one replica whose rollout is an outage", world{apps: []app{{on: "n1", pod: electing, spec: "strategy: {rollingUpdate: {maxUnavailable: 1}}"}}}, "medium single-replica!, low slow-failover"},
	{"one replica that is not known to run twice", web("n1", ""), "low single-replica, low slow-failover"},
	{"no rule under Recreate", world{budgets: oneBudget, apps: []app{{on: "n1 n2", spec: "strategy: {type: Recreate}"}}}, "low no-spread-rule"},
	{"one replica with only a setting for an election", web("n1", quick+"containers: [{name: main, args: [--leader-election-namespace=x]}]"), "low single-replica"},
	{"one replica with no room for two", web("n1", electing+quick).withNodes("n1 n2").withNode("n2", tainted), "medium single-replica"},
	{"singles on one node", world{apps: []app{{on: "n1", pod: quick}, {name: "b", on: "n1", pod: quick}}}, "low single-replica, low single-replica"},
	{"one replica under Recreate", world{apps: []app{{on: "n1", pod: quick, spec: "strategy: {type: Recreate}"}}, objects: service}, "low single-replica"},
	{"one replica with its election off", world{apps: []app{{on: "n1", pod: quick + "containers: [{name: main, args: [--leader-elect=false]}]"}}, objects: service}, "low single-replica"},
	{"one replica with a disk", world{
		apps:    []app{{on: "n1", pod: electing + quick + "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"}},
		objects: map[*cluster.Kind]string{cluster.Claims: "metadata: {name: data, namespace: kube-system}, spec: {volumeName: v, accessModes: [ReadWriteOnce]}"},
	}, "low single-replica"},
	{"one replica of a StatefulSet", world{apps: []app{{kind: "StatefulSet", on: "n1", pod: electing}}}, "low single-replica, low slow-failover"},

	{"a misspelt key in required anti-affinity", web("n1 n2 n3", required("podAntiAffinity", misspelt)), "medium unknown-topology-key!"},
	{"a misspelt key in a hard spread rule", web("n1 n2", spreads(hard("kubernetes.io/hostnam"), soft(host))), "high cannot-reschedule!, high unknown-topology-key!"},
	{"a retired zone key", web("n1 n2", spreads(soft("failure-domain.beta.kubernetes.io/zone"))).withNodes("n1:a n2:b"), "medium unknown-topology-key!"},
	{"a zone rule where there are no zones", web("n1 n2", spreads(soft(zone), soft(host))).withNodes("n1 n2"), "medium unknown-topology-key"},
	{"a zone rule where some nodes have no zone", web("n1 n2", spreads(soft(zone), soft(host))).withNodes("n1:a n2:b n3"), "medium unknown-topology-key"},
	{"a zone rule where only a node for others has no zone", web("n1 n2", spreads(soft(zone), soft(host))).withNodes("n1:a n2:b n3").withNode("n3", tainted), ""},
	{"a zone rule with no zones beside a hard node rule", web("n1 n2", spreads(soft(zone), hard(host))).withNodes("n1 n2"), "low unknown-topology-key"},
	{"a hard zone rule where there are no zones", web("n1 n2", spreads(hard(zone))).withNodes("n1 n2"), "high cannot-reschedule, high unknown-topology-key"},
	{"a zone rule in one zone", web("n1 n2", spreads(soft(zone))), "low no-spread-rule!"},
	{"a spread rule for other pods", web("n1 n2", strings.Replace(spreads(hard(host)), "app: web", "app: www", 1)), "medium no-spread-rule!"},
	{"anti-affinity for other pods", web("n1 n2", strings.Replace(required("podAntiAffinity", host), "app: web", "app: www", 1)), "medium no-spread-rule!"},
	{"no rule, and only some nodes in zones", web("n1 n2", "").withNodes("n1:a n2:b n3"), "low no-spread-rule!"},
	{"no rule, and no Deployments in the dump", world{apps: []app{{on: "n1 n2"}}, absent: []*cluster.Kind{cluster.Deployments}}, "medium no-budget, low no-spread-rule"},

	{"one replica that tolerates everything", web("n1", "tolerations: [{operator: Exists}]"), "high never-fails-over, low single-replica"},
	{"a short toleration behind an endless one", web("n1 n2", sound+strings.Replace(quick, "[", "[{operator: Exists, effect: NoExecute},", 1)), "low never-fails-over!"},
	{"a fix whose rollout would have no room", web("n1 n2 n3", required("podAntiAffinity", host)+"tolerations: [{operator: Exists, effect: NoExecute}]"), "low never-fails-over!"},

	{"no budget", web("n1 n2", sound).withBudgets(nil), "medium no-budget!"},
	{"a namesake budget that misses it", web("n1 n2", sound).withBudgets(map[string]string{"web": "selector: {matchLabels: {app: www}}"}), "medium no-budget!"},
	{"minAvailable of all", web("n1 n2", sound).withBudgets(map[string]string{"web": "minAvailable: 2"}), "medium budget-blocks-all!"},
	{"a percentage that rounds up to all", web("n1 n2", sound).withBudgets(map[string]string{"web": "minAvailable: 51%"}), "medium budget-blocks-all!"},
	{"a percentage that rounds up to one", web("n1 n2", sound).withBudgets(map[string]string{"web": "maxUnavailable: 1%"}), ""},
	{"maxUnavailable of none", world{apps: []app{{kind: "StatefulSet", on: "n1 n2", pod: sound}}, budgets: map[string]string{"web": "maxUnavailable: 0"}}, "medium budget-blocks-all, low slow-failover"},
	{"twin budgets", web("n1 n2 n3", sound).withBudgets(twins), "medium overlapping-budgets!"},
	{"a budget for the whole namespace", world{
		apps:    []app{{on: "n1 n2", pod: sound}, {name: "other", kind: "Rollout", on: "n1 n2"}},
		budgets: map[string]string{"web": "minAvailable: 1", "all": "maxUnavailable: 1, selector: {}"},
	}, "medium overlapping-budgets!"},

	{"an empty tainted node holds the minimum down", web("n1 n1 n2 n2", spreads(hard(host))).withNode("n3", tainted), "high cannot-reschedule!"},
	{"its node is cordoned and the others are taken", web("n1 n2 n3", required("podAntiAffinity", host)).withNode("n1", cordoned), "high cannot-reschedule"},
	{"no rollout is suggested while a replica is stranded", web("n1", "nodeSelector: {pool: web}"), "high cannot-reschedule, low single-replica, low slow-failover"},
	{"a misspelt key has kept every pod Pending", web("- -", sound+required("podAffinity", "zone")), "high cannot-reschedule!, high unknown-topology-key!"},
	{"more replicas than nodes for them", web("n1 n2 n3 -", required("podAntiAffinity", host)), "high cannot-reschedule"},
	{"the nodes lost their label", web("n1 n2", sound+"nodeSelector: {pool: web}"), "high cannot-reschedule"},
	{"its ServiceAccount is gone", world{
		apps: []app{{on: "n1 n2", pod: sound + "serviceAccountName: gone"}}, budgets: oneBudget,
		objects: map[*cluster.Kind]string{cluster.ServiceAccounts: "metadata: {name: default, namespace: kube-system}"},
	}, "high cannot-reschedule"},
	{"only a full node is left", crowded(0), "high cannot-reschedule"},
	{"only a full node is left, and it may preempt", crowded(1000), ""},
	{"preemption would make room, but not lift its anti-affinity", func() world {
		w := crowded(1000).withNodes("n1 n2")
		w.apps[1].on = "n2"
		return w
	}(), "high cannot-reschedule"},
	{"its zone has no room, and its disk cannot leave", zonal(app{on: "n1"}, "n1", cordoned), "high cannot-reschedule, low single-replica, low slow-failover"},
	{"on one node, and its disk cannot leave the zone", zonal(app{on: "n1 n1"}, "n2", tainted), "high co-located, low slow-failover"},
	{"on one node, and the other is down", web("n1 n1", sound+quick).withNodes("n1 n2 n3").withNode("n2", dead).withNode("n3", tainted), "high co-located"},
	{"on one node, and the others are full", world{budgets: oneBudget, apps: []app{{on: "n1 n1", pod: sound + quick}, filler("n2 n3")}}, "high co-located"},

	{"a replica on a node that is down", web("n1 n2", "").withNode("n1", dead), "high node-down, low no-spread-rule"},
	{"evicted from a node that is down, and no room", world{
		nodes: "n1 n2", nodeEdits: map[string]string{"n1": dead}, budgets: oneBudget,
		apps: []app{{on: "n1! n2 -", spec: "replicas: 2", pod: required("podAntiAffinity", host)}},
	}, "high node-down, high cannot-reschedule"},
	{"evicted from a node that is down, and replaced", world{budgets: oneBudget, apps: []app{{on: "n1! n2 n3", spec: "replicas: 2", pod: sound}}}.withNode("n1", dead), ""},
	{"a StatefulSet's pod is stuck on a node that is down", world{budgets: oneBudget, apps: []app{{kind: "StatefulSet", on: "n1! n2", pod: sound}}}.withNode("n1", dead), "high node-down"},
	{"an operator's pod on a node that is down", world{apps: []app{{kind: "Cluster", on: "n1 n2"}}}.withNode("n1", dead), "high node-down"},
	{"an operator's pod is stuck on a node that is down", world{apps: []app{{kind: "Cluster", on: "n1! n2 n3"}}}.withNode("n1", dead), "high node-down"},
	{"a zone is down under a hard zone rule", web("n1 n2", spreads(hard(zone))).withNodes("n1:a n2:b").withNode("n1", dead), "high node-down, high cannot-reschedule"},

	{"every replica on spot nodes", web("n1 n2", sound).withNode("n1", spot).withNode("n2", spot), "medium all-on-spot"},
	{"one replica on an on-demand node", web("n1 n2", sound).withNode("n1", spot), ""},
	{"only spot nodes are open to it", web("n1 n2", sound).withNode("n1", spot).withNode("n2", spot).withNode("n3", tainted), "low all-on-spot"},

	{"a budget that an operator owns", world{apps: []app{{on: "n1 n2", pod: sound}}, budgets: map[string]string{"web": "minAvailable: 2"}, budgetMeta: owned}, "medium budget-blocks-all"},
	{"a budget for the primary of an operator's pods", world{apps: []app{{kind: "Cluster", on: "n1 n2", first: primary}}, budgets: forPrimary}, "medium budget-blocks-all"},
	{"a budget for the primary of a Deployment", world{apps: []app{{on: "n1 n2", pod: sound, first: primary}}, budgets: forPrimary}, "medium budget-blocks-all"},
	{"a budget for two that need a majority", world{
		apps: []app{{on: "n1 n2", pod: sound, meta: "annotations: {respread.io/quorum: 'true'}"}}, budgets: map[string]string{"web": "minAvailable: 2"},
	}, "medium budget-blocks-all"},
	{"a budget over an operator's pods too", world{
		apps: []app{{on: "n1 n2", pod: sound}, {kind: "Cluster", name: "db", on: "n1 n2"}}, budgets: map[string]string{"web": "maxUnavailable: 0, selector: {}"},
	}, "medium budget-blocks-all, medium budget-blocks-all"},
	{"a budget that cannot be worked out", world{objects: map[*cluster.Kind]string{
		cluster.Budgets: "metadata: {name: web, namespace: kube-system}, spec: {maxUnavailable: 1, selector: {}}, status: {conditions: [{type: DisruptionAllowed, reason: SyncFailed}]}",
	}, apps: []app{{kind: "Cluster", on: "n1 n2 n3"}}}, "medium budget-blocks-all"},
	{"a budget for the only replica", web("n1", quick).withBudgets(map[string]string{"web": "minAvailable: 1"}), "medium budget-blocks-all, low single-replica"},
	{"twin budgets that an operator owns", world{apps: []app{{on: "n1 n2 n3", pod: sound}}, budgets: twins, budgetMeta: owned}, "medium overlapping-budgets"},
	{"a budget that is named like a flag", web("n1 n2", sound).withBudgets(map[string]string{"--all": "minAvailable: 2"}), "medium budget-blocks-all"},
	{"a twin that is named like a flag", web("n1 n2 n3", sound).withBudgets(map[string]string{"--all": "minAvailable: 1", "strict": "minAvailable: 2"}), "medium overlapping-budgets"},
	{"a workload that is named like a flag", world{apps: []app{{on: "n1 n2", meta: "name: --all"}}, absent: []*cluster.Kind{cluster.Budgets}}, "low no-spread-rule"},
	{"no rule in a StatefulSet whose data is in an emptyDir", world{budgets: oneBudget, apps: []app{
		{kind: "StatefulSet", on: "n1 n2", pod: "volumes: [{name: data, emptyDir: {}}], containers: [{name: main, volumeMounts: [{name: data}]}]"},
	}}, "low no-spread-rule, low slow-failover"},
	{"no rule in a StatefulSet", world{budgets: oneBudget, apps: []app{{kind: "StatefulSet", on: "n1 n2"}}}, "low no-spread-rule!, low slow-failover"},
	{"no rule under OnDelete", world{budgets: oneBudget, apps: []app{{kind: "StatefulSet", on: "n1 n2", spec: "updateStrategy: {type: OnDelete}"}}}, "low no-spread-rule, low slow-failover"},
	{"no rule in an operator's Deployment", world{budgets: oneBudget, apps: []app{{on: "n1 n2", meta: owned}}}, "low no-spread-rule"},
	{"no rule, and no room for the rollout that it insists on", world{nodes: "n1 n2", budgets: oneBudget, apps: []app{
		{on: "n1 n2", pod: "containers: [{name: main, resources: {requests: {cpu: 3}}}]", spec: "strategy: {rollingUpdate: {maxUnavailable: 0}}"},
	}}, "low no-spread-rule"},

	{"a-budget-with-no-number", web("n1 n2", sound).withBudgets(map[string]string{"web": ""}), "medium budget-blocks-all!"},
	{"one for the only replica", web("n1", quick).withBudgets(map[string]string{"web": ""}), "medium budget-blocks-all, low single-replica"},
	{"a budget that keeps no pod", web("n1 n2", sound).withBudgets(map[string]string{"web": "minAvailable: 0"}), ""},

	{"only-the-leader-is-ready", world{apps: []app{{on: "n1 n2? n3?"}}, objects: lease}, "low unready-replicas, low no-spread-rule"},
	{"all are Ready beside the leader", world{apps: []app{{on: "n1 n2 n3"}}, objects: lease}, "medium no-budget!, low no-spread-rule!"},
	{"only the leader is Ready, under a budget", world{apps: []app{{on: "n1 n2? n3?", pod: sound}}, objects: lease, budgets: oneBudget}, "medium budget-blocks-all, low unready-replicas"},
	{"only one is Ready, and no Lease is known", world{apps: []app{{on: "n1 n2? n3?"}}}, "high unready-replicas, medium no-budget, low no-spread-rule"},
	{"one of three is not Ready", web("n1 n2 n3?", sound), ""},
	{"none is Ready", web("n1? n2?", sound), "high unready-replicas"},
	{"its only replica is still starting", world{apps: []app{{on: "n1?", pod: quick, first: "creationTimestamp: '1970-01-01T00:00:00Z'"}}}, "low single-replica"},
	{"every-node-is-down", web("n1 n2", sound).withNodes("n1 n2").withNode("n1", dead).withNode("n2", dead), "high node-down, high cannot-reschedule"},

	{"a failed start", failedStart(""), "high failed-start, low no-spread-rule"},
	{"a failed start that a younger pod disproves", failedStart("creationTimestamp: '1970-01-01T00:00:00Z'"), "low no-spread-rule!"},
	{"a released pod serves while its replacement does not", surging("n1 n2? n3").withBudgets(nil), "medium no-budget"},
	{"a released pod is no stranger to a new budget", surging("n1 n2 n3").withBudgets(nil), "medium no-budget!"},
	{"a released pod is no third replica", surging("n1 n2 n3").withBudgets(map[string]string{"web": "minAvailable: 2"}), "medium budget-blocks-all!"},

	{"a StatefulSet with no budget", threeOnTwoNodes(nil, ""), "medium co-located!, medium no-budget!, low slow-failover"},
	{"with the budget that the audit wrote", threeOnTwoNodes(oneBudget, "annotations: {respread.io/quorum: 'false'}"), "medium co-located!, low slow-failover"},
	{"with a budget of its owner's", threeOnTwoNodes(oneBudget, ""), "high majority-in-one-place, medium co-located!, low slow-failover"},

	{"accepted", world{apps: []app{{on: "n1 n1", pod: quick, meta: "annotations: {respread.io/accept: 'no-budget, co-located'}"}}}, "accepted co-located!, accepted no-budget!, low no-spread-rule!"},

	{"a group on one node", monitors("n1:a n2:a n3:a", "n1", "n1", "n1"), "high co-located, high majority-in-one-place"},
	{"a group's majority on one node", monitors("n1:a n2:a n3:a", "n1", "n1", "n2"), "high majority-in-one-place, medium co-located"},
	{"a group in one zone", monitors("n1:a n2:a n3:a n4:b n5:c", "n1", "n2", "n3"), "medium co-located, medium majority-in-one-place"},
	{"a group that is spread", monitors("n1:a n2:b n3:c", "n1", "n2", "n3"), ""},
	{"a group in two zones", monitors("n1:a n2:a n3:b", "n1", "n2", "n3"), "low majority-in-one-place"},
	{"one set a zone", oneSetAZone("n1 n2", "n3 n4", "n5 n6"), ""},
	{"one set a zone, and one on one node", oneSetAZone("n1 n1", "n3 n4", "n5 n6"), "medium co-located!"},
}

// failedStart has a journal that remembers one. first is laid over the metadata of the first pod.
func failedStart(first string) world {
	failed := &state.FailedStart{At: time.Unix(-60, 0), WaitingFor: "the readiness gate example.com/registered"}
	return world{apps: []app{{on: "n1 n2", first: first}}, budgets: oneBudget, failedStart: failed}
}

// surging is a Deployment of two, whose first pod is a third that a surge has released.
func surging(on string) world {
	const released = "labels: {" + state.ReleasedLabel + ": 'true', pod-template-hash: ''}, " +
		"ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: web, controller: true}]"
	return world{apps: []app{{on: on, pod: sound, spec: "replicas: 2", first: released}}}
}

func threeOnTwoNodes(budgets map[string]string, budgetMeta string) world {
	return world{apps: []app{{kind: "StatefulSet", on: "n1 n1 n2", pod: sound}}, budgets: budgets, budgetMeta: budgetMeta}
}

func filler(on string) app {
	return app{name: "filler", kind: "Job", on: on, pod: "containers: [{name: main, resources: {requests: {cpu: 4}}}]"}
}

// zonal has a disk in zone a, where n2 is full, while zone b has room.
func zonal(a app, node, edit string) world {
	a.kind, a.pod = "StatefulSet", sound+"volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	return world{nodes: "n1:a n2:a n3:b", budgets: oneBudget, apps: []app{a, filler("n2")}, objects: map[*cluster.Kind]string{
		cluster.Claims:  "metadata: {name: data, namespace: kube-system}, spec: {volumeName: v, accessModes: [ReadWriteMany]}",
		cluster.Volumes: "metadata: {name: v, labels: {" + zone + ": a}}, spec: {accessModes: [ReadWriteMany]}",
	}}.withNode(node, edit)
}

// monitors are Deployments with one image, under one budget.
func monitors(nodes string, on ...string) world {
	w := world{nodes: nodes, budgets: map[string]string{"mon": "maxUnavailable: 1, selector: {matchLabels: {part: mon}}"}}
	for i, nodes := range on {
		w.apps = append(w.apps, app{name: "mon-" + "abc"[i:i+1], on: nodes, labels: "part: mon", pod: quick + "containers: [{name: main, image: mon}],"})
	}
	return w
}

func oneSetAZone(on ...string) world {
	w := monitors("n1:a n2:a n3:b n4:b n5:c n6:c", on...)
	for i, a := range w.apps {
		w.apps[i].pod += strings.ReplaceAll(sound, "web", a.name) + strings.Replace(required("podAntiAffinity", zone),
			"matchLabels: {app: web}", "matchLabels: {part: mon}, matchExpressions: [{key: app, operator: NotIn, values: ["+a.name+"]}]", 1)
	}
	return w
}

func crowded(priority int) world {
	w := web("n1 n2", required("podAntiAffinity", host)+fmt.Sprint("priority: ", priority)).withNode("n1", cordoned)
	w.apps = append(w.apps, filler("n3"))
	return w
}

func TestFindings(t *testing.T) {
	var text strings.Builder
	for _, tc := range cases {
		findings := tc.world.audit(t).Findings
		var got []string
		for i, f := range findings {
			name := fmt.Sprint(f.Severity, " ", f.Code)
			if f.Accepted {
				name = "accepted " + string(f.Code)
			}
			if f.Fix.Command != "" {
				name += "!"
			}
			if got = append(got, name); i == 0 {
				fmt.Fprintf(&text, "=== %s\n", tc.name)
			}
			fmt.Fprintf(&text, "%s (%s): %s\n", f.Code, f.Brief, f.Message)
			if i > 0 && f.Fix == findings[i-1].Fix {
				text.WriteString("Fix: the same\n\n")
			} else {
				text.WriteString(strings.TrimSpace("Fix: "+f.Fix.Summary+"\n"+f.Fix.Command) + "\n\n")
			}
			if f.Mendable != strings.Contains(f.Message, "can fix") {
				t.Errorf("%s: mendable is %t for %q", tc.name, f.Mendable, f.Message)
			}
		}
		if got := strings.Join(got, ", "); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
	const golden = "testdata/findings.txt"
	if *update {
		if err := os.WriteFile(golden, []byte(text.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(golden)
	if diff := cmp.Diff(string(want), text.String()); err != nil || diff != "" {
		t.Errorf("%s (rewrite it with -update): %v\n%s", golden, err, diff)
	}
}

func TestLosses(t *testing.T) {
	losses := world{
		nodes:     "n1:a n2:a n3:b n4:b",
		nodeEdits: map[string]string{"n4": dead},
		apps: []app{
			{name: "stacked", on: "n1 n1"}, {name: "zonal", on: "n1 n2"}, {name: "safe", on: "n2 n3"},
			{name: "web", on: "n2 n2 n3"}, {name: "wounded", on: "n3 n4"},
		},
		budgets: oneBudget,
	}.audit(t).Losses
	var got []string
	for _, loss := range losses {
		got = append(got, strings.ReplaceAll(fmt.Sprint(loss), "Deployment/kube-system/", ""))
	}
	want := []string{
		"{node n1 [stacked] []}", "{node n3 [wounded] []}", "{node n2 [] [web]}",
		"{zone a [stacked zonal] [web]}", "{zone b [wounded] []}",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAReleasedPodCountsInTheLosses(t *testing.T) {
	for on, want := range map[string]string{"n1 n2? n3": "[]", "n1 n2? n1": "[{node n1 [Deployment/kube-system/web] []}]"} {
		if got := fmt.Sprint(surging(on).audit(t).Losses); got != want {
			t.Errorf("on %s: got %s, want %s", on, got, want)
		}
	}
}

func TestAPreviewDoesNotCountInTheLosses(t *testing.T) {
	w := world{
		apps: []app{{kind: "Rollout", on: "n2 n1 n1", labels: "revision: blue", first: "labels: {revision: green}, " +
			"ownerReferences: [{apiVersion: apps/v1, kind: Rollout, name: web, uid: green, controller: true}]"}},
	}
	for selector, want := range map[string]string{"{app: web, revision: blue}": "[{node n1 [Rollout.apps/kube-system/web] []}]", "{app: web}": "[]"} {
		w.objects = map[*cluster.Kind]string{cluster.Services: "metadata: {name: web, namespace: kube-system}, spec: {selector: " + selector + "}"}
		if got := fmt.Sprint(w.audit(t).Losses); got != want {
			t.Errorf("for a Service that selects %s: got %s, want %s", selector, got, want)
		}
	}
}

func TestAShellReadsAQuotedNameAsOneWord(t *testing.T) {
	for _, name := range []string{"web", "", "a b", "it's", "$(echo x);`echo y`", "*", "a\nb", `back\slash`} {
		got, err := exec.Command("sh", "-c", "printf '<%s>' "+quote(name)).Output()
		if err != nil || string(got) != "<"+name+">" {
			t.Errorf("got %q, %v; want %q", got, err, name)
		}
	}
}

func TestAMisspeltCodeWaivesNothingAndIsNoted(t *testing.T) {
	result := world{apps: []app{{on: "n1 n2", pod: sound, first: "annotations: {respread.io/accept: no-pdb}"}}}.audit(t)
	if len(result.Findings) != 1 || result.Findings[0].Accepted || len(result.Notes) != 1 || !strings.Contains(result.Notes[0], `"no-pdb"`) {
		t.Errorf("got %+v and the notes %q", result.Findings, result.Notes)
	}
}

func TestAGroupIsLostAndDrawnAsOne(t *testing.T) {
	result := monitors("n1:a n2:a n3:b", "n1", "n2", "n2").audit(t)
	got := strings.ReplaceAll(fmt.Sprint(result.Losses, result.Layouts), "Deployment/kube-system/", "")
	const want = "[{node n2 [] [mon-a mon-b mon-c]} {zone a [mon-a mon-b mon-c] []}] [{mon-a mon [{n1 a 1 1} {n2 a 2 1} {n3 b 0 1}]}]"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheDocsListEveryCode(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/audit.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, code := range Codes() {
		if !strings.Contains(string(page), "\n| `"+string(code)+"` |") {
			t.Errorf("docs/reference/audit.md has no row for %s", code)
		}
	}
}
