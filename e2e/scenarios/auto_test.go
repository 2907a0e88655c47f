package scenarios_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/kubelet"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/scenario"
	"github.com/respread/respread/e2e/internal/tools"
)

// pastMove is what `respread history` says of a move.
type pastMove struct {
	ID, Pod, Replacement, To, Strategy, NoSurge, Why, Outcome, Detail string
	Evicted                                                           bool
}

// history returns the moves in the cluster's journal, the oldest first.
func history(w *world) []pastMove {
	w.T.Helper()
	var answer struct{ Moves []pastMove }
	w.Must(json.Unmarshal([]byte(succeeds(w)(plane(w).Command().Run(w.Ctx, "history", "--output=json")).Stdout), &answer))
	slices.SortFunc(answer.Moves, func(a, b pastMove) int { return strings.Compare(a.ID, b.ID) })
	return answer.Moves
}

// evictedBecause checks that the one move was an eviction, and that the history says why.
func evictedBecause(why string) func(*world, verdict, respread.Log) {
	return func(w *world, v verdict, _ respread.Log) {
		moves := history(w)
		if v.MostReleased > 0 || len(moves) != 1 || moves[0].Strategy != "evict" || !strings.Contains(moves[0].NoSurge, why) || !strings.Contains(moves[0].Why, why) {
			w.T.Errorf("%d pods were released, and the history is %+v; want one eviction because of %q", v.MostReleased, moves, why)
		}
	}
}

func TestTheDefault(t *testing.T) {
	tools.SkipBefore(t, played.FirstWithPolicies, "the chart lets the default surge")
	vetoed := func(name string) workload {
		return workload{Name: name, On: "n1 n1", Budget: cluster.MaxUnavailable("0")}
	}
	consenting := vetoed("consenting")
	consenting.Annotations = map[string]string{"respread.io/strategy": "surge"}
	run(t, scenario.Scenario{
		Name:      "never-one-short",
		Workloads: cases{moves(trio, "n1 n1", "n1 n2 n3")},
		Surges:    true,
	}, scenario.Scenario{
		Name: "a-budget-is-a-veto",
		Workloads: cases{
			holds(vetoed("none-unavailable"), "budget-exhausted", "none-unavailable"),
			holds(workload{Name: "all-available", On: "n1 n1", Budget: cluster.MinAvailable("100%")}, "budget-exhausted", "all-available"),
			moves(consenting, "n1", "n1 n[23]"),
		},
		Surges: true,
	}, scenario.Scenario{
		Name:      "a-full-quota",
		Workloads: cases{moves(workload{Namespace: "full", Name: "web", On: "n1 n1"}, "n1", "n1 n[23]")},
		Prepare:   func(w *world) { impose(w, "full", corev1.ResourcePods, "2") },
		Flags:     []string{"--all=true"},
		Then:      evictedBecause("ResourceQuota"),
	}, scenario.Scenario{
		Name:      "a-quota-with-room-for-one-more",
		Workloads: cases{moves(workload{Namespace: "tight", Name: "web", On: "n1 n1 n1"}, "n1 n1", "n1 n2 n3")},
		Prepare:   func(w *world) { impose(w, "tight", corev1.ResourcePods, "4") },
		Flags:     []string{"--all=true"},
		Surges:    true,
	}, scenario.Scenario{
		Name:      "no-room-for-both",
		Nodes:     cluster.Nodes(2, cluster.Node("n3", cluster.InZone("b"))),
		Workloads: cases{moves(workload{Name: "web", On: "n1 n1 n3", Pod: cluster.Spreads(zone, corev1.DoNotSchedule)}, "n1", "n1 n2 n3")},
		Then:      evictedBecause("once the old one is leaving"),
	}, scenario.Scenario{
		Name:      "the-release-is-refused",
		Workloads: cases{moves(pair, "n1", "n1 n[23]")},
		Prepare:   func(w *world) { intercept(w, rule(registrationv1.Update, "pods"), deny) },
		Flags:     []string{withTaints},
		Then:      evictedBecause("change freeze"),
	})
}

