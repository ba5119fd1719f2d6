package gateway_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier"
)

func TestFaultyRoutesFailAtStart(t *testing.T) {
	for _, tc := range []struct {
		edit          func(*gateway.Route)
		pointer, says string
	}{
		{func(r *gateway.Route) { r.Amount = binding.Amount{} }, "/amount", "none"},
		{func(r *gateway.Route) { r.Payee = binding.Payee{} }, "/payee", "none"},
		{func(r *gateway.Route) { r.Owner = binding.Owner{} }, "/owner", "none"},
		{func(r *gateway.Route) { r.Public = true }, "/public", "remove"},
		{func(r *gateway.Route) { r.Match = "/payments" }, "/match", "a method and a path"},
		{func(r *gateway.Route) { r.Match = "POST /a/*" }, "/match", "no wildcard"},
		{func(r *gateway.Route) { r.Match = "POST /a/:id" }, "/match", "{account}"},
		{func(r *gateway.Route) { r.Match = "POST /a/../b" }, "/match", "plain path segment"},
		{func(r *gateway.Route) { r.Match = "POST /{a}/{a}" }, "/match", "twice"},
		{func(r *gateway.Route) { r.Match = "head /Open/x/" }, "/match", "can never match"},
		{func(r *gateway.Route) { r.Headers = []string{"Accept", "plenipo-chain"} }, "/headers/1", "never come from the caller"},
		{func(r *gateway.Route) { r.Headers = []string{"X-HTTP-Method-Override"} }, "/headers/0", "never come from the caller"},
		{func(r *gateway.Route) { r.Headers = []string{"authorization"} }, "/headers/0", "owner: upstream"},
		{func(r *gateway.Route) { r.Payee = binding.Payee{Account: "/iban"} }, "/payee/account", "payees"},
		{func(r *gateway.Route) { r.Outcome = []gateway.OutcomeRule{{Is: "not-executed"}} }, "/outcome/0", "every answer"},
		{func(r *gateway.Route) { r.Outcome = []gateway.OutcomeRule{{At: "/a", Is: "failed"}} }, "/outcome/0/is", "not-executed"},
		{func(r *gateway.Route) { r.Upstream = "core" }, "/upstream", "no upstream"},
	} {
		route := paymentRoute()
		tc.edit(&route)
		open := gateway.Route{Match: "GET /open/{any}", Public: true}
		_, err := (&gateway.Guard{Audience: "https://bank.example"}).Protect([]gateway.Route{open, route}, http.NotFoundHandler())
		if fault, ok := errors.AsType[*binding.SettingError](err); !ok || fault.Pointer != "/routes/1"+tc.pointer || !strings.Contains(fault.Problem, tc.says) {
			t.Errorf("got %v, want a fault at %s that says %q", err, tc.pointer, tc.says)
		}
	}
}

func TestFirstMatchingRouteWins(t *testing.T) {
	public := func(match string) gateway.Route {
		return gateway.Route{Match: match, Public: true}
	}
	b := newBank(t, setup{routes: []gateway.Route{
		public("GET /a/open"), readRoute("GET /a/{id}"), readRoute("GET /{x}/b/c"), public("GET /a/b/{y}"), public("GET /"),
	}})
	for target, status := range map[string]int{"/a/open": 200, "/a/OPEN/": 200, "/a/1": 401, "/a/b/c": 401, "/a/b/d": 200, "/": 200, "/a": 404} {
		if r := b.do(call{method: "GET", target: target}); r.status != status {
			t.Errorf("%s: %d, want %d", target, r.status, status)
		}
	}
}

func TestPathParametersCannotTurnAGuardedPathIntoAPublicOne(t *testing.T) {
	b := newBank(t, setup{routes: []gateway.Route{
		readRoute("GET /docs/secret"), readRoute("GET /docs"), {Match: "GET /docs/{page}", Public: true},
	}})
	for target, status := range map[string]int{"/docs/secret;x": 404, "/docs/%73ecret;/": 404, "/docs/;x": 404, "/docs/open;x": 200} {
		b.do(call{method: "GET", target: target}).want(status, map[int]string{404: "no_route"}[status])
	}
	b.wantCalls(1)
}

func TestAPolicySeesOneSpellingOfAPath(t *testing.T) {
	policy := policyFunc(func(call *verifier.Verified) error {
		if _, path := call.HTTP(); path == "/Accounts/frozen/balance" {
			return verifier.ErrDenied
		}
		return nil
	})
	b := newBank(t, setup{routes: []gateway.Route{readRoute("GET /Accounts/{id}/balance")}, verifier: func(c *verifier.Config) { c.Policy = policy }})
	agent := b.Approve()
	for _, target := range []string{"/Accounts/frozen/balance", "/accounts/frozen/BALANCE/", "/%41ccounts/fr%6fzen/balance?a=1"} {
		b.do(read(agent, "GET", target)).want(403, "policy_denied")
	}
	b.do(read(agent, "GET", "/accounts/open/balance")).want(200, "")
	b.wantCalls(1)
}
