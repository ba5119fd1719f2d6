//go:build cgo

package paymenttest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/keys/pkcs11"
)

func TestAssertionKeyInAnHSM(t *testing.T) {
	r := &rig{World: testworld.New(t), t: t, dir: t.TempDir(), log: new(syncText)}
	tokens := filepath.Join(r.dir, "tokens")
	must.Succeed(t, os.Mkdir(tokens, 0o700))
	t.Setenv("SOFTHSM2_CONF", r.write("softhsm2.conf", "directories.tokendir = "+tokens+"\n"))
	if output, err := exec.Command("softhsm2-util", "--init-token", "--free", "--label", "bank", "--pin", "s3cret", "--so-pin", "officer").CombinedOutput(); err != nil {
		t.Fatalf("softhsm2-util, which scripts/test installs: %v\n%s", err, output)
	}
	const uri = "pkcs11:token=bank;object=assertion?module-path=/usr/lib/softhsm/libsofthsm2.so&pin-value=s3cret"
	r.tryAssertion(uri, must.Get(pkcs11.Create(uri)).Public())
}
