package dump

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/respread/respread/rebalance/internal/cluster"
)

func TestNotesSayWhatADumpLacks(t *testing.T) {
	items := sampleObjects(t)
	got, err := readText(t, joined([]object{items[1], items[2], items[4]}, asYAML, "---\n")) // n2, a pod on n1, and its Deployment
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"The dump is judged as of 2026-03-01T12:05:00Z, going by its own timestamps.",
		"Not checked, because the dump has none of these, whether or not the cluster has: budgets (poddisruptionbudgets); " +
			"rollouts and scaling (replicasets); namespace labels (namespaces); leaders (leases); admission (resourcequotas, limitranges, " +
			"serviceaccounts, priorityclasses, runtimeclasses, mutatingwebhookconfigurations, validatingwebhookconfigurations, services); " +
			"back-offs and suspension (respread's journal).",
		"The dump may be partial: it lacks the nodes of 1 of its pods, which were not judged.",
		"The dump may be partial: it has too few pods for 1 of its workloads, such as Deployment/kube-system/dns.",
	}
	if diff := cmp.Diff(want, got.Notes()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEveryKindThatMayBeAbsentHasANote(t *testing.T) {
	noted := []*cluster.Kind{cluster.Nodes, cluster.Pods}
	for _, subject := range subjects {
		noted = append(noted, subject.kinds...)
	}
	for _, kind := range cluster.Kinds {
		if !slices.Contains(noted, kind) {
			t.Errorf("no note says what goes unchecked without %s", kind.Resource)
		}
	}
}
