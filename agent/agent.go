// Package agent is the caller's side of a mandate: it asks for one, passes part
// of it on, and signs calls under it.
//
// A [Request] describes a mandate for a person to approve. [New] joins the
// approved chain to the agent's key, and a [Transport] then signs every request
// of an [net/http.Client].
package agent

import (
	"crypto"
	"errors"
	"fmt"
	"time"
	"uuid"

	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/mandate"
)

// An Agent holds a chain and the key of its last mandate. It is safe for
// concurrent use.
type Agent struct {
	key         crypto.Signer
	chain       mandate.Chain
	chainHash   string
	chainHeader string
	mandates    []*mandate.Received
}

// New returns the agent that chain was granted to. It checks the delegations
// and that key is the last mandate's. Only a guard can check the approval.
func New(key crypto.Signer, chain mandate.Chain) (*Agent, error) {
	a := &Agent{key: key, chain: chain}
	var err error
	if a.mandates, err = chain.Mandates(); err != nil {
		return nil, err
	}
	thumbprint, err := jws.Thumbprint(key.Public())
	if err != nil {
		return nil, errors.New("the agent's key must be a P-256 key")
	}
	if want := a.Mandate().AgentThumbprint; thumbprint != want {
		return nil, fmt.Errorf("the chain was granted to another key: its agent's thumbprint is %s, and this key's is %s", want, thumbprint)
	}
	if a.chainHash, err = chain.Hash(); err != nil {
		return nil, err
	}
	if a.chainHeader, err = chain.Header(); err != nil {
		return nil, err
	}
	return a, nil
}

// Chain returns the chain to send with each invocation.
func (a *Agent) Chain() mandate.Chain { return a.chain }

// Mandate returns the agent's own mandate, the last in the chain.
func (a *Agent) Mandate() *mandate.Received { return a.mandates[len(a.mandates)-1] }

// Root returns the mandate that the person approved.
func (a *Agent) Root() *mandate.Received { return a.mandates[0] }

// A Call is what an agent says that one request does. The guard reads the same
// from the request itself, and refuses if they differ.
type Call struct {
	Action string
	// Counterparty is the payee's host, or empty if the call pays nobody.
	Counterparty string
	// Amount is nil if the call moves no money.
	Amount *mandate.Amount
	// Idem names the intention: under one root mandate, calls with the same
	// Idem run at most once. See [NewIdem].
	Idem string
}

// NewIdem returns a name for a new intention. Store it before the first attempt
// to be able to retry safely after a crash.
func NewIdem() string { return uuid.NewV4().String() }

// Sign returns an invocation for one attempt at a call; sign again to retry.
// argsHash comes from package binding. Whether the mandate allows the
// call is for the guard to say.
func (a *Agent) Sign(audience string, call Call, argsHash string) (string, error) {
	if err := call.check(); err != nil {
		return "", err
	}
	if audience == "" || argsHash == "" {
		return "", mandate.Malformed.Refuse("an invocation needs an audience and the hash of its arguments")
	}
	invocation := mandate.Invocation{
		MandateID:    a.Mandate().ID,
		Action:       call.Action,
		Counterparty: call.Counterparty,
		Amount:       call.Amount,
		Audience:     audience,
		Nonce:        uuid.NewV4().String(),
		IssuedAt:     time.Now().Unix(),
		ChainHash:    a.chainHash,
		ArgsHash:     argsHash,
		Idem:         call.Idem,
	}
	return invocation.Sign(a.key)
}

func (c Call) check() error {
	switch {
	case !mandate.IsAction(c.Action):
		return mandate.Malformed.Refuse("the action must be one lower-case name such as payments.transfer, not %.64q", c.Action)
	case c.Counterparty != "" && !mandate.IsHost(c.Counterparty):
		return mandate.Malformed.Refuse("the payee must be a lower-case host name such as shop.example, not %.64q", c.Counterparty)
	case c.Amount != nil && !mandate.IsCurrency(c.Amount.Currency):
		return mandate.Malformed.Refuse("the currency must be three capitals such as EUR, not %.64q", c.Amount.Currency)
	case c.Amount != nil && (c.Amount.Value < 0 || c.Amount.Value > mandate.MaxAmount):
		return mandate.Malformed.Refuse("the amount must be from 0 to %d minor units", int64(mandate.MaxAmount))
	case c.Idem != "" && !mandate.IsIdem(c.Idem):
		return mandate.Malformed.Refuse("idem must be 16 to 128 letters, digits, _ or -")
	}
	return nil
}
