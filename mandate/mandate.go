// Package mandate holds the formats of Plenipo profile 0.2: the mandate, the
// chain that carries it from a person's wallet to an agent, the invocation that
// signs one call, and the codes with which any of them is refused.
//
// It does no I/O. To decide on a call, use package verifier; to make one, use
// package agent. Every error that it returns for bad input is a [*Refusal].
package mandate

import (
	"crypto"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"

	"github.com/procura/procura/internal/jws"
)

// The profile's constants.
const (
	// Version is a mandate's "v", also under profile 0.2.
	Version = "0.1"
	// MaxDelegations is how many links may follow the root.
	MaxDelegations = 5
	// MaxLifetime is the longest time from a mandate's nbf to its exp.
	MaxLifetime = 90 * 24 * time.Hour
	// Skew is how far ahead another party's clock may be.
	Skew = 60 * time.Second
	// MaxInvocationAge is how long after its signing an invocation is accepted.
	MaxInvocationAge = 120 * time.Second
)

// A Mandate says what one agent may do.
type Mandate struct {
	Version string `json:"v"`
	ID      string `json:"id"`
	Agent   Agent  `json:"agent"`
	// Actions are names such as "payments.transfer", trees such as
	// "payments.*", or "*".
	Actions []string `json:"actions"`
	// Counterparties are hosts, or trees such as "*.example.com". If nil, anyone
	// may be paid; an empty list is malformed.
	Counterparties []string `json:"counterparties,omitzero"`
	Limits         *Limits  `json:"limits,omitzero"`
	// NotBefore and Expires are Unix seconds.
	NotBefore   int64        `json:"nbf"`
	Expires     int64        `json:"exp"`
	Delegation  *Delegation  `json:"delegation,omitzero"`
	Purpose     string       `json:"purpose,omitempty"`
	Status      *Status      `json:"status,omitzero"`
	Principal   *Principal   `json:"principal,omitzero"`
	Constraints *Constraints `json:"constraints,omitzero"`
}

// An Agent is known by its public key.
type Agent struct {
	JWK jsontext.Value `json:"jwk"`
}

// NewAgent returns the agent that holds the private half of key.
func NewAgent(key crypto.PublicKey) (Agent, error) {
	jwk, err := jws.MarshalJWK(key)
	return Agent{JWK: jwk}, err
}

// Limits are caps in the currency's minor units. At least one is set.
type Limits struct {
	Currency     string `json:"currency"`
	PerOperation *int64 `json:"per_operation,omitzero"`
	Total        *int64 `json:"total,omitzero"`
}

// Delegation says how many more links may follow a mandate.
type Delegation struct {
	MaxDepth int `json:"max_depth"`
}

// A Status says where a mandate or credential can be revoked.
type Status struct {
	List StatusEntry `json:"status_list"`
}

// A StatusEntry is one place in a Token Status List.
type StatusEntry struct {
	URI   string `json:"uri"`
	Index int64  `json:"idx"`
}

// LegalPerson is the only [Principal.Type].
const LegalPerson = "legal_person"

// A Principal names the legal person on whose behalf a root is approved.
type Principal struct {
	Type string `json:"type"`
	EUID string `json:"euid"`
	Role string `json:"role,omitempty"`
}

// MaxDepth returns how many links may follow m.
func (m *Mandate) MaxDepth() int {
	if m.Delegation == nil {
		return 0
	}
	return m.Delegation.MaxDepth
}

// Total returns m's cap on all calls together, if it has one.
func (m *Mandate) Total() (Amount, bool) {
	if m.Limits == nil || m.Limits.Total == nil {
		return Amount{}, false
	}
	return Amount{Value: *m.Limits.Total, Currency: m.Limits.Currency}, true
}

// Check returns m as a verifier would receive it at the given depth, or the
// refusal that it would get.
func (m *Mandate) Check(depth int) (*Received, error) {
	data, err := json.Marshal(m)
	if err != nil {
		return nil, Malformed.RefuseAt(depth, "the mandate cannot be written as JSON").Because(err)
	}
	return Parse(data, depth)
}

// A Received is a well-formed mandate at its place in a chain. That says
// nothing of who signed it. Verifiers share it between calls: do not change it.
type Received struct {
	Mandate
	// Depth is 0 for the root.
	Depth int
	// Hash covers the mandate as it arrived, with any extra JWK members.
	Hash string
	// AgentKey is nil, and AgentThumbprint empty, if the JWK is no usable key.
	// The profile finds that out at the next signature.
	AgentKey        crypto.PublicKey
	AgentThumbprint string

	actions, counterparties patternSet
}

// CheckWindow refuses a mandate that is not valid at now. Skew applies to its
// start and never to its end.
func (m *Received) CheckWindow(now time.Time) error {
	switch {
	case now.Add(Skew).Unix() < m.NotBefore:
		return NotYetValid.RefuseAt(m.Depth, "the mandate starts at %s", utc(m.NotBefore))
	case now.Unix() >= m.Expires:
		return Expired.RefuseAt(m.Depth, "the mandate ended at %s; ask for a new one", utc(m.Expires))
	}
	return nil
}

func utc(unix int64) string { return time.Unix(unix, 0).UTC().Format(time.RFC3339) }
