//go:build cgo

package pkcs11

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eclipse-keypont/crypto11/v2"
	p11 "github.com/eclipse-keypont/pkcs11-go/cryptoki"

	"github.com/procura/procura/internal/must"
)

const (
	softHSM = "/usr/lib/softhsm/libsofthsm2.so"
	testPIN = "s3cret-pin"
)

// An hsm is a SoftHSM of the test's own.
type hsm struct {
	*module
	tokens, pinFile string
}

func newHSM(t *testing.T, labels ...string) hsm {
	dir := t.TempDir()
	h := hsm{tokens: filepath.Join(dir, "tokens"), pinFile: filepath.Join(dir, "pin")}
	must.Get(0, os.Mkdir(h.tokens, 0o700))
	h.setPIN("\ufeff" + testPIN + "\r\n")
	conf := filepath.Join(dir, "softhsm2.conf")
	must.Get(0, os.WriteFile(conf, []byte("directories.tokendir = "+h.tokens+"\nlog.level = ERROR\n"), 0o600))
	t.Setenv("SOFTHSM2_CONF", conf)
	t.Setenv(pinVariable, "")
	for _, label := range labels {
		out, err := exec.Command("softhsm2-util", "--init-token", "--free", "--label", label, "--pin", testPIN, "--so-pin", "officer").CombinedOutput()
		if err != nil {
			t.Fatalf("softhsm2-util, which scripts/test installs: %v\n%s", err, out)
		}
	}
	h.module = must.Get(moduleAt(softHSM))
	t.Cleanup(func() { h.reset(); modules.Clear() })
	return h
}

func (h hsm) setPIN(pin string) { must.Get(0, os.WriteFile(h.pinFile, []byte(pin), 0o600)) }

func (h hsm) uri(path string) string {
	return "pkcs11:" + path + "?module-path=" + softHSM + "&pin-source=file:" + h.pinFile
}

func (h hsm) token() (slot p11.SlotID, context *crypto11.Context) {
	for slot, l := range h.logins {
		return slot, l.Context
	}
	panic("not logged in")
}

// library reaches the module behind the keys' backs.
func (h hsm) library(t *testing.T) *p11.Ctx {
	library := must.Get(p11.New(h.path))
	t.Cleanup(library.Destroy)
	return library
}

func signs(key crypto.Signer) error {
	digest := []byte(rand.Text() + "123456")
	signature, err := key.Sign(rand.Reader, digest, crypto.SHA256)
	if err == nil && !ecdsa.VerifyASN1(key.Public().(*ecdsa.PublicKey), digest, signature) {
		panic("another key signed")
	}
	return err
}

// signsNow does not wait out the pause between resets.
func (h hsm) signsNow(key crypto.Signer) error {
	h.lastReset = time.Time{}
	return signs(key)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v, want %q and no PIN", err, want)
	}
}

func TestCreatedKeyStaysOnTheTokenAndIsFoundEveryWay(t *testing.T) {
	h := newHSM(t, "bank")
	created := must.Get(Create(h.uri("token=bank;object=audit;id=%01")))
	slot, token := h.token()
	attributes := must.Get(token.GetAttributes(created.(*key).handle, []crypto11.AttributeType{p11.CKA_NEVER_EXTRACTABLE, p11.CKA_ALWAYS_SENSITIVE}))
	if attributes[p11.CKA_NEVER_EXTRACTABLE].Value[0] != 1 || attributes[p11.CKA_ALWAYS_SENSITIVE].Value[0] != 1 {
		t.Error("the key can leave the token")
	}
	for _, name := range []string{"object=audit", "id=%01", "object=audit;id=%02", "object=other;id=%01"} {
		if _, err := Create(h.uri("token=bank;" + name)); !errors.Is(err, fs.ErrExist) {
			t.Errorf("a second key as %s: %v", name, err)
		}
	}

	serial := must.Get(h.library(t).GetTokenInfo(slot)).SerialNumber
	alias := filepath.Join(t.TempDir(), "alias.so")
	must.Get(0, os.Symlink(softHSM, alias))
	t.Setenv(pinVariable, testPIN)
	for _, ref := range []string{
		h.uri("serial=" + serial + ";object=audit"),
		h.uri(fmt.Sprintf("slot-id=%d;id=%%01", slot)),
		h.uri("model=SoftHSM%20v2;manufacturer=SoftHSM%20project;serial=" + serial + ";token=bank;id=%01;object=audit;type=private"),
		"pkcs11:token=bank;object=audit?module-path=" + alias,
		"pkcs11:token=bank;object=audit?module-path=" + softHSM + "&pin-value=" + testPIN,
	} {
		key := must.Get(Open(ref))
		if must.Get(0, signs(key)); !created.Public().(*ecdsa.PublicKey).Equal(key.Public()) {
			t.Errorf("%s is another key", ref)
		}
		if shown := fmt.Sprintf("%v %+v", key, key); strings.Contains(shown, testPIN) {
			t.Errorf("printing the key shows %s", shown)
		}
	}
}

