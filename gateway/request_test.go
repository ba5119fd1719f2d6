package gateway_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier"
)

func TestRefusedRequestsNeverReachTheAPI(t *testing.T) {
	set := func(name string, values ...string) func(*call) { return func(c *call) { c.header[name] = values } }
	body := func(text string) func(*call) { return func(c *call) { c.body = text } }
	target := func(text string) func(*call) { return func(c *call) { c.target = text } }
	unsigned := func(method, text string) func(*call) {
		return func(c *call) { *c = call{method, text, "", http.Header{}} }
	}
	twice := func(name string) func(*call) { return func(c *call) { c.header.Add(name, c.header.Get(name)) } }
	huge := `{"pad":"` + strings.Repeat("x", binding.MaxBodyBytes) + `"}`

	cases := []struct {
		name   string
		edit   func(*call)
		status int
		code   string
	}{
		{"unsigned", unsigned("POST", "/payments"), 401, "authorization_required"},
		{"unsigned, in capitals", unsigned("POST", "/Payments"), 401, "authorization_required"},
		{"unsigned, trailing slash", unsigned("POST", "/payments/"), 401, "authorization_required"},
		{"unsigned, percent-encoded", unsigned("POST", "/%70ayments"), 401, "authorization_required"},
		{"unsigned HEAD", unsigned("HEAD", "/accounts/1"), 401, ""},
		{"no invocation", set(binding.HeaderInvocation), 401, "authorization_required"},
		{"other method", unsigned("PUT", "/payments"), 404, "no_route"},
		{"longer path", unsigned("POST", "/payments/1"), 404, "no_route"},
		{"empty parameter", unsigned("GET", "/accounts//"), 404, "no_route"},
		{"public route, other method", unsigned("POST", "/rates"), 404, "no_route"},
		{"backslashes", target(`/a/1\..\2`), 400, "malformed_target"},
		{"encoded dots", target("/a/%2e%2e/b"), 400, "malformed_target"},
		{"dots out of a public route", unsigned("GET", "/rates/../accounts/1"), 400, "malformed_target"},
		{"encoded slash", target("/a%2fb"), 400, "malformed_target"},
		{"double slash", target("//a"), 400, "malformed_target"},
		{"braces", target("/1{2}"), 400, "malformed_target"},
		{"absolute form", target("http://bank.example/payments"), 400, "malformed_target"},
		{"GET with a body", func(c *call) { c.method, c.target = "GET", "/accounts/1" }, 400, "body_not_allowed"},
		{"chunked GET", func(c *call) {
			c.method, c.target, c.body = "GET", "/rates", "0\r\n\r\n"
			c.header.Set("Transfer-Encoding", "chunked")
		}, 400, "body_not_allowed"},
		{"repeated chain", twice(binding.HeaderChain), 400, "malformed_authorization"},
		{"repeated invocation", twice(binding.HeaderInvocation), 400, "malformed_authorization"},
		{"empty chain", set(binding.HeaderChain, ""), 400, "malformed_authorization"},
		{"chain as plain JSON", set(binding.HeaderChain, `{"root":{},"delegations":[]}`), 400, "malformed_authorization"},
		{"deep chain", set(binding.HeaderChain, b64.Encode([]byte(strings.Repeat("[", 40_000)))), 400, "malformed_authorization"},
		{"bad chain before bad body", func(c *call) { c.body = "{"; c.header.Set(binding.HeaderChain, "e30") }, 400, "malformed_authorization"},
		{"invocation in two parts", set(binding.HeaderInvocation, "a.b"), 400, "malformed_authorization"},
		{"huge chain", set(binding.HeaderChain, strings.Repeat("A", 64<<10+1)), 431, "header_too_large"},
		{"huge invocation", set(binding.HeaderInvocation, strings.Repeat("A", 8<<10+1)), 431, "header_too_large"},
		{"huge body", func(c *call) { c.body = ""; c.header.Set("Content-Length", "1048577") }, 413, "body_too_large"},
		{"huge chunked body", func(c *call) {
			c.body = fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(huge), huge)
			c.header.Set("Transfer-Encoding", "chunked")
		}, 413, "body_too_large"},
		{"JSON sent as a form", set("Content-Type", "application/x-www-form-urlencoded"), 415, "unsupported_media_type"},
		{"gzip", set("Content-Encoding", "gzip"), 415, "unsupported_media_type"},
		{"latin1", set("Content-Type", "application/json; charset=latin1"), 415, "unsupported_media_type"},
		{"two types", twice("Content-Type"), 415, "unsupported_media_type"},
		{"another JSON type", set("Content-Type", "application/x+json"), 422, "invocation_mismatch"},
		{"repeated member", body(`{"a":1,"\u0061":2}`), 400, "malformed_body"},
		{"amount in two cases", body(`{"payee":"water.example","cents":100,"Cents":90000}`), 400, "malformed_body"},
		{"deep body", body(strings.Repeat("[", 200_000)), 400, "malformed_body"},
		{"no amount", body(`{"payee":"water.example"}`), 400, "request_unmapped"},
		{"negative amount", body(`{"payee":"water.example","cents":-100}`), 400, "request_unmapped"},
		{"other amount", body(`{"payee":"water.example","cents":101}`), 422, "invocation_mismatch"},
		{"other payee", body(`{"payee":"evil.example","cents":100}`), 422, "invocation_mismatch"},
		{"added member", body(`{"payee":"water.example","cents":100,"x":1}`), 422, "invocation_mismatch"},
		{"added query", target("/payments?to=evil"), 422, "invocation_mismatch"},
		{"path in other case", target("/Payments"), 422, "invocation_mismatch"},
	}
	bothForms(t, setup{}, func(t *testing.T, b *bank) {
		agent := b.Approve(testworld.Limits(150_00, 300_00))
		for _, tc := range cases {
			t.Run(tc.name, func(t *testing.T) {
				c := pay(agent, 100)
				tc.edit(&c)
				r := b.do(c)
				r.t = t
				r.want(tc.status, tc.code)
				if tc.code != "" && r.problem.Detail == "" {
					t.Error("the refusal does not say what to change")
				}
			})
		}
		b.wantCalls(0)
		b.wantSpent(agent, 0)
		if n := b.Fetches.Load(); n != 0 {
			t.Errorf("refused calls caused %d fetches", n)
		}
		b.do(pay(agent, 100)).want(200, "")
	})
}

