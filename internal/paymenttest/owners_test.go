package paymenttest

import (
	"crypto"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lestrrat-go/jwx/v4/jwa"
	"github.com/lestrrat-go/jwx/v4/jwt"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/sandbox/identity"
)

// namesake has all of Maria's attributes but her number.
var namesake = identity.Person{GivenName: "Maria", FamilyName: "Rossi", Birthdate: "1985-03-14", Number: "IT-0002"}

// plainBank returns settings with a payment, a read and a public route, and the same
// as tools. owner is a word or a check.
func plainBank(url, upstream, owner string) string {
	ownerAt := func(account string) string {
		if owner == "none" || owner == "upstream" {
			return owner
		}
		return fmt.Sprintf("{account: %q, check: %s}", account, owner)
	}
	return fmt.Sprintf(`upstreams:
  api: {url: %q, %s}
routes:
  - match: POST /accounts/{id}/payments
    upstream: api
    <<: &pay {action: payments.transfer, amount: {value: /cents, unit: minor, currency: EUR}, payee: {fixed: water.example}}
    owner: %[3]s
  - match: GET /accounts/{id}
    upstream: api
    <<: &read {action: accounts.read, amount: none, payee: none}
    owner: %[3]s
  - {match: GET /rates, upstream: api, public: true}
  - {match: GET /branches, upstream: api, public: true, with_credentials: true}
mcp:
  - path: /mcp
    upstream: api
    tools:
      pay: {<<: *pay, owner: %[4]s}
      balance: {<<: *read, owner: %[4]s}
      rates: {public: true}
`, url, upstream, ownerAt("path:id"), ownerAt("/account"))
}

func transfer(from string) call {
	return call{path: "/accounts/" + from + "/payments", body: `{"cents":6000}`, currency: "EUR", value: 60_00}
}

func balance(of string) call { return call{path: "/accounts/" + of} }

func okOrResult(r received) (int, string) {
	if r.URL.Path == "/" {
		return http.StatusOK, `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"done"}]}}`
	}
	return ok(r)
}

func (r *rig) rpc(method, params string) string {
	return r.send(nil, call{
		path: "/mcp", body: `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`,
		header: map[string]string{"Accept": "application/json, text/event-stream"},
	}).body
}

func (r *rig) callTool(a *testworld.Agent, tool, account string) string {
	arguments, says := fmt.Sprintf(`{"account":%q,"cents":100}`, account), testworld.Read()
	if tool == "pay" {
		says = testworld.Pay(water, 100)
	}
	says.ArgsHash = must.Get(binding.ReadTool([]byte(arguments))).Hash()
	return r.rpc("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s,"_meta":{"plenipo/authorization":{"chain":%s,"invocation":%q}}}`,
		tool, arguments, a.JSON(), a.Sign(says)))
}

// wantAccess tries an account by payment and by read, on routes and on tools.
func (r *rig) wantAccess(bank *api, a *testworld.Agent, account string, allowed bool) {
	r.t.Helper()
	calls, want := len(bank.calls()), string(mandate.AccountNotOwned)
	for _, c := range []call{transfer(account), balance(account)} {
		if allowed {
			r.send(a, c).answered(http.StatusOK)
		} else {
			r.send(a, c).refused(mandate.AccountNotOwned, "")
		}
	}
	if allowed {
		calls, want = calls+4, `"done"`
	}
	for _, tool := range []string{"pay", "balance"} {
		if got := r.callTool(a, tool, account); !strings.Contains(got, want) {
			r.t.Fatalf("the tool %s gave %s, want %s", tool, got, want)
		}
	}
	bank.wantCalls(calls)
}

func TestEnrolment(t *testing.T) {
	r, bank := newRig(t), startAPI(t, okOrResult)
	r.start(plainBank(bank.URL, "", "enrolment"))
	maria := r.approve("EUR", 1000_00)
	r.wantAccess(bank, maria, mariasIBAN, false)
	r.enrol(http.MethodPost, maria, "de93 9999 9999 0000 0000 01")
	r.wantAccess(bank, maria, mariasIBAN, true)
	r.wantAccess(bank, maria.Delegate(), strings.ToLower(mariasIBAN), true)
	r.wantAccess(bank, maria, otherIBAN, false)
	r.wantAccess(bank, r.approve("EUR", 1000_00), mariasIBAN, false)

	r.Wallet = r.NewWallet(namesake)
	copied := r.Approve(func(m *mandate.Mandate) { *m = maria.Mandate.Mandate })
	if copied.Key = maria.Key; copied.Mandate.Hash != maria.Mandate.Hash {
		t.Fatal("the copy has another hash, and proves nothing")
	}
	r.wantAccess(bank, copied, mariasIBAN, false)
	r.enrol(http.MethodPost, copied, otherIBAN)
	r.wantAccess(bank, maria, otherIBAN, false)
	r.wantAccess(bank, maria, mariasIBAN, true)

	r.enrol(http.MethodDelete, maria)
	r.wantAccess(bank, maria, mariasIBAN, false)
}

func TestOwnersInAFile(t *testing.T) {
	r, bank := newRig(t), startAPI(t, okOrResult)
	r.write("owners.csv", "Issuer;ID;IBAN\r\n"+r.Server.URL+";IT-0001;de93 9999 9999 0000 0000 01\r\nhttps://pid.other.example;IT-0001;"+otherIBAN+"\r\n")
	r.start(plainBank(bank.URL, "", "claim") + "owners: {file: owners.csv}\n")
	maria := r.approve("EUR", 1000_00)
	r.wantAccess(bank, maria, mariasIBAN, true)
	r.wantAccess(bank, maria, otherIBAN, false)
	r.Wallet = r.NewWallet(namesake)
	r.wantAccess(bank, r.approve("EUR", 1000_00), mariasIBAN, false)
	r.Wallet = r.NewWallet(identity.Person{GivenName: "Maria", FamilyName: "Rossi", Birthdate: "1985-03-14"})
	r.send(r.approve("EUR", 1000_00), balance(mariasIBAN)).refused(mandate.AccountNotOwned, "discloses")
}

