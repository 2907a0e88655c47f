package main

import (
	"os"
	"runtime/debug"
	"time"
)

// The garbage collector runs when the heap has grown by these percentages. A lower one saves memory and costs CPU.
const (
	oneOffGCPercent = 20
	// The loop leaves more room, since it goes on collecting for as long as it runs.
	loopGCPercent = 70
	// A burst of evictions that finds the heap nearly full would do most of a collection before its answers.
	burstGCPercent = 100
	// burstTime covers a drain's evictions, and the leader's first work on them.
	burstTime = 2 * time.Second
)

// ballast is never touched, so it takes no memory. The collector counts it, and so runs less often while the heap is small.
var ballast []byte //nolint:unused // it only has to exist

func userTunesCollector() bool { return os.Getenv("GOGC") != "" }

// tuneCollectorForOneOff is for a command that moves pods and exits.
func tuneCollectorForOneOff() {
	if userTunesCollector() {
		return
	}
	ballast = make([]byte, 16<<20)
	debug.SetGCPercent(oneOffGCPercent)
}

// tuneCollectorForLoop returns a function that gives the heap more room for burstTime.
func tuneCollectorForLoop() (makeRoom func()) {
	if userTunesCollector() {
		return func() {}
	}
	backToUsual := time.AfterFunc(0, func() { debug.SetGCPercent(loopGCPercent) })
	return func() {
		backToUsual.Reset(burstTime)
		debug.SetGCPercent(burstGCPercent)
	}
}
