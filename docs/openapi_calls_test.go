//go:build unix

package docs_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json/v2"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/gateway/admin"
	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/wallet/api"
)

func init() {
	openapi3filter.RegisterBodyDecoder(statuslist.MediaType, openapi3filter.PlainBodyDecoder)
}

// A caller holds a running server to its OpenAPI file. The tokens are the names of
// their security schemes.
type caller struct {
	t      *testing.T
	spec   *openapi3.T
	url    string
	client *http.Client
	seen   map[string]bool
}

func start(t *testing.T, service string, files map[string]string) *process.Server {
	dir := t.TempDir()
	files["agents.token"], files["admin.token"] = "agentsToken", "adminToken"
	for name, text := range files {
		must.Get(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	server, err := process.StartProcura(service, "--config", filepath.Join(dir, "config.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	return server
}

// call makes a request such as "GET /v1/reservations/{id}?a=b", with id in place of
// the path's parameter. It also tries a wrong token and too long a body.
func (c *caller) call(request, id, body string, want int) []byte {
	c.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	template, _, _ := strings.Cut(target, "?")
	route := &routers.Route{Spec: c.spec, Path: template, Method: method, PathItem: c.spec.Paths.Value(template)}
	route.Operation = route.PathItem.GetOperation(method)
	parameters := map[string]string{}
	for _, p := range route.Operation.Parameters {
		parameters[p.Value.Name], target = id, strings.Replace(target, "{"+p.Value.Name+"}", id, 1)
	}
	security, token := c.spec.Security, ""
	if route.Operation.Security != nil {
		security = *route.Operation.Security
	}
	for _, schemes := range security {
		for token = range schemes {
		}
	}

	send := func(token, body string, want int) []byte {
		c.t.Helper()
		req := must.Get(http.NewRequestWithContext(c.t.Context(), method, c.url+target, strings.NewReader(body)))
		req.Header.Set("Authorization", "Bearer "+token)
		req.Header.Set("Content-Type", "application/json")
		input := &openapi3filter.RequestValidationInput{Request: req, PathParams: parameters, Route: route, Options: &openapi3filter.Options{
			AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true, IncludeResponseStatus: true,
		}}
		// A client that follows the file must not be told that its request is invalid.
		if err := openapi3filter.ValidateRequest(c.t.Context(), input); want < 300 && err != nil || want == 400 && err == nil {
			c.t.Errorf("%s gets %d, and OpenAPI says of it: %v", request, want, err)
		}
		resp, err := c.client.Do(req)
		if err != nil {
			c.t.Fatal(err)
		}
		defer resp.Body.Close()
		answer := must.Get(io.ReadAll(resp.Body))
		if resp.StatusCode != want {
			c.t.Fatalf("%s: got %s, want %d: %s", request, resp.Status, want, answer)
		}
		if err := openapi3filter.ValidateResponse(c.t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input, Status: want, Header: resp.Header, Body: io.NopCloser(bytes.NewReader(answer)), Options: input.Options,
		}); err != nil {
			c.t.Errorf("%s: %v", request, err)
		}
		c.seen[fmt.Sprint(method, " ", template, " ", want)] = true
		return answer
	}
	if token != "" {
		send("wrong", "", http.StatusUnauthorized)
	}
	if route.Operation.RequestBody != nil && want < 300 {
		send(token, strings.Repeat(" ", httpapi.MaxBodyBytes+1), http.StatusRequestEntityTooLarge)
	}
	return send(token, body, want)
}

// wantAllSeen leaves out 503, which takes a broken store.
func (c *caller) wantAllSeen() {
	for template, item := range c.spec.Paths.Map() {
		for method, operation := range item.Operations() {
			for status := range operation.Responses.Map() {
				if name := method + " " + template + " " + status; !c.seen[name] && status != "503" {
					c.t.Errorf("no call got the answer %s", name)
				}
			}
		}
	}
}

func decode[T any](data []byte) (value T) {
	must.Get(0, json.Unmarshal(data, &value))
	return value
}

func TestAdminAnswersFitOpenAPI(t *testing.T) {
	t.Parallel()
	must.Get(process.Procura())
	world, address := testworld.New(t), "127.0.0.1:"+freePort()
	failing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer failing.Close()
	gateway := start(t, "gateway", map[string]string{"config.yaml": fmt.Sprintf(`listen: 127.0.0.1:0
audience: %s
admin: {listen: %q, token_file: admin.token}
upstreams: {api: {url: %q}}
routes:
  - {match: POST /pay, upstream: api, action: payments.transfer, owner: none,
     amount: {value: /cents, unit: minor, currency: EUR}, payee: {fixed: water.example}}
%s`, testworld.Audience, address, failing.URL, world.TrustYAML())})
	c := &caller{t, loadOpenAPI(t, "admin"), "http://" + address, http.DefaultClient, map[string]bool{}}

	holder := world.Approve(testworld.Limits(150_00, 300_00))
	payer := (&agent.Transport{Agent: must.Get(agent.New(holder.Key, holder.Chain)), Audience: testworld.Audience, Origin: gateway.URL}).Client()
	for range 2 {
		ctx := agent.WithCall(t.Context(), agent.Call{Action: "payments.transfer", Counterparty: "water.example", Amount: &mandate.Amount{Value: 100, Currency: "EUR"}})
		req := must.Get(http.NewRequestWithContext(ctx, http.MethodPost, gateway.URL+"/pay", strings.NewReader(`{"cents":100}`)))
		req.Header.Set("Content-Type", "application/json")
		resp, err := payer.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
	}

	page := decode[admin.Page](c.call("GET /v1/reservations?state=unknown&limit=1", "", "", 200))
	id, otherHash := page.Reservations[0].ID, strings.Repeat("A", 43)
	c.call("GET /v1/reservations?after="+page.Next, "", "", 200)
	c.call("GET /v1/reservations?state=pending", "", "", 200)
	c.call("GET /v1/reservations?state=committed", "", "", 400)
	c.call("GET /v1/reservations?limit=1001", "", "", 400)
	c.call("GET /v1/reservations/{id}", id, "", 200)
	c.call("GET /v1/reservations/{id}", "none", "", 404)

	const reconcile = "POST /v1/reservations/{id}/reconcile"
	c.call(reconcile, id, `{"outcome":"executed"}`, 400)
	c.call(reconcile, id, `{"outcome":"unknown","reason":"no idea"}`, 400)
	c.call(reconcile, "none", `{"outcome":"executed","reason":"on the statement"}`, 404)
	c.call(reconcile, id, `{"outcome":"executed","reason":"on the statement","actor":"Ada"}`, 200)
	c.call(reconcile, id, `{"outcome":"not-executed","reason":"a second thought"}`, 409)

	c.call("GET /v1/mandates/{hash}", holder.Mandate.Hash, "", 200)
	c.call("GET /v1/mandates/{hash}", otherHash, "", 404)
	c.call("GET /v1/mandates/{hash}", "short", "", 400)

	c.call("POST /v1/enrolments", "", fmt.Sprintf(`{"chain":%s,"accounts":["1001"]}`, holder.JSON()), 204)
	c.call("POST /v1/enrolments", "", fmt.Sprintf(`{"chain":%s,"accounts":[]}`, holder.JSON()), 204)
	c.call("POST /v1/enrolments", "", fmt.Sprintf(`{"chain":%s}`, holder.JSON()), 400)
	c.call("DELETE /v1/enrolments", "", fmt.Sprintf(`{"chain":%s}`, holder.JSON()), 204)
	c.call("DELETE /v1/enrolments", "", `{}`, 400)

	c.call("POST /v1/revocations", "", fmt.Sprintf(`{"agent_jkt":%q,"reason":"lost"}`, otherHash), 204)
	c.call("POST /v1/revocations", "", `{"mandate":"a"}`, 400)
	for _, open := range []string{"/healthz", "/readyz", "/metrics"} {
		c.call("GET "+open, "", "", 200)
	}
	c.wantAllSeen()
}

func TestPlatformAnswersFitOpenAPI(t *testing.T) {
	t.Parallel()
	must.Get(process.Procura())
	world, address := testworld.New(t), "127.0.0.1:"+freePort()
	access := must.Get(identity.NewAccess("Test platform", "127.0.0.1", time.Now()))
	asPEM := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	start(t, "platform", map[string]string{
		"platform.pem": asPEM("PRIVATE KEY", must.Get(x509.MarshalPKCS8PrivateKey(access.Key))),
		"status.pem":   asPEM("PRIVATE KEY", must.Get(x509.MarshalPKCS8PrivateKey(identity.NewKey()))),
		"platform.crt": asPEM("CERTIFICATE", access.Certificates[0].Raw),
		"config.yaml": fmt.Sprintf(`listen: %[1]s
public_url: https://%[1]s
client_id: x509_hash
tls: {certificate: platform.crt, key: platform.pem}
signer: {certificate: platform.crt, key: platform.pem}
status: {key: status.pem}
token_file: agents.token
admin_token_file: admin.token
extensions: {constraints: {}}
%s`, address, world.TrustYAML()),
	})
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: access.Roots()}, DisableKeepAlives: true}
	c := &caller{t, loadOpenAPI(t, "platform"), "https://" + address, &http.Client{Transport: transport}, map[string]bool{}}

	const ask, collect = "POST /v1/mandate-requests", "GET /v1/mandate-requests/{id}"
	request := func(rest string) string {
		return fmt.Sprintf(`{"agent_jwk":%s,"actions":["payments.transfer"]%s}`, must.Get(mandate.NewAgent(identity.NewKey().Public())).JWK, rest)
	}
	for _, invalid := range []string{``, `,"ttl_seconds":7776001`, `,"ttl_seconds":60,"max_depth":6`, `,"ttl_seconds":60,"counterparties":[]`, `,"ttl":60`} {
		c.call(ask, "", request(invalid), 400)
	}
	open := func(rest string) (string, *identity.Consent) {
		ticket := decode[api.Ticket](c.call(ask, "", request(rest), 201))
		c.call(collect, ticket.ID, "", 200)
		return ticket.ID, must.Get(world.Wallet.Open(t.Context(), ticket.Link, identity.Platforms{Roots: access.Roots(), Transport: transport}))
	}
	id, consent := open(`,"ttl_seconds":7776000`)
	must.Get(0, consent.Decline(t.Context()))
	c.call(collect, id, "", 200)
	c.call(collect, "none", "", 404)

	id, consent = open(`,"ttl_seconds":3600,"max_depth":5,"purpose":"Bills","counterparties":["water.example"],
		"limits":{"currency":"EUR","per_operation":15000,"total":30000},
		"constraints":{"uses":9,"periods":[{"per":"day","total":100}],"arguments":[{"at":"/a","in":[1,"b"]},{"at":"/c","min":0.5}]}`)
	must.Get(consent.Approve(t.Context()))
	result := decode[api.Result](c.call(collect, id, "", 200))
	if result.Chain == nil {
		t.Fatal("the approval gave no chain")
	}
	for _, verb := range []string{"suspend", "reinstate", "revoke"} {
		c.call("POST /v1/mandates/{id}/"+verb, result.Mandate.ID, "", 200)
		c.call("POST /v1/mandates/{id}/"+verb, "none", "", 404)
	}
	c.call("POST /v1/mandates/{id}/suspend", result.Mandate.ID, "", 409)
	c.call("POST /v1/mandates/{id}/reinstate", result.Mandate.ID, "", 409)
	c.call("GET /status/{list}", path.Base(result.Mandate.Status.List.URI), "", 200)
	c.call("GET /status/{list}", "none", "", 404)
	c.call("GET /healthz", "", "", 200)
	c.call("GET /readyz", "", "", 200)
	c.wantAllSeen()
}