func TestLookUpsAndTheirOutage(t *testing.T) {
	r, bank := newRig(t), startAPI(t, okOrResult)
	var down atomic.Bool
	register := startAPI(t, func(got received) (int, string) {
		switch {
		case down.Load() || got.Header.Get("X-Key") != "secret":
			return http.StatusBadGateway, got.RequestURI + got.body
		case got.URL.Path == "/payees/"+waterIBAN:
			return http.StatusOK, `{"counterparty":"water.example"}`
		case got.Method == http.MethodGet:
			return http.StatusNotFound, ""
		}
		hers := fmt.Sprintf(`{"issuer":%q,"claim":"personal_administrative_number","id":"IT-0001","account":%q}`, r.Server.URL, mariasIBAN)
		return http.StatusOK, fmt.Sprintf(`{"owns":%t}`, got.body == hers)
	})
	settings := strings.Replace(plainBank(bank.URL, "", "claim"), "routes:\n", "routes:\n  - {preset: berlin-group, upstream: api, owner: {check: claim}}\n", 1)
	r.start(settings + fmt.Sprintf("owners: {url: %[1]s/owners, timeout: 20s, credentials: &key {headers: {X-Key: secret}}}\n"+
		"payees: {url: \"%[1]s/payees/{account}\", timeout: 20s, credentials: *key}\n", register.URL))
	maria, good := r.approve("EUR", 1000_00), providers()["berlin"].good()
	r.wantAccess(bank, maria, mariasIBAN, true)
	r.wantAccess(bank, maria, otherIBAN, false)
	r.send(maria, good).answered(http.StatusOK)
	r.send(maria, good.with(waterIBAN, otherIBAN)).refused(mandate.CounterpartyNotPermitted, "directory")

	asked := len(register.calls())
	r.send(nil, good.with(waterIBAN, powerIBAN)).refused(mandate.AuthorizationRequired, "")
	forger := *maria
	forger.Key = identity.NewKey()
	if got := r.send(&forger, good.with(waterIBAN, powerIBAN)); got.status != http.StatusUnauthorized {
		t.Fatalf("a forged call got %s", got.body)
	}
	register.wantCalls(asked)

	down.Store(true)
	r.send(maria, good.with(waterIBAN, powerIBAN)).refused(mandate.Internal, "payee directory")
	r.send(maria, balance(powerIBAN)).refused(mandate.Internal, "account holders")
	if log := r.log.String(); strings.Count(log, "HTTP 502") != 2 || strings.Contains(log, "DE") && strings.Contains(log, "99999999") || strings.Contains(log, "IT-0001") {
		t.Fatalf("the log must tell of the outage, and of no account or person:\n%s", log)
	}
}

func TestAssertion(t *testing.T) {
	r := newRig(t)
	r.tryAssertion("assertion.pem", must.Get(keys.Create(filepath.Join(r.dir, "assertion.pem"))).Public())
}

// tryAssertion verifies as the manual tells an upstream to, with another JOSE library.
func (r *rig) tryAssertion(key string, public crypto.PublicKey) {
	t, bank := r.t, startAPI(r.t, okOrResult)
	r.start(plainBank(bank.URL, fmt.Sprintf("assertion: {key: %q}", key), "upstream"))
	maria, c := r.approve("EUR", 1000_00), transfer(mariasIBAN)
	c.header = map[string]string{gateway.HeaderAssertion: "the caller's own", "Authorization": "Bearer someone-elses"}
	r.send(maria, c).answered(http.StatusOK)
	bank.last().wantHeader(t, "Authorization", "")
	verify := func(argsHash string) {
		t.Helper()
		token, err := jwt.Parse([]byte(bank.last().Header.Get(gateway.HeaderAssertion)), jwt.WithKey(jwa.ES256(), public), jwt.WithAudience(testworld.Audience),
			jwt.WithClaimValue("principal_id", b64.Hash(`{"basis":"claim:personal_administrative_number","iss":"`+r.Server.URL+`","value":"IT-0001"}`)),
			jwt.WithClaimValue("root_hash", maria.Mandate.Hash), jwt.WithClaimValue("args_hash", argsHash))
		must.Succeed(t, err)
		if expires, _ := token.Expiration(); len(token.Keys()) != 5 || expires.IsZero() || time.Until(expires) > time.Minute {
			t.Fatalf("the assertion has %v and ends at %v", token.Keys(), expires)
		}
	}
	got := bank.last()
	verify(must.Get(binding.ReadHTTP(got.Method, got.RequestURI, got.Header, []byte(got.body), binding.JSON)).Hash())
	r.wantAccess(bank, maria, mariasIBAN, true)
	verify(b64.Hash(`{"account":"` + mariasIBAN + `","cents":100}`))

	r.send(nil, call{path: "/branches", header: c.header}).answered(http.StatusOK)
	bank.last().wantHeader(t, gateway.HeaderAssertion, "")
}

func TestUpstreamOwnerNeedsSomeoneToCheck(t *testing.T) {
	r, bank := newRig(t), startAPI(t, okOrResult)
	r.start(plainBank(bank.URL, "", "upstream"))
	r.wantAccess(bank, r.approve("EUR", 1000_00), mariasIBAN, false)
}
