package identity

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/lestrrat-go/jwx/v4/cert"
	"github.com/lestrrat-go/jwx/v4/jwa"
	"github.com/lestrrat-go/jwx/v4/jws"
)

// NewKey returns a new P-256 key.
func NewKey() *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		panic(err) // crypto/rand does not fail.
	}
	return key
}

type signer struct {
	key          crypto.Signer
	certificates []*x509.Certificate
}

func (s signer) sign(typ string, claims any) (string, error) {
	payload, err := json.Marshal(claims)
	if err != nil {
		return "", err
	}
	header := jws.NewHeaders()
	err = header.Set(jws.TypeKey, typ)
	if len(s.certificates) > 0 {
		var chain cert.Chain
		for _, certificate := range s.certificates {
			err = errors.Join(err, chain.AddString(base64.StdEncoding.EncodeToString(certificate.Raw)))
		}
		err = errors.Join(err, header.Set(jws.X509CertChainKey, &chain))
	}
	if err != nil {
		return "", err
	}
	token, err := jws.Sign(payload, jws.WithKey(jwa.ES256(), s.key, jws.WithProtectedHeaders(header)), jws.WithStrictECDSA(true))
	if err != nil {
		return "", fmt.Errorf("signing needs a P-256 key: %w", err)
	}
	return string(token), nil
}
