package whatif

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	ct "github.com/respread/respread/rebalance/internal/clustertest"
)

func TestDrainPlacesReplacements(t *testing.T) {
	honorTaints := spec(func(s *corev1.PodSpec) {
		s.TopologySpreadConstraints[0].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	})
	run(t, Drain, []row{
		{name: "room everywhere", build: func(c *ct.Cluster) { c.Deployment("web", "n1 n2") }},
		{name: "all replicas go at once", build: func(c *ct.Cluster) { c.Deployment("web", "n1 n1") }, want: []string{"down web no-replica for 0"}},
		{name: "two nodes", targets: "node/n1 node/n2", build: func(c *ct.Cluster) { c.Deployment("web", "n1 n2") }, want: []string{"down web no-replica for 0"}},
		{name: "the only node", nodes: "n1", build: func(c *ct.Cluster) { c.Deployment("web", "n1") }, want: []string{"down web no-replica for good", "pending web-0 no-target"}},
		{
			name: "a cordoned zone still counts", nodes: "n1:a n2:b n3:c",
			build: func(c *ct.Cluster) { c.Deployment("web", "n1 n2 n3", ct.Spreads(zoneKey, 1, hard)) },
			want:  []string{"pending web-0 topology-spread"},
		},
		{
			name: "unless the rule honours taints", nodes: "n1:a n2:b n3:c",
			build: func(c *ct.Cluster) { c.Deployment("web", "n1 n2 n3", ct.Spreads(zoneKey, 1, hard), honorTaints) },
		},
		{
			name: "and the zone has no other node", nodes: "n1:a n2:b n3:c n4:a",
			build: func(c *ct.Cluster) {
				c.Deployment("web", "n1 n2 n3", ct.Spreads(zoneKey, 1, hard), honorTaints)
				fill(c, "n4", "4")
			},
			want: []string{"pending web-0 topology-spread"},
		},
		{
			name: "each replacement uses up room, the highest priority first", nodes: "n1 n2",
			build: func(c *ct.Cluster) {
				c.Deployment("a", "n1 n2", ct.Requests("cpu=800m"))
				c.Deployment("b", "n1 n2", ct.Requests("cpu=800m"))
				c.Deployment("c", "n1 n2", ct.Requests("cpu=800m"), priority(1))
			},
			want: []string{"pending b-0 resources"},
		},
		{
			name: "a follower waits for the pod that it follows",
			build: func(c *ct.Cluster) {
				c.Deployment("a", "n1 n2", ct.Joins("b", hostKey))
				c.Deployment("b", "n1")
				fill(c, "n2", "3900m")
			},
			want: []string{"down b no-replica for 0"},
		},
		{
			name: "a small pod may take the only room for a large one",
			build: func(c *ct.Cluster) {
				c.Deployment("large", "n1 n2", ct.Requests("cpu=2"))
				c.Deployment("small", "n1 n3", ct.Requests("cpu=500m"))
				fill(c, "n3", "2")
			},
			want: []string{"unknown large-0 scheduler-decides"},
		},
		{
			name: "but not where both fit",
			build: func(c *ct.Cluster) {
				c.Deployment("large", "n1 n2", ct.Requests("cpu=1750m"))
				c.Deployment("small", "n1 n3", ct.Requests("cpu=500m"))
				fill(c, "n3", "2")
			},
		},
		{
			name: "preemption, and its victim", nodes: "n1 n2",
			build: func(c *ct.Cluster) {
				c.Deployment("dns", "n1 n2", ct.Requests("cpu=1"), priority(10))
				c.Deployment("batch", "n2", ct.Requests("cpu=2500m"), priority(1))
				c.Deployment("spared", "n2")
			},
			want: []string{"down batch no-replica for good", "pending dns-0 preempts", "pending batch-0 resources"},
		},
		{
			name: "a pod that never preempts", nodes: "n1 n2",
			build: func(c *ct.Cluster) {
				c.Deployment("dns", "n1 n2", ct.Requests("cpu=1"), priority(10), spec(func(s *corev1.PodSpec) { s.PreemptionPolicy = new(corev1.PreemptNever) }))
				c.Deployment("batch", "n2", ct.Requests("cpu=2500m"))
			},
			want: []string{"pending dns-0 resources"},
		},
		{
			name: "a tainted node does not hide the rule in the way", nodes: "n1 n2 n3 n4",
			build: func(c *ct.Cluster) {
				c.Nodes["n3"].Spec.Taints = []corev1.Taint{{Key: "control-plane", Effect: corev1.TaintEffectNoSchedule}}
				c.Nodes["n4"].Spec.Taints = c.Nodes["n3"].Spec.Taints
				c.Deployment("web", "n1 n2", ct.Avoids("web", hostKey))
			},
			want: []string{"pending web-0 pod-anti-affinity"},
		},
		{
			name: "a zonal volume", nodes: "n1:a n2:b",
			build: func(c *ct.Cluster) { attach(c, c.StatefulSet("db", "n1 n2").Pods[0], zoneKey, "a") },
			want:  []string{"pending db-0 volume-affinity"},
		},
		{
			name:  "a StatefulSet waits for an earlier pod",
			build: func(c *ct.Cluster) { unready(c.StatefulSet("db", "n2 n1 n3").Pods[0]) },
			want:  []string{"pending db-1 waits-in-order"},
		},
		{name: "unless it is parallel", build: func(c *ct.Cluster) {
			db := c.StatefulSet("db", "n2 n1 n3")
			db.StatefulSet.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
			unready(db.Pods[0])
		}},
		{
			name: "a node of another system", nodes: "n1 n2",
			build: func(c *ct.Cluster) {
				c.Nodes["n1"].Labels[corev1.LabelOSStable], c.Nodes["n2"].Labels[corev1.LabelOSStable] = "linux", "windows"
				c.Deployment("web", "n1")
			},
			want: []string{"down web no-replica for good", "pending web-0 other-os"},
		},
		{
			name: "a pod that tolerates the cordon", nodes: "n1 n2",
			build: func(c *ct.Cluster) {
				c.Deployment("web", "n1 n2", ct.Requests("cpu=3"), tolerates(corev1.Toleration{Operator: corev1.TolerationOpExists}))
			},
			want: []string{"warning web-0 may-return"},
		},
		{
			name:  "a template that names the node",
			build: func(c *ct.Cluster) { c.Deployment("web", "n1", spec(func(s *corev1.PodSpec) { s.NodeName = "n1" })) },
			want:  []string{"down web no-replica for 0", "warning web-0 may-return"},
		},
	})
}

