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

// A leader's own renewals come back to it through the watch on Leases. If they do not,
// something between it and the API server is sitting on the watches, which look open.

const catchUpTime = 2 * time.Second

// CheckHeartbeat returns ErrBehind if no change to a Lease has arrived for that long. It sends no request.
func (c *Cache) CheckHeartbeat(longest time.Duration) error {
	c.mu.Lock()
	quiet := time.Since(c.leaseSeen)
	c.mu.Unlock()
	if quiet > longest {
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
		c.mu.Lock()
		defer c.mu.Unlock()
		order, err := resourceversion.CompareResourceVersion(c.leaseVersion, latest.ResourceVersion)
		return err == nil && order >= 0, nil
	}
	if wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, catchUpTime, true, caughtUp) != nil {
		return c.reconnect()
	}
	return nil
}

// reconnect opens every watch anew, unless it has just done so, and returns ErrBehind.
func (c *Cache) reconnect() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.reconnected) > openTimeout {
		c.reconnected = time.Now()
		for _, hangUp := range c.hangUp {
			hangUp()
		}
	}
	return fmt.Errorf("%w: the watches have been silent for %s", ErrBehind, time.Since(c.leaseSeen).Round(time.Second))
}
