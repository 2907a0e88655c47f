// Package eviction carries out one move: steer, evict or surge, wait, verify, undo.
//
// A move is a state machine. Each step observes the cluster (look.go), decides with no
// client and no clock (decide.go), then records, fences and acts (carryout.go). Each act
// is recorded before it is done, so that any process can finish the move.
package eviction

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/state"
)

// CalledOff is an error that ends a move as abandoned. Its text says why.
type CalledOff string

func (c CalledOff) Error() string { return string(c) }

// Recorder keeps the record of moves for a process, and knows whether that process may still act.
type Recorder interface {
	// Save records a move after each step. Before an act, an error prevents the act.
	Save(ctx context.Context, move state.Move) error
	// Fence is asked at the last instant before each write to a pod or a node. An error prevents the write.
	Fence() error
}

// Advisor answers what only the planner of a move knows.
type Advisor interface {
	// Confirm says whether the move is still right, after it was steered or otherwise delayed.
	Confirm(ctx context.Context, move state.Move) error
	// Helped reports whether the node on which the replacement landed is a better one.
	Helped(move state.Move) (bool, error)
	// Nominate picks the node for a gated replacement, or "" for none. After an error, the first target is taken.
	Nominate(ctx context.Context, move state.Move) (string, error)
}

// AnyOtherNode is the Advisor of a process that has no plan: a move helps if the replacement is on another node.
type AnyOtherNode struct{}

// Confirm has no objection.
func (AnyOtherNode) Confirm(context.Context, state.Move) error { return nil }

// Helped reports whether the replacement is on another node.
func (AnyOtherNode) Helped(move state.Move) (bool, error) { return move.To != move.From, nil }

// Nominate picks the first of the move's targets.
func (AnyOtherNode) Nominate(_ context.Context, move state.Move) (string, error) {
	if len(move.Targets) == 0 {
		return "", nil
	}
	return move.Targets[0], nil
}

// Mover carries out moves. Each of its flights may have its own goroutine.
type Mover struct {
	Client kubernetes.Interface
	Log    *slog.Logger
	// Timeout is how long a replacement may take to become available. The time that it
	// waits for the old pod to stop, within that pod's grace period, does not count.
	Timeout  time.Duration
	Recorder Recorder
	// GracePeriodSeconds, unless nil, replaces each evicted pod's own grace period.
	GracePeriodSeconds *int
}

// Begin reads what is there before a new move, and writes nothing. Of the move it needs ID,
// Workload, Pod, PodUID, From, Strategy and Started, and heeds Steered, Gated and Before.Budget.
func (m *Mover) Begin(ctx context.Context, move *state.Move, advisor Advisor) (*Flight, error) {
	f := m.flight(move, advisor, goalStart)
	f.steering = false
	return f, f.takeBaseline(ctx)
}

// TakeOver is Begin for a move that was left in flight. One that has not touched its pod yet is abandoned.
func (m *Mover) TakeOver(move *state.Move, advisor Advisor) *Flight {
	return m.flight(move, advisor, goalFinish)
}

func (m *Mover) flight(move *state.Move, advisor Advisor, goal goal) *Flight {
	return &Flight{mover: m, move: move, advisor: advisor, memory: memory{goal: goal, since: time.Now(), steering: isSteered(*move)}}
}

// Recover fills in a move, of which it needs ID and Started, for a released pod that no journal
// knows of. TakeOver then undoes the surge, or finishes it if the replacement is available.
// The error is a CalledOff unless a surge provably released the pod.
func (m *Mover) Recover(ctx context.Context, move *state.Move, namespace, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pod, err := readPod(ctx, m.Client, namespace, name)
	if err != nil {
		return err
	}
	if pod == nil || pod.DeletionTimestamp != nil || !isReleased(pod) {
		return CalledOff("pod " + name + " is no longer released")
	}
	w, err := releasedFrom(ctx, m.Client, pod)
	if err != nil {
		return err
	}
	if w == nil {
		return CalledOff(fmt.Sprintf("pod %s has the label %s, but no surge released it", name, state.ReleasedLabel))
	}
	move.Workload = state.Workload{Kind: owner.Deployment.Name(), Namespace: namespace, Name: deploymentOwner(pod).Name}
	move.Before.WorkloadUID, move.Before.Selector = w.UID, w.selector
	move.Before.Desired, move.Before.MinReadySeconds = w.desired, w.minReadySeconds
	move.Pod, move.PodUID, move.From, move.Strategy = name, pod.UID, pod.Spec.NodeName, state.Surge
	move.Why = "the pod was left released by an earlier surge"
	move.Steps = []state.Step{{Name: state.StepReleasing, Time: move.Started}}
	return nil
}

// isRecovered reports whether Recover has made a move's record. It then says nothing of the time before the release.
func isRecovered(move state.Move) bool {
	return len(move.Steps) > 0 && move.Steps[0].Name == state.StepReleasing
}
