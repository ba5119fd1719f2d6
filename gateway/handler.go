package gateway

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"net/http"
	"strconv"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/receipt"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

// A Handler is the guard on HTTP. The proxy and the middleware differ only in
// how they run a call.
type Handler struct {
	guard  *Guard
	routes router
	run    func(*answer, *http.Request, *request)
	// shadows is set if any route is in shadow mode.
	shadows bool
}

func (g *Guard) newHandler(routes []Route, upstreamOf func(Route) (*Link, error), run func(*answer, *http.Request, *request)) (*Handler, error) {
	h := &Handler{guard: g, run: run}
	for i, r := range routes {
		upstream, err := upstreamOf(r)
		if err != nil {
			return nil, within("/routes", i, err)
		}
		compiled, err := g.compileRoute(r, upstream)
		if err == nil {
			err = h.routes.add(compiled)
		}
		if err != nil {
			return nil, within("/routes", i, err)
		}
		h.shadows = h.shadows || r.Shadow
	}
	return h, nil
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if route := h.shadowRoute(r); route != nil {
		h.serveShadow(w, r, route)
		return
	}
	var q request
	if err := q.read(r, &h.routes); err != nil {
		var name string
		if q.route != nil {
			name = q.route.name
		}
		refuse(w, h.guard.Refused(name, err))
		return
	}
	ctx := Traced(r)
	var call *verifier.Verified
	if operation := q.route.operation; operation != nil {
		var refusal *mandate.Refusal
		if call, refusal = operation.Decide(ctx, q.attempt, q.reading); refusal != nil {
			refuse(w, refusal)
			return
		}
	}
	a := &answer{client: w, ctx: ctx, operation: q.route.operation, call: call}
	defer a.abandon()
	h.run(a, r, &q)
	a.finish()
}

// refuse answers with an RFC 9457 problem, or with the response to the same
// call if it has already run.
func refuse(w http.ResponseWriter, refusal *mandate.Refusal) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	if refusal.Decision != "" {
		header.Set(binding.HeaderDecision, refusal.Decision)
	}
	if refusal.Receipt != "" {
		header.Set(receipt.Header, refusal.Receipt)
	}
	if stored, ok := errors.AsType[*ledger.Response](refusal); ok {
		header.Set(binding.HeaderReplay, "true")
		write(w, stored.Status, stored.ContentType, stored.Body)
		return
	}
	status := refusal.Code.HTTPStatus()
	switch {
	case status == http.StatusUnauthorized:
		header.Set("WWW-Authenticate", `Plenipo error="`+refusal.Code.Lower()+`"`)
	case status == http.StatusServiceUnavailable, refusal.Code == mandate.IdempotencyInProgress:
		header.Set("Retry-After", "5")
	case status == http.StatusTooManyRequests:
		header.Set("Retry-After", "1")
	}
	body, _ := json.Marshal(binding.NewProblem(refusal), jsontext.AllowInvalidUTF8(true))
	write(w, status, binding.ProblemMediaType, append(body, '\n'))
}

func write(w http.ResponseWriter, status int, contentType string, body []byte) {
	// Present but empty keeps net/http from guessing a type.
	w.Header()["Content-Type"] = nil
	if contentType != "" {
		w.Header().Set("Content-Type", contentType)
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
