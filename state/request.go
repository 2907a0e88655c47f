package state

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

const (
	maxRequests = 20
	// maxAbandoned is how many of a request's moves may be called off before they have touched a pod.
	maxAbandoned = 3
)

// ErrTooManyRequests means that the journal has no room for another request.
var ErrTooManyRequests = errors.New("too many requests are waiting for the leader")

// Request asks the leader to move one pod, or to spread one workload. It has no time in it, since the
// sender's clock may be wrong: it stands only for as long as the leader sees Renewals grow.
type Request struct {
	ID string `json:"id"`
	// Sender is the process that waits for the answer.
	Sender   string   `json:"sender"`
	Workload Workload `json:"workload"`
	// Pod and PodUID are empty in a request to spread the workload.
	Pod    string    `json:"pod,omitempty"`
	PodUID types.UID `json:"podUID,omitempty"`
	// To is the node that the pod must go to, or "" for the best.
	To       string `json:"to,omitempty"`
	Renewals int    `json:"renewals,omitempty"`

	// Leader is the latest leader that has taken the request up.
	Leader string `json:"leader,omitempty"`
	// Moved and Abandoned count the moves that were made for it, and those that were called off.
	Moved     int     `json:"moved,omitempty"`
	Abandoned int     `json:"abandoned,omitempty"`
	Answer    *Answer `json:"answer,omitempty"`
}

// Answer ends a request.
type Answer struct {
	// Done is true if the pod has moved, or the workload is as spread as it can be.
	Done bool `json:"done"`
	// Reason is the code of a hold, or the outcome of a move. It may be empty.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message"`
}

// Err is nil if the request was done, and otherwise says why not.
func (a Answer) Err() error {
	switch {
	case a.Done:
		return nil
	case a.Reason == "":
		return errors.New(a.Message)
	default:
		return fmt.Errorf("%s (%s)", a.Message, a.Reason)
	}
}

// Request returns the one with that ID, or nil.
func (j *Journal) Request(id string) *Request {
	for i := range j.Requests {
		if j.Requests[i].ID == id {
			return &j.Requests[i]
		}
	}
	return nil
}

// Submit adds a request, unless it is there already.
func (j *Journal) Submit(request Request) error {
	if j.Request(request.ID) != nil {
		return nil
	}
	if len(j.Requests) >= maxRequests {
		return ErrTooManyRequests
	}
	j.Requests = append(j.Requests, request)
	return nil
}

// Withdraw removes a request, if it is there.
func (j *Journal) Withdraw(id string) {
	j.Requests = slices.DeleteFunc(j.Requests, func(request Request) bool { return request.ID == id })
}

// Answer ends a request, unless it is gone or has its answer.
func (j *Journal) Answer(id string, answer Answer) {
	request := j.Request(id)
	if request == nil || request.Answer != nil {
		return
	}
	answer.Message = clip(answer.Message)
	request.Answer = &answer
}

// creditRequest counts an ended move for the request that it was made for, and answers that unless another move is to follow.
func (j *Journal) creditRequest(move Move) {
	request := j.Request(move.Request)
	if request == nil {
		return
	}
	if move.Outcome == Spread {
		request.Moved++
		if request.Pod != "" {
			message := fmt.Sprintf("pod %s on node %s was replaced by pod %s on node %s", move.Pod, move.From, move.Replacement, move.To)
			j.Answer(request.ID, Answer{Done: true, Reason: string(Spread), Message: message})
		}
		return
	}
	if move.Outcome == Abandoned && !move.Evicted && move.Cause == "" {
		request.Abandoned++
		if request.Abandoned < maxAbandoned {
			return
		}
	}
	message := fmt.Sprintf("the move of pod %s failed: %s", move.Pod, move.Detail)
	j.Answer(request.ID, Answer{Reason: string(move.Outcome), Message: message})
}

func (r *Request) check() error {
	return errors.Join(checkNames("request", r.ID), r.Workload.check())
}
