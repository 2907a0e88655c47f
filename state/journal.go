package state

import "time"

// Journal is the memory that all respread processes of one cluster share.
type Journal struct {
	// Leader is the only process that may write a move. Whoever takes the Lease
	// puts its name here first, which fences the leader before it.
	Leader string `json:"leader,omitempty"`
	// Move is the move in flight.
	Move *Move `json:"move,omitempty"`
	// DrainMoves are in flight beside it, for the evictions that the webhook holds.
	DrainMoves []Move `json:"drainMoves,omitempty"`
	// HeldEvictions is how any process hands those to the leader.
	HeldEvictions []HeldEviction `json:"heldEvictions,omitempty"`
	// WebhookLeader repeats Leader if that process sees to held evictions.
	WebhookLeader string `json:"webhookLeader,omitempty"`
	// Requests wait for the leader, oldest first.
	Requests []Request `json:"requests,omitempty"`
	// Recent holds the latest ended moves, oldest first.
	Recent []Move `json:"recent,omitempty"`
	// Evictions holds the times of the last hour's accepted evictions.
	Evictions []time.Time `json:"evictions,omitempty"`
	// Workloads is what is remembered of each workload that was moved.
	Workloads []Memory `json:"workloads,omitempty"`
	// AllBackOffUntil stands in for the back-offs that did not fit in Workloads.
	AllBackOffUntil time.Time `json:"allBackOffUntil,omitzero"`
	// Halts has the latest first.
	Halts []Halt `json:"halts,omitempty"`
	// Suspensions stand side by side, and nothing moves while any lasts.
	Suspensions []Suspension `json:"suspensions,omitempty"`
	// PastSuspensions holds the latest that have ended, for the history.
	PastSuspensions []Suspension `json:"pastSuspensions,omitempty"`
	// Settings are those of the latest leader that published its own.
	Settings *Settings `json:"settings,omitempty"`
	// CautiousUntil is set when a journal was lost, and a move in flight may have been lost with it.
	CautiousUntil time.Time `json:"cautiousUntil,omitzero"`
	// Holds are the most pressing of the leader's holds, and HoldCount counts them all.
	Holds     []Hold `json:"holds,omitempty"`
	HoldCount int    `json:"holdCount,omitempty"`
}

// Memory is what past moves of one workload mean for the next.
type Memory struct {
	Workload Workload `json:"workload"`
	// Failures counts the moves in a row that did not help, and Outcome is how the last one ended.
	Failures     int       `json:"failures,omitempty"`
	Outcome      Outcome   `json:"outcome,omitempty"`
	BackOffUntil time.Time `json:"backOffUntil,omitzero"`
	// FailedStart is set once the new pod of a surge has never become Ready. No eviction may follow that.
	FailedStart *FailedStart `json:"failedStart,omitempty"`
	// Finished is true once the workload was left with no move to make.
	Finished bool `json:"finished,omitempty"`
	// Layout is where its replicas were then.
	Layout *Layout `json:"layout,omitempty"`
	// Restacks holds when, in the last day, it was co-located again after that.
	Restacks []time.Time `json:"restacks,omitempty"`
	// RestackUntil is the end of the wait that too many of those have earned.
	RestackUntil time.Time `json:"restackUntil,omitzero"`
	// Clearings counts the times that an operator has cleared it, so that the leader cannot write an older copy back.
	Clearings int `json:"clearings,omitempty"`
	// Updated is when its last move ended.
	Updated time.Time `json:"updated"`
}

// FailedStart is evidence that a workload's pods cannot be restarted.
type FailedStart struct {
	// At is when the surge was undone. A replica that is created later and becomes Ready disproves the evidence.
	At time.Time `json:"at"`
	// WaitingFor is what the new pod lacked, such as "the readiness gate example.com/registered".
	WaitingFor string `json:"waitingFor"`
}

// Layout is enough of a workload's placement to tell later whether, and why, it has got worse.
type Layout struct {
	// Crowding grows with the replicas that share a node or another domain.
	Crowding int `json:"crowding"`
	// Nodes holds a short id of each node that had a replica, or of the first few.
	Nodes []string `json:"nodes"`
	// Target is the id of the node to which the last move went, until that is seen out of service.
	Target string `json:"target,omitempty"`
}

// Hold is a workload that is left alone, and why.
type Hold struct {
	Workload Workload `json:"workload"`
	Reason   string   `json:"reason"`
	Message  string   `json:"message"`
}
