package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// sampleDump writes a cluster as YAML documents.
type sampleDump struct{ strings.Builder }

func (d *sampleDump) node(name, zone, spec string) {
	fmt.Fprintf(d, `---
apiVersion: v1
kind: Node
metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s, topology.kubernetes.io/zone: %s}}
spec: {%s}
status:
  allocatable: {cpu: 4, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2020-03-01T09:00:00Z"}]
`, name, zone, spec)
}

func (d *sampleDump) deployment(namespace, name, podSpec string, nodes ...string) {
	fmt.Fprintf(d, `---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %s, name: %s}
spec: {replicas: %d, selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {%[4]s}}}
status: {}
`, namespace, name, len(nodes), podSpec)
	for i, node := range nodes {
		fmt.Fprintf(d, `---
apiVersion: v1
kind: Pod
metadata:
  namespace: %s
  name: %s-5d8f-%d
  labels: {app: %[2]s, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %[2]s-5d8f, controller: true}]
spec: {nodeName: %[4]s, %[5]s}
status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2020-03-01T10:00:00Z"}]}
`, namespace, name, i, node, podSpec)
	}
}

func (d *sampleDump) budget(app, spec string) {
	fmt.Fprintf(d, `---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: kube-system, name: %s}
spec: {selector: {matchLabels: {app: %[1]s}}, %s}
status: {disruptionsAllowed: 1}
`, app, spec)
}

func (d *sampleDump) file(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	if err := os.WriteFile(path, []byte(d.String()), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func smallDump() *sampleDump {
	var d sampleDump
	d.node("n1", "a", "")
	d.node("n2", "a", "")
	d.node("n3", "b", "")
	d.node("n4", "b", "taints: [{key: dedicated, effect: NoSchedule}]")
	d.deployment("kube-system", "coredns", "", "n1", "n1")
	d.budget("coredns", "maxUnavailable: 1")
	d.deployment("kube-system", "gateway", "schedulerName: other", "n2", "n2", "n3")
	d.budget("gateway", "minAvailable: 2")
	d.deployment("kube-system", "autoscaler", "", "n1")
	d.deployment("shop", "web", "", "n3", "n3")
	d.deployment("blog", "web", "", "n3", "n3")
	return &d
}

var cloudZones = []string{"eu-west-1a", "eu-west-1b", "eu-west-1c"}

// largeDump has a thousand nodes with names as long as a cloud's.
func largeDump() *sampleDump {
	var d sampleDump
	var nodes []string
	for i := range 1000 {
		nodes = append(nodes, fmt.Sprintf("ip-10-0-%d-%d.eu-west-1.compute.internal", i/250, i%250))
		spec := ""
		if i%100 == 99 {
			spec = "unschedulable: true"
		}
		d.node(nodes[i], cloudZones[i%len(cloudZones)], spec)
	}
	d.deployment("kube-system", "coredns", "", slices.Concat(nodes[:60], slices.Repeat(nodes[:1], 8))...)
	return &d
}

// shopDump has thirty ordinary workloads on nodes that are named as a cloud's, in three zones.
func shopDump(size int) *sampleDump {
	var d sampleDump
	var nodes []string
	for i := range size {
		nodes = append(nodes, fmt.Sprintf("ip-10-%d-%d-%d.eu-west-1.compute.internal", i/100, 100+i%100, 101+i*37%150))
		d.node(nodes[i], cloudZones[i%len(cloudZones)], "")
	}
	workloads := strings.Split("kube-system/coredns 0 0,ingress/ingress-nginx-controller 4 4 4,shop/checkout 0 0,shop/cart 1 4 7,"+
		"shop/search 2 2 3,kube-system/aws-load-balancer-controller 5 8,cert-manager/cert-manager-webhook 6 6,shop/catalog 3 3 7 11,"+
		"kube-system/metrics-server 9,shop/payments 0 1 2,shop/frontend 3 4 5 6 7 8", ",")
	for i, name := range strings.Fields("accounts billing coupons email feed images invoices ledger loyalty orders pricing " +
		"quotes reviews returns sessions shipping stock tax wishlist") {
		workloads = append(workloads, fmt.Sprint("shop/", name, " ", i*5, " ", i*5+1))
	}
	for _, workload := range workloads {
		words := strings.Fields(workload)
		for i, word := range words[1:] {
			index, _ := strconv.Atoi(word)
			words[i+1] = nodes[index%size]
		}
		namespace, name, _ := strings.Cut(words[0], "/")
		d.deployment(namespace, name, "", words[1:]...)
	}
	d.budget("coredns", "maxUnavailable: 1")
	d.budget("aws-load-balancer-controller", "minAvailable: 2")
	return &d
}

// hostile is text that a dump, or a journal, could have in place of any name.
const hostile = `</title></style><script>document.title=1</script>'><img src=/loaded>|[x](/y) @team`

func hostileDump() *sampleDump {
	d := smallDump()
	quoted := strconv.Quote(hostile)
	d.node(quoted, quoted, "")
	d.deployment("kube-system", "app", "schedulerName: "+quoted, quoted, quoted)
	journal := fmt.Sprintf(`{"format":1,"suspension":{"reason":%s},"recent":[{"id":"1","workload":{"kind":"Deployment","namespace":"kube-system","name":"app"},`+
		`"from":%[1]s,"outcome":"stalled","detail":%[1]s}]}`, quoted)
	fmt.Fprintf(d, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: respread}, data: {journal: %q}}", journal)
	return d
}

// groupDump has three Deployments that are one group, all on one node.
func groupDump() *sampleDump {
	d := smallDump()
	for _, name := range []string{"mon-a", "mon-b", "mon-c"} {
		d.deployment("ceph", name, "", "n1")
	}
	d.WriteString("---\n{apiVersion: v1, kind: Namespace, metadata: {name: ceph, annotations: {respread.io/group: mon}}}")
	return d
}
