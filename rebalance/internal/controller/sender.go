package controller

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/rebalance/internal/wakeup"
	"github.com/respread/respread/state"
)

const (
	// renewalPeriod lets several renewals in a row fail within senderSilence.
	renewalPeriod = 5 * time.Second
	followPeriod  = 500 * time.Millisecond
	// takeUpPatience is how long a leader may take to notice a request. It outlasts a failover at the usual Lease.
	takeUpPatience = 45 * time.Second
	// turnPatience is how long a request may wait for each of its moves to start. It outlasts another move at the usual timeout.
	turnPatience = 15 * time.Minute
	withdrawTime = 2 * time.Second
)

// sender puts this process's request in the journal, keeps it alive and follows it to its answer.
// Meanwhile the process stands for election, so the leader that serves the request may be itself.
type sender struct {
	*process
	request state.Request
	// leaderKnown is raised once some process holds the Lease. Before that, a new journal would pass for one that was lost.
	leaderKnown wakeup.Signal

	// takenUpBy is the leader that has had a renewal since it took the request up.
	takenUpBy string
	renewed   time.Time
	// lastTakenUp is when the request was last seen in the hands of the present leader, and lastMoving when one of its moves was last seen.
	lastTakenUp, lastMoving time.Time
	// logged has the outcome, or "" in flight, with which each of its moves was last logged.
	logged map[string]state.Outcome
}

// MovePod has one pod moved, by this process if it can take the Lease and otherwise by the leader. It returns what was done.
func MovePod(ctx context.Context, config *rest.Config, options Options, request state.Request) (string, error) {
	p, err := newProcess(config, options.forOneWorkload(request.Workload))
	if err != nil {
		return "", err
	}
	return p.movePod(ctx, request)
}

func (o Options) forOneWorkload(workload state.Workload) Options {
	o.Once = true
	o.Policy.Only = workload
	o.Publish = nil
	return o
}

func (p *process) movePod(ctx context.Context, request state.Request) (string, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := retry.Briefly(ctx, func() error { return p.prepare(ctx) }); err != nil {
		return "", err
	}
	go p.journal.watch(ctx, func() { p.loop.noteChange(live.Routine) })
	return p.ask(ctx, request)
}

// askToSpread is for a run with one workload that has found another process leading.
func (p *process) askToSpread(ctx context.Context, holder string) error {
	p.Log.Info("handing the request to the holder of the Lease", "holder", holder)
	done, err := p.ask(ctx, state.Request{Workload: p.Policy.Only})
	if err != nil {
		return err
	}
	p.Log.Info("nothing left to move", "result", done)
	return nil
}

// ask has a request served, and returns what was done. It is an error if that is not what was asked for.
func (p *process) ask(ctx context.Context, request state.Request) (string, error) {
	request.ID = strings.ToLower(rand.Text()[:12])
	request.Sender = p.lease.Identity()
	p.sender = &sender{process: p, request: request, leaderKnown: wakeup.New(), logged: map[string]state.Outcome{}}

	asking, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var election sync.WaitGroup
	election.Go(func() { stop(p.standByThenLead(asking)) })
	answer, err := p.sender.send(asking)
	stop(nil)
	election.Wait()

	if err != nil {
		return "", err
	}
	if !answer.Done {
		return "", answer.Err()
	}
	return answer.Message, nil
}

// noteLeader may be called on nil, and from any goroutine.
func (s *sender) noteLeader() {
	if s != nil {
		s.leaderKnown.Raise()
	}
}

func (s *sender) send(ctx context.Context) (state.Answer, error) {
	select {
	case <-s.leaderKnown:
	case <-ctx.Done():
		return state.Answer{}, context.Cause(ctx)
	}
	defer s.withdraw(ctx)
	if err := s.submit(ctx); err != nil {
		return state.Answer{}, err
	}
	for retry.Sleep(ctx, followPeriod) {
		answer, err := s.follow(ctx)
		if answer != nil {
			return *answer, nil
		}
		if err != nil && ctx.Err() == nil {
			return state.Answer{}, err
		}
	}
	return state.Answer{}, context.Cause(ctx)
}

