package main

import (
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheHeapGetsMoreRoomUntilTheLastBurstIsOver(t *testing.T) {
	const usersPercent = 300
	for name, test := range map[string]struct {
		gogc           string
		usual, inBurst uint64
	}{
		"by default": {usual: loopGCPercent, inBurst: burstGCPercent},
		"with GOGC":  {gogc: "300", usual: usersPercent, inBurst: usersPercent},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("GOGC", test.gogc)
			defer debug.SetGCPercent(debug.SetGCPercent(usersPercent))
			synctest.Test(t, func(t *testing.T) {
				expectAfter := func(wait time.Duration, want uint64) {
					t.Helper()
					time.Sleep(wait)
					synctest.Wait()
					percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
					metrics.Read(percent)
					if got := percent[0].Value.Uint64(); got != want {
						t.Errorf("the heap may grow by %d%%, want %d%%", got, want)
					}
				}
				makeRoom := tuneCollectorForLoop()
				expectAfter(0, test.usual)
				makeRoom()
				expectAfter(burstTime/2, test.inBurst)
				makeRoom()
				expectAfter(burstTime/2, test.inBurst)
				expectAfter(burstTime/2, test.usual)
			})
		})
	}
}
