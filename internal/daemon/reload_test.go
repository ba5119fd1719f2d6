package daemon_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/sandbox/identity"
)

func plenty() testworld.Term { return testworld.Limits(1000_00, 1_000_000_00) }

func TestReloadAppliesEachSetting(t *testing.T) {
	s := newSite(t)
	s.newCertificate()
	s.edit("", "tls: {certificate: certificate.pem, key: key.pem}\n").start()
	agent := s.world.Approve(plenty())
	gas := func() reply { return s.do(s.paymentTo(agent, "/accounts/1/payments", "gas.example", gasIBAN, 1)) }
	gas().want(403, "counterparty_not_permitted")
	s.reload("payees:\n", "payees:\n  gas.example: ["+gasIBAN+"]\n")
	gas().want(200, "paid")

	s.reload("routes:\n", "routes:\n  - {match: GET /rates, upstream: api, public: true}\n", s.api.URL, s.api.URL+"/v2")
	s.do(s.request(http.MethodGet, "/rates", "")).want(200, "paid")
	if target := s.calls()[1].RequestURI; target != "/v2/rates" {
		t.Errorf("the API was asked for %s", target)
	}

	s.write("rules.cedar", "permit (principal, action, resource) when { context.amount > 1 };")
	s.reload("", "policy: {cedar: rules.cedar}\n")
	gas().want(403, "policy_denied")
	// From here on, only the files that the configuration names change.
	const permit = "permit (principal, action, resource);"
	s.write("rules.cedar", permit)
	s.write("admin.token", "the-second-token-of-this-gateway")
	s.newCertificate()
	gas().want(0, "certificate")
	s.reload()
	gas().want(200, "paid")
	s.admin(http.MethodGet, "/v1/reservations", adminToken, "").want(401, "")
	s.admin(http.MethodGet, "/v1/reservations", "the-second-token-of-this-gateway", "").want(200, "")

	s.reload("rate: 0", "rate: 1", "", "log: {level: debug}\n")
	testserver.Eventually(t, func() error {
		if r := gas(); r.status != http.StatusTooManyRequests {
			return fmt.Errorf("got %d", r.status)
		}
		return nil
	})
	s.await("msg=allowed", 1)

	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(s.yaml)))
	if s.metric("procura_config_info") != 1 || s.metric(`procura_config_info{digest="`+digest) != 1 || s.metric(`procura_config_reloads_total{result="applied"`) != 5 {
		t.Error("the metrics do not show the file in force")
	}
	s.stop()
	wantLines(t, s.audited(), 6, `"event":"configuration"`)
	wantLines(t, s.audited(), 1, digest, fmt.Sprintf("%x", sha256.Sum256([]byte(permit))))
}

func TestReloadKeepsStatusListsOnlyWithTheirTrust(t *testing.T) {
	s := newSite(t).start()
	agent := s.world.Approve(plenty())
	s.do(s.payment(agent, 1)).want(200, "paid")
	s.do(s.payment(agent, 1)).want(200, "paid")
	if misses := s.metric("procura_chain_cache_misses_total"); misses != 1 {
		t.Errorf("the chain was read %v times", misses)
	}
	s.reload("rate: 0", "rate: 1000")
	if s.metric("procura_status_list_age_seconds") == 0 {
		t.Error("the status lists were dropped, though trust did not change")
	}

	keyFile := regexp.MustCompile(`"([^"]*pid.jwk)"`).FindStringSubmatch(s.yaml)[1]
	s.writeKey("other.pem", identity.NewKey())
	s.reload(keyFile, "other.pem")
	s.do(s.payment(agent, 1)).want(401, "")

	s.write("other.pem", readFile(keyFile))
	s.reload()
	s.do(s.payment(agent, 1)).want(200, "paid")
}

func TestAFaultyReloadChangesNothing(t *testing.T) {
	s := newSite(t).start()
	agent, good := s.world.Approve(plenty()), s.yaml
	s.write("broken.cedar", "\npermit (")
	s.newCertificate()
	faults := map[string][]string{
		"procura.yaml:":                            {"", "\troutes: ["},
		"routes[0].upstream":                       {"upstream: api", "upstream: other"},
		"broken.cedar:2:":                          {"", "policy: {cedar: broken.cedar}\n"},
		"no.token":                                 {"admin.token", "no.token"},
		"listen: the address cannot change":        {"listen: 127.0.0.1:0", "listen: localhost:0"},
		"store: the store cannot change":           {"", "store: elsewhere\n"},
		"audit: the audit log's folder or key can": {"", "audit: {dir: elsewhere}\n"},
		"tls: whether TLS is served cannot":        {"", "tls: {certificate: certificate.pem, key: key.pem}\n"},
		"admin: the admin address":                 {`"127.0.0.1:0"`, `"localhost:0"`},
		"log.format: the log's format cannot":      {"", "log: {format: json}\n"},
	}
	for why, edit := range faults {
		// Each also has a sound change that would refuse the payment.
		s.yaml = good
		s.edit(append(edit, "water.example", "gas.example")...).hangUp("nothing has changed")
		lines := strings.Split(strings.TrimSpace(s.Output()), "\n")
		wantLines(t, lines[len(lines)-1], 1, why)
		s.do(s.payment(agent, 1)).want(200, "paid")
	}
	s.stop()
	wantLines(t, s.audited(), len(faults), `"event":"configuration.refused"`)
	wantLines(t, s.audited(), 1, `"event":"configuration"`)
}

