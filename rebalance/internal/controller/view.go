package controller

import (
	"reflect"
	"runtime"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// view is what the leader knows of the cluster. It is the only one to ask the planner for a plan.
type view struct {
	*process
	cache  *live.Cache
	taints *staleTaints
	// keeper has what earlier plans found. comparedAt is when that was last compared with a full plan.
	keeper     planner.Keeper
	comparedAt time.Time
	// justEnded is the last move, for as long as the cache may not show its effects. Otherwise it is nil.
	justEnded *state.Move
}

// plan is the planner's answer, with what it rests on.
type plan struct {
	planner.Pass
	input planner.Input
	// took is how long the planning did.
	took time.Duration
}

// snapshot returns the cluster as the cache has it, unless that cannot be trusted.
func (v *view) snapshot() (*cluster.Snapshot, error) {
	if err := v.cache.CheckHeartbeat(v.LeaseDuration); err != nil {
		return nil, err
	}
	return v.cache.Snapshot()
}

// plan judges again only the workloads that the changes since the last plan can affect.
func (v *view) plan(snapshot *cluster.Snapshot) plan {
	in := v.input(snapshot)
	return plan{Pass: v.keeper.Next(in), input: in, took: time.Since(in.Now)}
}

// compareIfDue is the safety net. Once in each interval it indexes and judges everything anew, and that has the last word.
func (v *view) compareIfDue(kept plan) plan {
	if time.Since(v.comparedAt) < v.Interval {
		return kept
	}
	v.comparedAt = time.Now()
	// The second index fits in the room that garbage has, and must not make the collector allow more from then on.
	runtime.GC()
	defer runtime.GC()

	in := kept.input
	in.Cluster = in.Cluster.Store().Snapshot()
	full := planner.Next(in)
	if reflect.DeepEqual(full, kept.Pass) {
		return kept
	}
	v.Log.Warn("the kept plan differed from a full one, which now replaces it; please report this as a bug")
	v.metrics.PlansDisagreed()
	v.keeper = planner.Keeper{}
	v.cache.Reindex()
	return plan{Pass: full, input: in, took: kept.took}
}

// input adds to plannerInput what only the leader knows.
func (v *view) input(snapshot *cluster.Snapshot) planner.Input {
	input := v.plannerInput(snapshot)
	input.StuckTaints = v.taints.stuck
	return input
}

func (p *process) plannerInput(snapshot *cluster.Snapshot) planner.Input {
	return planner.Input{
		Cluster: snapshot,
		Policy:  p.Policy,
		Journal: p.journal.latest,
		Now:     time.Now(),
		Backoff: p.Backoff,
		NoSurge: p.lacks.Surge,
	}
}
