package platform

import (
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/wallet/api"
)

// maxRequestBytes leaves room for a PID in a chain that fits its header.
const maxRequestBytes = 24 << 10

func requireToken(token string) func(http.HandlerFunc) http.HandlerFunc {
	want := b64.Hash(token)
	return func(next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
			if token == "" || !strings.EqualFold(scheme, "Bearer") || !hashesTo(strings.TrimSpace(given), want) {
				w.Header().Set("WWW-Authenticate", "Bearer")
				writeProblem(w, &api.Problem{Status: http.StatusUnauthorized, Code: "unauthorized",
					Detail: "send a bearer token: the agents' for /v1/mandate-requests, the admin token for /v1/mandates"})
				return
			}
			next(w, r)
		}
	}
}

// hashesTo takes the same time whatever the hash, and hides its secret's length.
func hashesTo(secret, hash string) bool {
	return subtle.ConstantTimeCompare([]byte(b64.Hash(secret)), []byte(hash)) == 1
}

func (p *Platform) postRequest(w http.ResponseWriter, r *http.Request) {
	request, err := readRequest(w, r)
	var ticket *api.Ticket
	if err == nil {
		ticket, err = p.Request(r.Context(), request)
	}
	if err != nil {
		writeProblem(w, p.problem(r, err))
		return
	}
	w.Header().Set("Location", p.config.PublicURL+"/v1/mandate-requests/"+ticket.ID)
	writeJSON(w, http.StatusCreated, ticket)
}

func readRequest(w http.ResponseWriter, r *http.Request) (request agent.Request, err error) {
	body, err := readBody(w, r, maxRequestBytes)
	if err != nil {
		return request, err
	}
	// A misspelt member that was ignored would be a limit that is not there.
	err = json.Unmarshal(body, &request, json.RejectUnknownMembers(true))
	fault, semantic := errors.AsType[*json.SemanticError](err)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return request, mandate.Malformed.Refuse("%.80q is not a member of a request: it takes agent_jwk, actions, counterparties, "+
			"limits (currency, per_operation, total), ttl_seconds, max_depth and purpose", fault.JSONPointer)
	case semantic && fault.JSONPointer != "":
		return request, mandate.Malformed.Refuse("%.80q has the wrong type: actions and counterparties are lists of strings, "+
			"and numbers are whole, with amounts in minor units", fault.JSONPointer)
	case err != nil:
		return request, mandate.Malformed.Refuse("the body must be one JSON object with no repeated member")
	case request.TTLSeconds == 0:
		return request, mandate.Malformed.Refuse("ttl_seconds must say how long the mandate lasts")
	}
	return request, nil
}

func (p *Platform) getResult(w http.ResponseWriter, r *http.Request) {
	result, err := p.Result(r.Context(), r.PathValue("id"))
	if err != nil {
		writeProblem(w, p.problem(r, err))
		return
	}
	writeJSON(w, http.StatusOK, result)
}

func (p *Platform) postStatus(status statuslist.Status) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := p.SetStatus(r.Context(), r.PathValue("id"), status); err != nil {
			writeProblem(w, p.problem(r, err))
			return
		}
		writeJSON(w, http.StatusOK, map[string]string{"id": r.PathValue("id"), "status": status.String()})
	}
}

func (p *Platform) getReady(w http.ResponseWriter, r *http.Request) {
	_, err := p.config.Store.Get(r.Context(), 0, "platform/ready")
	if err != nil || p.auditReady() != nil {
		http.Error(w, "the store or the audit log is unavailable", http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok\n"))
}
