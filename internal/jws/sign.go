package jws

import (
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"fmt"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/cryptosigner"
)

// A Header is what a new token says about itself beside its algorithm.
type Header struct {
	Type         string
	KeyID        string
	Certificates []*x509.Certificate
}

// Sign returns payload as a compact ES256 JWS.
func Sign(key crypto.Signer, header Header, payload []byte) (string, error) {
	options := new(jose.SignerOptions).WithType(jose.ContentType(header.Type))
	if header.KeyID != "" {
		options.WithHeader("kid", header.KeyID)
	}
	if len(header.Certificates) > 0 {
		var x5c []string
		for _, certificate := range header.Certificates {
			x5c = append(x5c, base64.StdEncoding.EncodeToString(certificate.Raw))
		}
		options.WithHeader("x5c", x5c)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: cryptosigner.Opaque(key)}, options)
	if err != nil {
		return "", fmt.Errorf("signing needs a P-256 key: %w", err)
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return "", fmt.Errorf("signing: %w", err)
	}
	return signed.CompactSerialize()
}
