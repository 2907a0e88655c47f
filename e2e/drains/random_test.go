package drains_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/util/sets"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first cluster")
	clusters  = flag.Uint64("clusters", 6, "how many clusters to drain in each way, each with the next seed")
)

// One false alarm is more than this share of a short run, so it is judged only from enough clusters on.
const mostFalseAlarmsPercent, enoughClusters = 5, 100

func TestRandomDrains(t *testing.T) {
	for _, with := range []drainer{withKubectl, withWebhook, withRespread} {
		t.Run(string(with), func(t *testing.T) { drainRandomClusters(t, with) })
	}
}

func drainRandomClusters(t *testing.T, with drainer) {
	var drained, harmless, stuck, exact, falseAlarms int
	for seed := *firstSeed; seed < *firstSeed+*clusters; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			predicted, actual := compare(t, generate(seed, with))
			warned := predicted.stuck() || predicted.Preempts || predicted.unsure
			switch {
			// An outage that it foresees is no excuse for missing a Pending pod.
			case actual.stuck() && !warned, predicted.safe && !actual.harmless():
				t.Errorf("the forecast misses %+v:\n%s", actual, predicted.text)
			// Users rely on respread for each workload that the forecast does not name.
			case with != withKubectl && !warned && !isSubset(actual.Down, predicted.Down):
				t.Errorf("the forecast misses an outage of %+v:\n%s", actual, predicted.text)
			case !actual.stuck() && warned, !predicted.safe && actual.harmless():
				t.Logf("a false alarm for %+v:\n%s", actual, predicted.text)
				falseAlarms++
			}
			drained++
			harmless += one(actual.harmless())
			stuck += one(actual.stuck())
			exact += one(cmp.Equal(actual, predicted.outcome, cmpopts.EquateEmpty()))
		})
	}
	t.Logf("%d drains: %d harmless, %d blocked or left a pod Pending; %d forecasts right in every workload and count; %d false alarms",
		drained, harmless, stuck, exact, falseAlarms)
	if drained >= enoughClusters && falseAlarms*100 > mostFalseAlarmsPercent*drained {
		t.Errorf("more than %d%% of the forecasts are false alarms", mostFalseAlarmsPercent)
	}
}

func isSubset(some, all []string) bool { return sets.New(all...).HasAll(some...) }

func one(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