func TestACallUnderWayEndsUnderItsOwnSettings(t *testing.T) {
	s := newSite(t).edit("", "    outcome: [{status: 200, is: not-executed}]\n").start()
	agent := s.world.Approve(testworld.Limits(100, 100))
	arrived, proceed := make(chan struct{}), make(chan struct{})
	s.answerWith(func(http.ResponseWriter, *http.Request) {
		s.answerWith(nil)
		close(arrived)
		<-proceed
	})
	var call sync.WaitGroup
	call.Go(func() { s.do(s.payment(agent, 100)).want(200, "paid") })
	<-arrived
	s.reload("is: not-executed", "is: executed")
	s.do(s.payment(agent, 100)).want(403, "limit_total")
	close(proceed)
	call.Wait()
	s.do(s.payment(agent, 100)).want(200, "paid")
	s.do(s.payment(agent, 100)).want(403, "limit_total")
}

func TestReloadsUnderLoadDropAndLeakNothing(t *testing.T) {
	s := newSite(t).start()
	agent := s.world.Approve(plenty())
	s.do(s.payment(agent, 1)).want(200, "paid")
	goroutines, files := s.metric("go_goroutines"), s.metric("process_open_fds")

	var paid atomic.Int64
	var done atomic.Bool
	var load sync.WaitGroup
	for range 4 {
		load.Go(func() {
			for !done.Load() && !t.Failed() {
				s.do(s.payment(agent, 1)).want(200, "paid")
				paid.Add(1)
			}
		})
	}
	for i := range 60 {
		if i%2 == 0 {
			s.reload("trust:\n", "trust:\n  required_claims: [given_name]\n")
		} else {
			s.reload("  required_claims: [given_name]\n", "")
		}
	}
	done.Store(true)
	load.Wait()
	t.Logf("%d payments", paid.Load())
	s.admin(http.MethodGet, "/v1/mandates/"+agent.Mandate.Hash, adminToken, "").want(200, fmt.Sprintf(`"spent":%d,`, paid.Load()+1))

	testserver.Eventually(t, func() error {
		s.client.CloseIdleConnections()
		if g, f := s.metric("go_goroutines"), s.metric("process_open_fds"); g > goroutines+10 || f > files+10 {
			return fmt.Errorf("goroutines went from %v to %v, and open files from %v to %v", goroutines, g, files, f)
		}
		return nil
	})
	s.stop()
}

// whoami is an MCP server on stdio that answers every request with its process id.
const whoami = `while read -r line; do
  case "$line" in *'"id":'*)
    id=${line#*'"id":'}
    echo '{"jsonrpc":"2.0","id":'${id%%,*}',"result":{"protocolVersion":"2025-11-25","capabilities":{},"content":[{"type":"text","text":"pid '$$'"}]}}'
  esac
done`

func TestMCPSessionsOutliveReloadsThatKeepTheirUpstream(t *testing.T) {
	s := newSite(t)
	s.write("whoami.sh", whoami)
	s.edit("upstreams:\n", "upstreams:\n  tools: {command: [sh, whoami.sh]}\n", "", "mcp:\n  - {path: /mcp, upstream: tools, tools: {first: {public: true}}}\n").start()
	var session string
	request := func(method, body string) *http.Request {
		r := s.request(method, "/mcp", body)
		r.Header.Set("Accept", "application/json, text/event-stream")
		if session != "" {
			r.Header.Set("Mcp-Session-Id", session)
		}
		return r
	}
	ask := func(method, params string) reply {
		return s.do(request(http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":`+params+`}`))
	}
	initialize := func() string {
		session = ""
		opened := ask("initialize", `{"protocolVersion":"2025-11-25","capabilities":{}}`).want(200, "pid ")
		session = opened.header.Get("Mcp-Session-Id")
		return regexp.MustCompile(`pid (\d+)`).FindStringSubmatch(opened.body)[1]
	}
	listen := func() {
		stream := must.Get(s.client.Do(request(http.MethodGet, ""))) //nolint:bodyclose // closed with the test
		t.Cleanup(func() { stream.Body.Close() })
		reply{t: t, status: stream.StatusCode}.want(200, "")
	}
	pid := initialize()
	s.reload("first:", "second:")
	listen()
	s.reload()
	ask("tools/call", `{"name":"second"}`).want(200, "pid "+pid)
	ask("tools/call", `{"name":"first"}`).want(200, `"error"`)

	s.reload("whoami.sh]", "whoami.sh, again]")
	ask("tools/call", `{"name":"second"}`).want(404, "")
	testserver.Eventually(t, func() error {
		if syscall.Kill(must.Get(strconv.Atoi(pid)), 0) == nil {
			return fmt.Errorf("process %s still runs", pid)
		}
		return nil
	})

	// A stream that began before a reload must not hold up the shutdown.
	pid = initialize()
	listen()
	s.reload()
	s.stop()
	if syscall.Kill(must.Get(strconv.Atoi(pid)), 0) == nil {
		t.Errorf("process %s outlived the gateway", pid)
	}
}
