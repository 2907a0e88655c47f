package controller

import (
	"reflect"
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

// plan is the planner's answer, with the snapshot that it rests on.
type plan struct {
	planner.Pass
	snapshot *cluster.Snapshot
	// took is how long the planning did, without any comparison with a full plan.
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
	kept := plan{Pass: v.keeper.Next(in), snapshot: snapshot}
	kept.took = time.Since(in.Now)
	if in.Now.Sub(v.comparedAt) < v.Interval {
		return kept
	}
	v.comparedAt = in.Now
	return v.compareWithFullPlan(in, kept)
}

// compareWithFullPlan is the safety net. It indexes and judges everything anew, and has the last word.
func (v *view) compareWithFullPlan(in planner.Input, kept plan) plan {
	in.Cluster = in.Cluster.Store().Snapshot()
	full := plan{Pass: planner.Next(in), snapshot: in.Cluster, took: kept.took}
	if reflect.DeepEqual(full.Pass, kept.Pass) {
		return kept
	}
	v.Log.Warn("the kept plan differed from a full one, which now replaces it; please report this as a bug")
	v.metrics.PlansDisagreed()
	v.keeper = planner.Keeper{}
	v.cache.Reindex()
	return full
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
