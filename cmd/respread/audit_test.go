package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestFailOn(t *testing.T) {
	isolate(t)
	d := smallDump()
	d.deployment("tools", "single", "", "n2")
	dump := d.file(t)
	for flags, want := range map[string]struct {
		code int
		text string
	}{
		"":                                {0, "1 high"},
		"--fail-on high":                  {1, "1 high"},
		"--fail-on low -o json":           {1, `"code": "co-located"`},
		"--fail-on medium --all -n tools": {0, "2 findings in 1 critical workload: 2 low."},
		"--fail-on LOW --all -n tools":    {1, "2 low"},
		"--fail-on low -n shop":           {0, "Passed over 1 co-located workload as not critical. Add --all"},
	} {
		if got := invoke(t, append(strings.Fields("audit "+flags), "-f", dump)...).want(t, want.code, want.text); got.err != "" {
			t.Errorf("%q wrote to standard error: %s", flags, got.err)
		}
	}
}

func TestAnAcceptedFindingIsCountedAndDoesNotFail(t *testing.T) {
	isolate(t)
	d := smallDump()
	d.WriteString("---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {respread.io/accept: 'co-located,no-budget'}}}")
	invoke(t, "audit", "--all", "-n", "shop", "--fail-on", "medium", "-f", d.file(t)).want(t, 0, "2 low, 2 accepted.")
	invoke(t, "audit", "--all", "-n", "blog", "--fail-on", "high", "-f", d.file(t)).want(t, 1, "1 high")
}

func TestANodeThatIsDownComesFirstAndFails(t *testing.T) {
	isolate(t)
	var d sampleDump
	d.node("n2", "a", "")
	d.deployment("kube-system", "web", "", "n1", "n2")
	d.WriteString("---\n{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {conditions: [{type: Ready, status: Unknown}]}}")
	if got := invoke(t, "audit", "--fail-on", "high", "-f", d.file(t)).want(t, 1, "node-down"); !strings.HasPrefix(got.out, "Node n1 is down") {
		t.Errorf("got:\n%s", got.out)
	}
}

func TestTheVerdictGivesNoFalseComfort(t *testing.T) {
	const comfort = "No single node failure would take out a workload."
	const deadNode = "---\n{apiVersion: v1, kind: Node, metadata: {name: %s}, status: {conditions: [{type: Ready, status: Unknown}]}}\n"
	healthy := func(d *sampleDump) {
		d.node("n1", "a", "")
		d.node("n2", "a", "")
		d.deployment("kube-system", "web", "", "n1", "n2")
	}
	for name, c := range map[string]struct {
		build func(*sampleDump)
		want  string
	}{
		"all is well": {healthy, comfort},
		"a node with no replica is down": {func(d *sampleDump) {
			healthy(d)
			fmt.Fprintf(d, deadNode, "n3")
		}, comfort},
		"every-node-is-down": {func(d *sampleDump) {
			d.deployment("kube-system", "web", "", "n1", "n2")
			fmt.Fprintf(d, deadNode, "n1")
			fmt.Fprintf(d, deadNode, "n2")
		}, "kube-system/web has no available replica now."},
		"85 nodes with 2 pods": {func(d *sampleDump) {
			healthy(d)
			for i := range 83 {
				d.node(fmt.Sprint("empty", i), "a", "")
			}
		}, "The dump is incomplete"},
		"the node of a replica is not in the dump": {func(d *sampleDump) {
			healthy(d)
			d.deployment("kube-system", "api", "", "n8", "n9")
		}, "The dump is incomplete"},
		"a high finding": {func(d *sampleDump) {
			healthy(d)
			d.deployment("kube-system", "api", "nodeSelector: {pool: gone}", "n1", "n2")
		}, "kube-system/api is at risk: cannot-reschedule"},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			var d sampleDump
			c.build(&d)
			got := invoke(t, "audit", "-f", d.file(t)).want(t, 0, c.want).out
			if c.want != comfort && strings.Contains(got, "No single") {
				t.Errorf("got:\n%s", got)
			}
		})
	}
}

func TestThirtyWorkloadsFitInAHundredLines(t *testing.T) {
	isolate(t)
	t.Setenv("COLUMNS", "80")
	got := invoke(t, "audit", "--all", "-f", shopDump(12).file(t)).want(t, 0, "30 critical workloads")
	if lines := strings.Count(got.out, "\n"); lines > 100 {
		t.Errorf("got %d lines:\n%s", lines, got.out)
	}
}

func TestMarkdownKeepsClusterTextAsText(t *testing.T) {
	isolate(t)
	got := invoke(t, "audit", "-o", "markdown", "-f", hostileDump().file(t)).want(t, 0, `&lt;img src=/loaded&gt;\|\[x\](/y)`).out
	for _, part := range regexp.MustCompile("(?s)```sh\n.*?\n```\n").Split(got, -1) {
		if strings.Contains(part, "<") || strings.Contains(part, "@team") {
			t.Errorf("got markup or a mention in:\n%s", part)
		}
	}
}
