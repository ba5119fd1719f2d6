package agent

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"encoding/json/jsontext"
	"time"
	"uuid"

	"github.com/procura/procura/mandate"
)

// DefaultLifetime is how long a new root mandate lasts, unless asked otherwise.
const DefaultLifetime = 7 * 24 * time.Hour

// A Request describes a new mandate. It is also the body of a platform's
// POST /v1/mandate-requests.
type Request struct {
	// AgentJWK is the public key of the agent that will hold the mandate; see
	// [Request.For].
	AgentJWK jsontext.Value `json:"agent_jwk"`
	Actions  []string       `json:"actions"`
	// Counterparties and Limits restrict nothing if nil.
	Counterparties []string        `json:"counterparties,omitzero"`
	Limits         *mandate.Limits `json:"limits,omitzero"`
	TTLSeconds     int64           `json:"ttl_seconds"`
	// MaxDepth is how many levels of sub-agents may follow.
	MaxDepth int    `json:"max_depth,omitzero"`
	Purpose  string `json:"purpose,omitzero"`

	// The rest needs the service to have the matching extension. A sub-agent is
	// bound by its parents' Constraints without repeating them.
	Constraints *mandate.Constraints `json:"constraints,omitzero"`
	// Principal names the legal person on whose behalf a root is asked for.
	Principal *mandate.Principal `json:"principal,omitzero"`
	// EMandate asks for a root as a TS12 e-mandate, signed with "pid" or "sca".
	EMandate string `json:"emandate,omitzero"`
	// SDJWT makes a delegation a Delegate SD-JWT.
	SDJWT bool `json:"-"`
}

// For returns r for the agent that holds the private half of key.
func (r Request) For(key crypto.PublicKey) (Request, error) {
	agent, err := mandate.NewAgent(key)
	r.AgentJWK = agent.JWK
	return r, err
}

// Mandate returns a root mandate with a new id that starts at now, ready for a
// wallet to approve. The error is a [*mandate.Refusal].
func (r Request) Mandate(now time.Time) (mandate.Mandate, error) {
	r.TTLSeconds = cmp.Or(r.TTLSeconds, int64(DefaultLifetime.Seconds()))
	return r.mandate(now.Unix(), 0)
}

func (r Request) mandate(start int64, depth int) (mandate.Mandate, error) {
	switch longest := int64(mandate.MaxLifetime.Seconds()); {
	case r.TTLSeconds <= 0:
		return mandate.Mandate{}, mandate.Malformed.Refuse("ttl_seconds must be positive")
	case r.TTLSeconds > longest:
		return mandate.Mandate{}, mandate.LifetimePolicy.Refuse("a mandate lasts at most %d days (%d seconds)", longest/86400, longest)
	case r.Counterparties != nil && len(r.Counterparties) == 0:
		// It would be left out of the mandate, and so turn "nobody" into "anyone".
		return mandate.Mandate{}, mandate.Malformed.Refuse("counterparties must list at least one host; leave it out to allow any")
	case len(r.AgentJWK) == 0:
		return mandate.Mandate{}, mandate.Malformed.Refuse("agent_jwk is missing")
	case r.EMandate != "" && (depth > 0 || r.EMandate != mandate.PIDCredential && r.EMandate != mandate.SCACredential):
		return mandate.Mandate{}, mandate.Malformed.Refuse("emandate must be pid or sca, and is only for a root")
	}
	m := mandate.Mandate{
		Version:        mandate.Version,
		ID:             uuid.NewV4().String(),
		Agent:          mandate.Agent{JWK: r.AgentJWK},
		Actions:        r.Actions,
		Counterparties: r.Counterparties,
		Limits:         r.Limits,
		NotBefore:      start,
		Expires:        start + r.TTLSeconds,
		Purpose:        r.Purpose,
		Principal:      r.Principal,
		Constraints:    r.Constraints,
	}
	if r.MaxDepth != 0 {
		m.Delegation = &mandate.Delegation{MaxDepth: r.MaxDepth}
	}
	received, err := m.Check(depth)
	if err != nil {
		return mandate.Mandate{}, err
	}
	// The profile would find this out only at the first call, after the approval.
	if key, ok := received.AgentKey.(*ecdsa.PublicKey); !ok || key.Curve != elliptic.P256() {
		return mandate.Mandate{}, mandate.Malformed.Refuse("agent_jwk must be a public P-256 key")
	}
	return m, nil
}

// Delegate returns the chain for a sub-agent. What r leaves out is inherited,
// except that the sub-agent can delegate again only if r.MaxDepth says so. Its
// mandate ends with a's at the latest, and its spending counts against a's
// total. A request for more than a has is refused.
func (a *Agent) Delegate(r Request) (mandate.Chain, error) {
	parent, now := a.Mandate(), time.Now()
	start := max(now.Unix(), parent.NotBefore)
	if start >= parent.Expires {
		return mandate.Chain{}, parent.CheckWindow(now)
	}
	left := parent.Expires - start
	r.TTLSeconds = min(cmp.Or(r.TTLSeconds, left), left)
	r.Purpose = cmp.Or(r.Purpose, parent.Purpose)
	r.Limits = inheritLimits(r.Limits, parent.Limits)
	if r.Actions == nil {
		r.Actions = parent.Actions
	}
	if r.Counterparties == nil {
		r.Counterparties = parent.Counterparties
	}
	child, err := r.mandate(start, parent.Depth+1)
	if err != nil {
		return mandate.Chain{}, err
	}
	sign := parent.Delegate
	if r.SDJWT {
		sign = parent.DelegateSDJWT
	}
	link, err := sign(a.key, child, now)
	if err != nil {
		return mandate.Chain{}, err
	}
	return a.chain.Extend(link), nil
}

func inheritLimits(child, parent *mandate.Limits) *mandate.Limits {
	if child == nil || parent == nil {
		return cmp.Or(child, parent)
	}
	return &mandate.Limits{
		Currency:     cmp.Or(child.Currency, parent.Currency),
		PerOperation: cmp.Or(child.PerOperation, parent.PerOperation),
		Total:        cmp.Or(child.Total, parent.Total),
	}
}
