// Package keys reads and creates key files. [Load] turns one into a
// crypto.Signer; package pkcs11 does the same for a key in an HSM.
//
// Errors name the file and the cause, and never hold key material.
package keys

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
)

const makeOne = `make one with "procura keys new FILE"`

// Load reads a private P-256 key: PEM (PKCS #8 or SEC 1) or a JWK.
// If there is no such file, the error matches fs.ErrNotExist.
func Load(path string) (crypto.Signer, error) {
	key, err := LoadAny(path)
	if err != nil {
		return nil, err
	}
	if ec, ok := key.(*ecdsa.PrivateKey); !ok || ec.Curve != elliptic.P256() {
		return nil, fault("key", path, fmt.Errorf("it holds %s, but Procura signs with P-256 (ES256); %s", describe(key.Public()), makeOne))
	}
	return key, nil
}

// LoadAny is [Load] for a key of any type, as TLS takes.
func LoadAny(path string) (crypto.Signer, error) {
	found, err := read(path)
	switch {
	case err != nil:
	case len(found.private) > 1:
		err = errors.New("it holds several private keys; keep one in each file")
	case len(found.private) == 1:
		return found.private[0], nil
	case len(found.public) > 0:
		err = errors.New("it holds a public key, but signing needs the private key; name that file, or " + makeOne)
	default:
		err = errors.New("it holds a certificate, but signing needs its private key; name that file")
	}
	return nil, fault("key", path, err)
}

// LoadPublic reads an EC, RSA or Ed25519 public key from a file with that key,
// with its private key, or with its certificate first.
func LoadPublic(path string) (crypto.PublicKey, error) {
	found, err := read(path)
	switch {
	case err != nil:
	case len(found.private) > 1 || len(found.public) > 1:
		err = errors.New("it holds several keys; keep one in each file")
	case len(found.private) == 1 && len(found.public) == 1 && !same(found.private[0].Public(), found.public[0]):
		err = errors.New("it holds a private key and the public key of another; keep one in each file")
	case len(found.private) == 1:
		return found.private[0].Public(), nil
	case len(found.public) == 1:
		return found.public[0], nil
	case !verifies(found.certificates[0].PublicKey):
		err = errKeyType
	default:
		return found.certificates[0].PublicKey, nil
	}
	return nil, fault("key", path, err)
}

// LoadCertificates reads one or more X.509 certificates, PEM or DER, in order.
func LoadCertificates(path string) ([]*x509.Certificate, error) {
	found, err := read(path)
	if err == nil && len(found.certificates) == 0 {
		err = errors.New(`it holds a key but no certificate; name a file with "BEGIN CERTIFICATE"`)
	}
	if err != nil {
		return nil, fault("certificate", path, err)
	}
	return found.certificates, nil
}

func fault(kind, path string, err error) error {
	if strings.Contains(path, "-----BEGIN") || strings.Contains(path, `"kty"`) {
		return fmt.Errorf("a %s's text was given in place of a file name; save it in a file and name that", kind)
	}
	return fmt.Errorf("%s file %s: %w", kind, path, err)
}

func same(a, b crypto.PublicKey) bool {
	key, ok := a.(interface{ Equal(crypto.PublicKey) bool })
	return ok && key.Equal(b)
}

func describe(key crypto.PublicKey) string {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		return "a " + key.Params().Name + " key"
	case *rsa.PublicKey:
		return "an RSA key"
	}
	return "an Ed25519 key"
}
