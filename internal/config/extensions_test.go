package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/verifier"
)

func openExtensions(t *testing.T, trust, text string) (x verifier.Extensions, digest [32]byte, err error) {
	path := filepath.Join(t.TempDir(), "procura.yaml")
	if err := os.WriteFile(path, []byte("extensions:\n  "+text+"\naudience: a\n"+trust), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := config.LoadGateway(path)
	if err != nil {
		return x, digest, err
	}
	opened, err := c.OpenTrust(nil)
	if err == nil {
		opened.Issuers.Close()
		opened.Publishers.Close()
		opened.Extensions.Close()
	}
	return opened.Extensions, c.TrustDigest(), err
}

func TestAnExtensionIsOnOnceNamed(t *testing.T) {
	trust, digests := testworld.New(t).TrustYAML(), map[[32]byte]string{}
	for text, holds := range map[string]func(verifier.Extensions) bool{
		"":                         func(x verifier.Extensions) bool { return x == verifier.Extensions{} },
		"emandate:":                func(x verifier.Extensions) bool { return x.EMandate != nil && !x.Constraints },
		"emandate: {max_depth: 0}": func(x verifier.Extensions) bool { return *x.EMandate.MaxDepth == 0 },
		"constraints:":             func(x verifier.Extensions) bool { return x == verifier.Extensions{Constraints: true} },
		"delegate_sd_jwt: {}":      func(x verifier.Extensions) bool { return x == verifier.Extensions{DelegateSDJWT: true} },
	} {
		x, digest, err := openExtensions(t, trust, text)
		if err != nil || !holds(x) {
			t.Errorf("%q gives %+v (%v)", text, x, err)
		}
		if other, same := digests[digest]; same {
			t.Errorf("a reload would not tell %q from %q", text, other)
		}
		digests[digest] = text
	}
}

func TestFaultsInExtensions(t *testing.T) {
	trust := testworld.New(t).TrustYAML()
	for text, want := range map[string]string{
		"constraints: false":                                    "extensions.constraints: takes its settings",
		"constraint: {}":                                        `did you mean "constraints"?`,
		"constraints: {uses: 1}":                                "extensions.constraints.uses: unknown key",
		"emandate: {require_sac: true}":                         `extensions.emandate.require_sac: unknown key; did you mean "require_sca"?`,
		"emandate: {require_sca: true}":                         "extensions.emandate.sca: list at least one trusted issuer",
		"emandate: {sca: [{issuer: a, key: k}]}":                "extensions.emandate.sca[0].vct: is needed",
		"emandate: {any_purpose: true}":                         "together with actions and max_depth",
		"emandate: {actions: [Pay]}":                            "each of actions must be a lower-case action",
		"emandate: {same_response: true, identity_claims: [a]}": "has no effect beside identity_claims",
		"legal_person:":                                         "extensions.legal_person.trust: list at least one trusted issuer",
		"legal_person: {bases: [director]}":                     "takes legal_representation and power_of_attorney",
		"legal_person: {euids: {a: [IT]}}":                      "neither an EUID nor a prefix",
	} {
		if _, _, err := openExtensions(t, trust, text); err == nil || !strings.Contains(err.Error(), "procura.yaml:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want line 2 and %s", text, err, want)
		}
	}
}
