package sandbox

import (
	"errors"
	"net/http"
	"strings"

	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/sandbox/world"
)

func problem(status int, code, title, detail string) *httpapi.Problem {
	return &httpapi.Problem{Title: title, Status: status, Code: code, Detail: detail}
}

const lapses = " A visit ends after an hour without use, after a day, or when the sandbox restarts."

var (
	errNoPage = problem(http.StatusNotFound, "not_found", "There is no such page", "Check the address, or start from the home page.")
	errNoCode = problem(http.StatusNotFound, "unknown_code", "This code is unknown or has expired",
		"A code has six letters and digits, and never I, O, 0 or 1."+lapses)
	errNoLink  = problem(http.StatusNotFound, "unknown_link", "This link is unknown or has expired", "Check that all of it was copied."+lapses)
	errNoChain = problem(http.StatusUnauthorized, "unknown_chain", "This chain belongs to no visit",
		"Approve a mandate in the playground, and call with the agent.pem and chain.json that it offers."+lapses)
	errTooFast    = problem(http.StatusTooManyRequests, "rate_limited", "Too many requests", "Your address is asking too fast. Try again in a moment.")
	errManyStarts = problem(http.StatusTooManyRequests, "rate_limited", "Too many new visits", "Your address has started many visits. Try again in a minute.")
	errGuessing   = problem(http.StatusTooManyRequests, "rate_limited", "Too many wrong codes", "Your address has tried many codes that do not exist. Try again in a minute.")
	errManyPages  = problem(http.StatusTooManyRequests, "rate_limited", "Too many live pages", "Close one, and reload this one.")
	errBusy       = problem(http.StatusServiceUnavailable, "busy", "Many scenarios are running", "Try again in a few seconds.")
	errFull       = problem(http.StatusServiceUnavailable, "full", "The sandbox is full", `Try again later, or run your own with "procura sandbox".`)
	errInternal   = problem(http.StatusInternalServerError, "internal", "Something went wrong", "The fault is the sandbox's, and it has been logged. Start a new visit.")
)

// explain returns what a visitor is told of an error.
func (s *Sandbox) explain(err error) *httpapi.Problem {
	if known, ok := errors.AsType[*httpapi.Problem](err); ok {
		return known
	}
	if refusal, ok := errors.AsType[*mandate.Refusal](err); ok && refusal.Code.HTTPStatus() < http.StatusInternalServerError {
		return httpapi.Invalid("%s", world.Sentence(refusal.Detail))
	}
	if refusal, ok := errors.AsType[*identity.PlatformError](err); ok {
		return httpapi.Problemf(refusal.Status, refusal.Code, "%s", world.Sentence(refusal.Description))
	}
	for _, known := range []error{world.ErrNoMandate, world.ErrNothingHeld, world.ErrTooManyCalls, world.ErrEnded} {
		if errors.Is(err, known) {
			return httpapi.Problemf(http.StatusConflict, "not_now", "%s", world.Sentence(known.Error()))
		}
	}
	s.options.Logger.Error("a request failed", "error", err)
	return errInternal
}

// apologise answers with a page, or a program with a problem document.
func (s *Sandbox) apologise(w http.ResponseWriter, r *http.Request, err error) {
	p := s.explain(err)
	if p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "60")
	}
	if path := r.URL.Path; path == "/mcp" || strings.HasPrefix(path, "/api/") || strings.HasPrefix(path, bank.Accounts) {
		httpapi.WriteProblem(w, p)
		return
	}
	s.render(w, p.Status, "problem.html", p)
}
