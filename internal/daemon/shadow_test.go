package daemon_test

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate/binding"
)

const inShadow = "    shadow: true\n"

func TestShadowModeChangesNoResponse(t *testing.T) {
	s := newSite(t).edit("", inShadow+"  - {match: 'GET /a/{b}/{c}', upstream: api, action: read, amount: none, payee: none, owner: none, shadow: true}\n").start()
	wantLines(t, s.Output(), 1, "WARN", "routes[0].shadow")
	s.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(binding.HeaderOutcome, "executed")
		w.WriteHeader(http.StatusCreated)
	})
	agent, path := s.world.Approve(testworld.Limits(100, 100)), "/accounts/1/payments"
	allowed, large := s.payment(agent, 60, testworld.Idem("one-intention-0001")), strings.Repeat("0123456789", binding.MaxBodyBytes/3)
	chunked := s.request(http.MethodPost, path, large)
	chunked.ContentLength = -1
	forged := s.payment(agent, 1)
	forged.Header.Set(binding.HeaderChain, "nonsense")

	for i, r := range []*http.Request{
		allowed, allowed, s.payment(agent, 60, testworld.Idem("one-intention-0001")), s.payment(agent, 60), forged,
		s.payment(nil, 1), s.paymentTo(nil, path, "", gasIBAN, 1),
		// The guard would not read these.
		s.request(http.MethodPost, path, `{"iban":"`+waterIBAN+`","cents":"1,5"}`), s.request(http.MethodPost, path, `{"cents":1,"cents":2}`),
		s.request(http.MethodPost, path+"?name=O'Neil", "{}"), s.request(http.MethodGet, "/a/b/c", "a body"), s.request(http.MethodPost, path, large), chunked,
	} {
		got := s.do(r).want(201, "paid")
		if names := slices.Sorted(maps.Keys(got.header)); !slices.Equal(names, []string{"Content-Length", "Content-Type", "Date", binding.HeaderOutcome}) {
			t.Errorf("request %d: the answer has the headers %q", i, names)
		}
		if sent := s.calls()[i]; sent.RequestURI != r.URL.RequestURI() || sent.body != string(must.Get(io.ReadAll(must.Get(r.GetBody())))) {
			t.Errorf("request %d reached the API as %s, with %d bytes", i, sent.RequestURI, len(sent.body))
		}
	}
	for series, want := range map[string]float64{
		`procura_decisions_total`: 0, `procura_outcomes_total`: 0, `procura_shadow_decisions_total`: 13, `procura_shadow_outcomes_total`: 1,
		`procura_shadow_decisions_total{code="allow"`: 1, `procura_shadow_decisions_total{code="replay"`: 1,
		`procura_shadow_decisions_total{code="limit_total"`: 1, `procura_shadow_decisions_total{code="already_executed"`: 1,
		`procura_shadow_findings_total{finding="unknown_payee"`: 1, `procura_shadow_findings_total{finding="unreadable"`: 6,
	} {
		if got := s.metric(series); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
	s.await("finding=unknown_payee", 1)
	wantLines(t, s.Output(), 0, gasIBAN)

	// The API might take these for another route's.
	s.do(s.request(http.MethodGet, "/a/../guarded", "")).want(400, "malformed_target")
	s.do(s.request(http.MethodGet, "/a/b/..%2f..%2fguarded", "")).want(400, "malformed_target")
}

