// Package state is respread's memory: the history of moves in a bbolt file, and
// the journal in the cluster that every process shares.
package state

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Workload names a Deployment, StatefulSet or other owner of replicas.
type Workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// String returns kind/namespace/name.
func (w Workload) String() string { return w.Kind + "/" + w.Namespace + "/" + w.Name }

// Strategy is a way of carrying out a move.
type Strategy string

// The strategies.
const (
	// Evict evicts the replica, and its controller then replaces it.
	Evict Strategy = "evict"
	// Surge starts the replacement first.
	Surge Strategy = "surge"
	// Auto surges where it can, and evicts elsewhere. It is a setting: a move has one of the other two.
	Auto Strategy = "auto"
)

// Purpose is why a pod is moved.
type Purpose string

// The purposes.
const (
	// ForSpread parts co-located replicas, whether or not a person asked for that. It is empty, as in the records of releases that knew no other.
	ForSpread Purpose = ""
	// ForDrain takes a pod off a node that is being drained.
	ForDrain Purpose = "drain"
	// ForRequest moves the one pod that a person named.
	ForRequest Purpose = "request"
)

// Outcome is how a move ended. It is empty while the move is in flight.
type Outcome string

// The outcomes.
const (
	Spread    Outcome = "spread"
	NoGain    Outcome = "no-gain"
	Refused   Outcome = "refused"
	Stalled   Outcome = "stalled"
	Abandoned Outcome = "abandoned"
)

// Outcomes lists every outcome.
func Outcomes() []Outcome { return []Outcome{Spread, NoGain, Refused, Stalled, Abandoned} }

// Cause says why a surge did not spread its pod, where the outcome alone does not tell what should follow.
type Cause string

// The causes.
const (
	// NeverReady means that the new pod did not become Ready in time.
	NeverReady Cause = "never-ready"
	// NoBetterNode means that the new pod was bound to a node that is no better.
	NoBetterNode Cause = "no-better-node"
	// StillReleased means that the old pod could be neither evicted nor handed back, and serves on.
	StillReleased Cause = "still-released"
	// StillGated means that respread could not remove its own scheduling gate from the new pod.
	StillGated Cause = "still-gated"
)

// StepName is a point that a move has reached.
type StepName string

// The steps. One that ends in -ing is written before its act, so that a later
// process knows that the act may have happened.
const (
	StepPlanned   StepName = "planned"
	StepSteered   StepName = "steered"
	StepReleasing StepName = "releasing"
	StepEvicting  StepName = "evicting"
	StepEvicted   StepName = "evicted"
	StepBound     StepName = "bound"
	StepAvailable StepName = "available"
	StepUndoing   StepName = "undoing"
)

// Step is a point that a move reached, and when.
type Step struct {
	Name StepName  `json:"name"`
	Time time.Time `json:"time"`
}

// Move is the record of one attempt to move one replica.
type Move struct {
	// ID is unique, and sorts by the time at which the move started.
	ID       string    `json:"id"`
	Workload Workload  `json:"workload"`
	Pod      string    `json:"pod"`
	PodUID   types.UID `json:"podUID"`
	From     string    `json:"from"`
	Purpose  Purpose   `json:"purpose,omitempty"`
	// Request is the ID of the request that the move is made for, if any.
	Request string `json:"request,omitempty"`
	// RequestedNode is the node that a request has named, if any.
	RequestedNode string `json:"requestedNode,omitempty"`
	// Targets holds the first few of the wanted nodes.
	Targets  []string `json:"targets,omitempty"`
	Why      string   `json:"why"`
	Strategy Strategy `json:"strategy"`
	// NoSurge is why the move is an eviction, where the settings would have had a surge.
	NoSurge string `json:"noSurge,omitempty"`
	// MayEvict is true for a surge of the strategy auto, which gives way to an eviction if its release is refused.
	MayEvict bool `json:"mayEvict,omitzero"`
	// Steered lists the nodes that may have been given the steering taint.
	Steered []string `json:"steered,omitempty"`
	// Gated is true if the replacement is steered with the scheduling gate.
	Gated bool `json:"gated,omitzero"`
	// Actor is the process that started the move.
	Actor   string    `json:"actor"`
	Started time.Time `json:"started"`
	// Steps never gets shorter, though its last may be recorded again. So of two copies of a move the longer is the later.
	Steps []Step `json:"steps"`
	// Evicted is true once the API server is known to have accepted the eviction.
	Evicted        bool      `json:"evicted"`
	Replacement    string    `json:"replacement,omitempty"`
	ReplacementUID types.UID `json:"replacementUID,omitempty"`
	To             string    `json:"to,omitempty"`
	Outcome        Outcome   `json:"outcome,omitempty"`
	Cause          Cause     `json:"cause,omitempty"`
	// WaitingFor is what the new pod lacked, if the cause is NeverReady.
	WaitingFor string    `json:"waitingFor,omitempty"`
	Detail     string    `json:"detail,omitempty"`
	Ended      time.Time `json:"ended,omitzero"`
	// Before is dropped when the move ends.
	Before Baseline `json:"before,omitzero"`
}

// NoSurgeNote ends the Why of a move that is an eviction for that reason. It is "" for no reason.
func NoSurgeNote(noSurge string) string {
	if noSurge == "" {
		return ""
	}
	return " (no surge: " + noSurge + ")"
}

// Baseline is what a later process must know of the time before a move to finish it.
type Baseline struct {
	WorkloadUID types.UID `json:"workloadUID"`
	Generation  int64     `json:"generation"`
	// Selector finds the workload's pods.
	Selector string `json:"selector"`
	// Newest is when the youngest replica was created, and NewestUIDs are the
	// replicas of that second. Together they tell a replacement from an old
	// replica without listing every one.
	Newest       time.Time   `json:"newest"`
	NewestUIDs   []types.UID `json:"newestUIDs"`
	GraceSeconds int64       `json:"graceSeconds"`
	// ReplicaSet names the victim's, if its workload has such. Only that one makes the replacement.
	ReplicaSet string `json:"replicaSet,omitempty"`
	// Desired and MinReadySeconds are from the workload's spec.
	Desired         int   `json:"desired,omitzero"`
	MinReadySeconds int32 `json:"minReadySeconds,omitzero"`
	// Replicas is how many there were, for a controller that respread cannot read.
	Replicas int `json:"replicas,omitzero"`
	// Budget is the victim's PodDisruptionBudget, if it has one.
	Budget string `json:"budget,omitempty"`
}

// Reached returns when the move last reached the step, and whether it has.
func (m *Move) Reached(name StepName) (time.Time, bool) {
	for _, step := range slices.Backward(m.Steps) {
		if step.Name == name {
			return step.Time, true
		}
	}
	return time.Time{}, false
}

// IsLaterThan tells which of two copies of a move to keep: an ended one, else the one with more steps.
func (m *Move) IsLaterThan(other *Move) bool {
	if ended := m.Outcome != ""; ended != (other.Outcome != "") {
		return ended
	}
	return len(m.Steps) > len(other.Steps)
}