func (s *sender) submit(ctx context.Context) error {
	var refusal error
	err := s.change(ctx, func(j *state.Journal) { refusal = j.Submit(s.request) })
	if err != nil {
		return err
	}
	s.renewed = time.Now()
	s.lastTakenUp = s.renewed
	s.lastMoving = s.renewed
	return refusal
}

// follow looks at the request once. It returns nil and no error while the answer is still to come.
func (s *sender) follow(ctx context.Context) (*state.Answer, error) {
	var j state.Journal
	err := retry.Briefly(ctx, func() (err error) {
		j, err = s.journal.store.Read(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.noteMoves(ctx, j)
	request := j.Request(s.request.ID)
	if request == nil {
		return nil, errors.New("the request has lapsed, or was lost with the journal; 'respread history' shows whether a pod was moved")
	}
	if request.Answer != nil {
		return request.Answer, nil
	}
	if err := s.checkPatience(j, request); err != nil {
		return nil, err
	}
	return nil, s.renewIfDue(ctx, request.Leader)
}

func (s *sender) checkPatience(j state.Journal, request *state.Request) error {
	isTakenUp := request.Leader != "" && request.Leader == j.Leader
	// As the leader, this process may first need a long time to read a large cluster.
	if isTakenUp || j.Leader == request.Sender {
		s.lastTakenUp = time.Now()
	}
	switch {
	case time.Since(s.lastTakenUp) > takeUpPatience:
		return fmt.Errorf("the holder of the Lease has not taken the request up in %s, so it is withdrawn; see 'respread status'", takeUpPatience)
	case time.Since(s.lastMoving) > turnPatience:
		return fmt.Errorf("the leader has started no move for the request in %s, so it is withdrawn; see 'respread status'", turnPatience)
	}
	return nil
}

// renewIfDue answers a new leader at once, since that serves nothing until it has seen a renewal.
func (s *sender) renewIfDue(ctx context.Context, leader string) error {
	isNewLeader := leader != s.takenUpBy
	if !isNewLeader && time.Since(s.renewed) < renewalPeriod {
		return nil
	}
	if isNewLeader && leader != s.request.Sender {
		s.Log.Info("the leader has taken the request up, and serves it by its own settings", "leader", leader)
	}
	s.takenUpBy = leader
	s.renewed = time.Now()
	return s.change(ctx, func(j *state.Journal) {
		if request := j.Request(s.request.ID); request != nil {
			request.Renewals++
		}
	})
}

// noteMoves logs the moves that another process makes for the request.
func (s *sender) noteMoves(ctx context.Context, j state.Journal) {
	for _, move := range j.KnownMoves() {
		if move.Request != s.request.ID {
			continue
		}
		outcome, known := s.logged[move.ID]
		if move.Outcome == "" || outcome != move.Outcome {
			s.lastMoving = time.Now()
		}
		s.logged[move.ID] = move.Outcome
		if move.Actor == s.request.Sender {
			continue
		}
		if !known {
			logPlannedMove(s.Log, "moving", planOf(move))
		}
		if outcome != move.Outcome {
			logEndedMove(ctx, s.Log, move)
		}
	}
}

func planOf(move state.Move) planner.Move {
	return planner.Move{
		Workload: move.Workload, Pod: move.Pod, From: move.From, Targets: move.Targets,
		Strategy: move.Strategy, NoSurge: move.NoSurge, Why: move.Why,
	}
}

// withdraw works after ctx has ended too. Where it fails, the request lapses by itself.
func (s *sender) withdraw(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTime)
	defer cancel()
	j, err := s.journal.store.Change(ctx, func(j *state.Journal) { j.Withdraw(s.request.ID) })
	if err != nil {
		s.Log.Warn("could not withdraw the request; it lapses by itself", "error", err)
		return
	}
	if j.Move != nil && j.Move.Request == s.request.ID && j.Leader != s.request.Sender {
		s.Log.Warn("the leader will finish the move that it has begun", "pod", j.Move.Pod)
	}
}

func (s *sender) change(ctx context.Context, change func(*state.Journal)) error {
	return retry.Briefly(ctx, func() error {
		_, err := s.journal.store.Change(ctx, change)
		return err
	})
}
