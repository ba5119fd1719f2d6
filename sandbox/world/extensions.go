package world

import (
	"errors"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/trust"
)

// Company is the EUID of the firm whose treasurer the person is.
const Company = "ITRI.12345678901"

const (
	scaHost      = "sca.bank.example"
	registerHost = "register.example"
)

// startExtensions turns them all on, with the bank as the issuer of SCA
// attestations and a company register.
func (w *World) startExtensions(options trust.Options) (verifier.Extensions, error) {
	start := func(host, vct string) (*identity.Provider, *trust.Issuers, error) {
		provider, err := identity.NewProvider(identity.ProviderConfig{Issuer: "https://" + host, Now: w.Now})
		if err != nil {
			return nil, nil, err
		}
		w.network[host] = provider
		issuers, err := trust.NewIssuers([]trust.Source{{Issuer: provider.Issuer(), Key: provider.PublicKey(), VCT: []string{vct}}}, options)
		return provider, issuers, err
	}
	x := verifier.Extensions{EMandate: new(verifier.EMandates), LegalPerson: new(verifier.LegalPersons), DelegateSDJWT: true, Constraints: true}
	var errs [2]error
	w.scaIssuer, x.EMandate.SCA, errs[0] = start(scaHost, identity.SCAType)
	w.register, x.LegalPerson.Registers, errs[1] = start(registerHost, mandate.RepresentationType)
	w.onStop(x.Close)
	return x, errors.Join(errs[:]...)
}

// attest puts in the wallet the attestations that a request needs and it lacks.
func (v *Visit) attest(request agent.Request) error {
	if request.EMandate == mandate.SCACredential && v.wallet.SCA.JWT == "" {
		if err := v.world.scaIssuer.IssueSCA(v.wallet); err != nil {
			return err
		}
	}
	if request.Principal == nil || v.wallet.Role.JWT != "" {
		return nil
	}
	v.Say("The company register attests that %s is the treasurer of Rossi Srl, and may grant up to %s.", Person, Euros(500_00))
	return v.world.register.IssueRole(v.wallet, mandate.Representation{
		EUID: Company, LegalName: "Rossi Srl", Role: mandate.Role{Code: "treasurer", Basis: mandate.PowerOfAttorney},
		Powers: mandate.Powers{Actions: []string{Pay, Read}, Limits: Limits(500_00, 500_00)},
	})
}

// RevokeRole has the register revoke the person's role at [Company].
func (v *Visit) RevokeRole() error {
	if err := v.world.register.Revoke(v.wallet.Role); err != nil {
		return err
	}
	v.Say("%s leaves the firm, and the register revokes her role.", Person)
	return nil
}
