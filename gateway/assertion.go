package gateway

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"encoding/json/v2"
	"time"

	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/verifier"
)

// HeaderAssertion carries an [Assertion].
const HeaderAssertion = "Procura-Assertion"

const (
	assertionType     = "procura-assertion+jwt"
	assertionLifetime = time.Minute
)

// An Assertion is a JWT that tells an upstream who is behind each guarded call,
// so that it can check whose account the call names. It takes the place of the
// caller's Authorization header.
type Assertion struct {
	// Key is a P-256 key.
	Key crypto.Signer
	// Audience replaces the one that the agent signed for.
	Audience string
}

type asserter struct {
	Assertion
	header jws.Header
}

func newAsserter(a Assertion) (*asserter, error) {
	if a.Key != nil {
		if public, ok := a.Key.Public().(*ecdsa.PublicKey); ok && public.Curve == elliptic.P256() {
			id, err := jws.Thumbprint(public)
			return &asserter{a, jws.Header{Type: assertionType, KeyID: id}}, err
		}
	}
	return nil, setting("/assertion/key", "must be a private P-256 key")
}

func (a *asserter) sign(call *verifier.Verified) (string, error) {
	invocation, grant := call.Invocation(), call.Grant()
	claims, err := json.Marshal(struct {
		Audience    string `json:"aud"`
		Expires     int64  `json:"exp"`
		PrincipalID string `json:"principal_id"`
		RootHash    string `json:"root_hash"`
		ArgsHash    string `json:"args_hash"`
	}{
		cmp.Or(a.Audience, invocation.Audience), call.Time().Add(assertionLifetime).Unix(),
		grant.Principal().ID, grant.Root().Hash, invocation.ArgsHash,
	})
	if err != nil {
		return "", err
	}
	return jws.Sign(a.Key, a.header, claims)
}
