package forge

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/asn1"
	"encoding/json/v2"
	"maps"
	"math/big"
	"strings"

	"github.com/gowebpki/jcs"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/must"
)

// An Object is JSON of any shape, since most drafts are wrong on purpose.
type Object map[string]any

type omitted struct{}

// Omit, as a member's value, leaves the member out, even one that [Draft.Build]
// would fill in.
var Omit omitted

// Set changes the member at a dotted path, such as "limits.total".
func (o Object) Set(path string, value any) {
	name, rest, nested := strings.Cut(path, ".")
	if !nested {
		o[name] = value
		return
	}
	// Drafts share inner objects, so the path is copied on the way down.
	inner, _ := o[name].(Object)
	inner = inner.over(nil)
	inner.Set(rest, value)
	o[name] = inner
}

// over returns a copy of o that also has the defaults which o does not mention.
func (o Object) over(defaults Object) Object {
	merged := Object{}
	maps.Copy(merged, defaults)
	maps.Copy(merged, o)
	return merged
}

// MarshalJSON leaves out what is [Omit].
func (o Object) MarshalJSON() ([]byte, error) {
	members := o.over(nil)
	maps.DeleteFunc(members, func(_ string, value any) bool { return value == Omit })
	return json.Marshal(map[string]any(members), json.Deterministic(true))
}

// A Token is a JWS before it is signed. Whatever its header says, the signature
// is ES256.
type Token struct {
	Header, Claims Object
	Key            *ecdsa.PrivateKey
	// EditPayload changes the payload's text before signing, and EditSigned
	// changes the finished token.
	EditPayload, EditSigned func(string) string
}

func newToken(typ string, key *ecdsa.PrivateKey, claims Object) Token {
	return Token{Header: Object{"alg": "ES256", "typ": typ}, Claims: claims, Key: key}
}

func (t Token) sign(defaults Object) string {
	payload := apply(t.EditPayload, string(text(t.Claims.over(defaults))))
	signed := b64.Encode(text(t.Header)) + "." + b64.Encode([]byte(payload))
	digest := sha256.Sum256([]byte(signed))
	// Without a source of randomness, the signature is that of RFC 6979.
	der := must.Get(t.Key.Sign(nil, digest[:], crypto.SHA256))
	var pair struct{ R, S *big.Int }
	must.Get(asn1.Unmarshal(der, &pair))
	signature := append(pair.R.FillBytes(make([]byte, 32)), pair.S.FillBytes(make([]byte, 32))...)
	return apply(t.EditSigned, signed+"."+b64.Encode(signature))
}

// HighS returns the other signature that is valid for the same ES256 token.
func HighS(token string) string {
	start := strings.LastIndexByte(token, '.') + 1
	signature := must.Get(b64.Decode(token[start:]))
	s := new(big.Int).SetBytes(signature[32:])
	s.Sub(elliptic.P256().Params().N, s).FillBytes(signature[32:])
	return token[:start] + b64.Encode(signature)
}

// Key returns the P-256 key with the given name. Anyone can derive it.
func Key(name string) *ecdsa.PrivateKey {
	secret := sha256.Sum256([]byte("procura test key: " + name))
	return must.Get(ecdsa.ParseRawPrivateKey(elliptic.P256(), secret[:]))
}

// JWK returns the public half of key.
func JWK(key *ecdsa.PrivateKey) Object {
	point := must.Get(key.PublicKey.Bytes())
	return Object{"kty": "EC", "crv": "P-256", "x": b64.Encode(point[1:33]), "y": b64.Encode(point[33:])}
}

// Hash is the profile's H of a value's canonical JSON.
func Hash(value any) string { return b64.Hash(canonical(value)) }

func canonical(value any) []byte { return must.Get(jcs.Transform(text(value))) }

func text(value any) []byte { return must.Get(json.Marshal(value, json.Deterministic(true))) }

func apply(edit func(string) string, s string) string {
	if edit == nil {
		return s
	}
	return edit(s)
}
