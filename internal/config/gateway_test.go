package config_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/procura/procura/gateway/preset"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/daemon"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/keys"
)

const valid = `audience: https://bank.example
trust: {pid: [{issuer: https://pid.example, key: public.jwk}]}
upstreams:
  api: {url: https://core.example}
payees:
  water.example:
    - DE66999999990000000002
  power.example: 007
routes:
  - {preset: stripe, upstream: api, owner: upstream}
  - match: GET /rates
    upstream: api
    public: true
`

// A folder has the files that the tests' settings name.
type folder string

func newFolder(t testing.TB) folder {
	dir := folder(t.TempDir())
	key, err := keys.Create(filepath.Join(string(dir), config.StarterPIDKey))
	if err != nil {
		t.Fatal(err)
	}
	public, _ := jws.MarshalJWK(key.Public())
	dir.write(t, "public.jwk", string(public))
	dir.write(t, config.StarterAdminToken, "a-token-for-the-admin-api-of-tests")
	dir.write(t, "payees.csv", "water.example,1\npower.example,1\n")
	dir.write(t, "owners.csv", "id,account\n1,1\n")
	return dir
}

func (f folder) write(t testing.TB, name, text string) string {
	path := filepath.Join(string(f), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// check does what "procura check" does.
func (f folder) check(t testing.TB, text string) (*config.Gateway, error) {
	c, err := config.LoadGateway(f.write(t, "procura.yaml", text))
	if err != nil {
		return nil, err
	}
	return c, daemon.CheckGateway(c, slog.New(slog.DiscardHandler))
}

const (
	upstream = "https://core.example"
	entry    = "owner: upstream"
	inline   = "payees:\n  water.example:\n    - DE66999999990000000002\n  power.example: 007\n"
	noPayees = "\n\n\n\n"
)

func TestFaultsNameTheirLine(t *testing.T) {
	dir := newFolder(t)
	for _, c := range []struct{ old, new, want string }{
		{"audience:", "audiance:", `:1: audiance: unknown key; did you mean "audience"?`},
		{"public: true", "pubic: true", `:13: routes[1].pubic: unknown key; did you mean "public"?`},
		{"public.jwk", "missing.jwk", ":2: trust.pid[0].key: "},
		{"public.jwk", "payees.csv", ":2: trust.pid[0].key: "},
		{"public.jwk}]", "public.jwk}], platforms: []", ":2: trust.platforms: list at least one"},
		{"public.jwk}]", "public.jwk, issuers: []}]", ":2: trust.pid[0].issuers: list at least one"},
		{"public.jwk}]", "public.jwk, issuers: }]", ":2: trust.pid[0].issuers: has no item"},
		{"GET /rates", "GET rates", ":11: routes[1].match: must be a method and a path"},
		{"GET /rates", "POST /v1/transfers", ":11: routes[1].match: this route can never match"},
		{"public: true", "refuse: no", ":13: routes[1].refuse: a route that refuses takes only match"},
		{"public: true", "prefix: /x", ":13: routes[1].prefix: goes only with preset"},
		{"public: true", "public: true\n    idempotency: {header: Key}", ":14: routes[1].idempotency: a public request"},

		{"stripe", "strip", `:10: routes[0].preset: there is no preset "strip"; choose from adyen, berlin-group, stripe, uk-open-banking`},
		{"api, owner", "core, owner", `:10: routes[0].upstream: in the route "POST /v1/payment_intents" of stripe: must name one of the upstreams`},
		{", " + entry, "", ":10: routes[0].owner: say who checks"},
		{entry, "owner: {check: claim}", `:10: routes[0].owner.check: in the route "POST /v1/payment_intents" of stripe: a claim has to be looked up`},
		{entry, entry + ", amount: none", ":10: routes[0].amount: the preset decides this"},
		{entry, entry + ", payee: none", ":10: routes[0].payee: beside a preset"},
		{entry, entry + ", prefix: api", ":10: routes[0].prefix: must be a path"},
		{entry, entry + ", headers: [Host]", ":10: routes[0].headers[0]: in the route"},
		{entry, entry + ", with_credentials: true", "a guarded route always has"},
		{entry, entry + ", idempotency: {header: Host}", ":10: routes[0].idempotency.header: "},
		{entry, entry + ", idempotency: {header: Key, format: guid}", ":10: routes[0].idempotency.format: "},
		{entry, entry + ", outcome: [{status: ok, is: executed}]", ":10: routes[0].outcome[0].status: must be a status such as 200"},
		{entry, entry + ", outcome: [{status: 9xx, is: executed}]", "must be from 200 to 599"},
		{"stripe", "adyen, payee: {fixed: shop.example}", ":10: routes[0].payee: every call of this preset names the account"},

		{inline, noPayees, "needs the directory: add payees"},
		{"007", "de66 9999 9999 0000 0000 02", ":8: payees.power.example: the account DE66999999990000000002 belongs to power.example here and to water.example on line 7"},
		{"007", "[1,\n    9.99E+13]", ":9: payees.power.example[1]: the account 9.99E+13 was rewritten"},
		{"power.example", "fiel", ":8: payees.fiel: the counterparty must be a host name"},
		{"power.example", "file", ":6: payees.water.example: beside a file or a url"},
		{inline, "payees: payees.csv\n", "payees.csv:2: the account 1 belongs to power.example here and to water.example on line 1"},
		{inline, "payees: [a]\n", ":5: payees: write {water.example:"},
		{inline, "payees: https://d.example/\n", ":5: payees.url: must say where the account goes"},
		{inline, "payees: {file: payees.csv, cache: 1s}\n", ":5: payees: write either file, or url"},
		{inline, "owners: {file: owners.csv, claim: family_name}\n", ":5: owners.claim: two people can have the same family_name"},
		{inline, "owners: {file: owners.csv}\n", "owners.csv:2: the issuer is missing"},
		{inline, "owners: {url: https://d.example, issuer: x}\n", ":5: owners.issuer: goes only with file"},

		{upstream, upstream + ", credentials: {headers: {authorization: s3cret}}", ":10: routes[0].owner: in the route \"POST /v1/payment_intents\" of stripe: the upstream cannot tell who is calling"},
		{upstream, upstream + ", credentials: {oauth: {token_url: https://l.example, client_id: a, secret: s3cret}}", "the upstream cannot tell who is calling"},
		{upstream, upstream + ", credentials: {oauth: {token_url: http://l.example, client_id: a, secret: s3cret}}", ":4: upstreams.api.credentials.oauth.token_url: must be an https URL"},
		{upstream, upstream + ", credentials: {oauth: {token_url: https://l.example, client_id: a}}", ":4: upstreams.api.credentials.oauth.secret: is needed"},
		{upstream, upstream + ", credentials: {headers: {Authorization: s3cret}, oauth: {}}", "keep one of the two"},
		{upstream, upstream + `, credentials: {headers: {Key: "s3cret\nHost: x"}}`, ":4: upstreams.api.credentials.headers.Key: must be one line"},
		{upstream, upstream + ", credentials: {headers: {Procura-Assertion: s3cret}}", "not a header that can carry a credential"},
		{upstream, upstream + ", credentials: {headers: {Key: {prefix: Bearer}}}", ":4: upstreams.api.credentials.headers.Key: write one of"},
		{upstream, upstream + ", credentials: {headers: {Key: {flie: x}}}", `did you mean "file"?`},
		{upstream, upstream + ", credentials: {headers: {Key: {file: payees.csv}}}", "must hold one line"},
		{upstream, upstream + ", credentials: {tls: {certificate: test-pid.pem, key: test-pid.pem}}", ":4: upstreams.api.credentials.tls.certificate: "},
		{upstream, upstream + ", assertion: {key: public.jwk}", ":4: upstreams.api.assertion.key: "},
		{upstream, upstream + ", assertion: {}", ":4: upstreams.api.assertion.key: is needed"},
	} {
		_, err := dir.check(t, strings.Replace(valid, c.old, c.new, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("with %q:\n got %v\nwant %s", c.new, err, c.want)
		}
	}
}

func TestWarnings(t *testing.T) {
	t.Setenv("PROCURA_TEST_KEY", "s3cret")
	dir := newFolder(t)
	for _, c := range []struct {
		edits []string
		want  string
	}{
		{nil, ""},
		{[]string{inline, noPayees, entry, entry + ", payee: {fixed: shop.example}"}, ""},
		{[]string{"stripe", "berlin-group", upstream, upstream + `, credentials: {headers: {Authorization: "Bearer ${PROCURA_TEST_KEY}"}}, assertion: {key: test-pid.pem}`}, ""},
		{[]string{"DE66", "DE67"}, ":5: payees: the IBAN on line 7 of this file has wrong check digits"},
		{[]string{entry, "owner: none"}, ":10: routes[0].owner: anyone with a trusted PID"},
		{[]string{"public: true", "public: true\n    with_credentials: true"}, ":14: routes[1].with_credentials: anyone may act"},
		{[]string{"stripe", "berlin-group", upstream, "http://core.example, credentials: {headers: {Key: x}}"}, ":4: upstreams.api.url: the credentials would cross"},
	} {
		settings, err := dir.check(t, strings.NewReplacer(c.edits...).Replace(valid))
		if err != nil {
			t.Errorf("with %q: %v", c.edits, err)
		} else if got := settings.Warnings(); len(got) != min(len(c.want), 1) || c.want != "" && !strings.Contains(got[0], c.want) {
			t.Errorf("with %q: got %q, want %q", c.edits, got, c.want)
		}
	}
}

func TestAPresetWrittenOutIsThePreset(t *testing.T) {
	dir := newFolder(t)
	for _, name := range preset.Names() {
		starter := config.Starter{Audience: "https://bank.example", Upstream: upstream}
		if err := starter.UsePreset(name); err != nil {
			t.Fatal(err)
		}
		text, _ := starter.YAML()
		written, err := dir.check(t, text)
		if err != nil {
			t.Fatal(err)
		}
		named, err := dir.check(t, text[:strings.Index(text, "\nroutes:")]+"\nroutes: [{preset: "+name+", upstream: api, owner: {check: enrolment}}]")
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(written.Routes, named.Routes) || written.Upstreams["api"].URL != upstream {
			t.Errorf("%s, written out:\n%+v\nnamed:\n%+v", name, written.Routes, named.Routes)
		}
	}
}

// FuzzRoutes changes only settings that name no file, program or server.
func FuzzRoutes(f *testing.F) {
	dir := newFolder(f)
	head, routes, _ := strings.Cut(valid, "routes:\n")
	f.Add(routes)
	f.Add("  - {preset: berlin-group, prefix: /a, upstream: api, owner: {check: enrolment}, outcome: [{status: [2xx, 404], is: unknown}]}")
	f.Fuzz(func(t *testing.T, routes string) {
		routes = "  " + strings.NewReplacer("\n", "\n  ", "\r", "", "\u0085", "", "\u2028", "", "\u2029", "").Replace(routes)
		if settings, err := dir.check(t, head+"routes:\n"+routes); err == nil {
			settings.Warnings()
		} else if !strings.Contains(err.Error(), "procura.yaml") {
			t.Fatalf("the error does not name the file: %v", err)
		}
	})
}

func TestWhoMayBeLeftToCheckTheOwner(t *testing.T) {
	const (
		key       = ", credentials: {headers: {X-API-Key: s3cret}}"
		bearer    = ", credentials: {headers: {Authorization: s3cret}}"
		oauth     = ", credentials: {oauth: {token_url: https://l.example, client_id: a, secret: s3cret}}"
		assertion = ", assertion: {key: test-pid.pem}"
		merchant  = "it knows only the merchant"
	)
	dir := newFolder(t)
	for _, c := range []struct{ preset, settings, fault string }{
		{"stripe", "", ""},
		{"adyen", "", ""},
		{"adyen", key, merchant},
		{"adyen", key + assertion, merchant},
		{"stripe", bearer + assertion, merchant},
		{"stripe", oauth + assertion, merchant},
		{"berlin-group", key, ""},
		{"berlin-group", bearer + assertion, ""},
		{"berlin-group", bearer, "give it an assertion"},
		{"berlin-group", oauth, "give it an assertion"},
	} {
		_, err := dir.check(t, strings.NewReplacer("stripe", c.preset, upstream, upstream+c.settings).Replace(valid))
		if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s%s: got %v, want %q", c.preset, c.settings, err, c.fault)
		}
	}
}
