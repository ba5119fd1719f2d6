package jws

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"math/big"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/must"
)

const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

// p256 is the same in every process of a fuzzing run.
var p256 = must.Get(ecdsa.ParseRawPrivateKey(elliptic.P256(), slices.Repeat([]byte{7}, 32)))

// signHeader signs under any header, as no library would.
func signHeader(header, payload string) string {
	input := b64.Encode([]byte(header)) + "." + b64.Encode([]byte(payload))
	digest := sha256.Sum256([]byte(input))
	r, s, err := ecdsa.Sign(rand.Reader, p256, digest[:])
	return input + "." + b64.Encode(append(must.Get(r, err).FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...))
}

func withSignature(compact string, change func([]byte) []byte) string {
	at := strings.LastIndexByte(compact, '.') + 1
	return compact[:at] + b64.Encode(change(must.Get(b64.Decode(compact[at:]))))
}

func otherS(signature []byte) []byte {
	s := new(big.Int).SetBytes(signature[32:])
	s.Sub(elliptic.P256().Params().N, s).FillBytes(signature[32:])
	return signature
}

func ours(compact string) error {
	token, err := Parse(compact)
	if err != nil {
		return err
	}
	return token.VerifyES256(p256.Public())
}

func reference(compact string) error {
	parsed, err := jose.ParseSignedCompact(compact, []jose.SignatureAlgorithm{jose.ES256})
	if err == nil {
		_, err = parsed.Verify(p256.Public())
	}
	return err
}

// checkAgainstReference allows one difference. go-jose checks the signature over
// a header and payload that it has encoded again, and skips line breaks, so it
// takes other spellings of them. RFC 7515 section 5.2 signs the text as sent.
func checkAgainstReference(t *testing.T, compact string) {
	t.Helper()
	parts := strings.Split(compact, ".")
	want := reference(compact) == nil && b64.InAlphabet(parts[2])
	for _, part := range parts[:len(parts)-1] {
		_, err := b64.Decode(part)
		want = want && err == nil
	}
	if err := ours(compact); (err == nil) != want {
		t.Fatalf("%q: VerifyES256 gives %v, go-jose %v", compact, err, reference(compact))
	}
}

func TestVerifyES256EqualsGoJose(t *testing.T) {
	random := mathrand.New(mathrand.NewPCG(7515, 1))
	for i := range 100 {
		valid := must.Get(Sign(p256, Header{Type: "a+jwt", KeyID: alphabet[:i%3]}, []byte(alphabet[:1+i%60])))
		strayBits := valid[:len(valid)-1] + string(alphabet[strings.IndexByte(alphabet, valid[len(valid)-1])+1+i%15])
		for _, compact := range []string{valid, withSignature(valid, otherS), strayBits} {
			if err := errors.Join(ours(compact), reference(compact)); err != nil {
				t.Fatalf("%s: %v", compact, err)
			}
		}
		for range 15 {
			const characters = alphabet + "..==+/ \n"
			at := random.IntN(len(valid))
			insert := string(characters[random.IntN(len(characters))])[:random.IntN(2)]
			checkAgainstReference(t, valid[:at]+insert+valid[at+random.IntN(2):])
		}
	}
}

func FuzzVerifyES256(f *testing.F) {
	valid := signHeader(`{"alg":"ES256"}`, "payload")
	f.Add(valid)
	f.Add(withSignature(valid, otherS))
	f.Add(valid + ".")
	f.Fuzz(checkAgainstReference)
}

func TestFaultsAreToldApart(t *testing.T) {
	valid := signHeader(`{"alg":"ES256"}`, "a")
	order := elliptic.P256().Params().N.Bytes()
	for want, tokens := range map[error][]string{
		ErrForm: {
			"", "a.b", valid + ".", valid + "==", signHeader(`[]`, "a"), signHeader(`{"alg":"none","alg":"ES256"}`, "a"),
		},
		ErrAlgorithm: {
			signHeader(`{}`, "a"), signHeader(`{"ALG":"ES256"}`, "a"), signHeader(`{"alg":"es256"}`, "a"), signHeader(`{"alg":["ES256"]}`, "a"),
			signHeader(`{"alg":"none"}`, "a"), signHeader(`{"alg":"HS256"}`, "a"), signHeader(`{"alg":"ES384"}`, "a"),
		},
		ErrCritical: {signHeader(`{"alg":"ES256","crit":["x"],"x":1}`, "a")},
		ErrSignature: {
			withSignature(valid, func([]byte) []byte { return nil }),
			withSignature(valid, func([]byte) []byte { return make([]byte, 64) }),
			withSignature(valid, func([]byte) []byte { return slices.Concat(order, order) }),
			withSignature(valid, func(s []byte) []byte { return slices.Concat(s[:32], []byte{0}, s[32:]) }),
		},
	} {
		for _, compact := range tokens {
			if err := ours(compact); !errors.Is(err, want) || reference(compact) == nil {
				t.Errorf("%s: got %v, want %v; go-jose gives %v", compact, err, want, reference(compact))
			}
		}
	}
}

