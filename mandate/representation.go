package mandate

import (
	"cmp"

	"github.com/procura/procura/internal/jsontree"
)

// RepresentationType is the vct of a register's attestation that a person may
// act for a legal person.
const RepresentationType = "urn:plenipo:representation:1"

// The grounds on which a person may act for a legal person.
const (
	LegalRepresentation = "legal_representation"
	PowerOfAttorney     = "power_of_attorney"
)

// A Representation is what a register attests: a role at a legal person, and
// what its holder may grant.
type Representation struct {
	EUID      string `json:"legal_person_id"`
	LegalName string `json:"legal_person_name,omitempty"`
	Role      Role   `json:"role"`
	Powers    Powers `json:"powers"`
}

// A Role is an office at a legal person.
type Role struct {
	Code string `json:"code"`
	Name string `json:"name,omitempty"`
	// Basis is [LegalRepresentation] or [PowerOfAttorney].
	Basis string `json:"basis"`
	// ValidFrom and ValidUntil are Unix seconds.
	ValidFrom  *int64 `json:"valid_from,omitzero"`
	ValidUntil *int64 `json:"valid_until,omitzero"`
}

// Powers bound each mandate that a role's holder approves. What is nil is unbounded.
type Powers struct {
	Actions        []string `json:"actions"`
	Counterparties []string `json:"counterparties,omitzero"`
	Limits         *Limits  `json:"limits,omitzero"`
	MaxDepth       *int     `json:"max_delegation_depth,omitzero"`
}

// ParseRepresentation reads an attestation's disclosed claims. Its role and powers
// are closed, since a member that we do not know could narrow them.
func ParseRepresentation(claims []byte) (*Representation, error) {
	node, err := jsontree.Parse(claims)
	f := faults{first: err}
	r := &Representation{EUID: f.text(node.Get("legal_person_id"), "legal_person_id", euidRule, IsEUID)}
	if n := node.Get("legal_person_name"); n != nil {
		r.LegalName = f.sized(n, "legal_person_name", 0, 500)
	}
	if n := node.Get("representative"); n != nil {
		f.require(n.Is(jsontree.Object), "representative", "an object")
	}
	r.Role, r.Powers = f.role(node.Get("role")), f.powers(node.Get("powers"))
	if f.first != nil {
		return nil, AttestationInvalid.RefuseAt(0, "the representation attestation: %v", f.first)
	}
	return r, nil
}

func (f *faults) role(node *jsontree.Node) Role {
	f.closed(node, "role", "code", "name", "basis", "valid_from", "valid_until")
	role := Role{
		Code: f.text(node.Get("code"), "role.code", roleRule, roleSyntax.MatchString),
		Basis: f.text(node.Get("basis"), "role.basis", LegalRepresentation+" or "+PowerOfAttorney,
			func(s string) bool { return s == LegalRepresentation || s == PowerOfAttorney }),
		ValidFrom:  f.optionalCount(node.Get("valid_from"), "role.valid_from"),
		ValidUntil: f.optionalCount(node.Get("valid_until"), "role.valid_until"),
	}
	if n := node.Get("name"); n != nil {
		role.Name = f.sized(n, "role.name", 0, 200)
	}
	return role
}

func (f *faults) powers(node *jsontree.Node) Powers {
	f.closed(node, "powers", "actions", "counterparties", "limits", "max_delegation_depth")
	powers := Powers{Actions: f.list(node.Get("actions"), "powers.actions", actionRule, isActionPattern)}
	f.require(len(powers.Actions) <= 100, "powers.actions", "at most 100")
	if n := node.Get("counterparties"); n != nil {
		powers.Counterparties = f.list(n, "powers.counterparties", lowerHostRule, isLowerHostPattern)
	}
	if n := node.Get("limits"); n != nil {
		powers.Limits = f.limits(n)
		f.optionalCount(n.Get("per_operation"), "powers.limits.per_operation")
		f.optionalCount(n.Get("total"), "powers.limits.total")
	}
	if n := node.Get("max_delegation_depth"); n != nil {
		powers.MaxDepth = new(int(f.count(n, "powers.max_delegation_depth", MaxDelegations)))
	}
	return powers
}

// CheckRole refuses an approval that grants more than r allows, or outlasts r's
// attestation, which expires at the given Unix second.
func (a *Approval) CheckRole(r *Representation, expires int64) error {
	m, err := wellFormed(a.mandate, 0)
	if err != nil {
		return err
	}
	powers := Received{
		Counterparties: r.Powers.Counterparties,
		actions:        actionSet(r.Powers.Actions), counterparties: hostSet(r.Powers.Counterparties),
	}
	var f faults
	for _, action := range m.Actions {
		f.require(powers.CoversAction(action), "actions", "covered by the role's")
	}
	f.require(powers.coversPayeesOf(m), "counterparties", "listed, and covered by the role's")
	if limits := r.Powers.Limits; limits != nil && f.require(m.Limits != nil && m.Limits.Currency == limits.Currency, "limits", "set, in the role's currency") {
		single, _ := m.Limits.caps()
		f.require(atMost(&single, limits.PerOperation), "limits.per_operation", "no higher than the role's")
		f.require(atMost(m.Limits.Total, limits.Total), "limits.total", "set, and no higher than the role's")
	}
	f.require(r.Powers.MaxDepth == nil || m.MaxDepth() <= *r.Powers.MaxDepth, "delegation.max_depth", "no higher than the role's")
	f.require(r.Role.ValidFrom == nil || m.NotBefore >= *r.Role.ValidFrom, "nbf", "no earlier than the start of the role")
	f.require(m.Expires <= min(expires, *cmp.Or(r.Role.ValidUntil, &expires)), "exp", "no later than the end of the role and of its attestation")
	if f.first != nil {
		return RoleExceeded.RefuseAt(0, "the mandate's %v", f.first)
	}
	return nil
}