func TestEmptyBodySignedButFormSent(t *testing.T) {
	bothForms(t, setup{routes: []gateway.Route{readRoute("POST /ping")}}, func(_ *testing.T, b *bank) {
		c := read(b.Approve(), "POST", "/ping")
		c.body = "amount=900"
		c.header.Set("Content-Type", "application/x-www-form-urlencoded")
		b.do(c).want(415, "unsupported_media_type")
		b.wantCalls(0)
	})
}

func TestForwardsTheSignedBytesAndOnlyListedHeaders(t *testing.T) {
	route := paymentRoute()
	route.Headers = []string{"x-request-id"}
	bothForms(t, setup{routes: []gateway.Route{route}}, func(t *testing.T, b *bank) {
		const target, body = "/%50ayments/?b=%zz&a=1;2&a=+&", "{ \"cents\": 100,\r\n \"payee\": \"water.example\", \"n\": 1.50 }"
		c := sign(b.Approve(testworld.Limits(100, 100)), "POST", target, body, testworld.Pay(payee, 100))
		c.header.Set("Content-Type", `Application/JSON; charset="UTF-8"`)
		for _, name := range []string{"Accept", "Traceparent", "X-Request-Id", "Authorization", "Cookie",
			"X-Http-Method-Override", "Plenipo-Outcome", "Procura-Assertion", "Stripe-Account", "X-Forwarded-For"} {
			c.header.Set(name, "x")
		}
		b.do(c).want(200, "")

		got := b.calls()[0]
		if got.method != "POST" || got.target != target || got.body != body {
			t.Errorf("the API got %s %s %q", got.method, got.target, got.body)
		}
		got.header.Del("Content-Length")
		if names, want := slices.Sorted(maps.Keys(got.header)), []string{"Accept", "Content-Type", "Traceparent", "X-Request-Id"}; !slices.Equal(names, want) {
			t.Errorf("the API got the headers %v, want %v", names, want)
		}
		if contentType := got.header.Get("Content-Type"); contentType != "application/json" {
			t.Errorf("Content-Type is %q", contentType)
		}
		if b.upstream != nil && "http://"+got.host != b.upstream.URL {
			t.Errorf("Host is %q, not the upstream's own", got.host)
		}
	})
}

