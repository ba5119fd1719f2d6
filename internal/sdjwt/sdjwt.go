// Package sdjwt reads Selective Disclosure JWTs (RFC 9901). It leaves the
// issuer's signature and every claim's meaning to its caller.
//
// Its errors are in our own words, hold no claim values, and are fit to show
// whoever sent the token.
package sdjwt

import (
	"crypto"
	"crypto/sha512"
	"errors"
	"fmt"
	"strings"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/jws"
)

// A Presentation is an SD-JWT, with or without key binding, of which nothing
// has been verified.
type Presentation struct {
	Issuer *jws.Token
	// Signed is the issuer's payload as it stands, digests included. It is
	// always an object.
	Signed *jsontree.Node

	// bound is what sd_hash covers: everything up to and including the last "~".
	bound string
	// disclosures each end in "~".
	disclosures string
	keyBinding  string
}

// Parse splits a compact SD-JWT. It fails only if the issuer's JWT is
// unreadable; the other parts are read by the methods that need them.
func Parse(compact string) (*Presentation, error) {
	issuer, _, _ := strings.Cut(compact, "~")
	token, err := jws.Parse(issuer)
	if err != nil {
		return nil, fmt.Errorf("the issuer's JWT: %w", err)
	}
	signed, err := object(token.Payload)
	if err != nil {
		return nil, fmt.Errorf("the issuer's JWT: %w", err)
	}
	p := &Presentation{Issuer: token, Signed: signed}
	if end := strings.LastIndexByte(compact, '~') + 1; end > 0 {
		p.bound, p.disclosures, p.keyBinding = compact[:end], compact[len(issuer)+1:end], compact[end:]
	}
	return p, nil
}

// KeyBinding returns the claims of a KB-JWT that holder signed over exactly
// this JWT and these disclosures (RFC 9901 section 7.3). Its iat, aud and nonce
// are the caller's to judge.
func (p *Presentation) KeyBinding(holder crypto.PublicKey) (*jsontree.Node, error) {
	claims, err := p.openKeyBinding(holder)
	if err != nil {
		return nil, fmt.Errorf("the key binding JWT: %w", err)
	}
	return claims, nil
}

// Answers reports whether the KB-JWT, which it does not verify, has this nonce.
func (p *Presentation) Answers(nonce string) bool {
	token, err := jws.Parse(p.keyBinding)
	if err != nil {
		return false
	}
	claims, _ := object(token.Payload)
	return claims.Get("nonce").Equals(nonce)
}

func (p *Presentation) openKeyBinding(holder crypto.PublicKey) (*jsontree.Node, error) {
	if p.keyBinding == "" {
		return nil, errors.New("it is missing")
	}
	token, err := jws.Parse(p.keyBinding)
	if err != nil {
		return nil, err
	}
	if !token.Header.Get("typ").Equals("kb+jwt") {
		return nil, errors.New("its typ must be kb+jwt")
	}
	if err := token.Verify(holder); err != nil {
		return nil, err
	}
	claims, err := object(token.Payload)
	if err != nil {
		return nil, err
	}
	digest, err := p.digester()
	if err != nil {
		return nil, err
	}
	if !claims.Get("sd_hash").Equals(digest(p.bound)) {
		return nil, errors.New("its sd_hash must cover the issuer's JWT and the disclosures that are sent")
	}
	return claims, nil
}

func (p *Presentation) digester() (func(string) string, error) {
	switch alg := p.Signed.Get("_sd_alg"); {
	case alg == nil, alg.Equals("sha-256"):
		return b64.Hash[string], nil
	case alg.Equals("sha-384"):
		return func(s string) string { sum := sha512.Sum384([]byte(s)); return b64.Encode(sum[:]) }, nil
	case alg.Equals("sha-512"):
		return func(s string) string { sum := sha512.Sum512([]byte(s)); return b64.Encode(sum[:]) }, nil
	}
	return nil, errors.New("_sd_alg must be sha-256, sha-384 or sha-512")
}

func object(payload []byte) (*jsontree.Node, error) {
	node, err := parseJSON(payload)
	if err != nil {
		return nil, fmt.Errorf("its payload: %w", err)
	}
	if !node.Is(jsontree.Object) {
		return nil, errors.New("its payload is not a JSON object")
	}
	return node, nil
}

// parseJSON drops the path of a repeated member, since names inside a
// credential can be personal data too.
func parseJSON(data []byte) (*jsontree.Node, error) {
	node, err := jsontree.Parse(data)
	if errors.Is(err, jsontree.ErrDuplicate) {
		return nil, jsontree.ErrDuplicate
	}
	return node, err
}
