// Package fact holds what the planner finds, as types, and makes the sentences that users read from them.
// The planner itself writes no sentence, so wording can change here without touching a rule.
package fact

import (
	"time"

	"github.com/respread/respread/rebalance/reason"
)

// Obstacle is something that keeps a pod where it is, or off a node. nil means that there is none.
type Obstacle interface {
	// Why returns the reason code, and a sentence that names the object in the way.
	Why() reason.Why
}

// Why is o.Why(), or the zero Why for no obstacle.
func Why(o Obstacle) reason.Why {
	if o == nil {
		return reason.Why{}
	}
	return o.Why()
}

// From returns the obstacle that another package has put into words, or nil if there is none.
func From(why reason.Why) Obstacle {
	if !why.Blocks() {
		return nil
	}
	return worded(why)
}

type worded reason.Why

func (w worded) Why() reason.Why { return reason.Why(w) }

// OfMember is an obstacle that concerns one of several workloads.
type OfMember struct {
	Member   string
	Obstacle Obstacle
}

func (f OfMember) Why() reason.Why {
	why := f.Obstacle.Why()
	why.Message = f.Member + ": " + why.Message
	return why
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
