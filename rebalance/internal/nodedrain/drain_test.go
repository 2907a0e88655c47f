package nodedrain

import (
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/rebalance/internal/apitest"
	"github.com/respread/respread/rebalance/internal/cleanup"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

const midStartUp = apitest.StartUp / 2

func TestWorkloadsMoveSideBySideUpToTheLimit(t *testing.T) {
	inWorld(t, soleReplicas("a", "b", "c"), func(w *world) {
		c := w.newCommand()
		c.Parallel = 2
		c.startFor(midStartUp)
		w.expectPods("a n1 released", "a n2", "b n1 released", "b n2", "c n1")
		w.expectNodeMarks("n1 cordoned", "n1 annotated")

		c.succeeds()
		w.expectPods("a n2", "b n2", "c n2")
		w.expectNodeMarks("n1 cordoned")
		c.expectHistory("a surge spread", "b surge spread", "c surge spread")
		c.expectSent(apitest.Is("create", "configmaps"))
		if !c.report.Drained || len(c.report.Moves) != 3 || c.report.Moves[0].Purpose != state.ForDrain {
			w.t.Errorf("the report is %+v", c.report)
		}
	})
}

func TestOnePodOfAWorkloadMovesAtATime(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	c.Deployment("web", "n1 n1")
	inWorld(t, c, func(w *world) {
		c := w.newCommand().startFor(midStartUp)
		w.expectPods("web n1", "web n1 released", "web n2")
		c.succeeds()
		w.expectPods("web n2", "web n3")
	})
}

func TestMovesGoIntoAJournalThatIsThere(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		c := w.newCommand()
		store := c.journals()
		if _, err := store.Change(w.t.Context(), func(j *state.Journal) { j.Leader = "gone" }); err != nil {
			w.t.Fatal(err)
		}
		c.succeeds()
		j, err := store.Read(w.t.Context())
		if err != nil || len(j.Recent) != 1 || len(j.Evictions) != 0 {
			w.t.Errorf("the journal is %+v, with error %v", j, err)
		}
	})
}

func TestACallerWhoMayNeitherPatchPodsNorSeeTheJournalEvicts(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		c := w.newCommand()
		c.api.Forbid(apitest.PatchesPods)
		c.api.Forbid(apitest.About("configmaps"))
		c.succeeds().expectHistory("web evict spread")
		c.expectSent(apitest.PatchesPods)
	})
}

func TestAVetoStopsTheDrainWithNothingChanged(t *testing.T) {
	c := soleReplicas("other")
	c.Budget("veto", c.Deployment("web", "n1"), 0).Spec.MaxUnavailable = new(intstr.FromInt32(0))
	inWorld(t, c, func(w *world) {
		w.newCommand().failsWith("Deployment/kube-system/web").expectSent(apitest.Writes)

		c := w.newCommand()
		c.PodSelector = "app=other"
		c.succeeds()
		w.expectPods("other n2", "web n1")
	})
}

func TestTheForecastKnowsWhichJobWouldFail(t *testing.T) {
	for retries, want := range map[int32][]reason.Code{0: {"job-fails"}, 6: nil} {
		c := soleReplicas()
		job := &batchv1.Job{ObjectMeta: clustertest.Meta("job"), Spec: batchv1.JobSpec{BackoffLimit: &retries}}
		c.Add(job)
		c.Bystander("job", "n1").Pods[0].OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
		inWorld(t, c, func(w *world) {
			c := w.newCommand()
			c.DryRun = DryRunClient
			var got []reason.Code
			for _, problem := range c.succeeds().report.Forecast.Lost {
				got = append(got, problem.Reason)
			}
			if !slices.Equal(got, want) {
				t.Errorf("with %d retries: got %v, want %v", retries, got, want)
			}
		})
	}
}

func TestAnywayEvictsThePodWithNoRoomLast(t *testing.T) {
	c := clustertest.New("n1 n2")
	c.Bystander("ballast", "n2", clustertest.Requests("cpu=2"))
	c.Deployment("big", "n1", clustertest.Requests("cpu=2500m"))
	c.Deployment("small", "n1", clustertest.Requests("cpu=1"))
	inWorld(t, c, func(w *world) {
		w.newCommand().failsWith("Deployment/kube-system/big").expectSent(apitest.Writes)

		c := w.newCommand()
		c.Anyway = true
		c.startFor(midStartUp).expectSent(apitest.Evicts)
		c.succeeds().expectSent(apitest.Evicts, "big-0", "small-0")
	})
}

func TestKubectlsOwnChecksComeBeforeTheCordon(t *testing.T) {
	c := soleReplicas()
	c.Deployment("cache", "n1", clustertest.EmptyDirAt("/tmp"))
	c.Bystander("bare", "n1")
	inWorld(t, c, func(w *world) {
		c := w.newCommand()
		c.Anyway = true
		c.failsWith("--delete-emptydir-data", "--force").expectSent(apitest.Writes)

		c = w.newCommand()
		c.Force = true
		c.DeleteEmptyDirData = true
		c.succeeds()
		w.expectPods("cache n2")
	})
}

