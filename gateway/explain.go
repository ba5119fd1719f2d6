package gateway

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier"
)

// An Explanation is how the guard reads a request, and so what its invocation
// must say.
type Explanation struct {
	Route    string `json:"route"`
	Upstream string `json:"upstream,omitempty"`
	Public   bool   `json:"public,omitzero"`
	Shadow   bool   `json:"shadow,omitzero"`

	Audience      string          `json:"audience,omitempty"`
	Action        string          `json:"action,omitempty"`
	Counterparty  string          `json:"counterparty,omitempty"`
	PayeeAccounts []string        `json:"payee_accounts,omitempty"`
	Amount        *mandate.Amount `json:"amount,omitzero"`
	Owner         binding.Owner   `json:"owner,omitzero"`
	OwnerAccounts []string        `json:"owner_accounts,omitempty"`
	ArgsHash      string          `json:"args_hash,omitempty"`

	// Passed and Dropped name the request's headers.
	Passed  []string `json:"headers_passed"`
	Dropped []string `json:"headers_dropped"`

	request request
}

// Explain reads a request as ServeHTTP would, but needs no signature, and
// neither admits nor forwards it. The error is the refusal that it would get.
func (h *Handler) Explain(r *http.Request) (*Explanation, error) {
	e := new(Explanation)
	q := &e.request
	if err := q.readRoute(r, &h.routes); err != nil {
		return nil, err
	}
	e.Route, e.Public, q.contentType = q.route.name, q.route.operation == nil, r.Header.Get("Content-Type")
	if q.route.upstream != nil {
		e.Upstream = q.route.upstream.url.String()
	}
	if !e.Public {
		e.Shadow = q.route.operation.shadow
		if err := e.readCall(r); err != nil {
			return nil, err
		}
	}
	passed := q.route.pass(r.Header, q.contentType, nil)
	if e.Shadow {
		passed = shadowHeader(r.Header)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if passed[name] != nil {
			e.Passed = append(e.Passed, name)
		} else {
			e.Dropped = append(e.Dropped, name)
		}
	}
	return e, nil
}

func (e *Explanation) readCall(r *http.Request) (err error) {
	q := &e.request
	if err := q.readCall(r); err != nil {
		return err
	}
	operation, call := q.route.operation, q.reading.Call
	e.Audience, e.Owner, e.Action, e.ArgsHash = operation.terms.Audience, operation.terms.Owner, call.Action, call.ArgsHash
	e.PayeeAccounts, e.OwnerAccounts = q.reading.PayeeAccounts, q.reading.OwnerAccounts
	if amount, ok := call.Amount.Value(); ok {
		e.Amount = &amount
	}
	if e.Counterparty, _ = call.Counterparty.Value(); len(e.PayeeAccounts) > 0 {
		e.Counterparty, err = operation.guard.payee(r.Context(), e.PayeeAccounts)
	}
	return err
}

// Decide puts the request of a guarded route to the guard's verifier, which
// admits it for real: give the guard a scratch ledger. Nothing is forwarded.
func (e *Explanation) Decide(ctx context.Context, chainHeader, invocation string) (*verifier.Verified, *mandate.Refusal) {
	attempt := e.request.attempt
	attempt.ChainHeader, attempt.Invocation = chainHeader, invocation
	return e.request.route.operation.Decide(ctx, attempt, e.request.reading)
}
