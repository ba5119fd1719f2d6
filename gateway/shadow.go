package gateway

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier"
)

// A Shadow is where a guard keeps its would-be decisions on the routes that are
// in shadow mode, apart from the real ones.
type Shadow struct {
	// Verifier comes from [verifier.Verifier.Shadow].
	Verifier *verifier.Verifier
	// Observer may be nil.
	Observer ShadowObserver
}

// A ShadowObserver also counts the requests, signed or not, that no mandate
// could allow as the route is configured.
type ShadowObserver interface {
	Observer
	Found(route string, finding Finding)
}

// A Finding is a gap between a route's settings and its real traffic.
type Finding string

// The findings.
const (
	// Unreadable is a request in which the amount, the payee or the account
	// cannot be found, or whose target or body the guard does not take.
	Unreadable Finding = "unreadable"
	// UnknownPayee is a payment to an account that is not in the directory.
	UnknownPayee Finding = "unknown_payee"
)

// shadowRoute returns the route in shadow mode that r is for, or nil. A path that
// the upstream might resolve to another route's is on none.
func (h *Handler) shadowRoute(r *http.Request) *route {
	if !h.shadows {
		return nil
	}
	path, _, _ := strings.Cut(targetOf(r), "?")
	if binding.CheckTarget(path) != nil {
		return nil
	}
	route, _ := h.routes.match(r.Method, path)
	if route == nil || route.operation == nil || !route.operation.shadow {
		return nil
	}
	return route
}

// serveShadow judges a request, and forwards it whatever the verdict.
func (h *Handler) serveShadow(w http.ResponseWriter, r *http.Request, route *route) {
	ctx, operation := Traced(r), route.operation
	start, err := io.ReadAll(io.LimitReader(r.Body, binding.MaxBodyBytes+1))
	if err != nil {
		// Half a request cannot be passed on.
		refusal := mandate.MalformedBody.Refuse("the body did not arrive whole")
		operation.refusedEarly(ctx, refusal)
		refuse(w, refusal)
		return
	}
	a := &answer{client: w, ctx: ctx, operation: operation, call: h.rehearse(ctx, r, start, operation)}
	defer a.abandon()

	// Without a Call, the link adds neither credentials nor an assertion.
	out := Outgoing{Method: r.Method, Target: targetOf(r), Header: shadowHeader(r.Header), Body: start}
	if len(start) > binding.MaxBodyBytes {
		out.rest, out.length = r.Body, r.ContentLength
	}
	if err := deliver(a, route.upstream, out); err != nil {
		operation.complain(operation.message("the upstream gave no answer"), err)
	}
	a.finish()
}

// rehearse makes the decision that the guard would, and returns the call if it
// would be allowed.
func (h *Handler) rehearse(ctx context.Context, r *http.Request, body []byte, operation *Operation) *verifier.Verified {
	copied := *r
	copied.Body = io.NopCloser(bytes.NewReader(body))
	var q request
	// Most traffic in shadow mode is unsigned, so the call is read regardless.
	early := q.readRoute(&copied, &h.routes)
	unreadable := early
	if early == nil {
		early = q.readAuthorization(r.Header)
		unreadable = q.readCall(&copied)
	}
	if unreadable != nil {
		operation.found(ctx, Unreadable, mandate.AsRefusal(unreadable).Code)
	} else if len(q.reading.PayeeAccounts) > 0 {
		if _, err := operation.guard.payee(ctx, q.reading.PayeeAccounts); err != nil {
			switch code := mandate.AsRefusal(err).Code; code {
			case mandate.CounterpartyNotPermitted:
				operation.found(ctx, UnknownPayee, code)
			case mandate.RequestUnmapped:
				operation.found(ctx, Unreadable, code)
			}
		}
	}

	if early == nil && unreadable != nil {
		early = q.chainFirst(unreadable)
	}
	if early != nil {
		operation.refusedEarly(ctx, mandate.AsRefusal(early))
		return nil
	}
	call, _ := operation.Decide(ctx, q.attempt, q.reading)
	return call
}

// refusedEarly is [Guard.Refused] in shadow mode.
func (o *Operation) refusedEarly(ctx context.Context, refusal *mandate.Refusal) {
	o.verifier().CountRefusal(o.target.Name, refusal.Code)
	if observer := o.observer(); observer != nil {
		observer.Decided(o.target.Name, refusal.Code, 0)
	}
	o.logRefused(ctx, refusal)
}

func (o *Operation) found(ctx context.Context, finding Finding, code mandate.Code) {
	if observer := o.guard.Shadow.Observer; observer != nil {
		observer.Found(o.target.Name, finding)
	}
	if strangerLines.Allow() {
		o.guard.log(ctx, slog.LevelInfo, o.message("no mandate could allow this request"),
			slog.String("route", o.target.Name), slog.String("finding", string(finding)), slog.String("code", code.Lower()))
	}
}

// shadowHeader returns all of the caller's headers but the chain and the
// invocation, those that speak for the guard or for one connection, and those
// that could turn the request into one for a guarded route.
func shadowHeader(from http.Header) http.Header {
	header := make(http.Header, len(from))
	copyHeader(header, from.Clone())
	for name := range header {
		// Some servers read an underscore as a hyphen.
		spelled := http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
		if isReserved(spelled) && name != "Content-Encoding" && name != "Accept-Encoding" {
			delete(header, name)
		}
	}
	return header
}
