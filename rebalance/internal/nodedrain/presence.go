package nodedrain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

const (
	presenceLife  = 30 * time.Second
	renewInterval = 5 * time.Second
	// silenceOfTheDead is how long a drain that wants the same node waits for a renewal.
	silenceOfTheDead = 12 * time.Second
)

// presence keeps state.DrainAnnotation on the nodes, so that other processes leave this drain's moves alone.
type presence struct {
	client kubernetes.Interface
	log    *slog.Logger
	nodes  []string

	// stopRenewing is nil until announce is called.
	stopRenewing context.CancelFunc
	renewer      sync.WaitGroup
}

// announce writes the annotation, and renews it until withdraw. That goes on after ctx has ended, while the moves tidy up.
func (p *presence) announce(ctx context.Context) error {
	var renewing context.Context
	renewing, p.stopRenewing = context.WithCancel(context.WithoutCancel(ctx))
	if err := retry.Briefly(ctx, func() error { return p.renew(ctx) }); err != nil {
		return err
	}
	p.renewer.Go(func() {
		for retry.Sleep(renewing, renewInterval) {
			if err := p.renew(renewing); err != nil && renewing.Err() == nil {
				p.log.Warn("could not renew the drain's annotation; trying again", "error", err)
			}
		}
	})
	return nil
}

func (p *presence) renew(ctx context.Context) error {
	expiry := strconv.FormatInt(time.Now().Add(presenceLife).Unix(), 10)
	return p.annotate(ctx, &expiry)
}

func (p *presence) withdraw(ctx context.Context) {
	if p.stopRenewing == nil {
		return
	}
	p.stopRenewing()
	p.renewer.Wait()
	if err := p.annotate(ctx, nil); err != nil {
		p.log.Warn("could not remove the drain's annotation; it expires by itself", "error", err)
	}
}

// annotate removes the annotation if the value is nil. It tries every node, whichever fail.
func (p *presence) annotate(ctx context.Context, value *string) error {
	type metadata struct {
		Annotations map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {Annotations: map[string]*string{state.DrainAnnotation: value}}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	var errs []error
	for _, node := range p.nodes {
		_, err := p.client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: state.Name})
		if err != nil && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("annotate node %s: %w", node, err))
		}
	}
	return errors.Join(errs...)
}

// awaitEarlierDrain returns once the annotations on the nodes have proved to be those of a drain that was killed.
// It is an error if one is renewed.
func (d *drain) awaitEarlierDrain(ctx context.Context) error {
	first, err := d.liveExpiries(ctx)
	if err != nil || len(first) == 0 {
		return err
	}
	d.Log.Info("an earlier drain has left its annotation; waiting to see whether it is still at work")
	deadline := time.Now().Add(silenceOfTheDead)
	for time.Now().Before(deadline) {
		if !retry.Sleep(ctx, time.Second) {
			return ctx.Err()
		}
		current, err := d.liveExpiries(ctx)
		if err != nil || len(current) == 0 {
			return err
		}
		for node, expiry := range current {
			if !expiry.Equal(first[node]) {
				return fmt.Errorf("another respread drain is at work on node %s", node)
			}
		}
	}
	return nil
}

// liveExpiries has an entry for each of this drain's nodes whose annotation has not expired.
func (d *drain) liveExpiries(ctx context.Context) (map[string]time.Time, error) {
	in, err := d.look(ctx)
	if err != nil {
		return nil, err
	}
	expiries := map[string]time.Time{}
	for _, node := range d.Nodes {
		if host := in.Cluster.Host(node); host != nil && host.HasLiveDrain(in.Now) {
			expiries[node] = host.DrainExpiry
		}
	}
	return expiries, nil
}