func TestDrainHeedsBudgets(t *testing.T) {
	crashing := func(c *ct.Cluster) (*ct.Workload, *policyv1.PodDisruptionBudget) {
		web := c.Deployment("web", "n1 n2 n3")
		unready(web.Pods[0])
		unready(web.Pods[1])
		budget := c.Budget("web", web, 0)
		budget.Status.CurrentHealthy, budget.Status.DesiredHealthy = 1, 2
		return web, budget
	}
	run(t, Drain, []row{
		{name: "one at a time", build: func(c *ct.Cluster) { c.Budget("web", c.Deployment("web", "n1 n1"), 1) }},
		{name: "none allowed", build: func(c *ct.Cluster) { c.Budget("web", c.Deployment("web", "n1"), 0) }, want: []string{"blocked web-0 budget-exhausted"}},
		{
			name: "used up by a Pending replacement", nodes: "n1 n2",
			build: func(c *ct.Cluster) {
				c.Budget("web", c.Deployment("web", "n1 n1 n2"), 1)
				fill(c, "n2", "3900m")
			},
			want: []string{"pending web-0 resources", "blocked web-1 budget-exhausted"},
		},
		{
			name: "a shared budget may let both replicas of one workload go",
			build: func(c *ct.Cluster) {
				c.Deployment("a", "n1 n2")
				c.Budget("all", c.Deployment("b", "n1 n1"), 2).Spec.Selector.MatchLabels = nil
			},
			want: []string{"unknown b-0 scheduler-decides"},
		},
		{
			name: "two budgets",
			build: func(c *ct.Cluster) {
				web := c.Deployment("web", "n1 n2")
				c.Budget("one", web, 1)
				c.Budget("two", web, 1)
			},
			want: []string{"blocked web-0 budget-overlap"},
		},
		{
			name: "a budget with no number",
			build: func(c *ct.Cluster) {
				web := c.Deployment("web", "n1 n2 n3")
				starting(web.Pods[2], "ContainerCreating")
				budget := c.Budget("web", web, 0)
				budget.Spec = policyv1.PodDisruptionBudgetSpec{Selector: ct.Selector("web")}
				budget.Status = policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 2}
			},
			want: []string{"blocked web-0 budget-exhausted", "warning web-2 still-starting"},
		},
		{name: "stale", build: func(c *ct.Cluster) { c.Budget("web", c.Deployment("web", "n1 n2"), 1).Generation = 2 }, want: []string{"blocked web-0 budget-stale"}},
		{name: "an unready pod under a budget that is short", build: func(c *ct.Cluster) { crashing(c) }, want: []string{"blocked web-0 budget-exhausted"}},
		{name: "under one that is just met", build: func(c *ct.Cluster) {
			_, budget := crashing(c)
			budget.Status.DesiredHealthy = 1
		}},
		{name: "under AlwaysAllow", build: func(c *ct.Cluster) {
			_, budget := crashing(c)
			budget.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
		}},
		{name: "one that has not started", build: func(c *ct.Cluster) {
			web, _ := crashing(c)
			web.Pods[0].Status.Phase = corev1.PodPending
		}},
		{
			name: "a node that is down",
			build: func(c *ct.Cluster) {
				c.Deployment("web", "n1 n2")
				c.Nodes["n1"].Status.Conditions = nil
			},
			want: []string{"blocked web-0 not-ready"},
		},
		{
			name: "one whose pods are terminating by now",
			build: func(c *ct.Cluster) {
				c.Bystander("debug", "n1").Pods[0].DeletionTimestamp = &ct.LongAgo
				c.Nodes["n1"].Status.Conditions = nil
			},
			want: []string{"blocked debug-0 not-ready"},
		},
	})
}

