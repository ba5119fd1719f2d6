package vectors

import (
	"errors"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/trust"
)

// Settings are the extensions that a vector's verifier has, named as in a
// gateway's file. They are Procura's addition to the format.
type Settings struct {
	EMandate      *EMandateSettings    `json:"emandate,omitzero"`
	LegalPerson   *LegalPersonSettings `json:"legal_person,omitzero"`
	DelegateSDJWT *struct{}            `json:"delegate_sd_jwt,omitzero"`
	Constraints   *struct{}            `json:"constraints,omitzero"`
}

// EMandateSettings are as in [verifier.EMandates].
type EMandateSettings struct {
	SCA            []Issuer `json:"sca,omitzero"`
	RequireSCA     bool     `json:"require_sca,omitzero"`
	IdentityClaims []string `json:"identity_claims,omitzero"`
	SameResponse   bool     `json:"same_response,omitzero"`
	Types          []string `json:"types,omitzero"`
	AnyPurpose     bool     `json:"any_purpose,omitzero"`
	Actions        []string `json:"actions,omitzero"`
	MaxDepth       *int     `json:"max_depth,omitzero"`
	PayeeLogos     []string `json:"payee_logos,omitzero"`
}

// LegalPersonSettings are as in [verifier.LegalPersons].
type LegalPersonSettings struct {
	Trust          []Issuer            `json:"trust"`
	EUIDs          map[string][]string `json:"euids,omitzero"`
	Bases          []string            `json:"bases,omitzero"`
	IdentityClaims []string            `json:"identity_claims,omitzero"`
}

// open returns the settings as a verifier takes them. Close them when done.
func (s Settings) open() (x verifier.Extensions, err error) {
	x.DelegateSDJWT, x.Constraints = s.DelegateSDJWT != nil, s.Constraints != nil
	trusted := func(issuers []Issuer, types ...string) *trust.Issuers {
		if issuers == nil {
			return nil
		}
		set, fault := trustOffline(issuers, types...)
		err = errors.Join(err, fault)
		return set
	}
	if e := s.EMandate; e != nil {
		x.EMandate = &verifier.EMandates{SCA: trusted(e.SCA), IdentityClaims: e.IdentityClaims, SameResponse: e.SameResponse,
			Types: e.Types, RequireSCA: e.RequireSCA, AnyPurpose: e.AnyPurpose, Actions: e.Actions, MaxDepth: e.MaxDepth, PayeeLogos: e.PayeeLogos}
	}
	if l := s.LegalPerson; l != nil {
		x.LegalPerson = &verifier.LegalPersons{Registers: trusted(l.Trust, mandate.RepresentationType), EUIDs: l.EUIDs, Bases: l.Bases, IdentityClaims: l.IdentityClaims}
	}
	if err != nil {
		x.Close()
	}
	return x, err
}
