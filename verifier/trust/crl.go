package trust

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/ocsp"

	"github.com/procura/procura/internal/fetch"
)

const maxCRLBytes = 10_000_000

var (
	oidReasonCode               = asn1.ObjectIdentifier{2, 5, 29, 21}
	oidDeltaCRL                 = asn1.ObjectIdentifier{2, 5, 29, 27}
	oidIssuingDistributionPoint = asn1.ObjectIdentifier{2, 5, 29, 28}

	errCritical = errors.New("it has an unknown critical extension")
)

func (r *revocations) askCRL(url string, l *link, _ time.Time) (*answer, error) {
	data, err := fetch.Request{URL: url, Timeout: revocationTimeout, MaxBytes: maxCRLBytes}.Do(r.life, r.options.Client)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	return readCRL(data, l)
}

// readCRL accepts a complete, direct CRL (RFC 5280 section 5), in DER or PEM.
func readCRL(data []byte, l *link) (*answer, error) {
	if block, _ := pem.Decode(bytes.TrimPrefix(data, []byte("\ufeff"))); block != nil {
		data = block.Bytes
	}
	crl, parts, err := parseCRL(data)
	switch {
	case err != nil:
		return nil, err
	case !bytes.Equal(crl.RawIssuer, l.subject.RawIssuer),
		!slices.Contains(signatureAlgorithms, crl.SignatureAlgorithm),
		crl.CheckSignatureFrom(l.issuer) != nil:
		return nil, errors.New("it is not validly signed by the certificate's issuer")
	case extension(crl.Extensions, oidDeltaCRL) != nil:
		return nil, errors.New("it is a delta CRL")
	case hasCritical(crl.Extensions, oidIssuingDistributionPoint):
		return nil, errCritical
	case !covers(extension(crl.Extensions, oidIssuingDistributionPoint), l.subject):
		return nil, errors.New("its issuing distribution point does not fully cover the certificate")
	}
	got := &answer{thisUpdate: crl.ThisUpdate, nextUpdate: crl.NextUpdate}
	for entry, err := range parts.eachEntry {
		if err != nil {
			return nil, err
		}
		if hasCritical(entry.Extensions, oidReasonCode) {
			return nil, errCritical
		}
		if entry.SerialNumber.Cmp(l.subject.SerialNumber) == 0 {
			got.revoked, got.onHold = true, entry.ReasonCode == ocsp.CertificateHold
		}
	}
	return got, nil
}

func hasCritical(extensions []pkix.Extension, understood ...asn1.ObjectIdentifier) bool {
	return slices.ContainsFunc(extensions, func(e pkix.Extension) bool {
		return e.Critical && !slices.ContainsFunc(understood, e.Id.Equal)
	})
}

// covers keeps one part of a CA's revocations from passing for another
// (RFC 5280 section 5.2.5).
func covers(scope *pkix.Extension, certificate *x509.Certificate) bool {
	if scope == nil {
		return true
	}
	var fields []asn1.RawValue
	if rest, err := asn1.Unmarshal(scope.Value, &fields); err != nil || len(rest) > 0 {
		return false
	}
	const distributionPoint, onlyUserCerts, onlyCACerts = 0, 1, 2
	for _, field := range fields {
		switch {
		case field.Tag == distributionPoint && namesPoint(field.Bytes, certificate):
		case field.Tag == onlyUserCerts && !certificate.IsCA:
		case field.Tag == onlyCACerts && certificate.IsCA:
		default:
			// The other fields, which DER leaves out unless set, make a CRL partial or indirect.
			return false
		}
	}
	return true
}

func namesPoint(der []byte, certificate *x509.Certificate) bool {
	var fullName []asn1.RawValue
	if _, err := asn1.UnmarshalWithParams(der, &fullName, "tag:0"); err != nil {
		return false
	}
	const uniformResourceIdentifier = 6
	return slices.ContainsFunc(fullName, func(name asn1.RawValue) bool {
		return name.Tag == uniformResourceIdentifier && slices.Contains(certificate.CRLDistributionPoints, string(name.Bytes))
	})
}
