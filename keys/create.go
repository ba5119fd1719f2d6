package keys

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/procura/procura/internal/fsync"
)

// Create makes a P-256 key and saves it durably, readable by its owner only: as
// a JWK if path ends in .jwk or .json, and otherwise as PKCS #8 in PEM.
// It never overwrites a file: the error then matches fs.ErrExist.
func Create(path string) (crypto.Signer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	text, err := encode(key, filepath.Ext(path))
	if err != nil {
		return nil, err
	}
	if err = fsync.WriteNew(path, text); errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%w, and a key is never overwritten; choose another name", fs.ErrExist)
	}
	if err != nil {
		return nil, fault("key", path, err)
	}
	return key, nil
}

func encode(key *ecdsa.PrivateKey, extension string) ([]byte, error) {
	if strings.EqualFold(extension, ".jwk") || strings.EqualFold(extension, ".json") {
		text, err := jose.JSONWebKey{Key: key}.MarshalJSON()
		return append(text, '\n'), err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}
