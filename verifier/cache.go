package verifier

import (
	"strings"
	"unsafe"

	"github.com/maypok86/otter/v2"
)

// chainCacheBytes bounds the memory that verified chains may keep.
const chainCacheBytes = 128 << 20

// A chainKey is a chain's exact bytes, which are quicker to compare than to hash
// with SHA-256. The two forms are kept apart, since the header's rules are the
// stricter.
type chainKey struct {
	text     string
	isHeader bool
}

// keyOf borrows the request's bytes, to spare each call a copy of several kilobytes.
func keyOf(request *Request) chainKey {
	if request.ChainHeader != "" {
		return chainKey{request.ChainHeader, true}
	}
	return chainKey{unsafe.String(unsafe.SliceData(request.Chain), len(request.Chain)), false}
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

func (c *chainCache) add(key chainKey, g *Grant) {
	key.text = strings.Clone(key.text)
	c.grants.Set(key, g)
}
