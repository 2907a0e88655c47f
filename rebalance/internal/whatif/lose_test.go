package whatif

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	ct "github.com/respread/respread/rebalance/internal/clustertest"
)

func TestLose(t *testing.T) {
	waits := func(seconds *int64) ct.Edit {
		return tolerates(corev1.Toleration{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: seconds})
	}
	mons := func(nodes ...string) func(*ct.Cluster) {
		return func(c *ct.Cluster) {
			for i, node := range nodes {
				c.Deployment(fmt.Sprint("mon-", i), node, marked(mark.GroupKey, "mon"), marked(mark.QuorumKey, "true"))
			}
		}
	}
	lone := func(c *ct.Cluster) { c.Deployment("web", "n1") }
	loneBesideTwoDown := func(c *ct.Cluster) {
		lone(c)
		for _, name := range []string{"down1", "down2"} {
			c.Node(name, "a").Status.Conditions[0].Status = corev1.ConditionUnknown
		}
	}
	run(t, Lose, []row{
		{name: "a replica is left", build: func(c *ct.Cluster) { c.Deployment("web", "n1 n2") }},
		{name: "the other is not Ready", build: func(c *ct.Cluster) { unready(c.Deployment("web", "n1 n2").Pods[1]) }, want: []string{"down web no-replica for 350"}},
		{name: "it was down already", build: func(c *ct.Cluster) { unready(c.Deployment("web", "n1").Pods[0]) }},
		{name: "a budget does not help", build: func(c *ct.Cluster) { c.Budget("web", c.Deployment("web", "n1 n1"), 0) }, want: []string{"down web no-replica for 350"}},
		{name: "a short toleration", build: func(c *ct.Cluster) { c.Deployment("web", "n1", waits(new(int64(30)))) }, want: []string{"down web no-replica for 80"}},
		{name: "an endless one", build: func(c *ct.Cluster) { c.Deployment("web", "n1", waits(nil)) }, want: []string{"down web no-replica for good", "warning web-0 stuck"}},
		{
			name: "an operator may wait",
			build: func(c *ct.Cluster) {
				ownedBy(c.Bystander("pg", "n1", marked(mark.MovableKey, "true")), "db.example/v1", "Cluster")
			},
			want: []string{"down pg no-replica for good", "warning pg-0 stuck"},
		},
		{name: "a Job", build: func(c *ct.Cluster) { addJob(c, "n1", 6) }, want: []string{"warning job-0 job-interrupted"}},
		{name: "a StatefulSet waits", build: func(c *ct.Cluster) { c.StatefulSet("db", "n1") }, want: []string{"down db no-replica for good", "warning db-0 stuck"}},
		{
			name:  "so does an attached volume",
			build: func(c *ct.Cluster) { attach(c, c.Deployment("web", "n1").Pods[0], zoneKey, "a") },
			want:  []string{"down web no-replica for good", "warning web-0 stuck"},
		},
		{
			name: "a local volume",
			build: func(c *ct.Cluster) {
				attach(c, c.StatefulSet("db", "n1 n2").Pods[0], hostKey, "n1")
			},
			want: []string{"pending db-0 volume-affinity", "lost db-0 local-data"},
		},
		{
			name:  "the majority",
			build: func(c *ct.Cluster) { c.StatefulSet("db", "n1 n1 n2", marked(mark.QuorumKey, "true")) },
			want:  []string{"down db no-majority for good", "warning db-0 stuck", "warning db-1 stuck"},
		},
		{name: "a minority", build: func(c *ct.Cluster) { c.StatefulSet("db", "n1 n2 n2", marked(mark.QuorumKey, "true")) }, want: []string{"warning db-0 stuck"}},
		{name: "a group's majority", build: mons("n1", "n1", "n2"), want: []string{"down mon-0 no-majority for 350"}},
		{name: "one member of a group", build: mons("n1", "n2", "n2")},
		{
			name: "a dead zone still counts", nodes: "n1:a n2:b n3:c", targets: "zone/a",
			build: func(c *ct.Cluster) { c.Deployment("web", "n1 n2 n3", ct.Spreads(zoneKey, 1, hard)) },
			want:  []string{"pending web-0 topology-spread"},
		},
		{
			name: "the old pod never stops repelling", nodes: "n1:a n2:b n3:a",
			build: func(c *ct.Cluster) { c.Deployment("web", "n1 n2", ct.Avoids("web", zoneKey)) },
			want:  []string{"pending web-0 pod-anti-affinity"},
		},
		{
			name: "a DaemonSet that serves a webhook",
			build: func(c *ct.Cluster) {
				ownedBy(c.Bystander("hook", "n1"), "apps/v1", "DaemonSet")
				webhook(c, "secrets")
			},
			want: []string{"down hook webhook-down for good"},
		},
		{name: "a zone is tainted node by node", nodes: "n1:a n2:a n3:a n4:b", targets: "zone/a", build: lone, want: []string{"down web no-replica for 370"}},
		{
			name: "most of a small zone is not", nodes: "n1:a n2:a n3:a n4:a", targets: "node/n1 node/n2 node/n3", build: lone,
			want: []string{"down web no-replica for good", "warning web-0 stuck"},
		},
		{
			name: "even if two were down before", nodes: "n1:a n2:a", build: loneBesideTwoDown,
			want: []string{"down web no-replica for good", "warning web-0 stuck"},
		},
		{name: "but half of one is", nodes: "n1:a n2:a n3:a n4:a", build: loneBesideTwoDown, want: []string{"down web no-replica for 350"}},
		{name: "the whole cluster is not", targets: "zone/a", build: lone, want: []string{"down web no-replica for good", "pending web-0 no-target"}},
		{
			name: "a stuck pod would fit once its node is given up", nodes: "n1:a n2:b n3:a",
			build: func(c *ct.Cluster) {
				attach(c, c.StatefulSet("db", "n1 n2", ct.Avoids("db", zoneKey)).Pods[0], zoneKey, "a")
			},
			want: []string{"warning db-0 stuck"},
		},
		{
			name: "or would not", nodes: "n1:a n2:b n3:b",
			build: func(c *ct.Cluster) { attach(c, c.StatefulSet("db", "n1 n2").Pods[0], zoneKey, "a") },
			want:  []string{"pending db-0 volume-affinity"},
		},
	})
}

func TestMostOfALargeZoneIsTaintedSlowly(t *testing.T) {
	c := ct.New("")
	for i := range 60 {
		c.Node(fmt.Sprint("n", i), "a").Labels["spot"] = fmt.Sprint(i < 40)
	}
	c.Deployment("web", "n1")
	check(t, ask(t, c, Question{Event: Lose, Selector: labels.Set{"spot": "true"}.AsSelector()}), "down web no-replica for 4250")
}
