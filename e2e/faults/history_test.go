//go:build unix

package faults_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/respread/respread/e2e/faults/internal/proxy"
)

func TestCorruptHistoryIsSetAsideInMidMove(t *testing.T) {
	w := begin(t, web, waiting)
	p, gate := w.holdAt(proxy.After, evicting, "--once")
	file, err := os.ReadFile(p.command.State)
	w.Must(err)
	truncated := file[:os.Getpagesize()*2]
	w.Must(os.WriteFile(p.command.State, truncated, 0o600))
	gate.Open(proxy.Pass)

	w.expectSpread(p.exits(0, "it was set aside"), web, waiting)
	aside, err := filepath.Glob(p.command.State + ".damaged-*")
	if err != nil || len(aside) != 1 {
		t.Fatalf("set aside: %v, %v", aside, err)
	}
	if kept, err := os.ReadFile(aside[0]); err != nil || !bytes.Equal(kept, truncated) {
		t.Errorf("%s is not the damaged file: %v", aside[0], err)
	}
}

func TestHistoryBesideARunningLoop(t *testing.T) {
	w := begin(t, web, waiting)
	w.plane.Kubelet.Hold()
	p := w.prepare().start(evict)
	p.awaitStep("bound")
	if got := p.history(); len(got) != 1 || !got[0].Evicted || got[0].Outcome != "" {
		t.Errorf("in mid-move the history is %+v", got)
	}
	w.plane.Kubelet.Release()
	// It reads while the loop writes, and neither may fail.
	for len(p.Log().Outcomes()) < 2 && p.running() {
		p.history()
	}
	w.expectSpread(p.stop(), web, waiting)
}

func TestOneStateFileKeepsTwoClustersApart(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "shared.db")
	var processes []*process
	for range 2 {
		p := beginOn(t, pool.Take(t), waiting).prepare()
		p.command.State = file
		processes = append(processes, p.start("--once").exits(0))
	}
	for _, p := range processes {
		p.w.expectSpread(p, waiting)
		// Unless told, it shows the cluster of the kubeconfig.
		p.w.Delete(journalConfigMap)
		if got, want := evictedIn(p.w.moves(p.w.output(p.command, "history", "--output=json"))), p.w.evictions(); !slices.Equal(got, want) {
			t.Errorf("history shows the evictions %v, want %v", got, want)
		}
	}
}
