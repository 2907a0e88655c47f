package live

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/respread/respread/rebalance/internal/cluster"
)

const (
	// catchUpTime is how long a change may take to come through a watch.
	catchUpTime = 2 * time.Second
	// pollInterval is how often the cache is looked at while a change is awaited.
	pollInterval = 10 * time.Millisecond
)

// heartbeat is the proof that the watches deliver. A leader's own renewals come back to it through the watch on
// Leases. If they do not, something between it and the API server is holding back the watches, though they look open.
type heartbeat struct {
	// version is that of the latest change to a Lease, and arrived is when it came.
	version string
	arrived time.Time
	// reconnected is when silence last had the watches opened anew.
	reconnected time.Time
}

func (h *heartbeat) note(version string) {
	h.version = version
	h.arrived = time.Now()
}

// CheckHeartbeat returns ErrBehind if no change to a Lease has arrived for that long. It sends no request.
func (c *Cache) CheckHeartbeat(longest time.Duration) error {
	if time.Since(c.lastHeartbeat().arrived) > longest {
		return c.reconnect()
	}
	return nil
}

// CatchUp waits until the watch has brought the latest change to a Lease.
func (c *Cache) CatchUp(ctx context.Context, lease cluster.Key) error {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	latest, err := c.client.CoordinationV1().Leases(lease.Namespace).Get(ctx, lease.Name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("get leases %s: %w", lease, err)
	}
	caughtUp := func(context.Context) (bool, error) {
		order, err := resourceversion.CompareResourceVersion(c.lastHeartbeat().version, latest.ResourceVersion)
		return err == nil && order >= 0, nil
	}
	if err := wait.PollUntilContextTimeout(ctx, pollInterval, catchUpTime, true, caughtUp); err != nil {
		return c.reconnect()
	}
	return nil
}

func (c *Cache) lastHeartbeat() heartbeat {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.heartbeat
}

// reconnect opens every watch anew, unless it has just done so, and returns ErrBehind.
func (c *Cache) reconnect() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.heartbeat.reconnected) > openTimeout {
		c.heartbeat.reconnected = time.Now()
		for _, status := range c.watches {
			if status.hangUp != nil {
				status.hangUp()
			}
		}
	}
	silence := time.Since(c.heartbeat.arrived).Round(time.Second)
	return fmt.Errorf("%w: the watches have been silent for %s", ErrBehind, silence)
}