func TestVerifyTakesEachAlgorithmOnlyWithItsKey(t *testing.T) {
	rsaKey := must.Get(rsa.GenerateKey(rand.Reader, 2048))
	signers := map[jose.SignatureAlgorithm]crypto.Signer{
		jose.ES256: p256,
		jose.ES384: must.Get(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)),
		jose.ES512: must.Get(ecdsa.GenerateKey(elliptic.P521(), rand.Reader)),
		jose.EdDSA: ed25519.NewKeyFromSeed(make([]byte, 32)),
		jose.PS256: rsaKey, jose.PS384: rsaKey, jose.PS512: rsaKey, jose.RS256: rsaKey,
	}
	for alg, signer := range signers {
		sign := func(options *jose.SignerOptions) string {
			return must.Get(must.Get(must.Get(jose.NewSigner(jose.SigningKey{Algorithm: alg, Key: signer}, options)).Sign([]byte("a"))).CompactSerialize())
		}
		compact := sign(nil)
		for keyAlg, key := range signers {
			want := alg != jose.RS256 && key.Public().(interface{ Equal(crypto.PublicKey) bool }).Equal(signer.Public())
			if err := must.Get(Parse(compact)).Verify(key.Public()); (err == nil) != want {
				t.Errorf("%s with a key for %s: %v", alg, keyAlg, err)
			}
		}
		if err := must.Get(Parse(compact)).VerifyES256(signer.Public()); (err == nil) != (alg == jose.ES256) {
			t.Errorf("VerifyES256 on %s: %v", alg, err)
		}
		for name, bad := range map[string]string{
			"a flipped bit": withSignature(compact, func(s []byte) []byte { s[9] ^= 1; return s }),
			"crit":          sign(new(jose.SignerOptions).WithBase64(true).WithCritical("b64")),
		} {
			if must.Get(Parse(bad)).Verify(signer.Public()) == nil {
				t.Errorf("%s passes with %s", alg, name)
			}
		}
		if must.Get(Parse(compact)).Verify(nil) == nil {
			t.Errorf("%s passes with no key", alg)
		}
	}
}

func TestHasType(t *testing.T) {
	for typ, want := range map[string]bool{`"kb+jwt"`: true, `"Application/KB+JWT"`: true, `"text/kb+jwt"`: false, `"jwt"`: false, `1`: false} {
		if must.Get(Parse(signHeader(`{"typ":`+typ+`}`, "a"))).HasType("kb+jwt") != want {
			t.Errorf("typ %s: want %v", typ, want)
		}
	}
}

func TestJWKsArePublicOnly(t *testing.T) {
	text := must.Get(MarshalJWK(p256.Public()))
	if !p256.PublicKey.Equal(must.Get(ParseJWK(text))) {
		t.Errorf("%s is read as another key", text)
	}
	if _, err := MarshalJWK(p256); err == nil {
		t.Error("a private key is written")
	}
	point := must.Get(p256.PublicKey.Bytes())
	x, y := b64.Encode(point[1:33]), b64.Encode(point[33:])
	for _, bad := range []string{
		string(must.Get(jose.JSONWebKey{Key: p256}.MarshalJSON())), `{"kty":"oct","k":"AAAA"}`, strings.Replace(string(text), y, x, 1), "{}", "null",
	} {
		if _, err := ParseJWK([]byte(bad)); !errors.Is(err, ErrKey) {
			t.Errorf("%s: %v", bad, err)
		}
	}
	// RFC 7638 section 3: the required members, sorted, without spaces.
	if got := must.Get(Thumbprint(p256.Public())); got != b64.Hash(`{"crv":"P-256","kty":"EC","x":"`+x+`","y":"`+y+`"}`) {
		t.Errorf("thumbprint %s", got)
	}
}

func TestVerifyRefusesWhatRFC7515And7518Forbid(t *testing.T) {
	input := func(alg string) string { return b64.Encode([]byte(`{"alg":"`+alg+`"}`)) + ".YQ" }

	ed := ed25519.NewKeyFromSeed(make([]byte, 32))
	edSignature := ed25519.Sign(ed, []byte(input("EdDSA")))

	long := sha512.Sum384([]byte(input("ES384")))
	r, s, err := ecdsa.Sign(rand.Reader, p256, long[:])
	padded := append(must.Get(r, err).FillBytes(make([]byte, 48)), s.FillBytes(make([]byte, 48))...)

	small := must.Get(rsa.GenerateKey(rand.Reader, 1024))
	digest := sha256.Sum256([]byte(input("PS256")))
	pss := must.Get(rsa.SignPSS(rand.Reader, small, crypto.SHA256, digest[:], &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash}))

	for name, c := range map[string]struct {
		input     string
		signature []byte
		key       crypto.Signer
	}{
		"a payload spelt otherwise than it was signed": {strings.Replace(input("EdDSA"), ".YQ", ".YR", 1), edSignature, ed},
		"ES384 with a P-256 key":                       {input("ES384"), padded, p256},
		"RSA under 2048 bits":                          {input("PS256"), pss, small},
	} {
		if must.Get(Parse(c.input+"."+b64.Encode(c.signature))).Verify(c.key.Public()) == nil {
			t.Errorf("%s passes", name)
		}
	}
}
