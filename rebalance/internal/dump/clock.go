package dump

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// reportPeriod is the longest that a kubelet waits to write its node's status.
const reportPeriod = 5 * time.Minute

// clock works out when a dump was taken from the timestamps in it.
type clock struct {
	// changed is the newest creation or transition, and heard the newest heartbeat.
	changed, heard time.Time
	// renewed is true once a Lease was seen that someone keeps renewing, which happens every few seconds.
	renewed bool
}

func (c *clock) observe(object cluster.Object) {
	c.changed = later(c.changed, object.GetCreationTimestamp().Time)
	switch o := object.(type) {
	case *corev1.Pod:
		for _, condition := range o.Status.Conditions {
			c.changed = later(c.changed, condition.LastTransitionTime.Time)
		}
	case *corev1.Node:
		for _, condition := range o.Status.Conditions {
			c.changed = later(c.changed, condition.LastTransitionTime.Time)
			c.heard = later(c.heard, condition.LastHeartbeatTime.Time)
		}
	case *coordinationv1.Lease:
		if o.Spec.RenewTime != nil {
			c.heard = later(c.heard, o.Spec.RenewTime.Time)
			// A creation time is cut to the second.
			if o.Spec.RenewTime.Sub(o.CreationTimestamp.Time) > time.Second {
				c.renewed = true
			}
		}
	}
}

// taken returns the time at which to judge the dump.
func (c *clock) taken(now time.Time) time.Time {
	newest := later(c.changed, c.heard)
	latest := newest.Add(reportPeriod)
	switch {
	case c.renewed:
		return newest
	case !newest.IsZero() && latest.Before(now):
		return latest
	}
	return later(now, c.changed)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
