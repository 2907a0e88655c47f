package controller

import (
	"context"
	"time"

	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/rebalance/internal/webhook"
)

// lingerTime is how long the webhook answers on after SIGTERM, since its Service takes a moment to stop sending reviews here.
const lingerTime = 3 * time.Second

// WebhookOptions are the settings of the webhook on evictions.
type WebhookOptions struct {
	// Listen is the address to serve it on. With "" it is off.
	Listen string
	// CertDir holds tls.crt and tls.key.
	CertDir string
	// Hold is how long after its first refusal an eviction is admitted, whatever the state.
	Hold time.Duration
	// BeforeEvictions, unless nil, is called when a node has been cordoned. It must not block.
	BeforeEvictions func()
}

func (p *process) hasWebhook() bool { return p.Webhook.Listen != "" }

// startWebhook serves the webhook until lingerTime after ctx ends, and closes the channel then.
// Unless this is a dry run, the process follows the cluster from now on, whether or not it leads.
func (p *process) startWebhook(ctx context.Context) (stopped <-chan struct{}, err error) {
	answering, stopAnswering := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(lingerTime, stopAnswering) })

	journals := p.journal.store
	journals.Client, err = live.Connect(p.config)
	if err != nil {
		return nil, err
	}
	hook := webhook.New(webhook.Config{
		Journals:    journals,
		Policy:      p.Policy,
		NoSurge:     p.lacks.Surge,
		LongestHold: p.Webhook.Hold,
		Metrics:     p.metrics,
		Log:         p.Log,
	})
	if err := p.serveWebhook(answering, p.Webhook.Listen, p.Webhook.CertDir, hook, p.Log); err != nil {
		return nil, err
	}
	if p.DryRun {
		return answering.Done(), nil
	}
	if p.lacks.Surge {
		p.Log.Warn("the webhook will admit every eviction: to start the new pod first, respread needs the RBAC permission to patch pods")
	}

	changed := func(urgency live.Urgency) {
		if urgency == live.Cordon {
			p.expectEvictions(hook)
		}
		p.noteChange(urgency)
	}
	err = retry.Briefly(ctx, func() (err error) {
		p.lastingCache, err = live.Watch(answering, p.client, p.Log, changed)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := retry.Briefly(ctx, func() error { return hook.Follow(answering, p.lastingCache) }); err != nil {
		return nil, err
	}
	p.metrics.SetReady(true)
	p.Log.Info("the webhook follows the cluster")
	return answering.Done(), nil
}

// expectEvictions gets ready for those that follow a cordon.
func (p *process) expectEvictions(hook *webhook.Webhook) {
	if p.Webhook.BeforeEvictions != nil {
		p.Webhook.BeforeEvictions()
	}
	hook.ExpectEvictions()
	p.loop.expectEvictions()
}

// awaitIfTerminated lets the webhook linger after SIGTERM, but not after a fault.
func awaitIfTerminated(ctx context.Context, webhookStopped <-chan struct{}) {
	if ctx.Err() != nil {
		<-webhookStopped
	}
}
