package inspect

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/audit"
	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/scenario"
	"github.com/respread/respread/e2e/internal/tools"
)

// mixedCluster has workloads that move, that are held, and that are not critical.
func mixedCluster(t *testing.T) *scenario.World {
	w := scenario.Begin(t, plane)
	w.Build(cluster.Nodes(2, cluster.Node("n3", cluster.InZone("b"))),
		cluster.Workload{Name: "dns", On: "n1 n1", Pod: cluster.SystemCritical, Budget: cluster.MaxUnavailable("50%")},
		cluster.Workload{Name: "web", On: "n2 n2 n2"},
		cluster.Workload{Name: "strict", On: "n1 n1", Budget: cluster.MinAvailable("2")},
		cluster.Workload{Name: "db", On: "n1 n1", Kind: cluster.StatefulSet, Volume: cluster.LocalTo("n1")},
		cluster.Workload{Name: "single", On: "n1"},
		cluster.Workload{Name: "shop", On: "n3 n3", Namespace: "shop"},
	)
	return w
}

var commands = [][]string{{"plan"}, {"plan", "--all"}, {"plan", "sts/db", "-n", "kube-system"}, {"audit"}, {"audit", "--all"}}

func TestPlanAndAudit(t *testing.T) {
	w := mixedCluster(t)
	step := func(name string, test func(*scenario.World)) {
		t.Run(name, func(t *testing.T) {
			own := *w
			own.T = t
			test(&own)
		})
	}
	step("only read", onlyRead)
	step("give the same from a dump", sameFromADump)
	step("foretell the moves of a run", foretellTheRun)
}

// documentedDump returns the first command under the heading Dumps.
func documentedDump(w *scenario.World) string {
	root, err := respread.Root()
	w.Must(err)
	page, err := os.ReadFile(filepath.Join(root, "docs", "how-to", "dumps.md"))
	w.Must(err)
	match := regexp.MustCompile("(?s)## Dumps\n.*?```sh\n(.*?)```").FindSubmatch(page)
	if match == nil {
		w.T.Fatal("docs/how-to/dumps.md has no command under Dumps")
	}
	return string(match[1])
}

// onlyRead acts as an account that may list the kinds in the documented dump, get the journal, and nothing else.
func onlyRead(w *scenario.World) {
	kinds := regexp.MustCompile(`nodes,\S+`).FindString(strings.ReplaceAll(documentedDump(w), "\\\n", ""))
	w.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "reader"}})
	reader, err := plane.ServiceAccount(w.Ctx, metav1.NamespaceDefault, "reader")
	w.Must(err)
	name := metav1.ObjectMeta{Name: "reader"}
	w.Create(
		&rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
			{Verbs: []string{"list"}, APIGroups: []string{"*"}, Resources: strings.Split(kinds, ",")},
			{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{"respread"}},
		}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: string(reader)}},
		},
	)
	w.Eventually(func() error {
		_, err := plane.Run(w.Ctx, tools.Kubectl, nil, "auth", "can-i", "list", "pods", "--as", string(reader))
		return err
	})
	_, offset, err := plane.Audit(w.Ctx, 0)
	w.Must(err)

	histories := func() []string {
		files, err := filepath.Glob(filepath.Join(plane.Dir, "history-*"))
		w.Must(err)
		return files
	}
	earlier := histories()
	plane.User = reader
	defer func() { plane.User = controlplane.Respread }()
	for _, args := range commands {
		inspect[report](w, args...)
	}
	all, _, err := plane.Audit(w.Ctx, offset)
	w.Must(err)
	requests := audit.By(all, string(reader))
	if !slices.ContainsFunc(requests, func(r audit.Request) bool { return r.Resource() == "pods" }) {
		w.T.Errorf("the audit log shows no list of pods: %v", requests)
	}
	for _, request := range requests {
		if request.Verb != "get" && request.Verb != "list" || request.Response.Code == http.StatusForbidden {
			w.T.Errorf("unwanted request: %s", request)
		}
	}
	if got := histories(); !slices.Equal(got, earlier) {
		w.T.Errorf("a state file was written: %v", got)
	}
}

func sameFromADump(w *scenario.World) {
	dir := w.T.TempDir()
	paste(w, dir, documentedDump(w))
	paste(w, dir, strings.NewReplacer("-o json", "-o yaml", "> cluster.json", "| gzip > cluster.yaml.gz").Replace(documentedDump(w)))
	for _, args := range commands {
		live := inspect[map[string]any](w, args...)
		for _, file := range []string{"cluster.json", "cluster.yaml.gz"} {
			dumped := inspect[map[string]any](w, append(args, "-f", filepath.Join(dir, file))...)
			for _, origin := range []string{"notes", "time", "cluster"} {
				delete(live, origin)
				delete(dumped, origin)
			}
			if diff := cmp.Diff(live, dumped); diff != "" {
				w.T.Errorf("%v (-live +%s):\n%s", args, file, diff)
			}
		}
	}

	// cluster-info dump has no budgets and no StatefulSets, which it must own up to.
	paste(w, dir, "kubectl cluster-info dump -A -o yaml --output-directory info; kubectl cluster-info dump -A > info.txt")
	for _, path := range []string{"info", "info.txt"} {
		got := inspect[report](w, "audit", "-f", filepath.Join(dir, path))
		if notes := strings.Join(got.Notes, " "); !strings.Contains(notes, "poddisruptionbudgets") || !strings.Contains(notes, "statefulsets") {
			w.T.Errorf("%s: the notes do not say what is absent: %s", path, notes)
		}
		if codes := got.codes("web"); !slices.Equal(codes, []string{"co-located", "no-spread-rule", "slow-failover"}) {
			w.T.Errorf("%s: web has the findings %v", path, codes)
		}
	}
}

func foretellTheRun(w *scenario.World) {
	plan := inspect[report](w, "plan")
	w.Watch()
	log := w.Once(0)
	const moves = 3 // One for dns, and two for web.
	w.ExpectKept(w.Verdict(), moves)
	made := log.Records("move ended")
	if len(plan.Moves) != moves || len(made) != moves {
		w.T.Fatalf("plan has %d moves and run made %d, want %d", len(plan.Moves), len(made), moves)
	}
	for i, want := range plan.Moves {
		if got := made[i]; got.Pod != want.Pod || got.From != want.From || !slices.Contains(want.Targets, got.To) {
			w.T.Errorf("move %d: made %+v, planned %+v", i+1, got, want)
		}
	}
	if left := inspect[report](w, "plan").Moves; len(left) > 0 {
		w.T.Errorf("after the run, plan still has %+v", left)
	}
}
