package verifier

import (
	"slices"
	"strings"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/trust"
)

// LegalPersons are the settings for mandates on behalf of a legal person.
type LegalPersons struct {
	// Registers attest who may act for whom. Their usual
	// [trust.Options.DefaultVCT] is [mandate.RepresentationType].
	Registers *trust.Issuers
	// EUIDs, if not nil, says for each register's iss which legal persons it
	// speaks for: whole EUIDs, or prefixes followed by "*".
	EUIDs map[string][]string
	// Bases, if not empty, are the only accepted values of [mandate.Role.Basis].
	Bases []string
	// IdentityClaims tie an attestation with another key than the PID's to the
	// same person, if each is equal in the PID and in its representative.
	IdentityClaims []string
}

// A LegalPerson is an organisation for which a representative approved a mandate.
type LegalPerson struct {
	EUID string
	// Name is empty unless it was disclosed.
	Name string
	Role mandate.Role
	// RepresentativeID and RepresentativeBasis are the ID and Basis that the
	// representative has as a [Principal] in their own right.
	RepresentativeID, RepresentativeBasis string
	// Register issued the attestation, and TrustedVia is "issuer" or "x5c".
	Register, TrustedVia string
	// HolderBinding is what ties the attestation to the PID: "cnf" or "claims".
	HolderBinding string
}

// actFor makes the legal person the principal, in place of its representative.
func (p *Principal) actFor(legal *LegalPerson) {
	legal.RepresentativeID, legal.RepresentativeBasis = p.ID, p.Basis
	p.ID, p.Basis, p.LegalPerson = legal.EUID, "euid", legal
}

var representationKind = attestationKind("the representation attestation")

func (l *LegalPersons) attest(g *Grant, pid *presented, approval *mandate.Approval, compact string, now time.Time) (*LegalPerson, error) {
	p, err := representationKind.readAttestation(compact, l.Registers, pid, now)
	if err != nil {
		return nil, err
	}
	r, err := p.representation()
	if err != nil {
		return nil, err
	}
	if !l.speaksFor(p.issuer, r.EUID) {
		return nil, mandate.AttestationUntrusted.RefuseAt(0, "this service does not trust that register for this legal person")
	}
	p.narrowToRole(r.Role)
	tie := p.tieTo(pid, p.claims.Get("representative"), l.IdentityClaims)
	switch stated := approval.Principal; {
	case stated.EUID != r.EUID:
		return nil, p.kind.refuse("it is for another legal person than principal.euid")
	case stated.Role != "" && stated.Role != r.Role.Code:
		return nil, p.kind.refuse("it is for another role than principal.role")
	case len(l.Bases) > 0 && !slices.Contains(l.Bases, r.Role.Basis):
		return nil, p.kind.refuse("this service accepts no role whose basis is %s", r.Role.Basis)
	case !p.inTime(now):
		return nil, p.kind.refuse("the role has ended, or has not begun")
	case tie == "":
		return nil, p.kind.refuse(untied)
	}
	if err := p.checkRevocable(); err != nil {
		return nil, err
	}
	if err := approval.CheckRole(r, p.expires); err != nil {
		return nil, err
	}
	g.credentials = append(g.credentials, p.credential)
	return &LegalPerson{EUID: r.EUID, Name: r.LegalName, Role: r.Role, Register: p.issuer, TrustedVia: p.signer.Via(), HolderBinding: tie}, nil
}

func (p *presented) representation() (*mandate.Representation, error) {
	for _, name := range []string{"role", "powers"} {
		// A holder could otherwise withhold a limit.
		if claim := p.signed.Get(name); claim == nil || claim.HasMember("_sd", "...") {
			return nil, p.kind.refuse("all of %s must be in the signed payload, with nothing left to disclose", name)
		}
	}
	return mandate.ParseRepresentation(p.claims.Append(nil))
}

// narrowToRole makes the cached credential lapse with the role. Skew applies to
// its start and never to its end.
func (c *credential) narrowToRole(role mandate.Role) {
	c.notAfter = min(c.notAfter, float64(c.expires))
	if role.ValidFrom != nil {
		c.notBefore = max(c.notBefore, float64(*role.ValidFrom)-mandate.Skew.Seconds())
	}
	if role.ValidUntil != nil {
		c.notAfter = min(c.notAfter, float64(*role.ValidUntil))
	}
}

func (l *LegalPersons) speaksFor(register, euid string) bool {
	return l.EUIDs == nil || slices.ContainsFunc(l.EUIDs[register], func(entry string) bool {
		prefix, isPrefix := strings.CutSuffix(entry, "*")
		return entry == euid || isPrefix && strings.HasPrefix(euid, prefix)
	})
}
