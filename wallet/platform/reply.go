package platform

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/wallet/api"
)

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if err != nil {
		return nil, mandate.Malformed.Refuse("the body must arrive whole, and be at most %d KiB", limit>>10)
	}
	return bytes.TrimPrefix(body, []byte("\ufeff")), nil
}

// problem is the one mapping from errors to answers. An error that is not the
// caller's goes to the log, and reveals nothing.
func (p *Platform) problem(r *http.Request, err error) *api.Problem {
	refusal, refused := errors.AsType[*mandate.Refusal](err)
	switch {
	case errors.Is(err, ErrUnknown):
		return &api.Problem{Status: http.StatusNotFound, Code: "not_found", Detail: ErrUnknown.Error()}
	case errors.Is(err, statuslist.ErrFinal):
		return &api.Problem{Status: http.StatusConflict, Code: mandate.Revoked.Lower(), Detail: "the mandate is revoked, which is final"}
	case errors.Is(err, mandate.Replay):
		return &api.Problem{Status: http.StatusConflict, Code: refusal.Code.Lower(), Detail: refusal.Detail}
	case refused && refusal.Code.HTTPStatus() < 500:
		return &api.Problem{Status: http.StatusBadRequest, Code: refusal.Code.Lower(), Detail: refusal.Detail}
	}
	problem := &api.Problem{Status: http.StatusServiceUnavailable, Code: mandate.Internal.Lower(), Detail: "the platform cannot do this now; try again"}
	switch {
	case errors.Is(err, statuslist.ErrNotAudited):
		problem.Code = mandate.AuditUnavailable.Lower()
		problem.Detail = "the audit log cannot be written: a revocation or suspension is in force all the same, a reinstatement is not; repeat the call"
	case errors.Is(err, mandate.StatusUnavailable):
		problem.Code, problem.Detail = refusal.Code.Lower(), "the PID's revocation cannot be checked now; answer again later"
		err = errors.Join(err, refusal.Cause)
	}
	if r.Context().Err() == nil {
		// The pattern, since the path can hold a secret.
		p.config.Logger.Error("a call failed", "route", r.Pattern, "error", err)
	}
	return problem
}

func writeProblem(w http.ResponseWriter, problem *api.Problem) {
	problem.Title = http.StatusText(problem.Status)
	write(w, problem.Status, "application/problem+json", problem)
}

// writeOAuthError speaks as wallets expect (RFC 6749 section 5.2).
func writeOAuthError(w http.ResponseWriter, problem *api.Problem) {
	kind := "invalid_request"
	if problem.Status == http.StatusServiceUnavailable {
		kind = "temporarily_unavailable"
	}
	writeJSON(w, problem.Status, map[string]string{"error": kind, "error_description": problem.Detail, "code": problem.Code})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	write(w, status, "application/json", body)
}

func write[T any](w http.ResponseWriter, status int, mediaType string, body T) {
	w.Header().Set("Content-Type", mediaType)
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}
