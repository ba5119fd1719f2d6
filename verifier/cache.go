package verifier

import (
	"cmp"
	"hash/maphash"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/maypok86/otter/v2"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/ledger"
)

const (
	defaultCacheBytes = 104 << 20
	// No chain weighs less than this.
	lightestChain = 2 << 10
)

// A chainKey stands for a chain's exact bytes, which would double the cache and
// are slow to hash with SHA-256. Nothing rests on its being hard to collide: an
// invocation must name the cached chain's own chain_hash under that chain's key,
// so a collision would grant nothing.
type chainKey struct {
	sums [2]uint64
	// isHeader keeps the two forms apart, since the header's rules are the stricter.
	isHeader bool
}

var chainSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func keyOf(request *Request) chainKey {
	// The view spares each call a copy of several kilobytes.
	text := cmp.Or(request.ChainHeader, unsafe.String(unsafe.SliceData(request.Chain), len(request.Chain)))
	return chainKey{[2]uint64{maphash.Comparable(chainSeeds[0], text), maphash.Comparable(chainSeeds[1], text)}, request.ChainHeader != ""}
}

// A chainCache keeps the chains that are used most, so that a flood of new ones
// does not push out those of honest agents.
type chainCache struct {
	grants *otter.Cache[chainKey, *Grant]
	misses atomic.Uint64
}

func newChainCache(bytes int) *chainCache {
	return &chainCache{grants: otter.Must(&otter.Options[chainKey, *Grant]{
		MaximumWeight: uint64(bytes),
		// Without a capacity, otter counts no use until it is half full, so the first flood would win.
		InitialCapacity: 1 + bytes/lightestChain,
		Weigher:         func(_ chainKey, g *Grant) uint32 { return uint32(g.weight) },
	})}
}

// get returns a chain only while what it rests on is current.
func (c *chainCache) get(key chainKey, now time.Time) (*Grant, bool) {
	if g, ok := c.grants.GetIfPresent(key); ok && g.current(now) {
		return g, true
	}
	c.misses.Add(1)
	return nil, false
}

// CacheMisses counts the calls whose chain had to be read anew, forgeries included.
func (v *Verifier) CacheMisses() uint64 { return v.chains.misses.Load() }

func (c *chainCache) add(key chainKey, g *Grant) { c.grants.Set(key, g) }

// weightOf estimates what a mandate keeps alive beside its text.
func weightOf(m *mandate.Received, caps []ledger.Cap) int {
	entries := len(m.Actions) + len(m.Counterparties)
	if c := m.Constraints; c != nil {
		entries += len(c.Audiences)
		for _, rule := range c.Arguments {
			entries += 2 + len(rule.In)
		}
	}
	return 1024 + 64*entries + 512*len(caps)
}
