package testworld

import (
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/trust"
)

// Company is the legal person of which [World.Attest] makes a person a director.
const Company = "ITRI.12345678901"

// Attest adds to w.Wallet an SCA attestation and a role at [Company] with the
// given powers. The PID provider issues both, and can revoke them.
func (w *World) Attest(powers mandate.Powers) {
	w.t.Helper()
	w.check(w.Provider.IssueSCA(w.Wallet))
	w.check(w.Provider.IssueRole(w.Wallet, mandate.Representation{
		EUID: Company, LegalName: "Rossi Srl", Role: mandate.Role{Code: "director", Basis: mandate.LegalRepresentation}, Powers: powers,
	}))
}

// Extended is an edit for [World.Verifier] that turns on every extension.
func (w *World) Extended(c *verifier.Config) {
	trusted := func(vct string) *trust.Issuers {
		source := trust.Source{Issuer: w.Provider.Issuer(), Key: w.Provider.PublicKey(), VCT: []string{vct}}
		issuers, err := trust.NewIssuers([]trust.Source{source}, trust.Options{Client: w.Server.Client(), Now: w.Now})
		w.check(err)
		return issuers
	}
	c.Extensions = verifier.Extensions{
		EMandate:      &verifier.EMandates{SCA: trusted(identity.SCAType)},
		LegalPerson:   &verifier.LegalPersons{Registers: trusted(mandate.RepresentationType)},
		DelegateSDJWT: true, Constraints: true,
	}
	w.t.Cleanup(c.Extensions.Close)
}

// ForCompany makes a root one on behalf of [Company].
func ForCompany(m *mandate.Mandate) {
	m.Principal = &mandate.Principal{Type: mandate.LegalPerson, EUID: Company}
}

// Constrained sets a mandate's constraints.
func Constrained(c mandate.Constraints) Term { return func(m *mandate.Mandate) { m.Constraints = &c } }

// ApproveEMandate is [World.Approve] for an e-mandate that credential signs.
func (w *World) ApproveEMandate(credential string, terms ...Term) *Agent {
	w.t.Helper()
	return w.approve(func(m mandate.Mandate) (mandate.Root, error) {
		return w.Wallet.ApproveEMandate(m, mandate.EMandate{Credential: credential})
	}, terms)
}

// DelegateSDJWT is [Agent.Delegate] with a link in that format.
func (a *Agent) DelegateSDJWT(terms ...Term) *Agent {
	a.world.t.Helper()
	return a.delegate(a.Mandate.DelegateSDJWT, terms)
}
