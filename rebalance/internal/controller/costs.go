package controller

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/rebalance/internal/scaledown"
	"github.com/respread/respread/rebalance/internal/wakeup"
	"github.com/respread/respread/state"
)

const (
	// costsPerSecond leaves more than half of the client's rate to moves, at up to two requests a write.
	costsPerSecond = 20
	// A workload whose write failed waits for one of these, by whether the API server refused it.
	costRetryDelay   = 15 * time.Second
	costRefusalDelay = 10 * time.Minute
	// A pod that has lost its cost maxCostLosses times within costLossPeriod has another tool at work on it.
	maxCostLosses  = 3
	costLossPeriod = time.Hour
	// shortestRound is how long writes go on before a newer offer is taken up.
	shortestRound = time.Second
	// onceCostTime is how long a run with Once stays to write costs. The next run goes on with the rest.
	onceCostTime = 3 * time.Minute
)

var errCostsAreRemoved = errors.New("something keeps removing them")

// costWriter writes the deletion costs that order a scale-down. It ranks and writes in a goroutine of its
// own, so that no move waits for either. The passes only hand it what they have seen.
type costWriter struct {
	mover   *eviction.Mover
	view    *view
	log     *slog.Logger
	loop    *loop
	limiter flowcontrol.RateLimiter
	// mayPatch is false for an account that may not patch pods.
	mayPatch bool
	offered  wakeup.Signal

	// onceEnds belongs to the passes. It is zero until a run with Once first waits for costs.
	onceEnds time.Time

	// ranking guards keeper, which starts afresh once in each interval, as a safety net.
	ranking   sync.Mutex
	keeper    scaledown.Keeper
	keptSince time.Time
	interval  time.Duration

	// These belong to the goroutine. firstCosts counts how often each pod was given a cost when it had none.
	firstCosts      map[types.UID]int
	firstCostsSince time.Time
	warnedAt        time.Time

	mu sync.Mutex
	// next is the latest input that the goroutine has not taken yet, or nil.
	next *planner.Input
	// suspended and moving stop a round of writes that is under way.
	suspended bool
	moving    state.Workload
	// retryAt has the workloads whose last write failed.
	retryAt map[state.Workload]time.Time
}

func newCostWriter(p *process, view *view) *costWriter {
	return &costWriter{
		view:     view,
		mover:    p.newMover(fenceOnly{p.lease}),
		log:      p.Log,
		loop:     p.loop,
		interval: p.Interval,
		limiter:  flowcontrol.NewTokenBucketRateLimiter(costsPerSecond, costsPerSecond),
		mayPatch: !p.lacks.PodPatch,
		offered:  wakeup.New(),
		retryAt:  map[state.Workload]time.Time{},
	}
}

// offer hands over the cluster as a pass saw it. It never blocks.
func (c *costWriter) offer(in planner.Input) {
	if !c.mayPatch {
		return
	}
	// The passes go on changing their journal, and a move in flight its record.
	journal := state.Journal{Suspensions: slices.Clone(in.Journal.Suspensions)}
	var moving state.Workload
	if move := in.Journal.Move; move != nil {
		moving = move.Workload
		journal.Move = &state.Move{Workload: moving}
	}
	in.Journal = journal

	c.mu.Lock()
	defer c.mu.Unlock()
	c.next = &in
	c.moving = moving
	c.suspended = journal.LongestSuspension(in.Now) != nil
	c.offered.Raise()
}

// keepOff stops the writes to a workload whose move is about to begin.
func (c *costWriter) keepOff(workload state.Workload) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.moving = workload
}

// keepsOnceWaiting reports whether a run with Once, which has nothing left to move, should stay for more writes.
func (c *costWriter) keepsOnceWaiting(in planner.Input) bool {
	if !c.mayPatch || len(c.plan(in).Updates) == 0 {
		return false
	}
	if c.onceEnds.IsZero() {
		c.onceEnds = in.Now.Add(onceCostTime)
	}
	if in.Now.After(c.onceEnds) {
		c.log.Info("leaving the other deletion costs to the next run")
		return false
	}
	return true
}

