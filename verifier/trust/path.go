package trust

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/procura/procura/internal/jsontree"
)

const maxX5C = 5

var (
	errNoAnchor  = errors.New("its certificates lead to no trusted anchor")
	errOutOfDate = errors.New("a certificate in its path has expired or is not yet valid")

	oidNameConstraints = asn1.ObjectIdentifier{2, 5, 29, 30}
)

// A fingerprint is the SHA-256 of a certificate.
type fingerprint = [sha256.Size]byte

type anchorSet struct {
	// pool is never nil, which would mean the system's roots.
	pool    *x509.CertPool
	members map[fingerprint]bool
}

func newAnchorSet(certificates []*x509.Certificate) *anchorSet {
	set := &anchorSet{pool: x509.NewCertPool(), members: map[fingerprint]bool{}}
	for _, certificate := range certificates {
		set.pool.AddCert(certificate)
		set.members[sha256.Sum256(certificate.Raw)] = true
	}
	return set
}

func (s *source) currentAnchors(signs role, now time.Time) (*anchorSet, error) {
	if s.list != nil {
		return s.list.anchors(signs, now)
	}
	return s.anchors, nil
}

// A path is a validated run of certificates from a leaf to an anchor.
type path struct {
	// links has one item for each certificate but the anchor.
	links               []link
	anchor              fingerprint
	notBefore, notAfter time.Time
}

// A link is a certificate with the one that issued it.
type link struct {
	subject, issuer     *x509.Certificate
	subjectID, issuerID fingerprint
}

func newPath(chain []*x509.Certificate) *path {
	p := &path{anchor: sha256.Sum256(chain[0].Raw), notBefore: chain[0].NotBefore, notAfter: chain[0].NotAfter}
	for i, issuer := range chain[1:] {
		issuerID := sha256.Sum256(issuer.Raw)
		p.links = append(p.links, link{subject: chain[i], issuer: issuer, subjectID: p.anchor, issuerID: issuerID})
		p.anchor = issuerID
		if issuer.NotBefore.After(p.notBefore) {
			p.notBefore = issuer.NotBefore
		}
		if issuer.NotAfter.Before(p.notAfter) {
			p.notAfter = issuer.NotAfter
		}
	}
	return p
}

// parseX5C reads the header of RFC 7515 section 4.1.6.
func parseX5C(x5c *jsontree.Node) ([]*x509.Certificate, error) {
	if !x5c.Is(jsontree.Array) || len(x5c.Children) == 0 || len(x5c.Children) > maxX5C {
		return nil, fmt.Errorf("x5c must list 1 to %d certificates", maxX5C)
	}
	var certificates []*x509.Certificate
	for i := range x5c.Children {
		text, _ := x5c.Children[i].Str()
		certificate, err := parseCertificate(text)
		if err != nil {
			return nil, fmt.Errorf("x5c[%d] is not a certificate in base64", i)
		}
		certificates = append(certificates, certificate)
	}
	return certificates, nil
}

func parseCertificate(text string) (*x509.Certificate, error) {
	der, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// buildPath leaves RFC 5280 to crypto/x509, and adds the profile's rules.
func (s *source) buildPath(presented []*x509.Certificate, anchors *anchorSet, identity string, now time.Time) (*path, error) {
	options := x509.VerifyOptions{
		Roots:         anchors.pool,
		Intermediates: x509.NewCertPool(),
		CurrentTime:   now,
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	}
	// crypto/x509 works up from the leaf, under keys of any size that a stranger
	// sends, which can take seconds. So a CA is offered only once it has a path.
	fault := errNoAnchor
	for _, ca := range slices.Backward(presented[1:]) {
		if _, err := ca.Verify(options); err == nil {
			options.Intermediates.AddCert(ca)
		} else {
			fault = pathFault(err, fault)
		}
	}
	chains, err := presented[0].Verify(options)
	if err != nil {
		return nil, pathFault(err, fault)
	}
	if err := s.checkLeaf(presented[0], identity); err != nil {
		return nil, err
	}
	for _, chain := range chains {
		if err = s.checkChain(chain, presented); err == nil {
			return newPath(chain), nil
		}
	}
	return nil, err
}

// pathFault rewords an error of crypto/x509, which may quote a stranger's certificate.
func pathFault(err, otherwise error) error {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		switch invalid.Reason {
		case x509.Expired:
			return errOutOfDate
		case x509.TooManyIntermediates:
			return errors.New("its path is longer than a CA allows")
		default:
			return errors.New("a CA in its path may not issue the certificate below it")
		}
	}
	if _, ok := errors.AsType[x509.UnhandledCriticalExtension](err); ok {
		return errors.New("a certificate in its path has an unknown critical extension")
	}
	return otherwise
}

func (s *source) checkChain(chain, presented []*x509.Certificate) error {
	for i, certificate := range chain {
		isAnchor := i == len(chain)-1
		switch {
		case !isAnchor && (i >= len(presented) || !certificate.Equal(presented[i])):
			return errors.New("x5c is not in order, leaf first")
		case i > 0 && !certificate.IsCA:
			return errors.New("a certificate in its path is issued by one that is not a CA")
		case extension(certificate.Extensions, oidNameConstraints) != nil:
			// They would not bind a certificate without names, which a tied anchor accepts.
			return errors.New("a certificate in its path has name constraints, which are not supported")
		case i > 0 && !isAnchor && len(s.policies) > 0 && len(certificate.Policies) > 0 &&
			!slices.ContainsFunc(certificate.Policies, func(policy x509.OID) bool {
				return policy.EqualASN1OID(oidAnyPolicy) || contains(s.policies, policy) && contains(chain[0].Policies, policy)
			}):
			return errors.New("a CA in its path does not allow the required certificate policy")
		}
	}
	return nil
}

func contains(oids []x509.OID, oid x509.OID) bool { return slices.ContainsFunc(oids, oid.Equal) }
