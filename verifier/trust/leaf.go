package trust

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"net/url"
	"slices"
	"strings"
)

var (
	oidAnyPolicy        = asn1.ObjectIdentifier{2, 5, 29, 32, 0}
	oidExtendedKeyUsage = asn1.ObjectIdentifier{2, 5, 29, 37}
	oidSubjectAltName   = asn1.ObjectIdentifier{2, 5, 29, 17}
	// oidPIDSigner is the usage that the EUDI reference PKI gives, as a critical
	// extension, to the certificates that sign PIDs.
	oidPIDSigner = asn1.ObjectIdentifier{1, 3, 130, 2, 0, 0, 1, 2}
)

// checkLeaf decides whether a certificate with a valid path may sign as identity.
func (s *source) checkLeaf(leaf *x509.Certificate, identity string) error {
	switch {
	case leaf.IsCA:
		return errors.New("its certificate is that of a CA")
	case leaf.KeyUsage&x509.KeyUsageDigitalSignature == 0:
		return errors.New("its certificate lacks the key usage digitalSignature")
	case !s.acceptsUsage(leaf):
		return errors.New("its certificate's extended key usage is for something else")
	case len(s.policies) > 0 && !slices.ContainsFunc(leaf.Policies, func(policy x509.OID) bool { return contains(s.policies, policy) }):
		return errors.New("its certificate lacks the required policy")
	}
	if extension(leaf.Extensions, oidSubjectAltName) == nil {
		// Real providers have certificates like this. Only the operator can say
		// whom they stand for, and with two candidates each could pose as the other.
		if len(s.Issuers) != 1 || s.Issuers[0] != identity {
			return errors.New("its certificate has no subject alternative name, so its anchor must be tied to exactly this one issuer")
		}
	} else if !names(leaf, identity) {
		return errors.New("its certificate is for another issuer")
	}
	return checkKey(leaf.PublicKey)
}

func (s *source) acceptsUsage(leaf *x509.Certificate) bool {
	listed := extension(leaf.Extensions, oidExtendedKeyUsage)
	if listed == nil {
		return true
	}
	var usages []asn1.ObjectIdentifier
	if _, err := asn1.Unmarshal(listed.Value, &usages); err != nil {
		return false
	}
	if len(s.usages) == 0 {
		return !listed.Critical || slices.ContainsFunc(usages, oidPIDSigner.Equal)
	}
	return slices.ContainsFunc(s.usages, func(wanted x509.OID) bool { return slices.ContainsFunc(usages, wanted.EqualASN1OID) })
}

// names reports whether leaf has identity as a URI. A DNS name will do only for
// a bare https origin: one host may serve many issuers under different paths.
func names(leaf *x509.Certificate, identity string) bool {
	hasURI := func(want string) bool {
		return slices.ContainsFunc(leaf.URIs, func(uri *url.URL) bool { return uri.String() == want })
	}
	origin := strings.TrimSuffix(identity, "/")
	host, isHTTPS := strings.CutPrefix(origin, "https://")
	if !isHTTPS || strings.ContainsAny(host, "/:?#@*") {
		return hasURI(identity)
	}
	// Lengths are compared so that only ASCII letters fold: a Kelvin sign is no k.
	return hasURI(origin) || hasURI(origin+"/") ||
		slices.ContainsFunc(leaf.DNSNames, func(name string) bool { return len(name) == len(host) && strings.EqualFold(name, host) })
}

func extension(extensions []pkix.Extension, oid asn1.ObjectIdentifier) *pkix.Extension {
	for i := range extensions {
		if extensions[i].Id.Equal(oid) {
			return &extensions[i]
		}
	}
	return nil
}