func TestPodsThatRespreadDoesNotMoveAreEvictedAsKubectlWould(t *testing.T) {
	c := soleReplicas()
	c.Deployment("web", "n1").Deployment.Annotations = map[string]string{mark.IgnoreKey: "true"}
	c.Bystander("done", "n1").Pods[0].Status = corev1.PodStatus{Phase: corev1.PodSucceeded}
	inWorld(t, c, func(w *world) {
		c := w.newCommand()
		c.GracePeriodSeconds = new(7)
		lift := c.api.Fail(apitest.AsksToEvict, apierrors.NewTooManyRequests("the budget allows none", 0))
		c.startFor(time.Minute)
		w.expectPods("done n1", "web n1")

		lift()
		c.succeeds().expectSent(apitest.PatchesPods)
		w.expectPods("web n2")
		if all := c.api.Requests(apitest.AsksToEvict); len(all) != len(c.api.Requests(apitest.AsksToEvict.With(`"gracePeriodSeconds":7`))) {
			w.t.Errorf("some evictions lack the grace period: %+v", all)
		}
	})
}

func TestANewPodThatNeverStartsFailsOnlyItsWorkload(t *testing.T) {
	c := soleReplicas("other")
	c.Deployment("web", "n1 n1")
	inWorld(t, c, func(w *world) {
		w.KeepUnready("web")
		c := w.newCommand().failsWith("Deployment/kube-system/web", "it was waiting for")
		time.Sleep(2 * apitest.ShutDown)
		w.expectPods("other n2", "web n1", "web n1")
		c.expectHistory("other surge spread", "web surge abandoned")
		c.expectSent(apitest.Evicts, "other-0")
	})
}

func TestAMemberThatDoesNotComeBackKeepsTheRestOfItsGroup(t *testing.T) {
	c := soleReplicas()
	inGroup := func(template *corev1.PodTemplateSpec) { template.Labels[mark.GroupKey] = "mon" }
	for member, node := range map[string]string{"mon-a": "n1", "mon-b": "n1", "mon-c": "n2"} {
		c.Deployment(member, node, inGroup)
	}
	c.Deployment("other", "n1")
	inWorld(t, c, func(w *world) {
		w.KeepUnready("mon-a")
		c := w.newCommand()
		c.Policy.Strategy = state.Evict
		c.Parallel = 1
		c.failsWith("mon-a-0").expectSent(apitest.Evicts, "mon-a-0", "other-0")
		c.failsWith("mon-b-0")
	})
}

func TestAnInterruptionAndATimeoutHandEveryPodBack(t *testing.T) {
	for want, stop := range map[string]func(*command){
		"interrupted":              func(c *command) { c.startFor(midStartUp).interrupt() },
		"did not finish within 3s": func(c *command) { c.Timeout = 3 * time.Second },
	} {
		inWorld(t, soleReplicas("a", "b"), func(w *world) {
			c := w.newCommand()
			stop(c)
			c.failsWith(want, "Deployment/kube-system/a", "Deployment/kube-system/b")
			time.Sleep(2 * apitest.ShutDown)
			w.expectPods("a n1", "b n1")
			w.expectNodeMarks("n1 cordoned")
			c.expectHistory("a surge abandoned", "b surge abandoned")
		})
	}
}

func TestAPodThatCannotBeHandedBackIsNamed(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		w.KeepUnready("web")
		c := w.newCommand().startFor(midStartUp)
		c.api.Fail(apitest.PatchesPods, apitest.ErrForbidden)
		c.interrupt()
		c.failsWith("web-0", "respread cleanup")
	})
}

func TestARefusedMoveIsTriedAFewTimes(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		c := w.newCommand()
		c.api.Fail(apitest.AsksToEvict, apitest.ErrForbidden)
		c.failsWith("4 moves came to nothing").expectHistory(slices.Repeat([]string{"web surge refused"}, maxTries)...)
		w.expectPods("web n1")
	})
}

func TestASurgeThatKeepsBecomingARefusedEvictionIsLeftToKubectlsRules(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		c := w.newCommand()
		c.api.Fail(apitest.PatchesPods, apitest.ErrForbidden)
		lift := c.api.Fail(apitest.Evicts, apierrors.NewTooManyRequests("not now", 0))
		c.startFor(time.Minute)
		lift()
		c.succeeds().expectHistory(slices.Repeat([]string{"web evict refused"}, maxTries)...)
	})
}

// inNeedOfTaints has workloads whose only good node the scheduler would pass over.
func inNeedOfTaints(apps ...string) *clustertest.Cluster {
	c := clustertest.New("n1 n2 n3")
	c.Nodes["n3"].Spec.Taints = []corev1.Taint{{Key: "example.com/busy", Effect: corev1.TaintEffectPreferNoSchedule}}
	for _, app := range apps {
		c.Deployment(app, "n1 n2")
	}
	return c
}

