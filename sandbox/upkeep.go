package sandbox

import (
	"runtime"
	"runtime/debug"
	"time"
)

// crowd is how many live pages and guests must go before a collection is worth its cost.
const crowd = 32

// keepHouse ends lapsed visits, and hands back the memory of those who have left.
// An idle process would otherwise keep it for minutes.
func (s *Sandbox) keepHouse() {
	sweeps, glances := time.NewTicker(time.Minute), time.NewTicker(time.Second)
	defer sweeps.Stop()
	defer glances.Stop()
	var pages, guests tide
	for {
		select {
		case <-s.life.Done():
			return
		case <-sweeps.C:
			s.guests.sweep()
		case <-glances.C:
			if closed, lapsed := pages.ebbed(s.rations.streams.count()), guests.ebbed(s.guests.count()); closed || lapsed {
				runtime.GC() // Pooled buffers outlive one collection.
				debug.FreeOSMemory()
			}
		}
	}
}

// A tide is the highest that a count has been since it last ebbed.
type tide int

// ebbed reports whether the count has fallen by a crowd, and by half.
func (t *tide) ebbed(count int) bool {
	high := max(int(*t), count)
	if count > high/2 || high-count < crowd {
		*t = tide(high)
		return false
	}
	*t = tide(count)
	return true
}
