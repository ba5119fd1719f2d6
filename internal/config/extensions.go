package config

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/trust"
)

// Extensions are each off until named.
type Extensions struct {
	EMandate      named[eMandateSettings]    `json:"emandate"`
	LegalPerson   named[legalPersonSettings] `json:"legal_person"`
	DelegateSDJWT named[struct{}]            `json:"delegate_sd_jwt"`
	Constraints   named[struct{}]            `json:"constraints"`
}

// A named is on as soon as its key is there, even with no value.
type named[T any] struct {
	On       bool
	Settings T
}

func (n *named[T]) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if kind := in.PeekKind(); kind != '{' && kind != 'n' {
		return errors.New("takes its settings, or {} for none; to turn it off, remove it")
	}
	n.On = true
	return json.UnmarshalDecode(in, &n.Settings)
}

// eMandateSettings are as in [verifier.EMandates].
type eMandateSettings struct {
	SCA            []IssuerTrust `json:"sca"`
	RequireSCA     bool          `json:"require_sca"`
	IdentityClaims []string      `json:"identity_claims"`
	SameResponse   bool          `json:"same_response"`
	Types          []string      `json:"types"`
	AnyPurpose     bool          `json:"any_purpose"`
	Actions        []string      `json:"actions"`
	MaxDepth       *int          `json:"max_depth"`
	PayeeLogos     []string      `json:"payee_logos"`
}

// legalPersonSettings are as in [verifier.LegalPersons].
type legalPersonSettings struct {
	Trust          []IssuerTrust       `json:"trust"`
	EUIDs          map[string][]string `json:"euids"`
	Bases          []string            `json:"bases"`
	IdentityClaims []string            `json:"identity_claims"`
}

const (
	eMandateSetting    = "/extensions/emandate"
	legalPersonSetting = "/extensions/legal_person"
)

func (s *Service) openExtensions(options trust.Options) (x verifier.Extensions, err error) {
	x.DelegateSDJWT, x.Constraints = s.Extensions.DelegateSDJWT.On, s.Extensions.Constraints.On
	if s.Extensions.EMandate.On {
		if x.EMandate, err = s.openEMandates(s.Extensions.EMandate.Settings, options); err != nil {
			return x, err
		}
	}
	if s.Extensions.LegalPerson.On {
		if x.LegalPerson, err = s.openLegalPersons(s.Extensions.LegalPerson.Settings, options); err != nil {
			x.Close()
		}
	}
	return x, err
}

func (s *Service) openEMandates(c eMandateSettings, options trust.Options) (e *verifier.EMandates, err error) {
	e = &verifier.EMandates{IdentityClaims: c.IdentityClaims, SameResponse: c.SameResponse,
		Types: c.Types, RequireSCA: c.RequireSCA, AnyPurpose: c.AnyPurpose, Actions: c.Actions, MaxDepth: c.MaxDepth, PayeeLogos: c.PayeeLogos}
	switch err := e.Check(); {
	case err != nil:
		return nil, s.File.Errorf(eMandateSetting, "%w", err)
	case c.SameResponse && len(c.IdentityClaims) > 0:
		return nil, s.File.Errorf(eMandateSetting+"/same_response", "has no effect beside identity_claims; remove one of the two")
	case c.SCA == nil && !c.RequireSCA:
		return e, nil
	}
	for i, entry := range c.SCA {
		if len(entry.VCT) == 0 {
			return nil, s.File.Errorf(fmt.Sprintf("%s/sca/%d/vct", eMandateSetting, i), "is needed: list the types of this issuer's SCA attestations")
		}
	}
	options.DefaultVCT = nil
	e.SCA, err = s.openIssuers(eMandateSetting+"/sca", c.SCA, options)
	return e, err
}

func (s *Service) openLegalPersons(c legalPersonSettings, options trust.Options) (l *verifier.LegalPersons, err error) {
	if isEmptyList(c.Bases) {
		return nil, s.File.Errorf(legalPersonSetting+"/bases", listOrLeaveOut)
	}
	for _, basis := range c.Bases {
		if basis != mandate.LegalRepresentation && basis != mandate.PowerOfAttorney {
			return nil, s.File.Errorf(legalPersonSetting+"/bases", "takes %s and %s, not %q", mandate.LegalRepresentation, mandate.PowerOfAttorney, basis)
		}
	}
	for _, entries := range c.EUIDs {
		for _, entry := range entries {
			if prefix, isPrefix := strings.CutSuffix(entry, "*"); !mandate.IsEUID(entry) && (!isPrefix || strings.Contains(prefix, "*")) {
				return nil, s.File.Errorf(legalPersonSetting+"/euids", `%q is neither an EUID nor a prefix such as "ITRI.*"`, entry)
			}
		}
	}
	l = &verifier.LegalPersons{EUIDs: c.EUIDs, Bases: c.Bases, IdentityClaims: c.IdentityClaims}
	options.DefaultVCT = []string{mandate.RepresentationType}
	l.Registers, err = s.openIssuers(legalPersonSetting+"/trust", c.Trust, options)
	return l, err
}

func (x *Extensions) warn(warn func(pointer, text string)) {
	warnOfIssuers(eMandateSetting+"/sca", x.EMandate.Settings.SCA, "an attestation", warn)
	warnOfIssuers(legalPersonSetting+"/trust", x.LegalPerson.Settings.Trust, "an attestation", warn)
	if x.EMandate.Settings.SameResponse {
		warn(eMandateSetting+"/same_response", "a platform can combine one person's PID with another's SCA attestation")
	}
}
