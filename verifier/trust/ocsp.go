package trust

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"time"

	"golang.org/x/crypto/ocsp"

	"github.com/procura/procura/internal/fetch"
)

const (
	maxOCSPBytes = 64 << 10
	// ocspLifetime is that of an answer without nextUpdate.
	ocspLifetime = time.Hour
)

func (r *revocations) askResponder(url string, l *link, now time.Time) (*answer, error) {
	request, err := ocsp.CreateRequest(l.subject, l.issuer, nil)
	if err != nil {
		return nil, err
	}
	data, err := fetch.Request{
		URL:      url,
		Header:   http.Header{"Content-Type": {"application/ocsp-request"}, "Accept": {"application/ocsp-response"}},
		Body:     request,
		Timeout:  revocationTimeout,
		MaxBytes: maxOCSPBytes,
	}.Do(r.life, r.options.Client)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	return readOCSP(data, request, l, now)
}

// readOCSP makes the checks of RFC 6960 section 3.2.
func readOCSP(data, request []byte, l *link, now time.Time) (*answer, error) {
	// The signer is checked below: given the issuer, the library would let any
	// certificate of the CA answer, the revoked one included.
	response, err := ocsp.ParseResponseForCert(data, l.subject, nil)
	if status, ok := errors.AsType[ocsp.ResponseError](err); ok {
		return nil, fmt.Errorf("%w: %w", errNoAnswer, status)
	}
	switch {
	case err != nil:
		return nil, errors.New("the answer is malformed, badly signed, or about another certificate")
	case !signedForIssuer(response, l.issuer, now):
		return nil, errors.New("the answer is not signed by the issuer or its responder")
	case response.ProducedAt.After(now.Add(issueSkew)):
		return nil, errors.New("it is dated in the future")
	case response.Status == ocsp.Unknown:
		return nil, errors.New("the responder does not know the certificate")
	}
	if err := checkResponseData(response.TBSResponseData, request); err != nil {
		return nil, err
	}
	got := &answer{revoked: response.Status != ocsp.Good, thisUpdate: response.ThisUpdate, nextUpdate: response.NextUpdate}
	got.onHold = got.revoked && response.RevocationReason == ocsp.CertificateHold
	if got.nextUpdate.IsZero() {
		got.nextUpdate = got.thisUpdate.Add(ocspLifetime)
	}
	return got, nil
}

func signedForIssuer(response *ocsp.Response, issuer *x509.Certificate, now time.Time) bool {
	if !slices.Contains(signatureAlgorithms, response.SignatureAlgorithm) {
		return false
	}
	if response.CheckSignatureFrom(issuer) == nil {
		return true
	}
	responder := response.Certificate
	return responder != nil && response.CheckSignatureFrom(responder) == nil && responder.CheckSignatureFrom(issuer) == nil &&
		slices.Contains(responder.ExtKeyUsage, x509.ExtKeyUsageOCSPSigning) && inDate(responder, now)
}

func inDate(certificate *x509.Certificate, now time.Time) bool {
	return !now.Before(certificate.NotBefore) && !now.After(certificate.NotAfter)
}

// checkResponseData reads what the library does not show. It matches an answer
// by serial number alone, though one responder may serve several CAs.
func checkResponseData(der, request []byte) error {
	var data struct {
		Version     int `asn1:"optional,default:0,explicit,tag:0"`
		ResponderID asn1.RawValue
		ProducedAt  asn1.RawValue
		Responses   []struct {
			ID struct {
				Hash              pkix.AlgorithmIdentifier
				NameHash, KeyHash []byte
				Serial            *big.Int
			}
		}
		Extensions []pkix.Extension `asn1:"optional,explicit,tag:1"`
	}
	asked, err := ocsp.ParseRequest(request)
	if err != nil {
		return err
	}
	if _, err := asn1.Unmarshal(der, &data); err != nil {
		return errors.New("the answer is malformed")
	}
	if hasCritical(data.Extensions) {
		return errCritical
	}
	for _, single := range data.Responses {
		if id := single.ID; id.Serial.Cmp(asked.SerialNumber) == 0 &&
			(!bytes.Equal(id.KeyHash, asked.IssuerKeyHash) || !bytes.Equal(id.NameHash, asked.IssuerNameHash)) {
			return errors.New("the answer is about another CA's certificate")
		}
	}
	return nil
}
