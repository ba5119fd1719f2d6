package gateway

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

// Protect returns next behind the guard. next sees only what an upstream of the
// proxy would see, and [Call] tells it who is behind a request.
//
// The call is settled by the status that next writes, by the route's outcome
// rules, or by a Plenipo-Outcome response header. A panic leaves it unknown. The
// request's context ends after 30 seconds, and not when the client hangs up.
func (g *Guard) Protect(routes []Route, next http.Handler) (*Handler, error) {
	noUpstream := func(r Route) (*Link, error) {
		if r.Upstream != "" {
			return nil, setting("/upstream", "middleware has no upstream: remove it")
		}
		return nil, nil
	}
	return g.newHandler(routes, noUpstream, func(a *answer, r *http.Request, q *request) {
		ctx := r.Context()
		if a.call != nil {
			if a.call.TimeLeft() <= 0 {
				a.fail(ledger.Result{Outcome: ledger.NotExecuted, Reason: "never sent"},
					mandate.ProcessingError.Refuse("the call ran out of time before it could start, and did not run; sign it again"))
				return
			}
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(WithCall(context.WithoutCancel(ctx), a.call), a.call.TimeLeft())
			defer cancel()
			a.draft = a.client.Header().Clone()
		}
		checked := r.WithContext(ctx)
		checked.Header, checked.Trailer = q.route.pass(r.Header, q.contentType, a.call), nil
		checked.Body, checked.ContentLength, checked.TransferEncoding = io.NopCloser(bytes.NewReader(q.body)), int64(len(q.body)), nil
		next.ServeHTTP(a, checked)
	})
}

type callKey struct{}

// Call returns the verified call that a guarded handler is running, or nil on a
// public route. The guard settles it.
func Call(ctx context.Context) *verifier.Verified {
	call, _ := ctx.Value(callKey{}).(*verifier.Verified)
	return call
}

// WithCall returns a context in which [Call] finds call.
func WithCall(ctx context.Context, call *verifier.Verified) context.Context {
	return context.WithValue(ctx, callKey{}, call)
}
