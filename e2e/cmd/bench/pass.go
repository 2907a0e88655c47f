package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/respread/respread/e2e/internal/respread"
)

// peerPolicy gives descheduler the job that respread does, soft spread rules included.
const peerPolicy = `apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: spread
    pluginConfig:
      - {name: DefaultEvictor, args: {nodeFit: true}}
      - {name: RemoveDuplicates}
      - {name: RemovePodsViolatingInterPodAntiAffinity}
      - {name: RemovePodsViolatingTopologySpreadConstraint, args: {constraints: [DoNotSchedule, ScheduleAnyway]}}
    plugins:
      deschedule: {enabled: [RemovePodsViolatingInterPodAntiAffinity]}
      balance: {enabled: [RemoveDuplicates, RemovePodsViolatingTopologySpreadConstraint]}
`

// pass measures one pass over a spread cluster.
func (b *bench) pass(ctx context.Context) error { return b.passAt(ctx, b.nodes) }

func (b *bench) passAt(ctx context.Context, nodes int) error {
	s, err := b.site(ctx, nodes)
	if err != nil {
		return err
	}
	fmt.Printf("\npass: run --once --all on %s, all spread; median of %d\n", s.cluster, b.runs)
	var ours, theirs []usage
	for range b.runs {
		u, err := b.ownPass(ctx, s)
		if err != nil {
			return err
		}
		ours = append(ours, u)
		if b.peer != "" {
			if u, err = b.peerPass(ctx, s); err != nil {
				return err
			}
			theirs = append(theirs, u)
		}
	}
	own := typical(ours)
	own.print("respread")
	b.passes[nodes] = own
	if b.peer == "" {
		return nil
	}
	peer := typical(theirs)
	peer.print("descheduler")
	if nodes == b.nodes {
		report("share of descheduler's memory", own.peakMiB/peer.peakMiB, 0.05, "")
		report("share of descheduler's CPU", own.cpu.Seconds()/peer.cpu.Seconds(), 0.05, "")
	}
	return nil
}

func (b *bench) ownPass(ctx context.Context, s *site) (usage, error) {
	u, out, err := b.measure(ctx, s, b.binary, "run", "--once", "--all", "--log-format=json", "--state="+b.path("history.db"))
	if err != nil {
		return u, err
	}
	log := respread.Log(out.stderr)
	if len(log.Records("nothing left to move")) != 1 || len(log.Records("moving")) > 0 || len(log.Holds()) > 0 {
		return u, fmt.Errorf("respread did not find the cluster spread:\n%s", log)
	}
	return u, nil
}

func (b *bench) peerPass(ctx context.Context, s *site) (usage, error) {
	if err := os.WriteFile(b.path("policy.yaml"), []byte(peerPolicy), 0o600); err != nil {
		return usage{}, err
	}
	// Port 0 turns its server off.
	u, out, err := b.measure(ctx, s, b.peer, "--client-connection-kubeconfig="+s.kubeconfig(),
		"--policy-config-file="+b.path("policy.yaml"), "--bind-address=127.0.0.1", "--secure-port=0", "-v=1")
	if err != nil {
		return u, err
	}
	// It exits with 0 after skipping a profile that it cannot use.
	for _, sign := range []string{`point="Deschedule"`, `point="Balance"`, "totalEvicted=0 "} {
		if !strings.Contains(out.stderr, sign) || strings.Contains(out.stderr, "failed with error") {
			return u, fmt.Errorf("descheduler did not finish a pass without evictions:\n%s", out.stderr[max(0, len(out.stderr)-4000):])
		}
	}
	return u, nil
}

// scale compares a pass with one over a tenth of the cluster.
func (b *bench) scale(ctx context.Context) error {
	for _, nodes := range []int{b.nodes, b.nodes / 10} {
		if _, done := b.passes[nodes]; !done {
			if err := b.passAt(ctx, nodes); err != nil {
				return err
			}
		}
	}
	large, small := b.passes[b.nodes], b.passes[b.nodes/10]
	fmt.Printf("\nscale: %d nodes against %d\n", b.nodes, b.nodes/10)
	report("times the memory", large.peakMiB/small.peakMiB, 11, "")
	report("times the CPU", large.cpu.Seconds()/small.cpu.Seconds(), 11, "")
	return nil
}
