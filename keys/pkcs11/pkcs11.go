// Package pkcs11 signs with P-256 keys that stay in an HSM. [Open] and [Create]
// take an RFC 7512 URI:
//
//	pkcs11:token=bank;object=audit?module-path=/usr/lib/softhsm/libsofthsm2.so&pin-source=file:/run/secrets/pin
//
// The PIN comes from pin-source, pin-value or else PROCURA_PKCS11_PIN, and is in
// no error. In a build without cgo both calls fail, and say why.
package pkcs11

import (
	"crypto"
	"fmt"
)

// Open returns the key that a URI names, having checked that it signs for its
// public half. The signer is safe for concurrent use, and logs in again when its
// session or token was lost. Sessions last as long as the process.
func Open(uri string) (crypto.Signer, error) { return with(uri, open) }

// Create makes a P-256 key that cannot leave the token, and opens it. If a key
// has that object name or id already, the error matches fs.ErrExist.
func Create(uri string) (crypto.Signer, error) { return with(uri, create) }

func with(ref string, get func(uri) (crypto.Signer, error)) (crypto.Signer, error) {
	u, err := parseURI(ref)
	if err != nil {
		return nil, fmt.Errorf("malformed pkcs11: URI: %w", err)
	}
	signer, err := get(u)
	return signer, u.fault(err)
}

func (u uri) fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("key %s%s: %w", scheme, u.join(pathAttributes, ";"), err)
}
