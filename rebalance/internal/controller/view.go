package controller

import (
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
	pacer  *pacer
	taints *staleTaints
	// justEnded is the last move, for as long as the cache may not show its effects. Otherwise it is nil.
	justEnded *state.Move
}

// plan is the planner's answer, with the snapshot that it rests on.
type plan struct {
	planner.Pass
	snapshot *cluster.Snapshot
	madeAt   time.Time
}

// snapshot returns the cluster as the cache has it, unless that cannot be trusted.
func (v *view) snapshot() (*cluster.Snapshot, error) {
	defer v.pacer.computedSince(time.Now())
	if err := v.cache.CheckHeartbeat(v.LeaseDuration); err != nil {
		return nil, err
	}
	return v.cache.Snapshot()
}

func (v *view) plan(snapshot *cluster.Snapshot) plan {
	defer v.pacer.computedSince(time.Now())
	pass := planner.Next(v.input(snapshot))
	return plan{Pass: pass, snapshot: snapshot, madeAt: time.Now()}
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
