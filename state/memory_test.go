package state

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

var (
	noon       = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	remembered = Workload{Kind: "Deployment", Namespace: "kube-system", Name: "dns"}
)

func endAs(j *Journal, outcome Outcome) {
	move := Move{ID: fmt.Sprint(len(j.Recent)), Workload: remembered, From: "n1", To: "n2", Outcome: outcome, Ended: noon, Evicted: outcome != Refused && outcome != Abandoned}
	j.End(move, 30*time.Minute)
}

func TestBackOffDoublesUpToADayAndEndsWithASuccess(t *testing.T) {
	var j Journal
	var got []time.Duration
	for _, outcome := range []Outcome{Refused, Refused, Spread, NoGain, NoGain, NoGain, NoGain, NoGain, NoGain, NoGain, NoGain} {
		endAs(&j, outcome)
		got = append(got, max(0, j.Memory(remembered).BackOffUntil.Sub(noon)))
	}
	const minute, hour = time.Minute, time.Hour
	want := []time.Duration{minute, 2 * minute, 0, 30 * minute, hour, 2 * hour, 4 * hour, 8 * hour, 16 * hour, day, day}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("back-offs (-want +got):\n%s", diff)
	}
	if len(j.Evictions) != 9 {
		t.Errorf("counted %d evictions, want the 9 that were accepted", len(j.Evictions))
	}
}

func TestWhatFollowsASurgeThatDidNotSpread(t *testing.T) {
	backedOff := func(outcome Outcome, wait time.Duration) Memory {
		return Memory{Workload: remembered, Failures: 1, Outcome: outcome, BackOffUntil: noon.Add(wait), Updated: noon}
	}
	failedStart := backedOff(Abandoned, 30*time.Minute)
	failedStart.FailedStart = &FailedStart{At: noon, WaitingFor: "an image"}
	for name, test := range map[string]struct {
		move Move
		want []Memory
	}{
		"the workload changed": {Move{Outcome: Abandoned, Steps: []Step{{Name: StepUndoing}}}, nil},
		"no better node":       {Move{Outcome: Abandoned, Cause: NoBetterNode}, []Memory{backedOff(Abandoned, 30*time.Minute)}},
		"still gated":          {Move{Outcome: Abandoned, Cause: StillGated}, []Memory{backedOff(Abandoned, 30*time.Minute)}},
		"never Ready":          {Move{Outcome: Abandoned, Cause: NeverReady, WaitingFor: "an image"}, []Memory{failedStart}},
		"refused":              {Move{Outcome: Refused}, []Memory{backedOff(Refused, time.Minute)}},
		"still released":       {Move{Outcome: Stalled, Cause: StillReleased, To: "n2"}, []Memory{{Workload: remembered, Outcome: Stalled, Updated: noon}}},
	} {
		var j Journal
		test.move.Workload, test.move.Started, test.move.Ended = remembered, noon, noon
		j.End(test.move, 30*time.Minute)
		if diff := cmp.Diff(test.want, j.Workloads); diff != "" || len(j.Halts) > 0 {
			t.Errorf("%s: halts %v, memories (-want +got):\n%s", name, j.Halts, diff)
		}
	}
}

func TestAFailedStartOutlastsItsBackOffUntilAMoveSucceeds(t *testing.T) {
	var j Journal
	j.End(Move{ID: "first", Workload: remembered, Outcome: Abandoned, Cause: NeverReady, Started: noon, Ended: noon}, time.Minute)
	j.trim(noon.Add(30 * day))
	if memory := j.Memory(remembered); memory == nil || memory.FailedStart == nil {
		t.Fatalf("a month later it remembers %+v", memory)
	}
	endAs(&j, Spread)
	if got := j.Memory(remembered).FailedStart; got != nil {
		t.Errorf("after a good move it remembers %+v", got)
	}
}

func TestANewPodThatIsAvailableDisprovesAFailedStartWhereverItIs(t *testing.T) {
	var j Journal
	j.End(Move{ID: "first", Workload: remembered, Outcome: Stalled, Cause: StillReleased, WaitingFor: "an image", Ended: noon}, time.Minute)
	if memory := j.Memory(remembered); memory.FailedStart == nil || memory.Outcome != Stalled {
		t.Fatalf("after a failed start whose undo stalled it remembers %+v", memory)
	}
	endAs(&j, NoGain)
	if got := j.Memory(remembered).FailedStart; got != nil {
		t.Errorf("it still remembers %+v", got)
	}
}

func TestADrainCountsNeitherForTheHourNorAsARestack(t *testing.T) {
	j := Journal{Workloads: []Memory{{Workload: remembered, Finished: true}}}
	j.End(Move{Purpose: ForDrain, Workload: remembered, Outcome: Spread, Evicted: true, Ended: noon}, time.Minute)
	if len(j.Evictions) > 0 || len(j.Memory(remembered).Restacks) > 0 || len(j.Recent) != 1 {
		t.Errorf("the journal is %+v", j)
	}
}

func TestAStallBacksOffWhenItIsTheSecondOrWentNowhere(t *testing.T) {
	var twice, nowhere Journal
	if endAs(&twice, Stalled); !twice.Memory(remembered).BackOffUntil.IsZero() {
		t.Errorf("a first stall gave %+v", twice.Workloads)
	}
	endAs(&twice, Stalled)
	nowhere.End(Move{Workload: remembered, From: "n1", To: "n1", Outcome: Stalled, Ended: noon}, 30*time.Minute)
	for _, j := range []Journal{twice, nowhere} {
		if !j.Memory(remembered).BackOffUntil.Equal(noon.Add(30 * time.Minute)) {
			t.Errorf("remembered %+v", j.Workloads)
		}
	}
}

func TestEndingAMoveTwiceCountsItOnce(t *testing.T) {
	move := Move{ID: "1", Workload: remembered, From: "n1", Outcome: Stalled, Evicted: true, Ended: noon}
	j := Journal{Move: &move, Workloads: []Memory{{Workload: remembered, Finished: true}}}
	j.End(move, time.Minute)
	j.End(move, time.Minute)
	want := Journal{
		Recent: []Move{move}, Evictions: []time.Time{noon}, Halts: []Halt{{Workload: remembered, Since: noon}},
		Workloads: []Memory{{Workload: remembered, Outcome: Stalled, Restacks: []time.Time{noon}, Updated: noon}},
	}
	if diff := cmp.Diff(want, j); diff != "" {
		t.Errorf("journal (-want +got):\n%s", diff)
	}
}

func TestTheJournalStaysSmallAndCutsNoBackOffShort(t *testing.T) {
	var j Journal
	long := strings.Repeat("ü", 5000)
	const workloads = 3000
	for i := range workloads {
		w := Workload{Kind: "Deployment", Namespace: strings.Repeat("n", 63), Name: fmt.Sprintf("%0253d", i)}
		j.End(Move{ID: fmt.Sprint(i), Workload: w, Outcome: Refused, Detail: long, Ended: noon.Add(time.Duration(i) * time.Second)}, time.Hour)
		j.Holds = append(j.Holds, Hold{Workload: w, Reason: "backing-off", Message: long})
		j.trim(noon)
	}
	text, err := encodeJournal(j)
	if err != nil || len(text) > 400<<10 || !utf8.ValidString(j.Recent[0].Detail) {
		t.Errorf("the journal has %d bytes, and error %v", len(text), err)
	}
	lastDropped := noon.Add((workloads-maxMemories-1)*time.Second + 2*time.Minute)
	if !j.AllBackOffUntil.Equal(lastDropped) {
		t.Errorf("all back off until %s, want %s", j.AllBackOffUntil, lastDropped)
	}
}