func TestProblemDocument(t *testing.T) {
	b := newBank(t, setup{})
	child := b.Approve(testworld.Limits(100, 300)).Delegate(testworld.Limits(50, 300))
	r := b.do(pay(child, 60)).want(403, "limit_per_operation")
	if p := r.problem; p.Type != "https://plenipo.net/problems/limit_per_operation" || p.Status != 403 || p.Title == "" || p.At == nil || *p.At != 1 {
		t.Errorf("problem: %s", r.body)
	}
	if r.header.Get("Cache-Control") != "no-store" || r.header.Get("X-Content-Type-Options") != "nosniff" {
		t.Errorf("headers: %v", r.header)
	}

	r = b.do(pay(child, 10, func(i *mandate.Invocation) { i.Audience = "https://other.example" })).want(401, "audience_mismatch")
	if got := r.header.Get("WWW-Authenticate"); got != `Plenipo error="audience_mismatch"` || r.problem.At != nil {
		t.Errorf("WWW-Authenticate %q, body %s", got, r.body)
	}

	b.Outage.Store(true)
	r = b.do(pay(child, 10)).want(503, "status_unavailable")
	if r.header.Get("Retry-After") != "5" || strings.Contains(r.body, "127.0.0.1") {
		t.Errorf("Retry-After %q, body %s", r.header.Get("Retry-After"), r.body)
	}
}

func TestReadsAndPublicRoutes(t *testing.T) {
	bothForms(t, setup{}, func(_ *testing.T, b *bank) {
		reader := b.Approve(testworld.Actions("account.read"), testworld.Payees(payee))
		b.do(read(reader, "GET", "/accounts/1?x=1")).want(200, "")
		b.do(read(reader, "HEAD", "/accounts/1")).want(200, "")
		b.do(pay(reader, 1)).want(403, "action_not_permitted")
		b.do(call{method: "GET", target: "/rates"}).want(200, "")
		b.wantCalls(3)
	})
}

func TestMoneyNeedsATotalUnlessTheRouteSaysOtherwise(t *testing.T) {
	b := newBank(t, setup{})
	b.do(pay(b.Approve(), 100)).want(403, "root_policy")
	b.do(pay(b.Approve(testworld.Limits(100, testworld.NoLimit)).Delegate(testworld.Limits(100, 100)), 100)).want(403, "root_policy")

	route := paymentRoute()
	route.Unlimited = true
	b = newBank(t, setup{routes: []gateway.Route{route}})
	b.do(pay(b.Approve(), 100)).want(200, "")
}

func TestMoneyWithoutAPayeeUnderAPayeeList(t *testing.T) {
	route := paymentRoute()
	route.Payee = binding.Payee{None: true}
	b := newBank(t, setup{routes: []gateway.Route{route}})
	says := testworld.Pay(payee, 100)
	says.Counterparty = mandate.None[string]()
	agent := b.Approve(testworld.Limits(100, 100), testworld.Payees(payee))
	b.do(sign(agent, "POST", "/payments", `{"cents":100}`, says)).want(403, "counterparty_not_permitted")
}

func TestOwnerUpstreamNeedsAndForwardsAuthorization(t *testing.T) {
	route := paymentRoute()
	route.Owner = binding.Owner{Upstream: true}
	bothForms(t, setup{routes: []gateway.Route{route}}, func(t *testing.T, b *bank) {
		c := pay(b.Approve(testworld.Limits(100, 100)), 100)
		b.do(c).want(403, "account_not_owned")
		c.header.Set("Authorization", "Bearer customer")
		b.do(c).want(200, "")
		if got := b.calls()[0].header.Get("Authorization"); got != "Bearer customer" {
			t.Errorf("Authorization is %q", got)
		}
	})
}

func TestRateLimitIsPerPIDAndNotSpentByCopies(t *testing.T) {
	b := newBank(t, setup{verifier: func(c *verifier.Config) { c.Rate = 4 }})
	b.Set(b.Now())
	first, second := b.Approve(), b.Approve()
	spent := read(first, "GET", "/accounts/1")
	b.do(spent).want(200, "")
	for range 10 {
		b.do(spent).want(409, "replay")
	}
	b.do(read(second, "GET", "/accounts/1")).want(200, "")
	b.do(read(second, "GET", "/accounts/1")).want(200, "")
	if r := b.do(read(first, "GET", "/accounts/1")).want(429, "rate_limited"); r.header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	b.Wallet = b.NewWallet(testworld.Maria)
	b.do(read(b.Approve(), "GET", "/accounts/1")).want(200, "")
}
