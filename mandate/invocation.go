package mandate

import (
	"crypto"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
)

// MaxInvocationBytes bounds a signed invocation.
const MaxInvocationBytes = 8 << 10

// An Invocation is what an agent signs for one call.
type Invocation struct {
	// MandateID is the id of the last mandate in the chain.
	MandateID    string  `json:"mandate"`
	Action       string  `json:"action"`
	Counterparty string  `json:"counterparty,omitempty"`
	Amount       *Amount `json:"amount,omitzero"`
	Audience     string  `json:"aud"`
	Nonce        string  `json:"nonce"`
	IssuedAt     int64   `json:"iat"`
	ChainHash    string  `json:"chain_hash"`
	ArgsHash     string  `json:"args_hash,omitempty"`
	// Idem names the intention. A retry is a new invocation with the same Idem.
	Idem string `json:"idem,omitempty"`
}

// Sign returns the invocation as a compact JWS.
func (inv *Invocation) Sign(key crypto.Signer) (string, error) {
	return sign(invocationToken, key, inv)
}

// OpenInvocation returns a well-formed invocation that m's agent signed.
func (m *Received) OpenInvocation(compact string, now time.Time) (*Invocation, error) {
	if len(compact) > MaxInvocationBytes {
		return nil, Malformed.Refuse("the invocation is longer than %d bytes", MaxInvocationBytes)
	}
	payload, err := invocationToken.open(compact, m, NoDepth, now)
	if err != nil {
		return nil, err
	}
	inv := new(Invocation)
	if err := inv.read(payload); err != nil {
		return nil, Malformed.Refuse("%v", err)
	}
	return inv, nil
}

func (inv *Invocation) read(node *jsontree.Node) error {
	f := faults{borrows: true}
	f.closed(node, "the invocation", "mandate", "action", "counterparty", "amount", "aud", "nonce", "iat", "chain_hash", "args_hash", "idem")
	inv.MandateID = f.text(node.Get("mandate"), "mandate", "the id of the last mandate", notEmpty)
	inv.Action = f.text(node.Get("action"), "action", "one lower-case action, without a wildcard", IsAction)
	if n := node.Get("counterparty"); n != nil {
		inv.Counterparty = f.text(n, "counterparty", "a lower-case host name", IsHost)
	}
	if n := node.Get("amount"); n != nil {
		f.closed(n, "amount", "value", "currency")
		inv.Amount = &Amount{
			Value:    f.count(n.Get("value"), "amount.value", MaxAmount),
			Currency: f.text(n.Get("currency"), "amount.currency", "three capitals such as EUR", IsCurrency),
		}
	}
	inv.Audience = f.text(node.Get("aud"), "aud", "one non-empty string", notEmpty)
	inv.Nonce = f.text(node.Get("nonce"), "nonce", "a string of 1 to 256 characters", func(s string) bool { return s != "" && utf16Len(s) <= 256 })
	inv.IssuedAt = f.instant(node.Get("iat"), "iat")
	// Whatever is wrong with chain_hash, CheckBinding reports it.
	inv.ChainHash, _ = node.Get("chain_hash").Str()
	if n := node.Get("args_hash"); n != nil {
		inv.ArgsHash = f.text(n, "args_hash", "a string", func(string) bool { return true })
	}
	if n := node.Get("idem"); n != nil {
		inv.Idem = f.text(n, "idem", "16 to 128 letters, digits, _ or -", IsIdem)
		f.require(inv.ArgsHash != "", "args_hash", "present when idem is")
	}
	return f.first
}

// IsIdem reports whether s can be an invocation's idempotency key.
func IsIdem(s string) bool { return len(s) >= 16 && len(s) <= 128 && b64.InAlphabet(s) }

// CheckBinding refuses an invocation that was signed for another chain, another
// service or another time.
func (inv *Invocation) CheckBinding(leaf *Received, chainHash, audience string, now time.Time) error {
	switch {
	case inv.MandateID != leaf.ID:
		return InvocationMandateMismatch.Refuse("mandate must be the id of the chain's last mandate")
	case inv.ChainHash != chainHash:
		return InvocationMandateMismatch.Refuse("chain_hash must be the hash of the chain that is sent with it")
	case inv.Audience != audience:
		return AudienceMismatch.Refuse("aud must be %q", audience)
	case inv.IssuedAt > now.Add(Skew).Unix(), inv.IssuedAt < now.Add(-MaxInvocationAge).Unix():
		return InvocationStale.Refuse("iat must be within the last %.0f seconds, and it is now %d; check the clock and sign again",
			MaxInvocationAge.Seconds(), now.Unix())
	}
	return nil
}

// Match refuses an invocation that says anything else than the service read.
func (inv *Invocation) Match(call Call) error {
	var amount Amount
	if inv.Amount != nil {
		amount = *inv.Amount
	}
	switch {
	case !call.isComplete():
		return Configuration.Refuse("the service must state the call's action, counterparty, amount and args_hash, if only as none or unchecked")
	case call.Action != Unchecked && call.Action != inv.Action:
		return InvocationMismatch.Refuse("action must be %s for this call", call.Action)
	case !call.Counterparty.agrees(inv.Counterparty, inv.Counterparty != ""):
		return mismatch("counterparty", call.Counterparty)
	case !call.Amount.agrees(amount, inv.Amount != nil):
		return mismatch("amount", call.Amount)
	case call.ArgsHash != Unchecked && call.ArgsHash != inv.ArgsHash:
		return InvocationMismatch.Refuse("args_hash must be the hash of the arguments that are sent, which is %s", call.ArgsHash)
	}
	return nil
}

func mismatch[T comparable](name string, part Part[T]) error {
	if value, ok := part.Value(); ok {
		return InvocationMismatch.Refuse("%s must be %v, as in the call itself", name, value)
	}
	return InvocationMismatch.Refuse("%s must be left out, since this call has none", name)
}
