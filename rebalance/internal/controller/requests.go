package controller

import (
	"context"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

const (
	// senderSilence is how long after its last renewal a request lapses.
	senderSilence = 20 * time.Second
	// requestPoll is the longest time between two passes while there is a request.
	requestPoll = 2 * time.Second
	// moveEcho is how long after a move the statuses of budgets, quotas and controllers may still show it.
	moveEcho = 10 * time.Second
)

// requests serves what people have asked the leader for through the journal. sender.go is the other end.
type requests struct {
	*process
	view    *view
	spacing *spacing

	// pulses has an entry for each request that this leader may serve. lastLook is when it was last brought up to date.
	pulses   map[string]pulse
	lastLook time.Time
}

// pulse is what the leader's own clock says of a request's renewals.
type pulse struct {
	renewals int
	// noticed is when the leader first saw that count.
	noticed time.Time
	// aliveAfter is a time after which the sender still ran. It is zero until the leader has seen the count change.
	aliveAfter time.Time
}

// mayServe keeps a run that is for one workload from doing other people's work with its own settings.
func (r *requests) mayServe(request state.Request) bool {
	return r.Policy.Only == (state.Workload{}) || request.Sender == r.lease.Identity()
}

// review takes up new requests, and drops those whose senders have gone. It needs a journal that was just synced.
func (r *requests) review(ctx context.Context) error {
	now := time.Now()
	pulses := map[string]pulse{}
	var fresh, lapsed []state.Request
	for _, request := range r.journal.latest.Requests {
		if !r.mayServe(request) {
			continue
		}
		p := r.pulseOf(request, now)
		pulses[request.ID] = p
		if now.Sub(p.noticed) > senderSilence {
			lapsed = append(lapsed, request)
		} else if request.Leader != r.lease.Identity() {
			fresh = append(fresh, request)
		}
	}
	r.pulses = pulses
	r.lastLook = now
	if len(fresh) == 0 && len(lapsed) == 0 {
		return nil
	}

	err := r.journal.update(ctx, func(j *state.Journal) error {
		for _, request := range lapsed {
			j.Withdraw(request.ID)
		}
		for _, request := range fresh {
			if stored := j.Request(request.ID); stored != nil {
				stored.Leader = r.lease.Identity()
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, request := range fresh {
		r.Log.Info("taking up a request", requestAttributes(request)...)
	}
	for _, request := range lapsed {
		r.Log.Info("dropped a request whose sender has gone", requestAttributes(request)...)
	}
	return nil
}

func (r *requests) pulseOf(request state.Request, now time.Time) pulse {
	earlier, known := r.pulses[request.ID]
	switch {
	case !known:
		return pulse{renewals: request.Renewals, noticed: now}
	case earlier.renewals != request.Renewals:
		return pulse{renewals: request.Renewals, noticed: now, aliveAfter: r.lastLook}
	default:
		return earlier
	}
}

// serve answers the requests that need no move or can have none, oldest first. It returns the first move that is due, or nil.
func (r *requests) serve(ctx context.Context, cached *cluster.Snapshot) (*planner.Order, error) {
	if err := r.review(ctx); err != nil {
		return nil, err
	}
	for _, request := range r.journal.latest.Requests {
		senderWaits := time.Since(r.pulses[request.ID].aliveAfter) < senderSilence
		if request.Answer != nil || !senderWaits {
			continue
		}
		order, err := r.serveOne(ctx, request, cached)
		if order != nil || err != nil {
			return order, err
		}
	}
	return nil, nil
}

func (r *requests) serveOne(ctx context.Context, request state.Request, cached *cluster.Snapshot) (*planner.Order, error) {
	inPause := time.Now().Before(r.spacing.pauseEnds())
	reread := live.Move{Workload: request.Workload}
	if order, _ := planner.Serve(r.view.input(cached), request); order != nil {
		if inPause {
			return nil, nil
		}
		reread = toReread(order.Workload, order.From, order.Targets)
	}
	// An answer is final, so it needs the API server's word as much as a move does.
	var order *planner.Order
	var answer state.Answer
	err := r.view.reread(ctx, reread, func(fresh *cluster.Snapshot, done rereads) (live.Move, bool) {
		order, answer = planner.Serve(r.view.input(fresh), request)
		if order == nil || done.cover(order.Move) {
			return live.Move{}, false
		}
		return toReread(order.Workload, order.From, order.Targets), true
	})
	if err != nil {
		return nil, err
	}
	switch {
	case order != nil && inPause:
		return nil, nil
	case order != nil:
		return order, nil
	case r.mayEchoLastMove(reason.Code(answer.Reason)):
		return nil, nil
	default:
		return nil, r.answer(ctx, request, answer)
	}
}

// mayEchoLastMove reports whether a hold may be only what is left of a move that has just ended.
func (r *requests) mayEchoLastMove(hold reason.Code) bool {
	mayPass := hold.IsInProgress() || hold == reason.BudgetExhausted || hold == reason.QuotaExceeded
	hasJustEnded := func(move state.Move) bool { return time.Since(move.Ended).Abs() < moveEcho }
	return mayPass && slices.ContainsFunc(r.journal.latest.Recent, hasJustEnded)
}

func (r *requests) answer(ctx context.Context, request state.Request, answer state.Answer) error {
	err := r.journal.update(ctx, func(j *state.Journal) error {
		j.Answer(request.ID, answer)
		return nil
	})
	if err != nil {
		return err
	}
	attributes := append(requestAttributes(request), "done", answer.Done, "reason", answer.Reason, "message", answer.Message)
	r.Log.Info("answered a request", attributes...)
	return nil
}

// hasten keeps the passes coming while there is a request, which may lapse or become due with no change in the cluster.
func (r *requests) hasten(next nextPass) nextPass {
	if len(r.pulses) == 0 {
		return next
	}
	next.nothingToDo = false
	return next.noLaterThan(time.Now().Add(max(requestPoll, next.rest)))
}

func requestAttributes(request state.Request) []any {
	attributes := []any{"workload", request.Workload.String(), "sender", request.Sender}
	if request.Pod != "" {
		attributes = append(attributes, "pod", request.Pod)
	}
	return attributes
}
