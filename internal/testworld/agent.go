package testworld

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
)

// An Agent holds a chain and the key of its last mandate.
type Agent struct {
	Key       *ecdsa.PrivateKey
	Chain     mandate.Chain
	ChainHash string
	// Mandate is the last in the chain.
	Mandate *mandate.Received

	world *World
}

// A Term changes a mandate before it is signed.
type Term = func(*mandate.Mandate)

// NoLimit leaves out one of the caps of [Limits].
const NoLimit = -1

// Limits sets the caps, in euro cents.
func Limits(perOperation, total int64) Term {
	optional := func(limit int64) *int64 {
		if limit == NoLimit {
			return nil
		}
		return &limit
	}
	return func(m *mandate.Mandate) {
		m.Limits = &mandate.Limits{Currency: "EUR", PerOperation: optional(perOperation), Total: optional(total)}
	}
}

// Actions sets what a mandate allows.
func Actions(patterns ...string) Term { return func(m *mandate.Mandate) { m.Actions = patterns } }

// Payees sets whom a mandate may pay.
func Payees(patterns ...string) Term { return func(m *mandate.Mandate) { m.Counterparties = patterns } }

// Approve has w.Wallet approve a root for a new agent. Before the terms change
// it, the root allows any action, payee and amount for a week, can be revoked,
// and can be delegated five times.
func (w *World) Approve(terms ...Term) *Agent {
	w.t.Helper()
	return w.approve(w.Wallet.Approve, terms)
}

func (w *World) approve(sign func(mandate.Mandate) (mandate.Root, error), terms []Term) *Agent {
	w.t.Helper()
	now := w.Now()
	key, m := w.draft(mandate.Mandate{
		Version:    mandate.Version,
		Actions:    []string{"*"},
		NotBefore:  now.Unix(),
		Expires:    now.Add(7 * 24 * time.Hour).Unix(),
		Delegation: &mandate.Delegation{MaxDepth: mandate.MaxDelegations},
	}, terms)
	root, err := sign(m)
	w.check(err)
	return w.agent(key, mandate.Chain{Root: root}, m)
}

// Delegate returns a sub-agent. Before the terms narrow it, its mandate is a's
// with one delegation fewer and a status entry of its own.
func (a *Agent) Delegate(terms ...Term) *Agent {
	a.world.t.Helper()
	return a.delegate(a.Mandate.Delegate, terms)
}

func (a *Agent) delegate(sign func(crypto.Signer, mandate.Mandate, time.Time) (string, error), terms []Term) *Agent {
	w := a.world
	w.t.Helper()
	child := a.Mandate.Mandate
	child.Principal, child.Constraints, child.Delegation = nil, nil, &mandate.Delegation{MaxDepth: child.MaxDepth() - 1}
	if child.Limits != nil {
		child.Limits = new(*child.Limits)
	}
	key, child := w.draft(child, terms)
	link, err := sign(a.Key, child, w.Now())
	w.check(err)
	return w.agent(key, a.Chain.Extend(link), child)
}

func (w *World) draft(m mandate.Mandate, terms []Term) (*ecdsa.PrivateKey, mandate.Mandate) {
	key := identity.NewKey()
	agent, err := mandate.NewAgent(key.Public())
	w.check(err)
	m.ID, m.Agent, m.Status = rand.Text(), agent, w.Mandates.Add()
	for _, term := range terms {
		term(&m)
	}
	return key, m
}

func (w *World) agent(key *ecdsa.PrivateKey, chain mandate.Chain, last mandate.Mandate) *Agent {
	received, err := last.Check(len(chain.Delegations))
	w.check(err)
	hash, err := chain.Hash()
	w.check(err)
	return &Agent{Key: key, Chain: chain, ChainHash: hash, Mandate: received, world: w}
}

// Header returns the chain as HTTP carries it.
func (a *Agent) Header() string {
	header, err := a.Chain.Header()
	a.world.check(err)
	return header
}

// JSON returns the chain as MCP carries it and as files hold it.
func (a *Agent) JSON() []byte {
	data, err := a.Chain.JSON()
	a.world.check(err)
	return data
}

// Revoke marks a's mandate as revoked in its status list. A verifier that has
// cached the list notices within [StatusLapse].
func (a *Agent) Revoke() {
	a.world.t.Helper()
	a.world.check(a.world.Mandates.Set(a.Mandate.Status, identity.Revoked))
}

// Pay returns a payment of euro cents, with no arguments.
func Pay(payee string, cents int64) mandate.Call {
	return mandate.Call{
		Action:       "payments.transfer",
		Counterparty: mandate.Stated(payee),
		Amount:       mandate.Stated(mandate.Amount{Value: cents, Currency: "EUR"}),
		ArgsHash:     b64.Hash("{}"),
	}
}

// Read returns a call that pays nobody, with no arguments.
func Read() mandate.Call {
	return mandate.Call{
		Action:       "accounts.read",
		Counterparty: mandate.None[string](),
		Amount:       mandate.None[mandate.Amount](),
		ArgsHash:     b64.Hash("{}"),
	}
}

// Idem gives an invocation an idempotency key of 16 or more characters.
func Idem(key string) func(*mandate.Invocation) {
	return func(inv *mandate.Invocation) { inv.Idem = key }
}

// Sign returns a new invocation of call for [Audience], after any edits.
func (a *Agent) Sign(call mandate.Call, edits ...func(*mandate.Invocation)) string {
	inv := mandate.Invocation{
		MandateID: a.Mandate.ID,
		Action:    call.Action,
		Audience:  Audience,
		Nonce:     rand.Text(),
		IssuedAt:  a.world.Now().Unix(),
		ChainHash: a.ChainHash,
		ArgsHash:  call.ArgsHash,
	}
	inv.Counterparty, _ = call.Counterparty.Value()
	if amount, ok := call.Amount.Value(); ok {
		inv.Amount = &amount
	}
	for _, edit := range edits {
		edit(&inv)
	}
	signed, err := inv.Sign(a.Key)
	a.world.check(err)
	return signed
}
