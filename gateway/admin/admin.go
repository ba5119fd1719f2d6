// Package admin is the operator's side of a gateway: the API that lists and
// reconciles reservations, revokes and enrols; the health checks; and the
// Prometheus metrics. Serve it on a listener of its own, never on the agents'.
package admin

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

// A Config is what the admin API works on.
type Config struct {
	// Verifier checks the chains that are enrolled, and has the ledger.
	Verifier *verifier.Verifier
	// Token is the bearer token of everything under /v1.
	Token string
	// Ready returns nil while the gateway can admit calls.
	Ready func() error
	// Metrics, if set, serves /metrics.
	Metrics http.Handler
	Logger  *slog.Logger
}

type api struct {
	Config
	ledger *ledger.Ledger
}

// Handler returns the admin API.
func Handler(config Config) http.Handler {
	a := &api{Config: config, ledger: config.Verifier.Ledger()}
	v1 := http.NewServeMux()
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		"GET /v1/reservations":                 a.list,
		"GET /v1/reservations/{id}":            a.show,
		"POST /v1/reservations/{id}/reconcile": a.reconcile,
		"GET /v1/mandates/{hash}":              a.balances,
		"POST /v1/revocations":                 a.revoke,
		"POST /v1/enrolments":                  a.enrol,
		"DELETE /v1/enrolments":                a.enrol,
	} {
		v1.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				httpapi.WriteProblem(w, a.problem(err))
			}
		})
	}

	mux := http.NewServeMux()
	mux.Handle("/v1/", httpapi.RequireToken(config.Token, v1))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", a.ready)
	if config.Metrics != nil {
		mux.Handle("GET /metrics", config.Metrics)
	}
	return mux
}

func (a *api) ready(w http.ResponseWriter, _ *http.Request) {
	if err := a.Ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

// problem shows an operator the whole cause, which an agent never sees.
func (a *api) problem(err error) *httpapi.Problem {
	if problem, ok := errors.AsType[*httpapi.Problem](err); ok {
		return problem
	}
	if refusal, ok := errors.AsType[*mandate.Refusal](err); ok && refusal.Code.HTTPStatus() < http.StatusInternalServerError {
		return httpapi.Problemf(http.StatusBadRequest, refusal.Code.Lower(), "the chain is not accepted: %v", refusal)
	}
	switch {
	case errors.Is(err, ledger.ErrInvalid):
		return httpapi.Invalid("%v", err)
	case errors.Is(err, ledger.ErrNotFound):
		return httpapi.Problemf(http.StatusNotFound, "not_found", "%v", err)
	case errors.Is(err, ledger.ErrPending):
		return httpapi.Problemf(http.StatusConflict, "pending", "%v", err)
	case errors.Is(err, ledger.ErrCommitted):
		return httpapi.Problemf(http.StatusConflict, "committed", "%v", err)
	}
	if a.Logger != nil {
		a.Logger.Error("an admin request failed", "error", err)
	}
	return httpapi.Problemf(http.StatusServiceUnavailable, "unavailable", "%v; a change may or may not have been made, so repeat it", err)
}

const maxNoteBytes = 1000

// note adds where a change came from, since the actor is only the sender's word.
func note(r *http.Request, stated ledger.Note) (ledger.Note, error) {
	if len(stated.Actor) > maxNoteBytes || len(stated.Reason) > maxNoteBytes {
		return stated, httpapi.Invalid("actor and reason may each have at most %d bytes", maxNoteBytes)
	}
	if stated.Actor == "" {
		stated.Actor = "admin token"
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	stated.Actor += " at " + host
	return stated, nil
}
