package faults_test

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/respread/respread/e2e/faults/internal/proxy"
)

func TestFullDiskCausesNoUnrecordedEviction(t *testing.T) {
	t.Parallel()
	for act, evictions := range map[proxy.Act]int{planned: 0, evicting: 0, proxy.Evict: 1} {
		t.Run(string(act), func(t *testing.T) {
			w := begin(t, web, waiting)
			p, gate := w.holdAt(proxy.Before, act, evict)
			// From now on the kernel refuses this process's every write to a file, even root's.
			w.Must(unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
			gate.Open(proxy.Pass)
			p.exits(1, p.command.State+": cannot be written")
			w.ExpectKept(w.Verdict(), evictions)
			for _, pod := range w.evictions() {
				if !slices.ContainsFunc(p.history(), func(m move) bool { return m.PodUID == pod && m.Steps[len(m.Steps)-1].Name == "evicting" }) {
					t.Errorf("the eviction of %s was not announced in the history: %+v", pod, p.history())
				}
			}

			// With room again, the journal supplies what the file missed.
			w.expectSpread(p.start("--once").exits(0), web, waiting)
		})
	}
}
