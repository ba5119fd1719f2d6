package jws

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"errors"
	"fmt"

	"github.com/go-jose/go-jose/v4"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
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

// ReadJWK is [ParseJWK] and [Thumbprint] for a JWK that is already parsed.
//
// Every chain has one for each link, and nearly all are bare P-256 keys. Those go
// straight to crypto/ecdsa and spare go-jose's parse. A test holds the two equal.
func ReadJWK(jwk *jsontree.Node) (key crypto.PublicKey, thumbprint string, err error) {
	if point, ok := barePoint(jwk); ok {
		if key, err = ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point); err != nil {
			return nil, "", ErrKey
		}
		// RFC 7638 hashes these four members, in the form that RFC 8785 gives them.
		members, err := jwk.AppendCanonical(make([]byte, 0, 128))
		return key, b64.Hash(members), err
	}
	if key, err = ParseJWK(jwk.Append(nil)); err != nil {
		return nil, "", err
	}
	thumbprint, err = Thumbprint(key)
	return key, thumbprint, err
}

// barePoint returns the SEC 1 form of a P-256 JWK that has only its required members.
func barePoint(jwk *jsontree.Node) ([]byte, bool) {
	if len(jwk.Children) != 4 || !jwk.Get("kty").Equals("EC") || !jwk.Get("crv").Equals("P-256") {
		return nil, false
	}
	point := append(make([]byte, 0, 65), 4)
	for _, name := range []string{"x", "y"} {
		text, _ := jwk.Get(name).Str()
		coordinate, err := b64.Decode(text)
		if err != nil || len(coordinate) != 32 {
			return nil, false
		}
		point = append(point, coordinate...)
	}
	return point, true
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
