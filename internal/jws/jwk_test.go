package jws

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	mathrand "math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/must"
)

// readsLikeGoJOSE reports whether text is a key, and fails if the two ways of
// reading it differ.
func readsLikeGoJOSE(t *testing.T, text string) bool {
	node, err := jsontree.Parse([]byte(text))
	if err != nil {
		return false
	}
	key, thumbprint, err := ReadJWK(node)
	want, wantErr := ParseJWK(node.Append(nil))
	if wantErr != nil {
		if err == nil || key != nil || thumbprint != "" {
			t.Fatalf("%s: read a key that go-jose refuses", text)
		}
		return false
	}
	if wantThumbprint, _ := Thumbprint(want); !reflect.DeepEqual(key, want) || thumbprint != wantThumbprint {
		t.Fatalf("%s: got %v, %q, %v; want %v, %q", text, key, thumbprint, err, want, wantThumbprint)
	}
	return true
}

func TestReadJWKAgreesWithGoJOSE(t *testing.T) {
	random := mathrand.New(mathrand.NewPCG(3, 4))
	// One key in 128 has a coordinate that starts with a zero byte.
	for range 1000 {
		text := string(must.Get(MarshalJWK(must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)).Public())))
		at := random.IntN(len(text))
		for _, same := range []string{text, strings.Replace(text, "{", `{"kid":"a",`, 1), strings.Replace(text, "EC", `\u0045C`, 1)} {
			if !readsLikeGoJOSE(t, same) {
				t.Fatalf("%s was refused", same)
			}
		}
		readsLikeGoJOSE(t, text[:at]+string(alphabet[random.IntN(len(alphabet))])+text[at+1:])
		readsLikeGoJOSE(t, text[:at]+text[at+1:])
	}
}

func FuzzReadJWK(f *testing.F) {
	f.Add(string(must.Get(MarshalJWK(p256.Public()))))
	f.Add(`{"kty":"EC","crv":"P-256","x":"` + strings.Repeat("A", 43) + `","y":"` + strings.Repeat("A", 43) + `"}`)
	f.Fuzz(func(t *testing.T, text string) { readsLikeGoJOSE(t, text) })
}
