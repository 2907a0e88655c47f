package controller

import (
	"context"
	"time"

	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// pass does the one most pressing thing, and says when the next pass is due.
func (l *leader) pass(ctx context.Context) (nextPass, error) {
	// 1. A move in flight comes first, whether this leader or an earlier one started it.
	if l.moves.current != nil {
		return l.passDuringMove(ctx)
	}
	if err := l.journal.sync(ctx); err != nil {
		return nextPass{}, err
	}
	if unfinished := l.journal.latest.Move; unfinished != nil {
		l.moves.takeOver(*unfinished)
		return passAfter(0), nil
	}

	// 2. Look at the cluster, and clear away what earlier moves left there.
	began := time.Now()
	snapshot, err := l.view.snapshot()
	if err != nil {
		return nextPass{}, err
	}
	indexing := time.Since(began)
	l.leftovers.removeSteering(ctx, snapshot, l.moves.steering(l.drains.inFlight()))
	startOver, err := l.leftovers.released.resumeSurge(ctx, snapshot, l.drains.inFlight())
	if startOver || err != nil {
		return passAfter(minRest), err
	}

	// 3. What a person has asked for comes before what respread would do by itself.
	requested, err := l.requests.serve(ctx, snapshot)
	if err != nil {
		return nextPass{}, err
	}
	if requested != nil {
		return l.startMove(ctx, requested)
	}
	if l.leadsOnlyForItsRequest() {
		return nextPass{rest: restAfter(time.Since(began))}, nil
	}

	// 4. Plan from the cache, and check against the API server whatever is to be acted on.
	cached := l.view.plan(snapshot)
	looking := time.Since(began)
	// The safety net is rare, and earns no rest.
	cached = l.view.compareIfDue(cached)
	checkBegan := time.Now()
	isDue := func(workload state.Workload) bool { return !began.Before(l.spacing.earliestStart(workload)) }
	plan, err := l.view.recheck(ctx, cached, isDue)
	if err != nil {
		return nextPass{}, err
	}
	pace := paceAfter(looking+time.Since(checkBegan), indexing+cached.took)

	// 5. Say what was found.
	if err := l.publisher.publish(ctx, plan); err != nil {
		return nextPass{}, err
	}

	// 6. Start the most pressing move, or wait. Deletion costs are written meanwhile.
	wait := l.waitForChange(began, pace, plan)
	if plan.First == nil {
		l.costs.offer(l.plannerInput(snapshot))
		return l.idle(plan, wait), nil
	}
	if err := l.spacing.checkProgress(plan.First.Workload); err != nil {
		return nextPass{}, err
	}
	if !isDue(plan.First.Workload) {
		l.costs.offer(l.plannerInput(snapshot))
		return wait.noLaterThan(l.spacing.earliestStart(plan.First.Workload)), nil
	}
	return l.startMove(ctx, plan.First)
}

func (l *leader) startMove(ctx context.Context, order *planner.Order) (nextPass, error) {
	l.costs.keepOff(order.Workload)
	l.publisher.postponeReport(reportTime)
	return passAfter(0), l.moves.begin(ctx, order)
}

// passDuringMove takes the move one step further, and keeps what is published current while the move waits.
func (l *leader) passDuringMove(ctx context.Context) (nextPass, error) {
	wait, err := l.moves.step(ctx)
	if err != nil {
		return nextPass{}, err
	}
	if wait == 0 || !l.publisher.isReportDue() {
		return passAfter(wait), nil
	}
	err = l.reportDuringMove(ctx)
	if retry.IsPermanent(err) {
		return nextPass{}, err
	}
	// A move reads the API server itself, so it goes on whatever ails the watches.
	if err != nil {
		l.Log.Debug("could not report during a move", "error", err)
	}
	return passAfter(wait), nil
}

func (l *leader) reportDuringMove(ctx context.Context) error {
	began := time.Now()
	l.publisher.postponeReport(reportTime)
	snapshot, err := l.view.snapshot()
	if err != nil {
		return err
	}
	plan := l.view.plan(snapshot)
	// The move's own steps come between two reports, however long the requests of one take.
	untilNext := max(reportTime, restAfter(time.Since(began)))
	defer l.publisher.postponeReport(untilNext)

	ctx, cancel := context.WithTimeout(ctx, reportTime)
	defer cancel()
	l.leftovers.removeSteering(ctx, snapshot, l.moves.steering(l.drains.inFlight()))
	if err := l.journal.sync(ctx); err != nil {
		return err
	}
	if err := l.requests.review(ctx); err != nil {
		return err
	}
	if l.leadsOnlyForItsRequest() {
		return nil
	}
	l.costs.offer(l.plannerInput(snapshot))
	return l.publisher.publish(ctx, l.moves.withoutOwnEffects(plan))
}

// idle follows a pass that found nothing to move, and returns its wait unless there is a reason to look again sooner.
func (l *leader) idle(plan plan, wait nextPass) nextPass {
	if l.spacing.awaitsQuota(l.view.justEnded, plan) {
		return passAfter(time.Second)
	}
	l.view.justEnded = nil
	if l.Once && len(l.drains.inFlight()) > 0 {
		return wait
	}
	if l.Once && l.costs.keepsOnceWaiting(l.plannerInput(plan.input.Cluster)) {
		return wait.noLaterThan(time.Now().Add(time.Second))
	}
	if l.Once {
		l.Log.Info("nothing left to move", "moves", l.moves.ended, "held", len(plan.Holds))
	}
	wait.nothingToDo = true
	return wait
}

// waitForChange has the next pass start when the cluster changes, or when the passing of time changes the answer.
func (l *leader) waitForChange(began time.Time, next nextPass, plan plan) nextPass {
	// A node that has settled and a pod that may be gated are as urgent as a new node.
	next.urgentOnlyUntil = soonestAfter(began, next.urgentOnlyUntil, nextSettled(plan.input.Cluster, l.Policy.Settle, began), l.leftovers.gates.nextTry)
	next.deadline = soonestAfter(began, plan.Wake, l.leftovers.nextTryAfter(began), l.publisher.nextRewording)
	return next
}
