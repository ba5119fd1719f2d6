package verifier

import (
	"encoding/json/jsontext"
	"slices"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/mandate"
)

// identifyingClaim is the PID's one claim that is unique to a person.
const identifyingClaim = "personal_administrative_number"

// A Principal is the person who approved a mandate.
type Principal struct {
	// ID is the profile's pseudonymous identifier, fit for logs and policies.
	// Basis says what it hashes: "claim:personal_administrative_number", or
	// "holder_key", which differs between one person's copies of their PID.
	ID, Basis string
	// Issuer is the PID provider, and TrustedVia is "issuer" or "x5c".
	Issuer, TrustedVia string
	// HolderThumbprint is the RFC 7638 thumbprint of the wallet's key.
	HolderThumbprint string
	// Claims is a JSON object of what the person disclosed. It is personal data.
	Claims jsontext.Value
	// LegalPerson is set if the person approved as its representative. ID is then
	// its EUID and Basis is "euid"; the other fields stay the representative's.
	LegalPerson *LegalPerson
}

// Claim returns a disclosed claim that is a non-empty string or a number. A legal
// person has none, so that it is never taken for its representative.
func (p *Principal) Claim(name string) (string, bool) {
	if p.LegalPerson != nil {
		return "", false
	}
	claims, _ := jsontree.Parse(p.Claims)
	if claim := claims.Get(name); identifies(claim) {
		return claim.Text, true
	}
	return "", false
}

func identifies(claim *jsontree.Node) bool {
	return claim.Is(jsontree.Number) || claim.Is(jsontree.String) && claim.Text != ""
}

// personalClaims returns those that are about the person, not about the credential.
func (p *presented) personalClaims() *jsontree.Node {
	claims := &jsontree.Node{Kind: jsontree.Object}
	for _, claim := range p.claims.Children {
		if claim.Name != "sub" && !slices.Contains(alwaysInClear, claim.Name) {
			claims.Children = append(claims.Children, claim)
		}
	}
	return claims
}

func (p *presented) principal(required []string) (Principal, error) {
	claims := p.personalClaims()
	for _, name := range required {
		if claim := claims.Get(name); claim == nil || claim.Is(jsontree.Null) {
			return Principal{}, mandate.RootInvalid.RefuseAt(0, "this service needs the PID claim %q to be disclosed", name)
		}
	}

	basis, value := "holder_key", jsontree.Node{Kind: jsontree.String, Text: p.holder}
	if claim := claims.Get(identifyingClaim); identifies(claim) {
		basis, value = "claim:"+identifyingClaim, *claim
	}
	value.Name = "value"
	identity, err := (&jsontree.Node{Kind: jsontree.Object, Children: []jsontree.Node{
		{Name: "iss", Kind: jsontree.String, Text: p.issuer},
		{Name: "basis", Kind: jsontree.String, Text: basis},
		value,
	}}).Canonical()
	if err != nil {
		return Principal{}, mandate.Malformed.RefuseAt(0, "the PID: %v", err)
	}
	return Principal{
		ID: b64.Hash(identity), Basis: basis, Issuer: p.issuer, TrustedVia: p.signer.Via(),
		HolderThumbprint: p.holder, Claims: claims.Append(nil),
	}, nil
}
