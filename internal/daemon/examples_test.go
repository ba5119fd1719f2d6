package daemon_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

const examples = "../../examples"

// useExample makes an example the site's file, with its state in the site's folder.
func (s *site) useExample(name string, pairs ...string) {
	s.write("pid.jwk", string(must.Get(jws.MarshalJWK(s.world.Provider.PublicKey()))))
	s.yaml = readFile(examples, name)
	s.edit(append(pairs, "/var/lib/procura", s.dir)...)
}

func TestExampleConfigurationsAreValid(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"deploy/compose/config/procura.yaml", "deploy/systemd/procura.yaml"} {
		s.useExample(name)
		if output, status := s.procura("check"); status != 0 {
			t.Errorf("%s: %s", name, output)
		}
	}
}

func TestTheComposeFilesRedisIsDurableEnough(t *testing.T) {
	s := newSite(t)
	var compose struct {
		Services map[string]struct{ Command []string }
	}
	if err := yaml.Unmarshal([]byte(readFile(examples, "deploy/compose/compose.yaml")), &compose); err != nil {
		t.Fatal(err)
	}
	// Redis's own defaults come first, to undo those of the tests.
	flags := append([]string{"--appendonly", "no", "--appendfsync", "everysec"}, compose.Services["redis"].Command[1:]...)
	redis := testserver.Redis(t, append(flags, "--requirepass", testserver.Password)...)
	s.useExample("deploy/compose/config/procura.yaml", "redis:6379", redis.Addr)
	if output, status := s.procura("ledger", "init"); status != 0 {
		t.Error(output)
	}
}

func TestTheExamplePoliciesAgree(t *testing.T) {
	s := newSite(t).edit("payees:\n", "payees:\n  casino.example: ["+gasIBAN+"]\n", "", "policy: {cedar: rules.cedar}\n")
	s.write("rules.cedar", readFile(examples, "policy/rules.cedar"))
	s.start()
	root := s.world.Approve(plenty())
	sub := root.Delegate()
	try := func() {
		s.do(s.payment(root, 50_01)).want(200, "paid")
		s.do(s.payment(sub, 50_00)).want(200, "paid")
		s.do(s.payment(sub, 50_01)).want(403, "policy_denied")
		s.do(s.paymentTo(root, "/accounts/1/payments", "casino.example", gasIBAN, 1)).want(403, "policy_denied")
	}
	try()

	s.writeKey("agent.pem", sub.Key)
	s.write("chain.json", string(sub.JSON()))
	explain := []string{"explain", "/accounts/1/payments", "--key", "agent.pem", "--chain", "chain.json", "--data", `{"iban":"` + waterIBAN + `","cents":5001}`}
	output, status := s.procura(explain...)
	wantLines(t, output, 1, "OPA input", `"amount":{"value":5001,"currency":"EUR"}`)
	wantLines(t, output, 1, "Cedar request", `"Plenipo::Counterparty"`)
	wantLines(t, output, 1, "Policy", "rules.cedar:5 forbids it")
	if output, _ = s.procura(append(explain, "--json")...); status != 1 || !strings.Contains(output, `"cedar_request": {`) {
		t.Errorf("got status %d, and %s", status, output)
	}

	opa := testserver.OPA(t, readFile(examples, "policy/rules.rego"))
	s.reload("cedar: rules.cedar", "opa: "+opa.URL+"/v1/data/procura/allow")
	try()
	opa.Kill()
	s.do(s.payment(root, 1)).want(403, "policy_denied")
	s.await("level=ERROR msg=refused", 1)
}

func TestNginxAsTheEdge(t *testing.T) {
	s := newSite(t).start()
	s.newCertificate()
	gatewayAddress := strings.TrimPrefix(s.URL, "http://")
	edge := func(servers string) *testserver.Server {
		nginx := testserver.Nginx(t, func(nginx *testserver.Server) string {
			return replace(t, readFile(examples, "deploy/nginx.conf"),
				"server 127.0.0.1:8080;", servers, "listen 443", "listen "+nginx.Addr, "/etc/nginx/tls", s.dir, "/var/log/nginx", nginx.Dir)
		})
		s.URL = "https://" + nginx.Addr
		return nginx
	}
	nginx := edge("server " + gatewayAddress + ";")

	agent := s.world.Approve(plenty(), func(m *mandate.Mandate) {
		m.Counterparties = []string{"water.example"}
		for i := range 40 {
			m.Counterparties = append(m.Counterparties, fmt.Sprintf("%s-%d.example", strings.Repeat("shop", 12), i))
		}
	}).Delegate().Delegate().Delegate().Delegate().Delegate()
	if size := len(agent.Header()); size < 24<<10 {
		t.Fatalf("a chain of %d bytes says little about nginx's buffers", size)
	}
	target := "/Accounts/%44" + ownIBAN[1:] + "/payments/?b=%2f+&a"
	id := s.do(s.paymentTo(agent, target, "water.example", waterIBAN, 1)).want(200, "paid").header.Get(binding.HeaderDecision)
	if got := s.calls()[0].RequestURI; got != target {
		t.Errorf("the API was asked for %s", got)
	}
	s.do(s.request(http.MethodPost, "/accounts/1/x/../payments", "{}")).want(400, "malformed_target")
	long := s.payment(agent, 1)
	long.Header.Set(binding.HeaderChain, strings.Repeat("a", mandate.MaxChainHeaderBytes+1))
	s.do(long).want(431, "header_too_large")

	log := readFile(nginx.Dir, "procura.log")
	wantLines(t, log, 1, "POST 200", id)
	wantLines(t, log, 0, ownIBAN[1:])
	wantLines(t, log, 0, agent.Header()[100:140])

	// The API stands in for a gateway that hangs up. By default nginx would then
	// send a GET on to the next.
	edge("server " + strings.TrimPrefix(s.api.URL, "http://") + "; server " + gatewayAddress + " backup;")
	s.answerWith(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	s.do(s.request(http.MethodGet, "/balance", "")).want(502, "")
}
