package mandate

import (
	"crypto"
	"encoding/json/v2"
	"errors"
	"time"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/jws"
)

// A tokenKind is one of the two things that an agent signs.
type tokenKind struct {
	name, typ string
	invalid   Code
}

var (
	delegationToken = tokenKind{"the delegation", "plenipo-delegation+jwt", DelegationSignatureInvalid}
	invocationToken = tokenKind{"the invocation", "plenipo-invocation+jwt", InvocationSignatureInvalid}
)

func sign[T any](kind tokenKind, key crypto.Signer, claims T) (string, error) {
	payload, err := json.Marshal(claims)
	if err != nil {
		return "", err
	}
	return jws.Sign(key, jws.Header{Type: kind.typ}, payload)
}

// open returns the payload of a token that signer's agent signed.
func (k tokenKind) open(compact string, signer *Received, at int, now time.Time) (*jsontree.Node, error) {
	token, err := jws.Parse(compact)
	if err == nil {
		err = k.verify(token, signer)
	}
	if err != nil {
		return nil, k.invalid.RefuseAt(at, "%s: %v", k.name, err)
	}
	payload, err := jsontree.Parse(token.Payload)
	switch {
	case err != nil && !errors.Is(err, jsontree.ErrSyntax):
		return nil, Malformed.RefuseAt(at, "%s: %v", k.name, err)
	case !payload.Is(jsontree.Object):
		return nil, k.invalid.RefuseAt(at, "%s: its payload is not a JSON object", k.name)
	case !jwtTimesHold(payload, now):
		return nil, k.invalid.RefuseAt(at, "%s: iat must be a number, and exp and nbf left out", k.name)
	}
	return payload, nil
}

func (k tokenKind) verify(token *jws.Token, signer *Received) error {
	if !token.HasType(k.typ) {
		return errors.New("its typ must be " + k.typ)
	}
	if signer.AgentKey == nil {
		return errors.New("the agent.jwk that must sign it is not a P-256 public key")
	}
	return token.VerifyES256(signer.AgentKey)
}

// jwtTimesHold applies RFC 7519's general rules, which the profile reports
// with the signature. An exp or nbf that passes here is still an unknown member.
func jwtTimesHold(payload *jsontree.Node, now time.Time) bool {
	holds := func(name string, valid func(float64) bool) bool {
		node := payload.Get(name)
		value, isNumber := node.Float()
		return node == nil || isNumber && valid(value)
	}
	seconds := float64(now.Unix())
	return holds("iat", func(float64) bool { return true }) &&
		holds("exp", func(exp float64) bool { return exp > seconds }) &&
		holds("nbf", func(nbf float64) bool { return nbf <= seconds })
}
