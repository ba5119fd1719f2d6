package identity

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"
)

// An Access is what a platform signs its requests with, under a test CA of its own.
type Access struct {
	Key          crypto.Signer
	Certificates []*x509.Certificate
	CA           *x509.Certificate
}

// NewAccess certifies a new key for host, a DNS name or an IP address, from a
// day before now and for ten years. The certificate also serves TLS.
func NewAccess(name, host string, now time.Time) (*Access, error) {
	caKey, key := NewKey(), NewKey()
	issue := func(template, parent *x509.Certificate, subject crypto.Signer) (*x509.Certificate, error) {
		template.NotBefore, template.NotAfter, template.BasicConstraintsValid = now.AddDate(0, 0, -1), now.AddDate(10, 0, 0), true
		der, err := x509.CreateCertificate(rand.Reader, template, parent, subject.Public(), caKey)
		if err != nil {
			return nil, err
		}
		return x509.ParseCertificate(der)
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "Test access CA"}, IsCA: true, KeyUsage: x509.KeyUsageCertSign}
	ca, err := issue(template, template, caKey)
	if err != nil {
		return nil, err
	}
	template = &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{host}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	leaf, err := issue(template, ca, key)
	if err != nil {
		return nil, err
	}
	return &Access{Key: key, Certificates: []*x509.Certificate{leaf}, CA: ca}, nil
}

// Roots returns what a wallet needs to trust the platform.
func (a *Access) Roots() *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AddCert(a.CA)
	return roots
}