func TestOneMoveAtATimeIsSteeredAndOnlyUntilItsPodIsBound(t *testing.T) {
	inWorld(t, inNeedOfTaints("a", "b"), func(w *world) {
		c := w.newCommand().startFor(900 * time.Millisecond)
		c.expectSent(tainting, "n2")
		time.Sleep(3 * time.Second)
		w.expectPods("a n1 released", "a n2", "a n3", "b n1 released", "b n2", "b n3")
		w.expectNodeMarks("n1 cordoned", "n1 annotated")
		c.succeeds()
	})
}

func TestAMoveWhoseSteeringIsRefusedGoesUnsteered(t *testing.T) {
	inWorld(t, inNeedOfTaints("web"), func(w *world) {
		c := w.newCommand()
		c.api.Fail(tainting, apitest.ErrForbidden)
		c.succeeds().expectHistory("web surge refused", "web surge spread")
	})
}

func TestARolloutThatNeverEndsCostsOnePodAtATimeAndNeverTheLast(t *testing.T) {
	c := clustertest.New("n1 n2")
	c.Deployment("web", "n1 n1").Deployment.Generation = 2
	inWorld(t, c, func(w *world) {
		w.KeepUnready("web")
		c := w.newCommand().startFor(unrestPatience - time.Second)
		c.expectSent(apitest.Evicts)
		c.failsWith("web-1").expectSent(apitest.Evicts, "web-0")
	})
}

func TestTheNextDrainSettlesWhatAKilledOneLeft(t *testing.T) {
	inWorld(t, soleReplicas("a", "b"), func(w *world) {
		lift := w.KeepUnready("b")
		w.newCommand().startFor(midStartUp).kill()
		n2 := apitest.List[*corev1.Node](w.Server)[1]
		n2.Spec.Taints = []corev1.Taint{{Key: state.SteerTaint, Effect: corev1.TaintEffectPreferNoSchedule}}
		w.Put(n2)
		w.expectPods("a n1 released", "a n2", "b n1 released", "b n2")

		next := w.newCommand().startFor(silenceOfTheDead + 10*time.Second)
		lift()
		next.succeeds().expectHistory("a surge spread", "b surge abandoned", "b surge spread")
		w.expectPods("a n2", "b n2")
		w.expectNodeMarks("n1 cordoned")
	})
}

func TestCleanupLeavesNothingOfAKilledDrainButTheCordon(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		w.KeepUnready("web")
		c := w.newCommand().startFor(midStartUp)
		c.kill()
		w.expectNodeMarks("n1 cordoned", "n1 annotated")

		if err := cleanup.Run(w.t.Context(), c.journals()); err != nil {
			w.t.Fatal(err)
		}
		time.Sleep(2 * apitest.ShutDown)
		w.expectPods("web n1")
		w.expectNodeMarks("n1 cordoned")
	})
}

func TestASecondDrainLeavesTheFirstAlone(t *testing.T) {
	c := soleReplicas("web")
	c.Node("n3", "")
	inWorld(t, c, func(w *world) {
		lift := w.KeepUnready("web")
		first := w.newCommand().startFor(time.Minute)
		w.newCommand().failsWith("another respread drain is at work on node n1").expectSent(apitest.Writes)

		elsewhere := w.newCommand()
		elsewhere.Nodes = []string{"n3"}
		elsewhere.succeeds().expectSent(apitest.PatchesPods)

		lift()
		first.succeeds().expectHistory("web surge spread")
	})
}

func TestADryRunWritesNothing(t *testing.T) {
	for kind, asked := range map[DryRun][]string{DryRunClient: nil, DryRunServer: {"web-0"}} {
		inWorld(t, soleReplicas("web"), func(w *world) {
			c := w.newCommand()
			c.DryRun = kind
			c.succeeds().expectSent(apitest.Writes)
			c.expectSent(apitest.AsksToEvict, asked...)
			want := PodReport{
				Namespace: metav1.NamespaceSystem, Name: "web-0", Node: "n1", Phase: Planned,
				Workload: state.Workload{Kind: "Deployment", Namespace: metav1.NamespaceSystem, Name: "web"},
				Detail:   "it would serve until its replacement is available on node n2",
			}
			if !slices.Equal(c.report.Pods, []PodReport{want}) || c.report.Drained {
				w.t.Errorf("the report is %+v", c.report)
			}
		})
	}
}

func TestNodesThatAreNotThereAreAnError(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		c := w.newCommand()
		c.Nodes = []string{"n1", "n9"}
		c.failsWith(`"n9" not found`).expectSent(apitest.Writes)

		c = w.newCommand()
		c.Nodes = nil
		c.Selector = "pool=none"
		c.failsWith("no node matches").expectSent(apitest.Writes)
	})
}
