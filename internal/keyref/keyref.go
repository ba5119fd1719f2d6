// Package keyref opens a key as configuration and commands name it: by a file's
// path or by a pkcs11: URI.
package keyref

import (
	"crypto"
	"path/filepath"
	"regexp"

	"github.com/procura/procura/keys"
	"github.com/procura/procura/keys/pkcs11"
)

// IsFile reports whether ref is a path.
func IsFile(ref string) bool { return !pkcs11.IsURI(ref) }

// Open returns a private P-256 key that has been matched to its public half.
func Open(ref string) (crypto.Signer, error) {
	if IsFile(ref) {
		return keys.Load(ref)
	}
	return pkcs11.Open(ref)
}

// Public returns a public key, or the public half of a private one.
func Public(ref string) (crypto.PublicKey, error) {
	if IsFile(ref) {
		return keys.LoadPublic(ref)
	}
	signer, err := pkcs11.Open(ref)
	if err != nil {
		return nil, err
	}
	return signer.Public(), nil
}

// Create makes a P-256 key. If the name is taken, the error matches fs.ErrExist.
func Create(ref string) (crypto.Signer, error) {
	if IsFile(ref) {
		return keys.Create(ref)
	}
	return pkcs11.Create(ref)
}

// Redact returns ref as it may be printed: without a PIN.
func Redact(ref string) string {
	if IsFile(ref) {
		return ref
	}
	return pkcs11.Redact(ref)
}

// Resolve returns ref with the relative paths in it taken to start at dir.
func Resolve(dir, ref string) string {
	switch {
	case !IsFile(ref):
		return pkcs11.Resolve(dir, ref)
	case ref == "" || filepath.IsAbs(ref):
		return ref
	}
	return filepath.Join(dir, ref)
}

var pinValue = regexp.MustCompile(`(?i)(pin-value=).*`)

// Scrub hides a PIN in a message that may quote a URI given in the wrong place.
func Scrub(message string) string { return pinValue.ReplaceAllString(message, "${1}(hidden)") }
