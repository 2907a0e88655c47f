package drainer

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/state"
)

const (
	// longestTurn, with the old pod's grace period, outlasts a move's steering. A replacement that stays Pending holds nobody up after that.
	longestTurn = time.Minute
	// taintLag is how long the cache may go on showing a move's taints. Any that stay longer are not waited for.
	taintLag = 5 * time.Second
)

// steeringTurns keeps moves from spoiling each other's landing. Taints sway every new pod, and there is only one Gate.
// So a steered move runs beside no other steered one, and taints beside no move that trusts the scheduler's own choice.
type steeringTurns struct {
	// unaided has the IDs of the moves whose order was Unaided.
	unaided []string
	// lastSteered is when a move was last seen to use steering.
	lastSteered time.Time
}

// UsesSteering reports whether a move in flight is steered, and its replacement is not yet bound.
func UsesSteering(move state.Move) bool {
	_, bound := move.Reached(state.StepBound)
	return (move.Gated || len(move.Steered) > 0) && !bound
}

// ShowsSteeringTaint reports whether any node has one.
func ShowsSteeringTaint(snapshot *cluster.Snapshot) bool {
	isSteering := func(taint corev1.Taint) bool { return taint.Key == state.SteerTaint }
	return slices.ContainsFunc(snapshot.Hosts, func(host *cluster.Host) bool { return slices.ContainsFunc(host.Taints, isSteering) })
}

func (t *steeringTurns) observe(inFlight []state.Move) {
	if slices.ContainsFunc(inFlight, UsesSteering) {
		t.lastSteered = time.Now()
	}
	t.unaided = slices.DeleteFunc(t.unaided, func(id string) bool {
		return !slices.ContainsFunc(inFlight, func(move state.Move) bool { return move.ID == id })
	})
}

// sway reports whether a snapshot shows taints that are about to come off, or just have.
func (t *steeringTurns) sway(snapshot *cluster.Snapshot) bool {
	return time.Since(t.lastSteered) < taintLag && ShowsSteeringTaint(snapshot)
}

// take reports whether a new move may start beside those in flight, and then notes that it does.
func (t *steeringTurns) take(move state.Move, unaided bool, inFlight []state.Move) bool {
	for _, other := range inFlight {
		if !isAboutToLand(other) {
			continue
		}
		bothSteered := UsesSteering(move) && UsesSteering(other)
		swaysOther := len(move.Steered) > 0 && slices.Contains(t.unaided, other.ID)
		swayedByOther := unaided && len(other.Steered) > 0
		if bothSteered || swaysOther || swayedByOther {
			return false
		}
	}
	if unaided {
		t.unaided = append(t.unaided, move.ID)
	}
	if UsesSteering(move) {
		t.lastSteered = time.Now()
	}
	return true
}

func isAboutToLand(move state.Move) bool {
	_, bound := move.Reached(state.StepBound)
	beyondTurn := time.Since(move.Started) - longestTurn
	return !bound && beyondTurn.Seconds() < float64(move.Before.GraceSeconds)
}
