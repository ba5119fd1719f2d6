package ledger

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

// A Link is one mandate of a grant, as far as the ledger needs to know it.
type Link struct {
	Hash string
	// Agent is the thumbprint of the agent's key.
	Agent   string
	Expires int64
	// Total caps all calls made under this mandate and those below it.
	Total *mandate.Amount
	// Caps are any others, no two of one kind.
	Caps []Cap
}

// A Grant is verified authority: who approved, which agents, under which caps.
// It is the same whatever format carried it, and is made once per chain.
type Grant struct {
	principalID, holder string
	links               []Link
	hashes              []string
	partition           int
	revocations         []revocable
	// periodic is set if some cap has periods.
	periodic bool
	meters   atomic.Pointer[dayMeters]
}

// A revocable is something whose local revocation stops the grant.
type revocable struct {
	key, what string
	depth     int
}

// endOfTime, in the year 9999, keeps every expiry within what a store takes.
const endOfTime = 253_402_300_799

// NewGrant returns the grant that a principal approved with the PID key whose
// thumbprint is holder. links has the root first, and is not empty.
func NewGrant(principalID, holder string, links []Link) *Grant {
	links = slices.Clone(links)
	for i := range links {
		links[i].Expires = min(links[i].Expires, endOfTime)
	}
	g := &Grant{principalID: principalID, holder: holder, links: links, partition: store.PartitionOf(links[0].Hash)}
	g.revocations = append(g.revocations, revocable{revocationKey(ofPrincipal, principalID), "the person's mandates", 0})
	for depth, link := range links {
		g.hashes = append(g.hashes, link.Hash)
		g.revocations = append(g.revocations,
			revocable{revocationKey(ofMandate, link.Hash), "the mandate", depth},
			revocable{revocationKey(ofAgent, link.Agent), "the agent's key", depth})
		g.periodic = g.periodic || slices.ContainsFunc(link.Caps, func(c Cap) bool { return c.Per != "" })
	}
	return g
}

// NewID returns an id like a hold's, for a decision that has no hold.
func (g *Grant) NewID(now time.Time) string { return newID(now, g.partition) }

// RepresentedBy makes a new grant of a legal person end with the revocation of
// the person who approved it, too.
func (g *Grant) RepresentedBy(principalID string) {
	g.revocations = append(g.revocations, revocable{revocationKey(ofPrincipal, principalID), "the representative's mandates", 0})
}

func (g *Grant) root() Link { return g.links[0] }
func (g *Grant) leaf() Link { return g.links[len(g.links)-1] }