func TestDrainCoversEveryPod(t *testing.T) {
	scratch := mounts(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	movable := marked(mark.MovableKey, "true")
	onDelete := func(w *ct.Workload) { w.StatefulSet.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType }
	run(t, Drain, []row{
		{name: "no controller", build: func(c *ct.Cluster) { c.Bystander("debug", "n1") }, want: []string{"lost debug-0 not-recreated"}},
		{name: "a DaemonSet's and a static pod stay", build: func(c *ct.Cluster) {
			ownedBy(c.Bystander("agent", "n1", ct.Requests("cpu=5")), "apps/v1", "DaemonSet")
			ownedBy(c.Bystander("etcd", "n1"), "v1", "Node")
		}},
		{name: "a terminating pod", build: func(c *ct.Cluster) { c.Bystander("debug", "n1").Pods[0].DeletionTimestamp = &ct.LongAgo }},
		{name: "a Job", build: func(c *ct.Cluster) { addJob(c, "n1", 6) }, want: []string{"warning job-0 job-interrupted"}},
		{
			name: "a Job that needs its node",
			build: func(c *ct.Cluster) {
				addJob(c, "n1", 6, spec(func(s *corev1.PodSpec) { s.NodeSelector = map[string]string{hostKey: "n1"} }))
			},
			want: []string{"pending job-0 node-affinity", "warning job-0 job-interrupted"},
		},
		{name: "an operator's pod", build: func(c *ct.Cluster) { ownedBy(c.Bystander("pg", "n1 n2"), "db.example/v1", "Cluster") }, want: []string{"unknown pg-0 unknown-controller"}},
		{name: "one that is movable", build: func(c *ct.Cluster) { ownedBy(c.Bystander("pg", "n1 n2", movable), "db.example/v1", "Cluster") }},
		{
			name: "another scheduler",
			build: func(c *ct.Cluster) {
				c.Deployment("web", "n1 n2", spec(func(s *corev1.PodSpec) { s.SchedulerName = "other" }))
			},
			want: []string{"unknown web-0 unpredictable"},
		},
		{
			name: "a hostPath",
			build: func(c *ct.Cluster) {
				c.Deployment("web", "n1 n2", mounts(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}))
			},
			want: []string{"lost web-0 local-data"},
		},
		{name: "a StatefulSet's emptyDir", build: func(c *ct.Cluster) { c.StatefulSet("db", "n1 n2", scratch) }, want: []string{"lost db-0 local-data"}},
		{name: "one that may be lost", build: func(c *ct.Cluster) { c.StatefulSet("db", "n1 n2", scratch, movable) }},
		{name: "OnDelete", build: func(c *ct.Cluster) { onDelete(c.StatefulSet("vault", "n1 n2")) }, want: []string{"unknown vault-0 on-delete"}},
		{name: "OnDelete and movable", build: func(c *ct.Cluster) { onDelete(c.StatefulSet("vault", "n1 n2", movable)) }},
		{name: "a Deployment's scratch space", build: func(c *ct.Cluster) { c.Deployment("web", "n1 n2", ct.EmptyDirAt("/tmp")) }},
		{
			name:  "a Deployment's data directory",
			build: func(c *ct.Cluster) { c.Deployment("web", "n1 n2", ct.EmptyDirAt("/data")) },
			want:  []string{"lost web-0 local-data"},
		},
		{name: "a hostPath of /dev", build: func(c *ct.Cluster) { c.Deployment("web", "n1 n2", ct.HostPath("/dev")) }},
		{
			name: "a webhook loses its last pod",
			build: func(c *ct.Cluster) {
				c.Deployment("hook", "n1 n1")
				webhook(c, "secrets")
			},
			want: []string{"down hook no-replica for 0", "down hook webhook-down for 0"},
		},
		{
			name: "one that every new pod needs",
			build: func(c *ct.Cluster) {
				c.Deployment("hook", "n1")
				c.Deployment("web", "n1 n2")
				webhook(c, "pods")
			},
			want: []string{"down hook no-replica for good", "down hook webhook-down for good", "pending hook-0 admission-refused", "pending web-0 admission-refused"},
		},
		{name: "a budget keeps it up", build: func(c *ct.Cluster) {
			c.Budget("hook", c.Deployment("hook", "n1 n1"), 1)
			webhook(c, "pods")
		}},
	})
}
