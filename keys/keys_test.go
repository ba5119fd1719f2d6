package keys

import (
	"bytes"
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/text/encoding/unicode"

	"github.com/procura/procura/internal/must"
)

var (
	p256   = must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	other  = must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	p384   = must.Get(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))
	rsaKey = must.Get(rsa.GenerateKey(rand.Reader, 2048))
	edKey  = ed25519.NewKeyFromSeed(make([]byte, 32))
)

func block(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func pkcs8(key any) string { return block("PRIVATE KEY", must.Get(x509.MarshalPKCS8PrivateKey(key))) }
func pkix(key any) string  { return block("PUBLIC KEY", must.Get(x509.MarshalPKIXPublicKey(key))) }
func jwk(key any) string   { return string(must.Get(jose.JSONWebKey{Key: key}.MarshalJSON())) }

func certificateDER(key crypto.Signer) []byte {
	template := &x509.Certificate{}
	return must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
}

func certificate(key crypto.Signer) string { return block("CERTIFICATE", certificateDER(key)) }

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "key")
	must.Get(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

var privateForms = map[string]string{
	"PKCS #8":          pkcs8(p256),
	"SEC 1":            block("EC PRIVATE KEY", must.Get(x509.MarshalECPrivateKey(p256))),
	"openssl ecparam":  block("EC PARAMETERS", []byte("\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07")) + block("EC PRIVATE KEY", must.Get(x509.MarshalECPrivateKey(p256))),
	"with certificate": "Bag Attributes\n" + certificate(p256) + pkcs8(p256),
	"JWK":              strings.ReplaceAll(jwk(p256), ",", ",\n"),
	"JWK Set":          `{"keys":[` + jwk(p256) + `]}`,
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	for form, clean := range privateForms {
		for how, text := range map[string]string{
			"clean":         clean,
			"BOM and CRLF":  "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
			"CR":            strings.ReplaceAll(clean, "\n", "\r"),
			"spaces":        "\n  " + strings.ReplaceAll(clean, "\n", " \t\n\n  "),
			"no final line": strings.TrimSpace(clean),
			"UTF-16":        must.Get(utf16.NewEncoder().String(clean)),
		} {
			if key, err := Load(save(t, text)); err != nil || !p256.Equal(key) {
				t.Errorf("%s, %s: %v", form, how, err)
			}
		}
	}
}

func TestLoadPublicTakesEveryFormAndType(t *testing.T) {
	for _, key := range []crypto.Signer{p256, p384, rsaKey, edKey} {
		for _, text := range []string{
			pkcs8(key), pkix(key.Public()), jwk(key), jwk(key.Public()), pkcs8(key) + pkix(key.Public()),
			certificate(key) + certificate(other), string(certificateDER(key)),
		} {
			if public, err := LoadPublic(save(t, text)); err != nil || !same(key.Public(), public) {
				t.Errorf("%T from %.30q: %v", key, text, err)
			}
		}
	}
}

func TestLoadCertificatesKeepsAllInOrder(t *testing.T) {
	chain := must.Get(LoadCertificates(save(t, certificate(p256)+"\ufeff"+certificate(other)+pkcs8(p256))))
	if len(chain) != 2 || !same(p256.Public(), chain[0].PublicKey) || !same(other.Public(), chain[1].PublicKey) {
		t.Errorf("got %d certificates, or the wrong ones", len(chain))
	}
}

var keyMaterial = regexp.MustCompile(`[A-Za-z0-9+/_-]{20,}`)

func TestWrongFilesAreExplained(t *testing.T) {
	private := func(path string) error { _, err := Load(path); return err }
	public := func(path string) error { _, err := LoadPublic(path); return err }
	certificates := func(path string) error { _, err := LoadCertificates(path); return err }
	mixed := *p256
	mixed.PublicKey = other.PublicKey
	for _, c := range []struct {
		load       func(string) error
		text, want string
	}{
		{private, pkix(p256.Public()), "needs the private key"},
		{private, jwk(p256.Public()), "needs the private key"},
		{private, certificate(p256), "holds a certificate"},
		{private, pkcs8(rsaKey), "an RSA key"},
		{private, block("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey)), "an RSA key"},
		{private, jwk(p384), "a P-384 key"},
		{private, pkcs8(edKey), "an Ed25519 key"},
		{private, pkcs8(must.Get(ecdh.X25519().GenerateKey(rand.Reader))), "not an EC, RSA or Ed25519"},
		{private, jwk(bytes.Repeat([]byte("secret"), 6)), "not an EC, RSA or Ed25519"},
		{private, block("ENCRYPTED PRIVATE KEY", []byte("x")), "encrypted"},
		{private, strings.Replace(privateForms["SEC 1"], "-\n", "-\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1), "encrypted"},
		{private, block("OPENSSH PRIVATE KEY", []byte("x")), "OpenSSH"},
		{private, block("PRIVATE KEY", []byte("x")), "PRIVATE KEY is damaged"},
		{private, pkcs8(p256)[:150], "cut short"},
		{private, pkcs8(p256) + pkcs8(other), "several private keys"},
		{private, jwk(p256)[:170], "not valid JSON"},
		{private, strings.Replace(jwk(p256), "P-256", "secp256k1", 1), "not a valid JWK"},
		{private, jwk(&mixed), "does not belong"},
		{private, " \n", "empty"},
		{private, "listen: 8080", "no PEM key, JWK or certificate"},
		{private, strings.Repeat("a ", maxFileSize), "larger than"},
		{public, `{"keys":[]}`, "no PEM key, JWK or certificate"},
		{public, pkix(p256.Public()) + pkix(other.Public()), "several keys"},
		{public, pkcs8(p256) + pkix(other.Public()), "public key of another"},
		{certificates, pkcs8(p256), "no certificate"},
		{certificates, strings.Replace(certificate(p256), "MI", "!", 1) + certificate(other), "damaged"},
	} {
		path := save(t, c.text)
		err := c.load(path)
		if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), c.want) ||
			keyMaterial.MatchString(strings.ReplaceAll(err.Error(), path, "")) {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
		}
	}
	if err := private(t.TempDir()); err == nil || !strings.Contains(err.Error(), "a folder") {
		t.Errorf("a folder: %v", err)
	}
	if err := private("missing.pem"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	for _, text := range privateForms {
		if err := private(text); err == nil || keyMaterial.MatchString(err.Error()) {
			t.Errorf("a key in place of its path: %v", err)
		}
	}
}

func TestCreateWritesOnceAndPrivately(t *testing.T) {
	for name, start := range map[string]string{"a.pem": "-----BEGIN PRIVATE KEY", "a.JWK": "{", "a.json": "{"} {
		path := filepath.Join(t.TempDir(), "new", name)
		var created atomic.Int32
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				key, err := Create(path)
				if errors.Is(err, fs.ErrExist) {
					return
				}
				if created.Add(1); !same(must.Get(key, err).Public(), must.Get(Load(path)).Public()) {
					t.Error("the file holds another key")
				}
			})
		}
		wg.Wait()
		if created.Load() != 1 || len(must.Get(os.ReadDir(filepath.Dir(path)))) != 1 {
			t.Errorf("%s: %d keys were created, or a temporary file is left", name, created.Load())
		}
		if must.Get(os.Stat(path)).Mode().Perm() != 0o600 || !bytes.HasPrefix(must.Get(os.ReadFile(path)), []byte(start)) {
			t.Errorf("%s has the wrong mode or form", name)
		}
	}
}

// FuzzParse holds that an accepted private key survives being saved again.
func FuzzParse(f *testing.F) {
	for _, text := range privateForms {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		found, err := parse(data)
		if err != nil {
			return
		}
		for _, key := range found.private {
			if key, ok := key.(*ecdsa.PrivateKey); ok && !key.Equal(must.Get(parse(must.Get(encode(key, ".pem")))).private[0]) {
				t.Error("the key changed")
			}
		}
	})
}
