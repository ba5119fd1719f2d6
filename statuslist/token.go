package statuslist

import (
	"crypto"
	"crypto/x509"
	"encoding/json/v2"
	"errors"
	"fmt"
	"time"

	"github.com/procura/procura/internal/jws"
)

const (
	tokenType = "statuslist+jwt"
	clockSkew = 30 * time.Second
)

// A Token is the content of a status list token.
type Token struct {
	// URI is where the token is served, and its sub claim.
	URI               string
	IssuedAt, Expires time.Time
	// TTL, if not zero, is how long a verifier may keep the token.
	TTL time.Duration
	// Revision, if not zero, grows with each change to the list. It orders
	// tokens that iat cannot: those signed in one second, or by servers whose
	// clocks differ. The claim, procura_rev, is ours; other verifiers ignore it.
	Revision int64
	List     *List
}

type claims struct {
	Subject    string   `json:"sub"`
	IssuedAt   *float64 `json:"iat"`
	NotBefore  float64  `json:"nbf,omitzero"`
	Expires    *float64 `json:"exp"`
	TTL        *float64 `json:"ttl,omitzero"`
	Revision   int64    `json:"procura_rev,omitzero"`
	StatusList struct {
		Bits int    `json:"bits"`
		List string `json:"lst"`
	} `json:"status_list"`
}

// Sign returns the token as an ES256 JWT. Certificates, leaf first, become its
// x5c header.
func (t Token) Sign(key crypto.Signer, certificates ...*x509.Certificate) (string, error) {
	c := claims{
		Subject:  t.URI,
		IssuedAt: new(float64(t.IssuedAt.Unix())),
		Expires:  new(float64(t.Expires.Unix())),
		Revision: t.Revision,
	}
	if t.TTL > 0 {
		c.TTL = new(t.TTL.Seconds())
	}
	c.StatusList.Bits, c.StatusList.List = int(t.List.bits), t.List.Encode()
	payload, err := json.Marshal(c)
	if err != nil {
		return "", err
	}
	return jws.Sign(key, jws.Header{Type: tokenType, Certificates: certificates}, payload)
}

// readToken checks all of a token but its signature, which the caller has
// checked first so that nothing from a stranger is inflated.
func readToken(signed *jws.Token, uri string, now time.Time) (Token, error) {
	var c claims
	switch err := json.Unmarshal(signed.Payload, &c); {
	case !signed.HasType(tokenType):
		return Token{}, errors.New("its typ is not " + tokenType)
	case err != nil:
		return Token{}, errors.New("its claims are not JSON of the right types")
	case c.Subject != uri:
		return Token{}, errors.New("its sub is not the URI it was fetched from")
	case c.IssuedAt == nil || c.Expires == nil:
		// The draft lets exp be absent; then an old list could be replayed forever.
		return Token{}, errors.New("it needs both iat and exp")
	case c.TTL != nil && *c.TTL <= 0:
		return Token{}, errors.New("its ttl is not positive")
	case numericDate(max(*c.IssuedAt, c.NotBefore)).After(now.Add(clockSkew)):
		return Token{}, fmt.Errorf("its iat or nbf is over %v ahead of this clock", clockSkew)
	case !numericDate(*c.Expires).After(now):
		return Token{}, errors.New("it has expired")
	}
	list, err := Decode(c.StatusList.Bits, c.StatusList.List)
	if err != nil {
		return Token{}, err
	}
	token := Token{URI: uri, IssuedAt: numericDate(*c.IssuedAt), Expires: numericDate(*c.Expires), Revision: c.Revision, List: list}
	if c.TTL != nil {
		token.TTL = max(1, time.Duration(min(*c.TTL, 1e9)*float64(time.Second)))
	}
	return token, nil
}

func numericDate(seconds float64) time.Time {
	return time.UnixMilli(int64(min(max(seconds, 0), 1e15) * 1000))
}

var errOlder = errors.New("the server sent an older list than it had before")

// follow makes t, which nobody else reads yet, the successor of earlier, or
// refuses to go back in time.
func (t Token) follow(earlier Token) error {
	switch {
	case t.Revision > 0 && earlier.Revision > 0:
		if t.Revision < earlier.Revision {
			return errOlder
		}
	case t.IssuedAt.Before(earlier.IssuedAt):
		return errOlder
	case t.IssuedAt.Equal(earlier.IssuedAt):
		// Nothing says which of two lists from one second came last, so an entry
		// that either refuses stays refused until a later list arrives.
		if t.List.bits != earlier.List.bits || t.List.Size() < earlier.List.Size() {
			return errOlder
		}
		for i, b := range earlier.List.packed {
			t.List.packed[i] |= b
		}
	}
	return nil
}