func TestAnOlderAccountEvicts(t *testing.T) {
	w := begin(t, played.Evict, cluster.Nodes(3), pair)
	log := w.Once(0, withTaints)
	v := w.Verdict()
	w.ExpectKept(v, 1)
	w.ExpectLayout(pair, "n1 n[23]")
	evictedBecause("permission to patch pods")(w, v, log)
	var warnings []string
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, `"level":"WARN"`) {
			warnings = append(warnings, line)
		}
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0], "patch pods") {
		t.Errorf("got the warnings %q, want one about the missing permission", warnings)
	}
}

func TestUnderEvict(t *testing.T) {
	var scenarios []scenario.Scenario
	for _, s := range scenario.Portable() {
		if slices.Contains([]string{"dns-on-one-node", "busy-neighbours", "one-zone"}, s.Name) {
			s.Flags = []string{"--strategy=evict"}
			s.Then = func(w *world, v verdict, _ respread.Log) {
				if v.MostReleased > 0 {
					w.T.Error("a pod was released")
				}
			}
			scenarios = append(scenarios, s)
		}
	}
	run(t, scenarios...)
}

// patchNewPods has admission add a field to each new pod of a workload.
func patchNewPods(w *world, of workload, path, value string) {
	intercept(w, rule(registrationv1.Create, "pods"), func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		var pod corev1.Pod
		if err := json.Unmarshal(request.Object.Raw, &pod); err != nil || pod.Labels[cluster.AppLabel] != of.Name {
			return admissionv1.AdmissionResponse{Allowed: err == nil}
		}
		patch := fmt.Appendf(nil, `[{"op": "add", "path": %q, "value": %s}]`, path, value)
		return admissionv1.AdmissionResponse{Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}
	})
}

func TestRestartsAreBroken(t *testing.T) {
	tools.SkipBefore(t, played.FirstWithPolicies, "the chart lets the default surge")
	t.Parallel()
	for name, test := range map[string]struct{ path, value, waitingFor string }{
		"restarts-are-broken":                 {"/metadata/annotations", `{"` + kubelet.NeverReady + `": "true"}`, "container \\S+ to become ready"},
		"a-readiness-gate-that-nobody-lifts":  {"/spec/readinessGates", `[{"conditionType": "example.com/registered"}]`, "readiness gate example.com/registered"},
		"a-scheduling-gate-that-nobody-lifts": {"/spec/schedulingGates", `[{"name": "example.com/queue"}]`, "scheduling gate example.com/queue"},
	} {
		t.Run(name, func(t *testing.T) {
			broken, sound := twoOnN1("broken", cluster.SystemCritical), twoOnN1("sound")
			w := begin(t, played.Default, cluster.Nodes(3), broken, sound)
			patchNewPods(w, broken, test.path, test.value)

			log := w.Once(0, "--move-timeout=4s")
			w.ExpectHold(log, broken, "start-failed", test.waitingFor+".*respread.io/strategy: evict")
			w.ExpectLayout(sound, "n1 n[23]")

			// Past the back-off, and with no room for a surge, an eviction would be the next resort.
			succeeds(w)(plane(w).Command().Run(w.Ctx, "resume", "--clear-backoffs"))
			w.Patch(broken.Object(), `{"spec":{"strategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}`)
			w.AwaitReady(broken, 2)
			w.ExpectHold(w.Once(0), broken, "start-failed", test.waitingFor)

			w.AwaitPods(broken, 2)
			v := w.Verdict()
			w.ExpectKept(v, 1)
			if v.MostDown > 0 || v.Evicted[0].App != sound.Name {
				t.Errorf("%d replicas were down, and %v were evicted", v.MostDown, v.Evicted)
			}
		})
	}
}
