package admin

import (
	"encoding/json/jsontext"
	"net/http"

	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier/ledger"
)

// Balances are what is left under a root mandate and its delegations.
type Balances struct {
	Balances []ledger.Balance `json:"balances"`
}

func (a *api) balances(w http.ResponseWriter, r *http.Request) error {
	balances, err := a.ledger.Balances(r.Context(), r.PathValue("hash"))
	if err != nil {
		return err
	}
	if len(balances) == 0 {
		return httpapi.Problemf(http.StatusNotFound, "not_found", "nothing has been spent under a root mandate with this hash")
	}
	httpapi.Write(w, http.StatusOK, Balances{balances})
	return nil
}

// A Revocation asks for one thing to be refused from now on.
type Revocation struct {
	ledger.Revocation
	ledger.Note
}

func (a *api) revoke(w http.ResponseWriter, r *http.Request) error {
	body, err := httpapi.Read[Revocation](r)
	if err != nil {
		return err
	}
	by, err := note(r, body.Note)
	if err != nil {
		return err
	}
	if err := a.ledger.Revoke(r.Context(), body.Revocation, by); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// An Enrolment links the approval in a chain to accounts, in place of any that
// it was linked to before.
type Enrolment struct {
	Chain    jsontext.Value `json:"chain"`
	Accounts []string       `json:"accounts,omitzero"`
	ledger.Note
}

func (a *api) enrol(w http.ResponseWriter, r *http.Request) error {
	body, err := httpapi.Read[Enrolment](r)
	if err != nil {
		return err
	}
	switch removing := r.Method == http.MethodDelete; {
	case body.Chain == nil:
		return httpapi.Invalid("chain must hold the mandate's chain")
	case removing && len(body.Accounts) > 0:
		return httpapi.Invalid("DELETE removes all accounts; to keep some, POST those")
	case !removing && body.Accounts == nil:
		return httpapi.Invalid("accounts must list the person's accounts")
	}
	for i, account := range body.Accounts {
		if body.Accounts[i] = binding.NormalizeAccount(account); body.Accounts[i] == "" {
			return httpapi.Invalid("an account must not be empty")
		}
	}
	by, err := note(r, body.Note)
	if err != nil {
		return err
	}
	chain, err := mandate.ParseChain(body.Chain)
	if err != nil {
		return err
	}
	grant, err := a.Verifier.Inspect(chain)
	if err != nil {
		return err
	}
	if err := a.ledger.Enrol(r.Context(), grant.Ledger(), body.Accounts, by); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
