//go:build cgo

package pkcs11

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"
)

// A key is a crypto.Signer that outlives its sessions.
type key struct {
	uri    uri
	module *module
	public *ecdsa.PublicKey

	// Guarded by module.mu. The handle is good while resets equals the module's:
	// after a reset, its number may stand for another key.
	handle crypto.Signer
	resets int
}

func open(u uri) (crypto.Signer, error) {
	m, err := moduleAt(u["module-path"])
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open(u)
}

func (m *module) open(u uri) (crypto.Signer, error) {
	k := &key{uri: u, module: m}
	if err := k.find(); err != nil {
		return nil, err
	}
	return k, nil
}

// find logs in and gets the key's handle. The caller holds module.mu.
func (k *key) find() error {
	token, err := k.module.login(k.uri)
	if err != nil {
		return err
	}
	pairs, err := token.FindKeyPairs([]byte(k.uri["id"]), []byte(k.uri["object"]))
	switch {
	case err != nil:
		return err
	case len(pairs) == 0:
		return errors.New(`the token has no such key pair, or no public half that fits the private one; make one with "procura keys new URI"`)
	case len(pairs) > 1:
		return fmt.Errorf("%d keys match; name one by both object and id", len(pairs))
	}
	public, ok := pairs[0].Public().(*ecdsa.PublicKey)
	switch {
	case !ok || public.Curve != elliptic.P256():
		return errors.New("it is not a P-256 key, which is what Procura signs with (ES256)")
	case k.public != nil && !k.public.Equal(public):
		return errors.New("the token now holds another key under this name; restart to use it")
	}
	// The library takes halves on trust where it cannot try them together.
	digest := sha256.Sum256([]byte("procura key check " + rand.Text()))
	signature, err := pairs[0].Sign(rand.Reader, digest[:], crypto.SHA256)
	if err != nil {
		return fmt.Errorf("it cannot sign: %w", err)
	}
	if !ecdsa.VerifyASN1(public, digest[:], signature) {
		return errors.New("the public key of that name on the token does not belong to the private key")
	}
	if k.public == nil {
		k.public = public
	}
	k.handle, k.resets = pairs[0], k.module.resets
	return nil
}

func (k *key) Public() crypto.PublicKey { return k.public }

// String keeps the URI, which may hold a PIN, out of anything that prints a key.
func (k *key) String() string { return scheme + k.uri.join(pathAttributes, ";") }

func (k *key) Sign(random io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	m := k.module
	m.mu.RLock()
	signature, err := k.signWithHandle(random, digest, opts)
	m.mu.RUnlock()
	if err == nil {
		return signature, nil
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	// Modules report a lost session in many ways, so any error counts as one.
	signature, err = k.signAfresh(random, digest, opts)
	if err != nil && time.Since(m.lastReset) >= resetPause {
		m.reset()
		signature, err = k.signAfresh(random, digest, opts)
	}
	return signature, k.uri.fault(err)
}

var errStale = errors.New("its session has ended")

func (k *key) signWithHandle(random io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	if k.resets != k.module.resets {
		return nil, errStale
	}
	return k.handle.Sign(random, digest, opts)
}

func (k *key) signAfresh(random io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	if k.resets != k.module.resets {
		if err := k.find(); err != nil {
			return nil, err
		}
	}
	return k.signWithHandle(random, digest, opts)
}
