package verifier

import (
	"crypto/sha256"
	"unsafe"

	"github.com/maypok86/otter/v2"
)

// chainCacheBytes bounds the memory that verified chains may keep.
const chainCacheBytes = 128 << 20

// A chainKey stands for a chain's exact bytes. The two forms are kept apart,
// since the header's rules are the stricter.
type chainKey struct {
	digest   [sha256.Size]byte
	isHeader bool
}

func keyOf(request *Request) chainKey {
	if header := request.ChainHeader; header != "" {
		return chainKey{digestOf(header), true}
	}
	return chainKey{sha256.Sum256(request.Chain), false}
}

// digestOf hashes s in place. A conversion would copy several kilobytes on every call.
func digestOf(s string) [sha256.Size]byte {
	return sha256.Sum256(unsafe.Slice(unsafe.StringData(s), len(s)))
}

// A chainCache keeps the chains that are used most, so that a flood of new ones
// does not push out those of honest agents.
type chainCache struct {
	grants *otter.Cache[chainKey, *Grant]
}

func newChainCache() *chainCache {
	return &chainCache{otter.Must(&otter.Options[chainKey, *Grant]{
		MaximumWeight: chainCacheBytes,
		Weigher:       func(_ chainKey, g *Grant) uint32 { return uint32(g.weight) },
	})}
}

func (c *chainCache) get(key chainKey) (*Grant, bool) { return c.grants.GetIfPresent(key) }

func (c *chainCache) add(key chainKey, g *Grant) { c.grants.Set(key, g) }
