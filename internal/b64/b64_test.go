package b64

import (
	"bytes"
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	for text, c := range map[string]struct {
		want          string
		strict, loose bool
	}{
		"":       {"", true, true},
		"Zm9v":   {"foo", true, true},
		"Zg":     {"f", true, true},
		"-_8":    {"\xfb\xff", true, true},
		"Zh":     {"f", false, true},
		"Zm9":    {"fo", false, true},
		"Zg==":   {},
		"+/8":    {},
		"Z":      {},
		"Zm\n9v": {},
		"Zm9v\r": {},
		" Zm9v":  {},
	} {
		if got, err := Decode(text); (err == nil) != c.strict || err == nil && string(got) != c.want {
			t.Errorf("Decode(%q) = %q, %v", text, got, err)
		}
		if got, err := DecodeLoosely(text); (err == nil) != c.loose || string(got) != c.want {
			t.Errorf("DecodeLoosely(%q) = %q, %v", text, got, err)
		}
	}
}

func TestHash(t *testing.T) {
	// The code verifier and its challenge from RFC 7636, appendix B.
	const text, want = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
	if Hash(text) != want || Hash([]byte(text)) != want {
		t.Errorf("Hash = %s", Hash(text))
	}
}

func TestInAlphabetAgreesWithTheDecoder(t *testing.T) {
	for c := range 256 {
		text := "AAA" + string([]byte{byte(c)})
		if _, err := Decode(text); InAlphabet(text) != (err == nil) {
			t.Errorf("InAlphabet(%q) = %v", text, InAlphabet(text))
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "Zg", "Zh", "Zm9v\n", strings.Repeat("-_", 22)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if data, err := Decode(text); err == nil && Encode(data) != text {
			t.Errorf("%q is a second spelling of %q", text, Encode(data))
		}
		if _, err := DecodeLoosely(text); err == nil && !InAlphabet(text) {
			t.Errorf("%q is accepted", text)
		}
		if data, err := Decode(Encode([]byte(text))); err != nil || !bytes.Equal(data, []byte(text)) {
			t.Errorf("%q does not survive: %v", text, err)
		}
	})
}
