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

	operation *Operation
	attempt   Attempt
	reading   binding.Reading
}

// Explain reads a request as ServeHTTP would, but needs no signature, and
// neither admits nor forwards it. The error is the refusal that it would get.
func (h *Handler) Explain(r *http.Request) (*Explanation, error) {
	e, q := new(Explanation), new(request)
	if err := q.readRoute(r, &h.routes); err != nil {
		return nil, err
	}
	e.Route, e.Public, q.contentType = q.route.name, q.route.operation == nil, r.Header.Get("Content-Type")
	if q.route.upstream != nil {
		e.Upstream = q.route.upstream.url.String()
	}
	if !e.Public {
		if err := q.readCall(r); err != nil {
			return nil, err
		}
		if err := e.ReadCall(r.Context(), q.route.operation, q.attempt, q.reading); err != nil {
			return nil, err
		}
	}
	passed := q.route.pass(r.Header, q.contentType, nil)
	if e.Shadow {
		passed = shadowHeader(r.Header)
	}
	e.SortHeaders(r.Header, passed)
	return e, nil
}

// SortHeaders notes which of the headers that were sent are passed on.
func (e *Explanation) SortHeaders(sent, passed http.Header) {
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		if passed[name] != nil {
			e.Passed = append(e.Passed, name)
		} else {
			e.Dropped = append(e.Dropped, name)
		}
	}
}

// ReadCall notes what [Operation.Read] found in an attempt, and looks up its payee.
func (e *Explanation) ReadCall(ctx context.Context, operation *Operation, attempt Attempt, reading binding.Reading) (err error) {
	e.operation, e.attempt, e.reading, e.Shadow = operation, attempt, reading, operation.shadow
	call := reading.Call
	e.Audience, e.Owner, e.Action, e.ArgsHash = operation.terms.Audience, operation.terms.Owner, call.Action, call.ArgsHash
	e.PayeeAccounts, e.OwnerAccounts = reading.PayeeAccounts, reading.OwnerAccounts
	if amount, ok := call.Amount.Value(); ok {
		e.Amount = &amount
	}
	if e.Counterparty, _ = call.Counterparty.Value(); len(e.PayeeAccounts) > 0 {
		e.Counterparty, err = operation.guard.payee(ctx, e.PayeeAccounts)
	}
	return err
}

// Decide puts a guarded request or tool call to the guard's verifier, which
// admits it for real: give the guard a scratch ledger. Nothing is forwarded.
func (e *Explanation) Decide(ctx context.Context, chainHeader, invocation string) (*verifier.Verified, *mandate.Refusal) {
	attempt := e.attempt
	attempt.ChainHeader, attempt.Invocation = chainHeader, invocation
	return e.operation.Decide(ctx, attempt, e.reading)
}
