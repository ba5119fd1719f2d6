package platform

import (
	"errors"
	"net/http"

	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/statuslist"
)

// problem is the one mapping from errors to answers. An error that is not the
// caller's goes to the log, and reveals nothing.
func (p *Platform) problem(r *http.Request, err error) *httpapi.Problem {
	if problem, ok := errors.AsType[*httpapi.Problem](err); ok {
		return problem
	}
	refusal, refused := errors.AsType[*mandate.Refusal](err)
	switch {
	case errors.Is(err, ErrUnknown):
		return httpapi.Problemf(http.StatusNotFound, "not_found", "%s", ErrUnknown)
	case errors.Is(err, statuslist.ErrFinal):
		return httpapi.Problemf(http.StatusConflict, mandate.Revoked.Lower(), "the mandate is revoked, which is final")
	case errors.Is(err, mandate.Replay):
		return httpapi.Problemf(http.StatusConflict, refusal.Code.Lower(), "%s", refusal.Detail)
	case refused && refusal.Code.HTTPStatus() < 500:
		return httpapi.Problemf(http.StatusBadRequest, refusal.Code.Lower(), "%s", refusal.Detail)
	}
	problem := httpapi.Problemf(http.StatusServiceUnavailable, mandate.Internal.Lower(), "the platform cannot do this now; try again")
	switch {
	case errors.Is(err, statuslist.ErrNotAudited):
		problem.Code = mandate.AuditUnavailable.Lower()
		problem.Detail = "the audit log cannot be written: a revocation or suspension is in force all the same, a reinstatement is not; repeat the call"
	case errors.Is(err, mandate.StatusUnavailable):
		problem.Code, problem.Detail = refusal.Code.Lower(), "the PID's revocation cannot be checked now; answer again later"
		err = errors.Join(err, refusal.Cause)
	}
	if r.Context().Err() == nil && p.complaints.Allow() {
		// The pattern, since the path can hold a secret.
		p.config.Logger.Error("a call failed", "route", r.Pattern, "error", err)
	}
	return problem
}

func (p *Platform) reply(w http.ResponseWriter, r *http.Request, value any, err error) {
	if err != nil {
		httpapi.WriteProblem(w, p.problem(r, err))
		return
	}
	httpapi.Write(w, http.StatusOK, value)
}

// writeOAuthError speaks as wallets expect (RFC 6749 section 5.2).
func writeOAuthError(w http.ResponseWriter, problem *httpapi.Problem) {
	kind := "invalid_request"
	if problem.Status == http.StatusServiceUnavailable {
		kind = "temporarily_unavailable"
	}
	httpapi.Write(w, problem.Status, map[string]string{"error": kind, "error_description": problem.Detail, "code": problem.Code})
}
