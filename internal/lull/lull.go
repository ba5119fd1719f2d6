// Package lull lets a writer that is about to sync wait until the work that has
// already reached the process is with it, so that all of it shares the sync. It
// never waits for work that has yet to arrive.
package lull

import (
	"runtime"
	"time"
)

// patience ends the wait under traffic that never pauses.
const patience = 5 * time.Millisecond

// Await gives way to other goroutines for as long as that raises gathered.
//
// The scheduler runs a goroutine that was just woken ahead of all others, which on
// one core would make batches of one. It also looks at sockets only once nothing
// else can run, so a busy writer gives way to those too.
func Await(gathered func() int, busy bool) {
	started := time.Now()
	for seen := gathered(); ; {
		if busy {
			awaitPoll()
		}
		runtime.Gosched()
		now := gathered()
		if now <= seen || time.Since(started) > patience {
			return
		}
		seen = now
	}
}
