package verifier

import (
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/trust"
)

// Extensions are the optional parts of a chain that a verifier accepts. The zero
// value accepts none.
type Extensions struct {
	// EMandate accepts TS12 e-mandates as roots.
	EMandate *EMandates
	// LegalPerson accepts roots that are approved on behalf of a legal person.
	LegalPerson *LegalPersons
	// DelegateSDJWT accepts links in that format beside compact JWS.
	DelegateSDJWT bool
	// Constraints accepts and enforces [mandate.Constraints].
	Constraints bool
}

func (x Extensions) formats() mandate.Extensions {
	formats := mandate.Extensions{
		LegalPerson:   x.LegalPerson != nil && x.LegalPerson.Registers != nil,
		DelegateSDJWT: x.DelegateSDJWT, Constraints: x.Constraints,
	}
	if x.EMandate != nil {
		formats.EMandate = &x.EMandate.EMandatePolicy
	}
	return formats
}

// Issuers returns the sets of issuers that the extensions trust.
func (x Extensions) Issuers() (sets []*trust.Issuers) {
	if x.EMandate != nil && x.EMandate.SCA != nil {
		sets = append(sets, x.EMandate.SCA)
	}
	if x.LegalPerson != nil && x.LegalPerson.Registers != nil {
		sets = append(sets, x.LegalPerson.Registers)
	}
	return sets
}

// Close stops the background work of those issuers.
func (x Extensions) Close() {
	for _, issuers := range x.Issuers() {
		issuers.Close()
	}
}

// Extensions returns those that the verifier accepts.
func (v *Verifier) Extensions() Extensions { return v.config.Extensions }

// Preview reads a root that is not signed yet, and refuses one that the verifier
// would not accept whoever signed it. The error is a [*mandate.Refusal].
func (v *Verifier) Preview(root mandate.Root) (*mandate.Approval, *mandate.Received, error) {
	approval, err := v.readApproval(root)
	if err != nil {
		return nil, nil, err
	}
	m, err := approval.Mandate()
	return approval, m, err
}

func (v *Verifier) readApproval(root mandate.Root) (*mandate.Approval, error) {
	approval, err := v.formats.Approval(root)
	if err == nil && approval.Credential == mandate.SCACredential && v.config.Extensions.EMandate.SCA == nil {
		return nil, mandate.RootPolicy.RefuseAt(0, "this service trusts no issuer of SCA attestations")
	}
	return approval, err
}

// checkPresentations wants exactly the attestations that the approval needs.
func checkPresentations(approval *mandate.Approval, presentations map[string]string) error {
	needsSCA, needsRole := approval.Credential == mandate.SCACredential, approval.Principal != nil
	for name := range presentations {
		if needed := name == mandate.SCACredential && needsSCA || name == mandate.RepresentationCredential && needsRole; !needed {
			return mandate.Malformed.RefuseAt(0, "root.presentations holds a presentation that this mandate does not need")
		}
	}
	if _, present := presentations[mandate.SCACredential]; needsSCA && !present {
		return mandate.RootInvalid.RefuseAt(0, "root.presentations.sca must hold the attestation that signed the e-mandate")
	}
	if _, present := presentations[mandate.RepresentationCredential]; needsRole && !present {
		return mandate.AttestationInvalid.RefuseAt(0, "root.presentations.representation must prove the role at the legal person")
	}
	return nil
}

// attest verifies the attestations beside the PID, and adds them to g. It returns
// the legal person that the PID's holder acts for, if any.
func (x Extensions) attest(g *Grant, pid *presented, approval *mandate.Approval, presentations map[string]string, now time.Time) (*LegalPerson, error) {
	g.binding = RootBinding{Type: approval.Type, Credential: approval.Credential}
	if approval.Credential == mandate.SCACredential {
		if err := x.EMandate.attest(g, pid, approval, presentations[mandate.SCACredential], now); err != nil {
			return nil, err
		}
	}
	if approval.Principal == nil {
		return nil, nil
	}
	return x.LegalPerson.attest(g, pid, approval, presentations[mandate.RepresentationCredential], now)
}
