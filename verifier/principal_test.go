package verifier_test

import (
	"testing"

	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
)

func showing(name string, value any) func(*forge.Draft) {
	return func(d *forge.Draft) { d.Shown = append(d.Shown, forge.Disclosure(name, value)) }
}

func TestPrincipalIdentifier(t *testing.T) {
	v := newWorld(t).Verifier(trusting(t, draftIssuer))
	const number = "personal_administrative_number"
	holder, namesake := forge.JWK(forge.Key("holder")), forge.JWK(forge.Key("namesake"))
	for name, c := range map[string]struct {
		edit  func(*forge.Draft)
		basis string
		value any
	}{
		"a string":       {showing(number, "IT-1"), "claim:" + number, "IT-1"},
		"a number":       {showing(number, 17), "claim:" + number, 17},
		"in the clear":   {func(d *forge.Draft) { d.PID.Claims[number] = "IT-1" }, "claim:" + number, "IT-1"},
		"empty":          {showing(number, ""), "holder_key", forge.Hash(holder)},
		"an object":      {showing(number, forge.Object{}), "holder_key", forge.Hash(holder)},
		"a claim euid":   {showing("euid", "ITRI.1"), "holder_key", forge.Hash(holder)},
		"a claim type":   {showing("type", "legal_person"), "holder_key", forge.Hash(holder)},
		"a key with kid": {func(d *forge.Draft) { d.PID.Claims.Set("cnf.jwk.kid", "1") }, "holder_key", forge.Hash(holder)},
		"a namesake": {func(d *forge.Draft) {
			d.PID.Claims.Set("cnf.jwk", namesake)
			d.KeyBinding.Key = forge.Key("namesake")
		}, "holder_key", forge.Hash(namesake)},
	} {
		got := must.Get(v.Inspect(must.Get(mandate.ParseChain(drafted(c.edit).Chain)))).Principal()
		if want := forge.Hash(forge.Object{"iss": forge.Issuer, "basis": c.basis, "value": c.value}); got.ID != want || got.Basis != c.basis {
			t.Errorf("%s: %s by %s, want %s by %s", name, got.ID, got.Basis, want, c.basis)
		}
	}
}

func TestPrincipalClaims(t *testing.T) {
	v := newWorld(t).Verifier(trusting(t, draftIssuer))
	got := must.Get(v.Verify(t.Context(), drafted(func(d *forge.Draft) {
		d.PID.Claims["sub"], d.PID.Claims["nbf"], d.PID.Claims["vct#integrity"], d.PID.Claims["issuing_country"] = "s", 0, "i", "IT"
		d.Withheld = []string{forge.Disclosure("birthdate", "1985-03-14")}
	}))).Grant().Principal()
	if forge.Hash(got.Claims) != forge.Hash(forge.Object{"family_name": "Rossi", "issuing_country": "IT"}) {
		t.Errorf("claims: %s", got.Claims)
	}
	if got.Issuer != forge.Issuer || got.TrustedVia != "issuer" || got.HolderThumbprint != forge.Hash(forge.JWK(forge.Key("holder"))) {
		t.Errorf("principal: %+v", got)
	}
	if name, _ := got.Claim("family_name"); name != "Rossi" {
		t.Errorf("family_name: %q", name)
	}
	if date, ok := got.Claim("birthdate"); ok {
		t.Errorf("a withheld birthdate: %q", date)
	}
}

func TestPlatformsAndRequiredClaims(t *testing.T) {
	v := newWorld(t).Verifier(trusting(t, draftIssuer), func(c *verifier.Config) {
		c.Platforms, c.RequiredClaims = []string{"x509_san_dns:platform.example"}, []string{"family_name"}
	})
	otherPlatform := func(d *forge.Draft) { d.KeyBinding.Claims["aud"] = "x509_san_dns:other.example" }
	withheld := func(d *forge.Draft) { d.Shown, d.Withheld = nil, d.Shown }
	expect(t, v, drafted(func(*forge.Draft) {}), allow)
	expect(t, v, drafted(otherPlatform), "ROOT_INVALID at 0")
	expect(t, v, drafted(withheld), "ROOT_INVALID at 0")

	// The platform is checked after the approval and before the mandate; the claims after it.
	expect(t, v, drafted(func(d *forge.Draft) { otherPlatform(d); d.KeyBinding.Claims["transaction_data_hashes"] = forge.Omit }), "TX_DATA_MISMATCH at 0")
	expect(t, v, drafted(func(d *forge.Draft) { otherPlatform(d); d.Leaf()["v"] = "9" }), "ROOT_INVALID at 0")
	expect(t, v, drafted(func(d *forge.Draft) { withheld(d); d.PID.Claims["exp"] = forge.Now + 1 }), "LIFETIME_POLICY at 0")
}
