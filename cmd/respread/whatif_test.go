package main

import (
	"strings"
	"testing"
)

func whatIfDump(t *testing.T) string {
	var d sampleDump
	d.node("n1", "a", "")
	d.node("n2", "b", "")
	d.node("n3", "c", "")
	d.node("n4", "c", "")
	d.deployment("kube-system", "coredns", "", "n1", "n1")
	d.deployment("kube-system", "api", "nodeSelector: {kubernetes.io/hostname: n1}", "n1", "n1", "n1")
	d.budget("api", "maxUnavailable: 1")
	d.deployment("shop", "web", "topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, maxSkew: 1, "+
		"whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]", "n1", "n2", "n3")
	d.deployment("shop", "gateway", "schedulerName: other", "n2", "n4")
	return d.file(t)
}

func TestWhatIfOutput(t *testing.T) {
	isolate(t)
	t.Setenv("COLUMNS", "80")
	file := whatIfDump(t)
	golden(t, "forecast-drain.txt", invoke(t, "what-if", "drain", "node/n1", "-f", file).want(t, 1, "Not safe").out)
	golden(t, "forecast-each.txt", invoke(t, "what-if", "lose", "--each", "node", "-f", file).want(t, 1, "Not safe").out)
	golden(t, "forecast.json", invoke(t, "what-if", "drain", "zone/a", "-f", file, "-o", "json").want(t, 1, `"safe": false`).out)
}

func TestWhatIfExitCodes(t *testing.T) {
	isolate(t)
	file := whatIfDump(t)
	for _, c := range []struct {
		args string
		code int
		text string
	}{
		{"drain node/n3", 0, "Safe to drain node n3"},
		{"lose --each node node/n3", 0, "Safe to lose each node in turn (1 tried)"},
		{"drain node/n4", 1, "Perhaps not safe to drain node n4"},
		{"lose -l topology.kubernetes.io/zone=c", 1, "Not safe to lose nodes n3, n4"},
		{"drain node/n9", 2, "there is no node n9"},
		{"drain n3", 0, "Safe to drain node n3"},
		{"drain n3 --with respread", 0, "Safe to drain node n3 with respread drain"},
		{"drain n3 --with webhook", 0, "Safe to drain node n3 through respread's webhook"},
		{"drain n3 --with kured", 2, "kubectl, webhook or respread"},
		{"drain pod/n1", 2, "node/NAME or zone/NAME"},
		{"drain", 2, "name a target"},
		{"drain -l a=(", 2, "invalid argument"},
		{"drain -l a=b -l c=d", 2, "give it once"},
		{"drain -l a=b", 2, "no node matches"},
		{"drain node/n3 -n shop", 2, "takes no namespace"},
		{"drain --each rack", 2, "node or zone"},
	} {
		invoke(t, append([]string{"what-if", "-f", file}, strings.Fields(c.args)...)...).want(t, c.code, c.text)
	}
	invoke(t, "what-if").want(t, 2, "needs drain or lose")
	invoke(t, "what-if", "drian", "node/n1").want(t, 2, "needs drain or lose")
}
