package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/respread/respread/rebalance"
)

func TestInspectionOutput(t *testing.T) {
	isolate(t)
	small, shop, large := smallDump().file(t), shopDump(12).file(t), largeDump().file(t)
	group := groupDump().file(t)
	for name, tc := range map[string]struct {
		columns int
		args    string
	}{
		"plan-80.txt":          {80, "plan -f " + small},
		"plan-160.txt":         {160, "plan -f " + small},
		"plan-large.txt":       {80, "plan --max-moves-per-hour=2 -f " + large},
		"plan.json":            {80, "plan -o json -f " + small},
		"explanation-80.txt":   {80, "plan deploy/coredns -n kube-system -f " + small},
		"explanation-held.txt": {160, "plan deployment gateway -n kube-system -f " + small},
		"explanation-big.txt":  {80, "plan coredns -n kube-system -f " + large},
		"explanation.yaml":     {80, "plan deploy/shop/web -o yaml -f " + small},
		"audit-80.txt":         {80, "audit -f " + small},
		"audit-160.txt":        {160, "audit -f " + small},
		"audit-fixes.txt":      {80, "audit --fixes -f " + small},
		"audit-low.txt":        {80, "audit --min-severity low -f " + small},
		"audit-one.txt":        {80, "audit shop/web -f " + small},
		"audit-shop.txt":       {80, "audit --all -f " + shop},
		"plan-shop.txt":        {80, "plan --all -f " + shop},
		"plan-group.txt":       {80, "plan -n ceph --all -f " + group},
		"audit-group.txt":      {80, "audit ceph/mon --all -f " + group},
		"audit.md":             {80, "audit -o markdown -f " + small},
		"audit.yaml":           {80, "audit --all -n shop -o yaml -f " + small},
	} {
		t.Setenv("COLUMNS", fmt.Sprint(tc.columns))
		got := invoke(t, strings.Fields(tc.args)...).want(t, 0, "")
		golden(t, name, got.out)
		for line := range strings.SplitSeq(got.out, "\n") {
			if strings.HasSuffix(name, ".txt") && utf8.RuneCountInString(line) > tc.columns {
				t.Errorf("%s: too wide: %s", name, line)
			}
		}
	}
}

func TestANamespaceFiltersThePlan(t *testing.T) {
	isolate(t)
	dump := smallDump().file(t)
	for flags, want := range map[string]string{
		"":               "1 moves, 2 holds, 3 layouts, 2 not critical",
		"-n kube-system": "1 moves, 2 holds, 3 layouts, 0 not critical",
		"-n shop":        "0 moves, 0 holds, 0 layouts, 1 not critical",
		"-n shop --all":  "1 moves, 0 holds, 1 layouts, 0 not critical",
		"--settle=10m":   "0 moves, 3 holds, 3 layouts, 2 not critical",
	} {
		var plan rebalance.Plan
		if err := json.Unmarshal([]byte(invoke(t, append(strings.Fields("plan -o json "+flags), "-f", dump)...).out), &plan); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%d moves, %d holds, %d layouts, %d not critical", len(plan.Moves), len(plan.Holds), len(plan.Layouts), plan.NotCritical); got != want {
			t.Errorf("%q: got %s, want %s", flags, got, want)
		}
	}
}

func TestAVeryLongPlanSaysWhatItLeavesOut(t *testing.T) {
	isolate(t)
	d := smallDump()
	for i := range 110 {
		d.deployment("kube-system", fmt.Sprint("app", i), "", "n1", "n1")
	}
	invoke(t, "plan", "-f", d.file(t)).want(t, 0, "Not shown: 11 more moves").want(t, 0, "Not shown: 107 more pictures").want(t, 0, "111 moves for 111 workloads")
}

func TestTheJournalInADumpCounts(t *testing.T) {
	isolate(t)
	for journal, want := range map[string]string{
		`{"format":1,"suspension":{"reason":"freeze \u001b[2J","since":"2020-03-01T09:00:00Z"}}`: `freeze \u001b[2J`,
		`{"format":`: "The journal in the dump was not used",
	} {
		d := smallDump()
		fmt.Fprintf(d, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: respread}, data: {journal: '%s'}}", journal)
		got := invoke(t, "plan", "-f", d.file(t)).want(t, 0, want)
		if stopped := strings.Contains(journal, "suspension"); strings.HasPrefix(got.out, "Stopped: moves are suspended") != stopped {
			t.Errorf("%s: the plan begins with %.60q", journal, got.out)
		}
	}
}

func TestPlanShowsWhatWouldMoveAfterASuspension(t *testing.T) {
	isolate(t)
	d := smallDump()
	fmt.Fprint(d, `---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: respread},
 data: {journal: '{"format":2,"suspensions":[{"reason":"freeze","since":"2020-03-01T09:00:00Z"}]}'}}`)
	golden(t, "plan-suspended.txt", invoke(t, "plan", "-f", d.file(t)).want(t, 0, "Afterwards: 1 move for 1 workload.").out)
}

func TestInspectionErrors(t *testing.T) {
	isolate(t)
	dump := smallDump().file(t)
	for args, want := range map[string]string{
		"plan":                           "no cluster is configured",
		"audit":                          "no cluster is configured",
		"audit -f -":                     "standard input: it is empty",
		"audit -f missing.json":          "missing.json: no such file",
		"audit --fail-on grave":          "not one of high, medium, low",
		"audit -n shpo -f " + dump:       "there is no namespace shpo",
		"audit -o pdf":                   "not one of text, json, yaml, html, markdown",
		"plan -o html":                   "not one of text, json, yaml",
		"audit --min-severity all":       "not one of high, medium, low",
		"audit shop/api -f " + dump:      "there is no workload api in namespace shop",
		"audit " + dump:                  "put -f before each file",
		"plan -f - " + dump:              "put -f before each file",
		"plan -o wide":                   "not one of text, json, yaml",
		"plan ds/proxy":                  "not a kind that respread moves",
		"plan deploy/coredns -f " + dump: "there is no Deployment coredns in namespace default",
		"plan dns -n shop -f " + dump:    "there is no workload dns in namespace shop",
	} {
		if got := invoke(t, strings.Fields(args)...).want(t, 2, want); got.out != "" {
			t.Errorf("%s wrote a result: %s", args, got.out)
		}
	}
}
