package lease

import (
	"context"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Candidacy says how to wait for the Lease.
type Candidacy struct {
	// YieldToHolder ends the wait with a HeldError as soon as another holder proves to be alive.
	YieldToHolder bool
	// OnOtherHolder is told of each other process that is seen to hold the Lease.
	OnOtherHolder func(holder string)
}

// HeldError means that another process has the Lease.
type HeldError struct{ Holder string }

func (e HeldError) Error() string { return e.Holder + " holds the Lease" }

// candidate follows who holds the Lease during one wait for it.
type candidate struct {
	Candidacy
	identity    string
	duration    time.Duration
	stopWaiting context.CancelCauseFunc
	// firstSeen is the first record that was read of the present holder, or nil.
	firstSeen *resourcelock.LeaderElectionRecord
}

// observe is told of each record that the elector reads.
func (c *candidate) observe(record resourcelock.LeaderElectionRecord) {
	holder := record.HolderIdentity
	if holder == "" || holder == c.identity {
		return
	}
	if c.YieldToHolder && (c.wasRenewed(record) || c.isTooLongToWaitOut(record)) {
		c.stopWaiting(HeldError{Holder: holder})
		return
	}
	if c.firstSeen == nil || c.firstSeen.HolderIdentity != holder {
		c.firstSeen = &record
		c.OnOtherHolder(holder)
	}
}

func (c *candidate) wasRenewed(record resourcelock.LeaderElectionRecord) bool {
	return c.firstSeen != nil && !record.RenewTime.Equal(&c.firstSeen.RenewTime)
}

func (c *candidate) isTooLongToWaitOut(record resourcelock.LeaderElectionRecord) bool {
	return InForce(&record) && record.LeaseDurationSeconds > int(c.duration.Seconds())
}
