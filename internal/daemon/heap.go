package daemon

import (
	"os"
	"runtime/debug"
)

// headroom is never touched, so it takes address space and no memory.
var headroom []byte //nolint:unused // The collector counts it.

// TuneCollector makes the garbage collector run once the heap has grown by 64 MiB
// and half of what is live, unless the environment says otherwise. By default it
// would run every few hundred calls on a quiet gateway's small heap, and let a
// busy one's double. Call it once, from a program that is only a gateway.
func TuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		headroom = make([]byte, 128<<20)
		debug.SetGCPercent(50)
	}
}
