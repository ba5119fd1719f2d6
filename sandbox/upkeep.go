package sandbox

import (
	"net/http"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/procura/procura/sandbox/bank"
)

// What a visit or a slow reader holds depends on its visitor, so the sandbox bounds
// memory by measuring it. With fullBytes in use it takes nothing that would stay,
// and with swampedBytes no request at all.
const (
	fullBytes    = 256 << 20
	swampedBytes = 384 << 20
	// MemoryLimit is for [debug.SetMemoryLimit], so that garbage does not double that.
	MemoryLimit = 512 << 20
)

// memoryInUse counts the heap as of the last collection.
func memoryInUse() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64()
}

func (s *Sandbox) hasRoomFor(r *http.Request) bool {
	if r.Method == http.MethodGet && !strings.HasPrefix(r.URL.Path, bank.Accounts) {
		return s.options.inUse() < swampedBytes
	}
	return s.options.inUse() < fullBytes
}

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
			s.sweep()
		case <-glances.C:
			if closed, lapsed := pages.ebbed(s.rations.streams.count()), guests.ebbed(s.guests.count()); closed || lapsed {
				runtime.GC() // Pooled buffers outlive one collection.
				debug.FreeOSMemory()
			}
		}
	}
}

func (s *Sandbox) sweep() {
	full := s.options.inUse() >= fullBytes
	if s.guests.sweep(full); full {
		runtime.GC() // A sandbox that refuses everything would not measure again.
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
