package jws

import (
	"crypto"
	"errors"
	"fmt"

	"github.com/go-jose/go-jose/v4"

	"github.com/procura/procura/internal/b64"
)

// ErrKey marks a JWK that cannot check a signature.
var ErrKey = errors.New("the JWK is not a valid public key")

// ParseJWK reads a public JWK, and refuses a private or symmetric one.
func ParseJWK(data []byte) (crypto.PublicKey, error) {
	var jwk jose.JSONWebKey
	if err := jwk.UnmarshalJSON(data); err != nil || !jwk.IsPublic() || !jwk.Valid() {
		return nil, ErrKey
	}
	return jwk.Key, nil
}

// MarshalJWK writes a public key as a JWK with only its required members.
func MarshalJWK(key crypto.PublicKey) ([]byte, error) {
	jwk := jose.JSONWebKey{Key: key}
	if !jwk.IsPublic() {
		return nil, fmt.Errorf("%T is not a public key", key)
	}
	return jwk.MarshalJSON()
}

// Thumbprint returns a key's RFC 7638 SHA-256 thumbprint.
func Thumbprint(key crypto.PublicKey) (string, error) {
	sum, err := (&jose.JSONWebKey{Key: key}).Thumbprint(crypto.SHA256)
	if err != nil {
		return "", ErrKey
	}
	return b64.Encode(sum), nil
}
