package controller

import (
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/apitest"
	"github.com/respread/respread/state"
)

// announceDrain gives node n1 the annotation of a drain that expires after some time.
func (w *world) announceDrain(life time.Duration) {
	n1 := apitest.List[*corev1.Node](w.Server)[0]
	n1.Annotations = map[string]string{state.DrainAnnotation: strconv.FormatInt(time.Now().Add(life).Unix(), 10)}
	w.Put(n1)
}

func TestMovesWaitUntilADrainsAnnotationExpires(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		w.announceDrain(5 * time.Minute)
		r := w.newRespread().start()
		w.pass(4 * time.Minute)
		w.expectHolds("web drain-in-progress")
		r.expectNothingTouched()

		w.pass(2 * time.Minute)
		w.expectMoves("web spread")
	})
}

func TestAnExpiryThatNoDrainWouldWriteHoldsNothing(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		w.announceDrain(1000 * time.Hour)
		w.must(w.newRespread().runOnce())
		w.expectMoves("web spread")
	})
}

func TestALiveDrainsSteeringAndReleasedPodAreLeftToIt(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		w.KeepUnready("web")
		w.newRespreadWithUsualLease().crashBefore(recording(state.StepBound))
		w.Delete(w.journalConfigMap())
		n2 := apitest.List[*corev1.Node](w.Server)[1]
		n2.Spec.Taints = []corev1.Taint{{Key: state.SteerTaint, Effect: corev1.TaintEffectPreferNoSchedule}}
		w.Put(n2)
		w.announceDrain(5 * time.Minute)
		w.suspend(0)

		r := w.newRespreadWithUsualLease().start()
		w.pass(4 * time.Minute)
		r.expectNothingTouched()

		w.pass(time.Minute + 10*time.Second)
		w.expectPods("web", "n1", "n1")
		w.expectNoSteeringTaint()
	})
}