func TestShadowModeLendsNoCredentials(t *testing.T) {
	s := newSite(t)
	api := httptest.NewUnstartedServer(s)
	api.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	api.StartTLS()
	t.Cleanup(api.Close)
	s.newCertificate()
	s.write("api.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})))
	s.edit(s.api.URL+`"`, api.URL+`", tls_ca: api.pem, assertion: {key: key.pem},
    credentials: {headers: {X-Api-Key: ours}, tls: {certificate: certificate.pem, key: key.pem}}`).start()
	agent := s.world.Approve(plenty())
	s.do(s.payment(agent, 1)).want(200, "paid")
	if guarded := s.calls()[0]; len(guarded.TLS.PeerCertificates) != 1 || guarded.Header.Get("X-Api-Key") != "ours" || guarded.Header.Get(gateway.HeaderAssertion) == "" {
		t.Fatalf("a guarded call went without credentials: %v", guarded.Header)
	}

	s.reload("", inShadow)
	r := s.payment(agent, 1)
	for _, name := range []string{"Authorization", "Cookie", "Psu-Id", gateway.HeaderAssertion, "Procura_Assertion", "X-Http-Method-Override"} {
		r.Header.Set(name, "theirs")
	}
	s.do(r).want(200, "paid")
	sent := s.calls()[1]
	want := []string{"Authorization", "Content-Length", "Content-Type", "Cookie", "Psu-Id", "User-Agent"}
	if names := slices.Sorted(maps.Keys(sent.Header)); !slices.Equal(names, want) || len(sent.TLS.PeerCertificates) > 0 || sent.Header.Get("Authorization") != "theirs" {
		t.Errorf("the API got %q and %d certificates", names, len(sent.TLS.PeerCertificates))
	}
	if s.metric(`procura_shadow_decisions_total{code="allow"`) != 1 {
		t.Error("the call would not have been allowed")
	}
}

func TestShadowModeSpendsNothingReal(t *testing.T) {
	s := newSite(t).edit("", inShadow).start()
	agent, revoked := s.world.Approve(testworld.Limits(100, 100)), s.world.Approve(plenty())
	s.do(s.payment(agent, 1)).want(200, "paid")
	s.admin(http.MethodPost, "/v1/revocations", adminToken, `{"mandate_hash":"`+revoked.Mandate.Hash+`"}`).want(204, "")
	s.Kill()

	s.start()
	s.do(s.payment(agent, 100)).want(200, "paid")
	rehearsed := s.payment(agent, 99)
	s.do(rehearsed).want(200, "paid")
	s.do(s.payment(revoked, 1)).want(200, "paid")
	s.stop()
	log := s.audited()
	wantLines(t, log, 1, `"event":"shadow.refusal"`, "LIMIT_TOTAL")
	wantLines(t, log, 1, `"event":"shadow.refusal"`, "REVOKED")
	wantLines(t, log, 1, `"event":"shadow.admission"`, `"value":99`)
	for _, event := range []string{"admission", "settlement", "refusal"} {
		wantLines(t, log, 0, `"event":"`+event+`"`)
	}

	if err := os.RemoveAll(s.path("data")); err != nil {
		t.Fatal(err)
	}
	if output, status := s.procura("ledger", "recover", "audit"); status != 0 {
		t.Fatal(output)
	}
	s.edit(inShadow, "").start()
	rehearsed.URL.Host = strings.TrimPrefix(s.URL, "http://")
	s.do(rehearsed).want(200, "paid")
	s.do(s.payment(agent, 1)).want(200, "paid")
	s.do(s.payment(agent, 1)).want(403, "limit_total")
}

func TestCheckOnPolicyShadowAndLog(t *testing.T) {
	s := newSite(t)
	good := s.yaml
	for added, want := range map[string]struct {
		status int
		text   string
	}{
		inShadow: {0, "routes[0].shadow: nothing is refused here"},
		"  - {preset: berlin-group, upstream: api, owner: upstream, shadow: true}\n":                                              {0, "routes[1].shadow: nothing is refused here"},
		"  - {match: GET /rates, upstream: api, public: true, shadow: true}\n":                                                    {2, "nothing is checked on what is public"},
		"mcp: [{path: /mcp, upstream: api, tools: {pay: {action: pay, amount: none, payee: none, owner: none, shadow: true}}}]\n": {2, "pay.shadow: only a proxy's routes"},
		"shadow_store: ./data/\n":                       {2, "a folder of its own"},
		"policy: {}\n":                                  {2, "either cedar: FILE or opa: URL"},
		"policy: {cedar: none.cedar}\n":                 {2, "none.cedar"},
		"policy: {opa: http://opa.example/v1/data/a}\n": {2, "personal data"},
		"log: {level: loud}\n":                          {2, "log.level"},
		"log: {level: DEBUG, format: JSON}\n":           {0, "is valid"},
	} {
		s.write("procura.yaml", good+added)
		if output, status := s.procura("check"); status != want.status || !strings.Contains(output, want.text) {
			t.Errorf("%sgot status %d: %s", added, status, output)
		}
	}
}
