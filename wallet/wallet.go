// Package wallet asks a person's EUDI wallet to approve a mandate, over
// OpenID4VP 1.0 with a signed request and an encrypted answer.
//
// [Requester.Ask] makes the request and [Requester.Accept] turns the answer into
// a chain. The package keeps no state and serves nothing: package
// wallet/platform is the whole service, and wallet/api its client.
package wallet

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/verifier"
)

// The ways in which a wallet can know who is asking (OpenID4VP section 5.9.3).
const (
	// SANDNS names the requester by a DNS name in its certificate.
	SANDNS = "x509_san_dns"
	// CertificateHash names it by the certificate's hash, as HAIP requires.
	CertificateHash = "x509_hash"
)

// A Config says who asks, and for what. It needs Key, Certificates, Host and Verifier.
type Config struct {
	// Key is the P-256 key that signs requests, and Certificates its chain, leaf first.
	Key          crypto.Signer
	Certificates []*x509.Certificate
	// Host is where wallets send their answers, without a port.
	Host string
	// ClientID is [SANDNS], the default, or [CertificateHash]. It may also be a
	// whole identifier, which must then be the one that its prefix gives.
	ClientID string
	// Claims are asked of the PID: by default given_name and family_name. A dot
	// leads into an object, as in address.country.
	Claims []string
	// Types are the PID types asked for, [verifier.PIDType] by default.
	Types []string
	// Verifier judges the PID in an answer. It needs no ledger.
	Verifier *verifier.Verifier
	// Now is the clock, [time.Now] by default.
	Now func() time.Time
}

// A ConfigError is a fault in one field of a configuration.
type ConfigError struct {
	Field string
	Err   error
}

func (e *ConfigError) Error() string { return e.Err.Error() }
func (e *ConfigError) Unwrap() error { return e.Err }

// A Requester is what OpenID4VP calls a verifier. It is safe for concurrent use.
type Requester struct {
	config Config
	query  query
}

// New checks all that a wallet would otherwise refuse in front of the person.
func New(config Config) (*Requester, error) {
	if config.Key == nil || len(config.Certificates) == 0 || config.Verifier == nil {
		return nil, errors.New("asking a wallet needs a key, its certificate and a verifier")
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	public, ok := config.Key.Public().(*ecdsa.PublicKey)
	if !ok || public.Curve != elliptic.P256() {
		return nil, &ConfigError{"Key", errors.New("the key that signs requests must be a P-256 key")}
	}
	leaf := config.Certificates[0]
	if !public.Equal(leaf.PublicKey) {
		return nil, &ConfigError{"Certificates", errors.New("the first certificate is not for the key that signs requests")}
	}
	config.Certificates = withoutAnchor(config.Certificates)
	config.Host = strings.ToLower(config.Host)

	var err error
	if config.ClientID, err = clientID(cmp.Or(config.ClientID, SANDNS), config.Host, leaf); err != nil {
		return nil, &ConfigError{"ClientID", err}
	}
	r := &Requester{config: config}
	if r.query, err = newQuery(config.Types, config.Claims); err != nil {
		return nil, &ConfigError{"Claims", err}
	}
	if err := r.checkCertificates(config.Now()); err != nil {
		return nil, &ConfigError{"Certificates", err}
	}
	return r, nil
}

// ClientID returns the prefixed name under which wallets know the requester.
// Each approval is addressed to it, so it is what a gateway's allow-list holds.
func (r *Requester) ClientID() string { return r.config.ClientID }

func clientID(asked, host string, leaf *x509.Certificate) (string, error) {
	prefix, stated, whole := strings.Cut(asked, ":")
	var name string
	switch prefix {
	case CertificateHash:
		name = b64.Hash(leaf.Raw)
	case SANDNS:
		// Wallets compare names exactly, so a wildcard does not do.
		at := slices.IndexFunc(leaf.DNSNames, func(san string) bool { return strings.EqualFold(san, host) })
		if at < 0 {
			return "", fmt.Errorf("%s needs %q among the certificate's DNS names, which are %q; change the certificate or the host, or use %s",
				SANDNS, host, leaf.DNSNames, CertificateHash)
		}
		name = leaf.DNSNames[at]
	default:
		return "", fmt.Errorf("the client id must be %s or %s, not %q", SANDNS, CertificateHash, asked)
	}
	if whole && stated != name {
		return "", fmt.Errorf("the client id is %s, but the certificate and host make it %s:%s", asked, prefix, name)
	}
	return prefix + ":" + name, nil
}

// withoutAnchor drops a root from the end of a chain: HAIP forbids it in x5c.
func withoutAnchor(chain []*x509.Certificate) []*x509.Certificate {
	if last := len(chain) - 1; last > 0 && bytes.Equal(chain[last].RawIssuer, chain[last].RawSubject) {
		return chain[:last]
	}
	return chain
}

func (r *Requester) checkCertificates(now time.Time) error {
	for _, c := range r.config.Certificates {
		if now.Before(c.NotBefore) || now.After(c.NotAfter) {
			return fmt.Errorf("the certificate of %q is valid only from %s to %s",
				c.Subject, c.NotBefore.Format(time.RFC3339), c.NotAfter.Format(time.RFC3339))
		}
	}
	return nil
}
