package policy

import (
	"encoding/json/jsontext"

	cedar "github.com/cedar-policy/cedar-go/types"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
)

// An EMandate says how a TS12 root was signed, as in [verifier.RootBinding].
type EMandate struct {
	Type          string `json:"type"`
	Credential    string `json:"credential"`
	SCAIssuer     string `json:"sca_issuer,omitempty"`
	HolderBinding string `json:"sca_holder_binding,omitempty"`
}

func newEMandate(b verifier.RootBinding) *EMandate {
	if b.Type == mandate.TransactionType {
		return nil
	}
	return &EMandate{b.Type, b.Credential, b.SCAIssuer, b.HolderBinding}
}

func (e *EMandate) record() cedar.Record {
	record := cedar.RecordMap{"type": cedar.String(e.Type), "credential": cedar.String(e.Credential)}
	setString(record, "sca_issuer", e.SCAIssuer)
	setString(record, "sca_holder_binding", e.HolderBinding)
	return cedar.NewRecord(record)
}

// A LegalPerson is what a [Principal] of that type has in place of claims.
type LegalPerson struct {
	EUID string `json:"euid"`
	Name string `json:"legal_name,omitempty"`
	Role struct {
		Code  string `json:"code"`
		Name  string `json:"name,omitempty"`
		Basis string `json:"basis"`
	} `json:"role"`
	Representative Representative `json:"representative"`
}

// A Representative is the person who approved for a legal person.
type Representative struct {
	ID     string         `json:"id"`
	Basis  string         `json:"id_basis"`
	Claims jsontext.Value `json:"claims"`
}

func newLegalPrincipal(p *verifier.Principal) Principal {
	l := p.LegalPerson
	legal := &LegalPerson{EUID: l.EUID, Name: l.Name, Representative: Representative{l.RepresentativeID, l.RepresentativeBasis, p.Claims}}
	legal.Role.Code, legal.Role.Name, legal.Role.Basis = l.Role.Code, l.Role.Name, l.Role.Basis
	return Principal{Type: mandate.LegalPerson, ID: p.ID, Basis: p.Basis, Issuer: p.Issuer, TrustedVia: p.TrustedVia, LegalPerson: legal}
}

func (e *Entities) addLegalPerson(p Principal) cedar.EntityUID {
	r := p.Representative
	attributes := cedar.RecordMap{
		"euid": cedar.String(p.EUID), "role_code": cedar.String(p.Role.Code), "role_basis": cedar.String(p.Role.Basis),
		"representative": e.addGrantor(Principal{ID: r.ID, Basis: r.Basis, Issuer: p.Issuer, TrustedVia: p.TrustedVia, Claims: r.Claims}),
	}
	setString(attributes, "legal_name", p.Name)
	setString(attributes, "role_name", p.Role.Name)
	return e.add("LegalPerson", p.EUID, attributes)
}

func setString(record cedar.RecordMap, name cedar.String, value string) {
	if value != "" {
		record[name] = cedar.String(value)
	}
}

// Constraints are those of one mandate. They have been enforced already, and are
// shown so that a service can insist on some.
type Constraints struct {
	Depth     int    `json:"depth"`
	MandateID string `json:"mandate_id"`
	mandate.Constraints
}

// constraintKinds names the members that some mandate has. Cedar cannot search a
// chain, so it is given the answer.
func constraintKinds(chain []Constraints) cedar.Set {
	var kinds []string
	for _, c := range chain {
		for kind, set := range map[string]bool{
			"audiences": c.Audiences != nil, "uses": c.Uses != nil, "periods": c.Periods != nil, "arguments": c.Arguments != nil,
		} {
			if set {
				kinds = append(kinds, kind)
			}
		}
	}
	return stringSet(kinds)
}
