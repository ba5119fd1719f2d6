//go:build cgo

package pkcs11

import (
	"cmp"
	"crypto"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"io/fs"

	"github.com/eclipse-keypont/crypto11/v2"
	p11 "github.com/eclipse-keypont/pkcs11-go/cryptoki"
)

type existsError struct{}

func (existsError) Error() string {
	return "the token already has a key with this object name or id; choose another"
}

func (existsError) Is(target error) bool { return target == fs.ErrExist }

func create(u uri) (crypto.Signer, error) {
	m, err := moduleAt(u["module-path"])
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	token, err := m.login(u)
	if err != nil {
		return nil, err
	}
	if err := atMost(0, token, u); err != nil {
		return nil, err
	}

	public, err := crypto11.NewAttributeSetWithID([]byte(cmp.Or(u["id"], rand.Text())))
	if err != nil {
		return nil, err
	}
	if label := u["object"]; label != "" {
		err = public.Set(p11.CKA_LABEL, label)
	}
	private := public.Copy()
	if err := errors.Join(err,
		private.Set(p11.CKA_PRIVATE, true),
		private.Set(p11.CKA_SENSITIVE, true),
		private.Set(p11.CKA_EXTRACTABLE, false),
	); err != nil {
		return nil, err
	}
	pair, err := token.GenerateECDSAKeyPairWithAttributes(public, private, elliptic.P256())
	if err != nil {
		return nil, err
	}
	// Tokens allow equal names, and another process may just have taken this one.
	if err := atMost(1, token, u); err != nil {
		return nil, errors.Join(err, pair.Delete())
	}
	return m.open(u)
}

// atMost checks how many private keys have the URI's object name, or its id.
func atMost(n int, token *crypto11.Context, u uri) error {
	for _, name := range [][2]string{{u["id"], ""}, {"", u["object"]}} {
		if name == [2]string{} {
			continue
		}
		found, err := token.FindPrivateKeys([]byte(name[0]), []byte(name[1]))
		if err != nil {
			return err
		}
		if len(found) > n {
			return existsError{}
		}
	}
	return nil
}
