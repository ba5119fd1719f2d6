package verifier_test

import (
	"encoding/json/jsontext"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
)

// An agent can make new chains without end, by delegating to itself.
func TestHonestChainsOutlastAFlood(t *testing.T) {
	w := newWorld(t)
	const limit = 1 << 20
	v, flooder := w.Verifier(func(c *verifier.Config) { c.CacheBytes = limit }), w.Approve()
	honest := make([]verifier.Request, 50)
	for i := range honest {
		honest[i] = dry(w.Approve().Request(bill))
	}
	// Each honest chain comes back only after twice as many new ones as the cache holds.
	calls, missed := 0, 0
	for i := range 3200 {
		expect(t, v, dry(flooder.Delegate().Request(bill)), allow)
		if weight := v.CacheWeight(); weight > limit {
			t.Fatalf("the cache weighs %d", weight)
		}
		if request := honest[i/8%len(honest)]; i%8 == 0 {
			// The cache needs a few laps to learn which chains come back.
			if i >= 1600 {
				if calls++; !v.Cached(request) {
					missed++
				}
			}
			expect(t, v, request, allow)
		}
	}
	if missed > calls/5 {
		t.Errorf("%d of %d honest calls found their chain gone", missed, calls)
	}
}

func TestUseBeforeTheFirstFloodCounts(t *testing.T) {
	w := newWorld(t)
	v, flooder := w.Verifier(func(c *verifier.Config) { c.CacheBytes = 1 << 20 }), w.Approve()
	honest := make([]verifier.Request, 20)
	for i := range honest {
		honest[i] = dry(w.Approve().Request(bill))
	}
	for _, request := range slices.Repeat(honest, 10) {
		expect(t, v, request, allow)
		v.CacheWeight() // lets the cache catch up with its reads
	}
	for range 500 {
		expect(t, v, dry(flooder.Delegate().Request(bill)), allow)
	}
	// The cache admits a stranger at random now and then.
	if gone := len(slices.DeleteFunc(honest, v.Cached)); gone > 2 {
		t.Errorf("the flood pushed out %d of 20 chains", gone)
	}
}

func TestChainsBeyondTheRateAreNotCached(t *testing.T) {
	w := newWorld(t)
	v, flooder := w.Verifier(func(c *verifier.Config) { c.Rate = 3 }), w.Approve()
	for i := range 10 {
		request := flooder.Delegate().Request(bill)
		if allowed := decide(v, request) == allow; allowed != (i < 3) || v.Cached(request) != allowed {
			t.Errorf("chain %d: allowed %v, cached %v", i, allowed, v.Cached(request))
		}
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestCacheWeightCoversItsMemory(t *testing.T) {
	many := func(format string) (list []string) {
		for i := range 1000 {
			list = append(list, fmt.Sprintf(format, i))
		}
		return list
	}
	for name, c := range map[string]struct {
		depth int
		term  testworld.Term
	}{
		"a root":       {0, capped(1 << 40)},
		"five links":   {5, capped(1 << 40)},
		"a long id":    {0, func(m *mandate.Mandate) { m.ID += strings.Repeat("x", 5000) }},
		"many payees":  {1, testworld.Payees(append(many("*.A%d"), "water.example")...)},
		"many actions": {1, testworld.Actions(append(many("%d"), "payments.*")...)},
		"many values": {0, testworld.Constrained(mandate.Constraints{
			Arguments: []mandate.ArgumentRule{{At: "/a", In: slices.Repeat([]jsontext.Value{[]byte("1")}, 1000)}},
		})},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			v, requests := w.Verifier(func(c *verifier.Config) { c.Extensions.Constraints = true }), make([]verifier.Request, 200)
			for i := range requests {
				agent := w.Approve(c.term)
				for range c.depth {
					agent = agent.Delegate()
				}
				requests[i] = agent.Request(bill)
			}
			for _, request := range requests {
				if decide(v, request); !v.Cached(request) {
					t.Fatal(decide(v, request))
				}
			}
			full, weight := liveHeap(), int64(v.CacheWeight())
			v.EmptyCache()
			kept := full - liveHeap()
			if kept > weight || kept < weight/4 {
				t.Errorf("the chains keep %d bytes, and weigh %d", kept, weight)
			}
			runtime.KeepAlive(requests)
			runtime.KeepAlive(v)
		})
	}
}
