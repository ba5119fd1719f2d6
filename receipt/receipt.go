// Package receipt is a guard's signed statement of what it decided about one
// call, and of where its audit log records that. With one, a caller can prove
// that a record was removed from the log or changed.
//
// Read one with [Open], and hold a log to it with [Witness].
package receipt

import (
	"crypto"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/mandate"
)

// Where a receipt is asked for and found.
const (
	// Preference is the token in a request's Prefer header (RFC 7240).
	Preference = "receipt"
	Header     = "Procura-Receipt"
	// MetaKey is true in an MCP request's _meta, and the receipt in the result's.
	MetaKey = "procura/receipt"
)

const tokenType = "procura-receipt+jwt"

// The decisions.
const (
	Allow = "ALLOW"
	Deny  = "DENY"
)

// A Receipt is the payload of the JWS.
type Receipt struct {
	// Issuer is the audience that the call was signed for.
	Issuer string `json:"iss"`
	// IssuedAt is the time of the decision, in Unix seconds.
	IssuedAt int64 `json:"iat"`
	// ID names the decision in the audit log.
	ID       string `json:"id,omitempty"`
	Decision string `json:"decision"`
	// Code is set on a DENY, and Outcome on an ALLOW.
	Code    mandate.Code `json:"code,omitempty"`
	Outcome string       `json:"outcome,omitempty"`

	// InvocationHash is the base64url SHA-256 of the invocation as it was sent.
	InvocationHash string          `json:"invocation_hash"`
	Action         string          `json:"action"`
	Counterparty   string          `json:"counterparty,omitempty"`
	Amount         *mandate.Amount `json:"amount,omitzero"`

	// Audit is nil for a refusal that was only counted, such as a replay.
	Audit *Place `json:"audit,omitzero"`
}

// A Place is one record of one audit log.
type Place struct {
	Log string `json:"log"`
	audit.Position
}

// Sign returns the receipt as a compact ES256 JWS.
func (r *Receipt) Sign(key crypto.Signer) (string, error) {
	keyID, err := jws.Thumbprint(key.Public())
	if err != nil {
		return "", err
	}
	payload, err := json.Marshal(r)
	if err != nil {
		return "", err
	}
	return jws.Sign(key, jws.Header{Type: tokenType, KeyID: keyID}, payload)
}

// Open returns the receipt in a JWS that one of the keys signed.
func Open(compact string, keys ...crypto.PublicKey) (*Receipt, error) {
	token, err := jws.Parse(compact)
	if err != nil || !token.HasType(tokenType) {
		return nil, errors.New("it is not a receipt")
	}
	if !slices.ContainsFunc(keys, func(key crypto.PublicKey) bool { return token.VerifyES256(key) == nil }) {
		keyID, _ := token.Header.Get("kid").Str()
		return nil, fmt.Errorf("none of the given keys signed it; it names the key %.50q", keyID)
	}
	r := new(Receipt)
	if err := json.Unmarshal(token.Payload, r); err != nil {
		return nil, errors.New("its payload is not that of a receipt")
	}
	return r, nil
}