// plan leaves out the workloads that wait for another try.
func (c *costWriter) plan(in planner.Input) scaledown.Plan {
	plan := c.rank(in)
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.retryAt, func(_ state.Workload, at time.Time) bool { return !at.After(in.Now) })
	plan.Updates = slices.DeleteFunc(plan.Updates, func(update scaledown.Update) bool {
		_, waits := c.retryAt[update.Workload]
		return waits
	})
	return plan
}

func (c *costWriter) rank(in planner.Input) scaledown.Plan {
	c.ranking.Lock()
	defer c.ranking.Unlock()
	// The two goroutines' inputs may come out of order, and a time that goes back would void all that is kept.
	in.Now = time.Now()
	if in.Now.Sub(c.keptSince) >= c.interval {
		c.keeper = scaledown.Keeper{}
		c.keptSince = in.Now
	}
	return c.keeper.Next(in)
}

// work makes a round of writes for each offer, until ctx ends.
func (c *costWriter) work(ctx context.Context) {
	// No event tells of a pod that has become available, or of a wait that is over.
	var wake <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-wake:
			c.loop.noteChange(live.Routine)
		case <-c.offered:
			wake = nil
			if at := c.round(ctx); !at.IsZero() {
				wake = time.After(time.Until(at))
			}
		}
	}
}

// round returns when the passing of time calls for another, or zero.
func (c *costWriter) round(ctx context.Context) time.Time {
	in := c.takeOffer()
	if in == nil {
		return time.Time{}
	}
	seen := in.Now
	plan := c.plan(*in)
	began := time.Now()
	for _, update := range plan.Updates {
		c.write(ctx, update)
		if ctx.Err() != nil || time.Since(began) > shortestRound && c.hasOffer() {
			break
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	return soonestAfter(seen, append(slices.Collect(maps.Values(c.retryAt)), plan.Wake)...)
}

func (c *costWriter) takeOffer() *planner.Input {
	c.mu.Lock()
	defer c.mu.Unlock()
	in := c.next
	c.next = nil
	return in
}

func (c *costWriter) hasOffer() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.next != nil
}

func (c *costWriter) mayWrite(workload state.Workload) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.suspended && c.moving != workload
}

// write stops at a pod that is not as the cache had it, since the rest of the ranking may be out of date too.
// The change to that pod brings another pass.
func (c *costWriter) write(ctx context.Context, update scaledown.Update) {
	for _, change := range update.Changes {
		if c.limiter.Wait(ctx) != nil || !c.mayWrite(update.Workload) {
			return
		}
		err := c.writeOne(ctx, change)
		if ctx.Err() != nil || errors.Is(err, eviction.ErrPodChanged) {
			return
		}
		if err != nil {
			c.postpone(update.Workload, err)
			return
		}
	}
	c.log.Debug("wrote deletion costs", "workload", update.Workload.String(), "pods", len(update.Changes))
}

func (c *costWriter) writeOne(ctx context.Context, change scaledown.Change) error {
	if time.Since(c.firstCostsSince) > costLossPeriod {
		c.firstCosts = map[types.UID]int{}
		c.firstCostsSince = time.Now()
	}
	pod := change.Pod
	isFirstCost := change.Cost != 0 && !pod.DeletionCost.IsOwn()
	if isFirstCost && c.firstCosts[pod.UID] >= maxCostLosses {
		return errCostsAreRemoved
	}
	write := eviction.CostChange{Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, From: pod.DeletionCost, To: change.Cost}
	if !pod.Labels.Has(state.ReleasedLabel) {
		write.SeenAt = c.view.cache.VersionOf(pod)
	}
	err := c.mover.ChangeCost(ctx, write)
	switch {
	case err != nil:
		return err
	case isFirstCost:
		c.firstCosts[pod.UID]++
	case change.Cost == 0:
		delete(c.firstCosts, pod.UID)
	}
	return nil
}

func (c *costWriter) postpone(workload state.Workload, err error) {
	delay := costRetryDelay
	if retry.IsRefusal(err) || errors.Is(err, errCostsAreRemoved) {
		delay = costRefusalDelay
	}
	// What refuses one workload's write often refuses those of all.
	if time.Since(c.warnedAt) > costRefusalDelay {
		c.warnedAt = time.Now()
		c.log.Warn("could not write deletion costs, so a scale-down may leave replicas co-located", "workload", workload.String(), "error", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retryAt[workload] = time.Now().Add(delay)
}