func TestWrongURIsAreExplained(t *testing.T) {
	h := newHSM(t, "bank", "twin", "twin")
	must.Get(Create(h.uri("token=bank;object=audit")))
	_, token := h.token()
	must.Get(token.GenerateECDSAKeyPairWithLabel([]byte{1}, []byte("big"), elliptic.P384()))
	must.Get(token.GenerateECDSAKeyPairWithLabel([]byte{2}, []byte("double"), elliptic.P256()))
	must.Get(token.GenerateECDSAKeyPairWithLabel([]byte{3}, []byte("double"), elliptic.P256()))
	// Two pairs whose public halves carry each other's names.
	a, b := must.Get(crypto11.NewAttributeSetWithID([]byte("a"))), must.Get(crypto11.NewAttributeSetWithID([]byte("b")))
	must.Get(token.GenerateECDSAKeyPairWithAttributes(a.Copy(), b.Copy(), elliptic.P256()))
	must.Get(token.GenerateECDSAKeyPairWithAttributes(b.Copy(), a.Copy(), elliptic.P256()))

	const audit = "pkcs11:token=bank;object=audit?module-path="
	for ref, want := range map[string]string{
		h.uri("token=none;object=audit"):          "no token matches",
		h.uri("token=bank;serial=1;object=audit"): "no token matches",
		h.uri("token=twin;object=audit"):          "2 tokens match",
		h.uri("token=bank;object=none"):           "no such key pair",
		h.uri("token=bank;object=big"):            "not a P-256 key",
		h.uri("token=bank;object=double"):         "2 keys match",
		h.uri("token=bank;id=a"):                  "no public half that fits",
		audit + softHSM:                           "there is no PIN",
		audit + softHSM + "&pin-source=s3cret":    "the file that pin-source names",
		audit + softHSM + "&pin-value=s3cret-2":   "its PIN differs",
		audit + "/missing.so&pin-value=s3cret":    "module-path",
		audit + h.pinFile + "&pin-value=s3cret":   "cannot be loaded",
	} {
		_, err := Open(ref)
		wantError(t, err, want)
	}
}

func TestKeysShareATokenAndOutliveTheirSessions(t *testing.T) {
	h := newHSM(t, "bank")
	keys := []crypto.Signer{must.Get(Create(h.uri("token=bank;object=audit"))), must.Get(Create(h.uri("token=bank;object=receipts")))}
	for _, lose := range []func(*p11.Ctx, p11.SlotID) error{
		func(*p11.Ctx, p11.SlotID) error { return nil },
		(*p11.Ctx).CloseAllSessions,
		func(library *p11.Ctx, _ p11.SlotID) error { return library.Finalize() },
	} {
		slot, _ := h.token()
		must.Get(0, lose(h.library(t), slot))
		h.lastReset = time.Time{}
		var wg sync.WaitGroup
		for i := range 24 {
			wg.Go(func() {
				if err := signs(keys[i%2]); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
	}
	if h.resets != 2 {
		t.Errorf("%d resets for two losses", h.resets)
	}
}

func TestKeySignsAgainWhenItsTokenReturns(t *testing.T) {
	h := newHSM(t, "bank")
	key := must.Get(Create(h.uri("token=bank;object=audit")))
	slot, _ := h.token()
	must.Get(0, h.library(t).CloseAllSessions(slot))
	must.Get(0, os.Rename(h.tokens, h.tokens+".away"))
	must.Get(0, os.Mkdir(h.tokens, 0o700))
	wantError(t, h.signsNow(key), "no token matches")
	must.Get(0, errors.Join(os.Remove(h.tokens), os.Rename(h.tokens+".away", h.tokens)))
	must.Get(0, signs(key))

	_, token := h.token()
	must.Get(0, must.Get(token.FindKeyPair(nil, []byte("audit"))).Delete())
	must.Get(Create(h.uri("token=bank;object=audit")))
	wantError(t, h.signsNow(key), "now holds another key")
}

func TestRefusedPINIsNotOfferedAgain(t *testing.T) {
	h := newHSM(t, "bank")
	key := must.Get(Create(h.uri("token=bank;object=audit")))
	// SoftHSM flags a token after a wrong PIN, until the right one is given.
	flagged := func() bool {
		_, token, err := h.findToken(uri{"token": "bank"})
		return must.Get(token, err).Flags&p11.CKF_USER_PIN_COUNT_LOW != 0
	}
	for _, offered := range []bool{true, false, false} {
		h.reset()
		h.setPIN("s3cret-wrong")
		wantError(t, h.signsNow(key), "refused the PIN")
		if flagged() != offered {
			t.Errorf("the wrong PIN reached the token: %v, want %v", !offered, offered)
		}
		h.setPIN(testPIN)
		must.Get(0, signs(key))
	}
}
