package main

import (
	"cmp"
	"fmt"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
)

// approveWithAttestations lets the test provider stand in for the person's bank
// and for the company register too.
func approveWithAttestations(provider *identity.Provider, wallet *identity.Wallet, m mandate.Mandate, eMandate string) (mandate.Root, error) {
	if p := m.Principal; p != nil {
		if err := provider.IssueRole(wallet, mandate.Representation{
			EUID: p.EUID, LegalName: "Test Company", Powers: mandate.Powers{Actions: []string{"*"}},
			Role: mandate.Role{Code: cmp.Or(p.Role, "director"), Basis: mandate.LegalRepresentation},
		}); err != nil {
			return mandate.Root{}, err
		}
	}
	if eMandate == "" {
		return wallet.Approve(m)
	}
	if err := provider.IssueSCA(wallet); err != nil {
		return mandate.Root{}, err
	}
	return wallet.ApproveEMandate(m, mandate.EMandate{Credential: eMandate})
}

// trialExtensions returns the settings that a gateway needs for r's mandate.
func trialExtensions(r agent.Request, keyPath string) (yaml string) {
	entry := fmt.Sprintf("issuer: %s, key: %q, without_status: true", config.TestIssuer, keyPath)
	switch r.EMandate {
	case mandate.PIDCredential:
		yaml += "  emandate: {}\n"
	case mandate.SCACredential:
		yaml += fmt.Sprintf("  emandate:\n    sca:\n      - {%s, vct: [%q]}\n", entry, identity.SCAType)
	}
	if r.Principal != nil {
		yaml += fmt.Sprintf("  legal_person:\n    trust:\n      - {%s}\n", entry)
	}
	if r.Constraints != nil {
		yaml += "  constraints: {}\n"
	}
	if yaml == "" {
		return ""
	}
	return "extensions:\n" + yaml
}
