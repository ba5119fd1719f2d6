package ledger

import (
	"slices"
	"strconv"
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
}

// A Grant is verified authority: who approved, which agents, under which caps.
// It is the same whatever format carried it, and is made once per chain.
type Grant struct {
	principalID, holder string
	links               []Link
	hashes              []string
	partition           int
	revocations         []revocable
	meters              []meter
}

// A revocable is something whose local revocation stops the grant.
type revocable struct {
	key, what string
	depth     int
}

// A meter is one capped counter of a grant.
type meter struct {
	Charge
	key   string
	limit int64
}

// A Charge is what a reservation adds to one counter.
type Charge struct {
	Depth int `json:"depth"`
	// Meter names the counter among its mandate's, as KIND/UNIT/LIMIT.
	Meter   string `json:"meter"`
	N       int64  `json:"n"`
	Expires int64  `json:"expires"`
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
		if link.Total != nil {
			limit := min(link.Total.Value, store.MaxCounter)
			name := "total/" + link.Total.Currency + "/" + strconv.FormatInt(limit, 10)
			g.meters = append(g.meters, meter{
				Charge: Charge{Depth: depth, Meter: name, Expires: link.Expires + retention},
				key:    counterScope(g.hashes) + name,
				limit:  limit,
			})
		}
	}
	return g
}

// NewID returns an id like a hold's, for a decision that has no hold.
func (g *Grant) NewID(now time.Time) string { return newID(now, g.partition) }

func (g *Grant) root() Link { return g.links[0] }
func (g *Grant) leaf() Link { return g.links[len(g.links)-1] }

// metersFor returns the counters that a call draws on, each with its share.
func (g *Grant) metersFor(call *Call) []meter {
	if call.Amount == nil {
		return nil
	}
	meters := append([]meter(nil), g.meters...)
	for i := range meters {
		meters[i].N = call.Amount.Value
	}
	return meters
}

func (m meter) balance(g *Grant, spent int64) Balance {
	return newBalance(m.Depth, g.hashes[m.Depth], m.Meter, spent)
}

// exceeded is the refusal for a call that does not fit.
func (m meter) exceeded(g *Grant, spent int64) error {
	b := m.balance(g, spent)
	return mandate.LimitTotal.Refuse("%s is more than the %s left of the %s that the mandate at depth %d allows in total",
		b.Format(m.N), b.Format(b.Left), b.Format(b.Limit), m.Depth)
}
