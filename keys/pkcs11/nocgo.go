//go:build !cgo

package pkcs11

import (
	"crypto"
	"errors"
)

var errNoCgo = errors.New("this build lacks PKCS#11, which needs cgo; use one built with CGO_ENABLED=1")

func open(uri) (crypto.Signer, error)   { return nil, errNoCgo }
func create(uri) (crypto.Signer, error) { return nil, errNoCgo }
