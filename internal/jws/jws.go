// Package jws reads and writes compact JSON Web Signatures. Reading is split
// from verifying because the profile gives each step its own refusal code.
package jws

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"errors"
	"math/big"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
)

// The faults of a token. Their words are ours, and fit to show a caller.
var (
	ErrForm       = errors.New("it is not a compact JWS")
	ErrLongHeader = errors.New("its header is longer than 256 KiB")
	ErrAlgorithm  = errors.New("its alg is not accepted for this key")
	ErrCritical   = errors.New("its header has a crit member that is not understood")
	ErrSignature  = errors.New("its signature does not match the key")
)

// maxHeaderBytes is as much as a whole chain may have. A header is parsed before
// any signature is checked, which can take a hundred times its size.
const maxHeaderBytes = 256 << 10

// A Token is a compact JWS whose signature has not been checked.
type Token struct {
	// Header is always an object.
	Header  *jsontree.Node
	Payload []byte

	compact   string
	signed    string
	signature []byte
}

// Parse splits and decodes a compact JWS.
func Parse(compact string) (*Token, error) {
	header, rest, _ := strings.Cut(compact, ".")
	payload, signature, ok := strings.Cut(rest, ".")
	if !ok {
		return nil, ErrForm
	}
	t := &Token{compact: compact, signed: compact[:len(header)+1+len(payload)]}
	headerJSON, err := b64.DecodeLoosely(header)
	if err != nil {
		return nil, ErrForm
	}
	if len(header) > maxHeaderBytes {
		return nil, ErrLongHeader
	}
	if t.Header, err = jsontree.Parse(headerJSON); err != nil || !t.Header.Is(jsontree.Object) {
		return nil, ErrForm
	}
	if t.Payload, err = b64.DecodeLoosely(payload); err != nil {
		return nil, ErrForm
	}
	if t.signature, err = b64.DecodeLoosely(signature); err != nil {
		return nil, ErrForm
	}
	return t, nil
}

// HasType compares typ as RFC 7515 section 4.1.9 says: ignoring case and an
// "application/" prefix. want is in lower case.
func (t *Token) HasType(want string) bool {
	typ, _ := t.Header.Get("typ").Str()
	return strings.TrimPrefix(strings.ToLower(typ), "application/") == want
}

// VerifyES256 checks the one algorithm that the profile allows agents.
//
// It runs on every guarded call, so it hands the decoded parts straight to
// crypto/ecdsa and spares go-jose's second parse. A test holds the two equal.
func (t *Token) VerifyES256(key crypto.PublicKey) error {
	public, ok := key.(*ecdsa.PublicKey)
	if !ok || public == nil || public.Curve != elliptic.P256() || !t.Header.Get("alg").Equals("ES256") {
		return ErrAlgorithm
	}
	if t.Header.Get("crit") != nil {
		return ErrCritical
	}
	if len(t.signature) != 64 {
		return ErrSignature
	}
	digest := b64.Sum(t.signed)
	r, s := new(big.Int).SetBytes(t.signature[:32]), new(big.Int).SetBytes(t.signature[32:])
	if !ecdsa.Verify(public, digest[:], r, s) {
		return ErrSignature
	}
	return nil
}

var issuerAlgorithms = []jose.SignatureAlgorithm{
	jose.ES384, jose.ES512, jose.EdDSA, jose.PS256, jose.PS384, jose.PS512,
}

// Verify checks a signature by an issuer or a wallet, who may also use ES384,
// ES512, EdDSA or RSA-PSS.
func (t *Token) Verify(key crypto.PublicKey) error {
	alg, _ := t.Header.Get("alg").Str()
	if !slices.Contains(issuerAlgorithms, jose.SignatureAlgorithm(alg)) {
		return t.VerifyES256(key)
	}
	if t.Header.Get("crit") != nil {
		return ErrCritical
	}
	// RFC 7518 section 3.5.
	if public, ok := key.(*rsa.PublicKey); ok && public.N.BitLen() < 2048 {
		return ErrAlgorithm
	}
	// go-jose checks the parts as it would spell them, not as they were sent.
	for part := range strings.SplitSeq(t.signed, ".") {
		if _, err := b64.Decode(part); err != nil {
			return ErrSignature
		}
	}
	parsed, err := jose.ParseSignedCompact(t.compact, issuerAlgorithms)
	if err != nil {
		return ErrForm
	}
	if _, err := parsed.Verify(key); err != nil {
		return ErrSignature
	}
	return nil
}
