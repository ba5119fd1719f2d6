package trust

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/procura/procura/statuslist"
)

// A Source is one reason to trust PID providers. It has either Issuer and Key,
// or Anchors, or a TrustedList.
type Source struct {
	// Issuer is the exact iss that Key signs for. To rotate a key, give the
	// issuer two sources.
	Issuer string
	Key    crypto.PublicKey

	// Anchors are CA certificates, or a provider's own certificate.
	Anchors     []*x509.Certificate
	TrustedList *TrustedList
	// Issuers, if not empty, are the only ones that the anchors certify.
	Issuers    []string
	Revocation Revocation
	// Policies and ExtendedKeyUsages are dotted OIDs. If there are any, a
	// provider's certificate needs one of the policies, and one of the usages
	// unless it lists none.
	Policies, ExtendedKeyUsages []string

	// VCT are the accepted credential types.
	VCT []string
	// StatusOrigins may serve these PIDs' status lists, beside the issuer's own origin.
	StatusOrigins []string
	// WithoutStatus accepts PIDs that have no status claim, and so cannot be revoked.
	WithoutStatus bool
}

// A TrustedList is an ETSI TS 119 602 list of PID providers, in a compact JWS.
type TrustedList struct {
	URL string
	// Signers are the very certificates that may sign it, not their CAs.
	Signers []*x509.Certificate
	// MinSequence is the lowest LoTESequenceNumber accepted at start.
	MinSequence int64
}

// Revocation says how certificates are checked against CRLs and OCSP.
type Revocation string

const (
	// RevocationDefault checks each certificate that names a CRL or a responder,
	// and refuses with [ErrUnavailable] while none of them gives an answer.
	RevocationDefault Revocation = ""
	// RevocationHardFail also refuses a certificate that names neither.
	RevocationHardFail Revocation = "hard-fail"
	// RevocationSoftFail lets a certificate pass during an outage.
	RevocationSoftFail Revocation = "soft-fail"
	// RevocationOff checks nothing.
	RevocationOff Revocation = "off"
)

// A source is a checked [Source].
type source struct {
	Source
	anchors          *anchorSet
	list             *listFollower
	policies, usages []x509.OID
}

func newSource(s Source) (*source, error) {
	if err := s.checkKind(); err != nil {
		return nil, err
	}
	checked := &source{Source: s, anchors: newAnchorSet(s.Anchors)}
	checked.StatusOrigins = nil
	for _, text := range s.StatusOrigins {
		origin, err := bareOrigin(text)
		if err != nil {
			return nil, fmt.Errorf("status_origins: %w", err)
		}
		checked.StatusOrigins = append(checked.StatusOrigins, origin)
	}
	var err error
	if checked.policies, err = parseOIDs(s.Policies); err != nil {
		return nil, fmt.Errorf("policies: %w", err)
	}
	if checked.usages, err = parseOIDs(s.ExtendedKeyUsages); err != nil {
		return nil, fmt.Errorf("extended key usages: %w", err)
	}
	return checked, nil
}

func (s Source) checkKind() error {
	byKey, byAnchor, byList := s.Key != nil, len(s.Anchors) > 0, s.TrustedList != nil
	switch {
	case !byKey && !byAnchor && !byList:
		return errors.New("it needs a key, anchors or a trusted list")
	case byKey && byAnchor, byKey && byList, byAnchor && byList:
		return errors.New("give only one of a key, anchors and a trusted list; make the others entries of their own")
	case byKey && s.Issuer == "":
		return errors.New("a key needs the issuer that it signs for")
	case byKey && (len(s.Issuers)+len(s.Policies)+len(s.ExtendedKeyUsages) > 0 || s.Revocation != RevocationDefault):
		return errors.New("issuers, revocation, policies and extended key usages apply to certificates, not to a key")
	case byKey:
		return checkKey(s.Key)
	case s.Issuer != "":
		return errors.New("issuer goes with a key; tie anchors to issuers with the list issuers")
	case slices.Contains(s.Issuers, ""), slices.Contains(s.Anchors, nil):
		return errors.New("issuers or anchors has an empty item")
	case !slices.Contains([]Revocation{RevocationDefault, RevocationHardFail, RevocationSoftFail, RevocationOff}, s.Revocation):
		return fmt.Errorf("revocation %q is not hard-fail, soft-fail or off", s.Revocation)
	case byList:
		return s.TrustedList.check()
	}
	return nil
}

func (l *TrustedList) check() error {
	if _, err := statuslist.Origin(l.URL); err != nil {
		return fmt.Errorf("the trusted list's URL: %w", err)
	}
	if len(l.Signers) == 0 || slices.Contains(l.Signers, nil) {
		return errors.New("a trusted list needs the certificate of its signer")
	}
	return nil
}

func checkKey(key crypto.PublicKey) error {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		if key != nil && key.Params().BitSize >= 256 {
			return nil
		}
	case *rsa.PublicKey:
		if key != nil && key.N.BitLen() >= 2048 {
			return nil
		}
	case ed25519.PublicKey:
		if len(key) == ed25519.PublicKeySize {
			return nil
		}
	}
	return errors.New("the key is not a public key of P-256, P-384, P-521, Ed25519, or RSA with 2048 bits or more")
}

// bareOrigin refuses a path, which would look like a restriction and be none.
func bareOrigin(text string) (string, error) {
	origin, err := statuslist.Origin(text)
	if err != nil {
		return "", fmt.Errorf("an origin looks like https://host.example: %w", err)
	}
	if u, _ := url.Parse(text); len(u.Path) > 1 || strings.ContainsAny(text, "?#") {
		return "", fmt.Errorf("%q is more than an origin; write %s", text, origin)
	}
	return origin, nil
}

func parseOIDs(texts []string) ([]x509.OID, error) {
	var oids []x509.OID
	for _, text := range texts {
		oid, err := x509.ParseOID(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not a dotted OID", text)
		}
		oids = append(oids, oid)
	}
	return oids, nil
}

// certifies reports whether s has anchors that may vouch for identity.
func (s *source) certifies(identity string, signs role) bool {
	return s.Key == nil && (len(s.Issuers) == 0 || slices.Contains(s.Issuers, identity) ||
		signs == statusLists && slices.Contains(s.StatusOrigins, identity))
}
