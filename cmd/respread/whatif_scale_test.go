package main

import (
	"strings"
	"testing"
)

func TestWhatIfScale(t *testing.T) {
	isolate(t)
	t.Setenv("COLUMNS", "120")
	var d sampleDump
	for _, node := range []string{"a1", "a2", "b1", "b2"} {
		d.node(node, node[:1], "")
	}
	d.deployment("kube-system", "coredns", "", "a1", "a2", "b1", "b2")
	file := d.file(t)
	scale := func(args string) []string {
		return append([]string{"what-if", "scale", "-f", file}, strings.Fields(args)...)
	}

	golden(t, "scale.txt", invoke(t, scale("deploy/coredns -n kube-system --replicas 2")...).want(t, 1, "Not safe").out)
	golden(t, "scale.json", invoke(t, scale("deploy/kube-system/coredns --replicas 2 -o json")...).want(t, 1, `"safe": false`).out)
	for _, c := range []struct {
		args string
		code int
		text string
	}{
		{"deploy coredns -n kube-system --replicas 3", 0, "Safe to scale"},
		{"deploy/coredns -n kube-system --replicas 0", 0, "Safe to scale"},
		{"deploy/coredns -n kube-system --replicas 5", 2, "leaves from 0 to 4"},
		{"deploy/coredns -n kube-system --replicas -1", 2, "leaves from 0 to 4"},
		{"deploy/coredns -n kube-system", 2, "name a workload and a size"},
		{"--replicas 2", 2, "name a workload and a size"},
		{"coredns --replicas 2", 2, "deploy/coredns"},
		{"deploy/coredns --replicas 2", 2, "there is no Deployment/default/coredns"},
	} {
		invoke(t, scale(c.args)...).want(t, c.code, c.text)
	}
}
