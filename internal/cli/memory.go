package cli

import (
	"os"
	"runtime/debug"
)

// softMemoryLimit makes the collector work harder before the largest graphs
// reach a gigabyte. It never fails an allocation.
const softMemoryLimit = 800 << 20

// gcPercent lets a small heap grow further between collections than Go's 100.
// Most of what a run allocates is decoded objects that are dropped at once.
const gcPercent = 400

func tuneCollector() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
	setGCPercent(gcPercent)
}

// tuneCollectorFor goes back to Go's default for a run with many nodes at once. Each holds a
// connection, so the heap is not small.
func tuneCollectorFor(parallel int) {
	const many, goDefault = 100, 100
	if parallel >= many {
		setGCPercent(goDefault)
	}
}

func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
