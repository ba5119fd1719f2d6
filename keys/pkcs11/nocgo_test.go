//go:build !cgo

package pkcs11

import (
	"errors"
	"testing"
)

func TestBuildWithoutCgoSaysSo(t *testing.T) {
	if _, err := Open("pkcs11:token=t;object=o?module-path=m"); !errors.Is(err, errNoCgo) {
		t.Errorf("error %v", err)
	}
}
