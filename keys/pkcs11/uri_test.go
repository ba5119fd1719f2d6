package pkcs11

import (
	"maps"
	"strings"
	"testing"
)

func TestURIIsDecodedAndShownWithoutItsPIN(t *testing.T) {
	const ref = " PKCS11:Token=My%20Bank;id=%01%ff;object=a+b;type=private?module-path=m.so&pin-value=s%26cr=et\n"
	u, err := parseURI(ref)
	want := uri{"token": "My Bank", "id": "\x01\xff", "object": "a+b", "type": "private", "module-path": "m.so", "pin-value": "s&cr=et"}
	if err != nil || !maps.Equal(u, want) {
		t.Errorf("got %q, %v", u, err)
	}
	if got := Redact(ref); got != "pkcs11:token=My%20Bank;object=a%2Bb;id=%01%FF;type=private" {
		t.Errorf("Redact gives %s", got)
	}
}

func TestResolveMovesOnlyRelativePaths(t *testing.T) {
	for query, want := range map[string][2]string{
		"module-path=m.so&pin-source=file:pin":       {"/etc/a&b/m.so", "/etc/a&b/pin"},
		"module-path=/m.so&pin-source=file:///r/pin": {"/m.so", "/r/pin"},
		"module-path=/m.so":                          {"/m.so", ""},
	} {
		u, err := parseURI(Resolve("/etc/a&b", "pkcs11:token=t;object=o?"+query))
		if got := [2]string{u["module-path"], u.pinFile()}; err != nil || got != want {
			t.Errorf("%s: got %q, %v", query, got, err)
		}
	}
}

var mistyped = map[string]string{
	"pkcs11:token=t;object=o?pin-value=s3cret":                                "names no module",
	"pkcs11:object=o?module-path=m&pin-value=s3cret":                          "names no token",
	"pkcs11:token=t?module-path=m&pin-value=s3cret":                           "names no key",
	"pkcs11:slot-id=x;object=o?module-path=m&pin-value=s3cret":                "decimal",
	"pkcs11:token=t;object=o&pin-value=s3cret?module-path=m":                  "object runs into",
	"pkcs11:token=t;object=o%3Fpin-value%3Ds3cret?module-path=m":              "object runs into",
	"pkcs11:token=t;object=o?module-path=m;pin-value=s3cret":                  "module-path runs into",
	"pkcs11:token=t;object=o?module-path=m pin=s3cret":                        "module-path runs into",
	"pkcs11:token=t;object=o?module-path=m&pin=s3cret":                        "attribute 4: its name is not one of",
	"pkcs11:token=t;object=o?module-path=m&pin-value:s3cret":                  "its name is not one of",
	"pkcs11:token=t;object=o?module-path=m&pin-value=a&s3cret":                "its name is not one of",
	"pkcs11:token=t;object=o?module-path=m&pin-value=%s3cret":                 "starts no escape",
	"pkcs11:token=t;object=o?module-path=m&pin-value=s3cret&pin-value=s3cret": "repeated",
	"pkcs11:token=t;object=o?module-path=m&pin-value=s3cret&pin-source=f":     "keep one",
	"pkcs11;token=t;object=o?module-path=m&pin-value=s3cret":                  "must start with",
	"/etc/pkcs11:token=t;object=o?module-path=m&pin-value=s3cret":             "must start with",
}

func TestMistypedURIIsExplainedWithoutItsPIN(t *testing.T) {
	for ref, want := range mistyped {
		_, err := Open(ref)
		if !IsURI(ref) || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error()+Redact(ref), "s3c") {
			t.Errorf("%s: got %v and %s, want %q", ref, err, Redact(ref), want)
		}
	}
}

// FuzzURI holds that nothing after "pin-value=" and before a separator is shown,
// and that writing a URI out keeps its meaning.
func FuzzURI(f *testing.F) {
	for ref := range mistyped {
		before, after, _ := strings.Cut(ref, "s3cret")
		f.Add(strings.TrimSuffix(before, "pin-value="), strings.ReplaceAll(after, "s3cret", ""))
	}
	f.Add("pkcs11:token=t;object=o?module-path=/m&", "")
	f.Fuzz(func(t *testing.T, before, after string) {
		const pin = "q7Zx9Kw2"
		ref := before + "pin-value=" + pin + after
		shown := Redact(ref)
		u, err := parseURI(ref)
		if err != nil {
			shown += err.Error()
		} else if again, err := parseURI(Resolve("/", ref)); err != nil || again["pin-value"] != u["pin-value"] || again["id"] != u["id"] {
			t.Errorf("%q changes when written out: %v", ref, err)
		}
		if strings.Contains(shown, pin) && !strings.Contains(before+after, pin) {
			t.Errorf("%q shows %s", ref, shown)
		}
	})
}
