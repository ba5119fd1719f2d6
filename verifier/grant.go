package verifier

import (
	"slices"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/ledger"
)

// A Grant is a chain whose signatures, syntax and attenuation have been checked:
// all that cannot change with time. Calls share it, so do not change what its
// methods return.
type Grant struct {
	pid *credential
	// credentials are the PID and then any attestations.
	credentials []*credential
	binding     RootBinding
	principal   Principal
	mandates    []*mandate.Received
	chainHash   string
	ledger      *ledger.Grant
	// weight estimates the bytes that the grant keeps alive.
	weight int
}

// Principal returns the person who approved the root.
func (g *Grant) Principal() *Principal { return &g.principal }

// Mandates returns the chain's mandates, root first.
func (g *Grant) Mandates() []*mandate.Received { return g.mandates }

// Root returns the mandate that the person approved.
func (g *Grant) Root() *mandate.Received { return g.mandates[0] }

// Leaf returns the mandate of the agent that makes the calls.
func (g *Grant) Leaf() *mandate.Received { return g.mandates[len(g.mandates)-1] }

// ApprovedFor returns the OpenID4VP client and nonce that the wallet answered.
// Only the platform that asked can tell whether they are the right ones.
func (g *Grant) ApprovedFor() (client, nonce string) { return g.pid.audience, g.pid.nonce }

// Ledger returns the grant as the ledger knows it, for enrolments.
func (g *Grant) Ledger() *ledger.Grant { return g.ledger }

// current reports whether a fresh verification would still accept the root.
func (g *Grant) current(now time.Time) bool {
	return !slices.ContainsFunc(g.credentials, func(c *credential) bool { return !c.current(now) })
}

// Inspect checks a chain without a call, and without I/O: the person's approval
// and each delegation, but neither the mandates' windows nor any revocation. The
// error is a [*mandate.Refusal].
func (v *Verifier) Inspect(chain mandate.Chain) (*Grant, error) {
	return v.inspect(chain, v.config.Now())
}

func (v *Verifier) readGrant(request *Request, now time.Time) (*Grant, error) {
	var chain mandate.Chain
	var err error
	if request.ChainHeader != "" {
		chain, err = mandate.ParseChainHeader(request.ChainHeader)
	} else {
		chain, err = mandate.ParseChain(request.Chain)
	}
	if err != nil {
		return nil, err
	}
	grant, err := v.inspect(chain, now)
	if err != nil {
		return nil, err
	}
	// Whatever text the grant keeps came from the chain.
	grant.weight += 1024 + len(request.Chain) + len(request.ChainHeader)*3/4
	return grant, nil
}

func (v *Verifier) inspect(chain mandate.Chain, now time.Time) (*Grant, error) {
	g := new(Grant)
	root, err := v.inspectRoot(g, chain.Root, now)
	if err != nil {
		return nil, err
	}
	if g.mandates, err = v.formats.Follow(root, chain.Delegations, now); err != nil {
		return nil, err
	}
	if g.chainHash, err = chain.Hash(); err != nil {
		return nil, mandate.Malformed.Refuse("the chain has no canonical form").Because(err)
	}
	links := make([]ledger.Link, len(g.mandates))
	for i, m := range g.mandates {
		links[i] = ledger.Link{Hash: m.Hash, Agent: m.AgentThumbprint, Expires: m.Expires, Caps: capsOf(m)}
		if total, ok := m.Total(); ok {
			links[i].Total = &total
		}
		g.weight += weightOf(m, links[i].Caps)
	}
	g.ledger = ledger.NewGrant(g.principal.ID, g.pid.holder, links)
	if legal := g.principal.LegalPerson; legal != nil {
		g.ledger.RepresentedBy(legal.RepresentativeID)
	}
	return g, nil
}

// inspectRoot fills in who approved, and returns what they approved.
func (v *Verifier) inspectRoot(g *Grant, root mandate.Root, now time.Time) (*mandate.Received, error) {
	if v.config.Issuers == nil {
		return nil, mandate.Configuration.RefuseAt(0, "this service trusts no PID provider")
	}
	approval, err := v.readApproval(root)
	if err != nil {
		return nil, err
	}
	if err := checkPresentations(approval, root.Presentations); err != nil {
		return nil, err
	}
	presented, err := v.readPID(root.Presentation, now)
	if err != nil {
		return nil, err
	}
	g.pid, g.credentials = presented.credential, []*credential{presented.credential}
	if err := presented.approves(approval.Hash); err != nil && approval.Credential == mandate.PIDCredential {
		return nil, err
	}
	if len(v.config.Platforms) > 0 && !slices.Contains(v.config.Platforms, presented.audience) {
		return nil, mandate.RootInvalid.RefuseAt(0, "the mandate was approved for a platform that this service does not accept")
	}
	legal, err := v.config.Extensions.attest(g, presented, approval, root.Presentations, now)
	if err != nil {
		return nil, err
	}
	approved, err := approval.Mandate()
	if err != nil {
		return nil, err
	}
	if approved.Expires > presented.expires {
		return nil, mandate.LifetimePolicy.RefuseAt(0, "the mandate must end no later than the PID")
	}
	if g.principal, err = presented.principal(v.config.RequiredClaims); err != nil {
		return nil, err
	}
	if legal != nil {
		g.principal.actFor(legal)
	}
	return approved, nil
}
