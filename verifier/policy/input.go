// Package policy lets an operator add rules of their own to what mandates allow,
// in Cedar ([ParseCedar]) or in Rego ([NewOPA]). Either is a [verifier.Policy].
//
// [NewInput] and [NewCedarRequest] return what the profile shows to each engine,
// for services that ask one themselves. Both hold the person's disclosed claims.
package policy

import (
	"encoding/json/jsontext"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

// An Input is a call as OPA sees it, under "input".
type Input struct {
	Plenipo      string          `json:"plenipo"`
	Root         Root            `json:"root"`
	Chain        Chain           `json:"chain"`
	Agent        Agent           `json:"agent"`
	Principal    Principal       `json:"principal"`
	Action       string          `json:"action"`
	Counterparty *string         `json:"counterparty"`
	Amount       *mandate.Amount `json:"amount"`
	Request      *Request        `json:"request"`
	Limits       []Limit         `json:"limits"`
	Constraints  []Constraints   `json:"constraints,omitzero"`
	Invocation   Invocation      `json:"invocation"`
	Time         Time            `json:"time"`
}

// A Root is the mandate that the person approved.
type Root struct {
	Type      string    `json:"type"`
	MandateID string    `json:"mandate_id"`
	EMandate  *EMandate `json:"emandate,omitzero"`
}

// A Chain has its mandates' ids, root first, and the earliest of their ends.
type Chain struct {
	Depth      int      `json:"depth"`
	MandateIDs []string `json:"mandate_ids"`
	Expires    int64    `json:"exp"`
}

// An Agent has the key thumbprints of the caller and of the root's agent.
type Agent struct {
	Thumbprint     string `json:"jkt"`
	RootThumbprint string `json:"root_jkt"`
}

// A Principal is who granted the root, as in [verifier.Principal].
type Principal struct {
	Type       string         `json:"type"`
	ID         string         `json:"id"`
	Basis      string         `json:"id_basis"`
	Issuer     string         `json:"issuer"`
	TrustedVia string         `json:"trusted_via"`
	Claims     jsontext.Value `json:"claims,omitzero"`
	*LegalPerson
}

// A Request is an HTTP call's method and path. A gateway spells the path as its
// route does, whatever the caller sent.
type Request struct {
	Method string `json:"method"`
	Path   string `json:"path"`
}

// A Limit is one mandate's caps, in minor units. Spent and Residual count this
// call, and are there only if it drew on the total.
type Limit struct {
	Depth        int    `json:"depth"`
	MandateID    string `json:"mandate_id"`
	Currency     string `json:"currency"`
	PerOperation *int64 `json:"per_operation,omitzero"`
	Total        *int64 `json:"total,omitzero"`
	Spent        *int64 `json:"spent,omitzero"`
	Residual     *int64 `json:"residual,omitzero"`
}

// An Invocation is what the agent signed beside the call itself.
type Invocation struct {
	Audience string  `json:"aud"`
	IssuedAt int64   `json:"iat"`
	Nonce    string  `json:"nonce"`
	ArgsHash *string `json:"args_hash"`
}

// A Time is when the call was judged. Weekday runs from Monday, 1, to Sunday, 7.
type Time struct {
	Epoch     int64  `json:"epoch"`
	ISO       string `json:"iso"`
	TimeZone  string `json:"time_zone"`
	LocalHour int    `json:"local_hour"`
	Weekday   int    `json:"weekday"`
}

// NewInput describes a call.
func NewInput(call *verifier.Verified) *Input {
	grant, signed := call.Grant(), call.Invocation()
	root, leaf := grant.Root(), grant.Leaf()
	in := &Input{
		Plenipo:      "1",
		Root:         Root{Type: "eudi_pid", MandateID: root.ID, EMandate: newEMandate(grant.RootBinding())},
		Chain:        Chain{Depth: leaf.Depth, Expires: root.Expires},
		Agent:        Agent{Thumbprint: leaf.AgentThumbprint, RootThumbprint: root.AgentThumbprint},
		Principal:    newPrincipal(grant.Principal()),
		Action:       signed.Action,
		Counterparty: orNull(signed.Counterparty),
		Amount:       signed.Amount,
		Invocation:   Invocation{signed.Audience, signed.IssuedAt, signed.Nonce, orNull(signed.ArgsHash)},
		Time:         newTime(call.Time().UTC()),
	}
	if method, path := call.HTTP(); method != "" {
		in.Request = &Request{method, path}
	}
	balances := call.Balances()
	for _, m := range grant.Mandates() {
		in.Chain.MandateIDs = append(in.Chain.MandateIDs, m.ID)
		in.Chain.Expires = min(in.Chain.Expires, m.Expires)
		if m.Limits != nil {
			in.Limits = append(in.Limits, newLimit(m, balances))
		}
		if m.Constraints != nil {
			in.Constraints = append(in.Constraints, Constraints{m.Depth, m.ID, *m.Constraints})
		}
	}
	return in
}

func newPrincipal(p *verifier.Principal) Principal {
	if p.LegalPerson != nil {
		return newLegalPrincipal(p)
	}
	return Principal{Type: "natural_person", ID: p.ID, Basis: p.Basis, Issuer: p.Issuer, TrustedVia: p.TrustedVia, Claims: p.Claims}
}

func newLimit(m *mandate.Received, balances []ledger.Balance) Limit {
	limit := Limit{Depth: m.Depth, MandateID: m.ID, Currency: m.Limits.Currency, PerOperation: m.Limits.PerOperation, Total: m.Limits.Total}
	for _, b := range balances {
		if b.Depth == m.Depth && b.Cap == "total" {
			limit.Spent, limit.Residual = &b.Spent, &b.Left
		}
	}
	return limit
}

func newTime(t time.Time) Time {
	return Time{
		Epoch: t.Unix(), ISO: t.Truncate(time.Second).Format("2006-01-02T15:04:05.000Z07:00"), TimeZone: t.Location().String(),
		LocalHour: t.Hour(), Weekday: (int(t.Weekday())+6)%7 + 1,
	}
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
