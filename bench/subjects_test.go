//go:build linux

package bench

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

const (
	paymentPath = "/accounts/main/payments"
	paymentBody = `{"amount":"42.50","currency":"EUR","payee":"water.example","creditor":{"name":"Water Co","iban":"DE66999999990000000002"},"reference":"Invoice 2027-0042"}`
	paymentHead = "POST " + paymentPath + " HTTP/1.1\r\nHost: bank.example\r\nContent-Type: application/json\r\nContent-Length: %d\r\n"
	paidBody    = `{"id":"p-1","status":"paid"}`
)

var paymentTail = []byte("\r\n\r\n" + paymentBody)

func startBank(tb testing.TB) *httptest.Server {
	bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, paidBody)
	}))
	tb.Cleanup(bank.Close)
	return bank
}

// pinned runs a proxy on the core that scripts/bench keeps all else off.
func pinned(args ...string) *exec.Cmd {
	if core := os.Getenv("BENCH_CORE"); core != "" {
		args = append([]string{"taskset", "-c", core}, args...)
	}
	return exec.Command(args[0], args[1:]...)
}

func payment() mandate.Call {
	call := testworld.Pay("water.example", 42_50)
	header := http.Header{"Content-Type": {"application/json"}}
	call.ArgsHash = must.Get(binding.ReadHTTP(http.MethodPost, paymentPath, header, []byte(paymentBody), binding.JSON)).Hash()
	return call
}

// startHAProxy gives it an invocation as its bearer token, so that both proxies
// check a signature over the same bytes.
func startHAProxy(tb testing.TB, w *testworld.World, upstream string) *subject {
	agent := w.Approve()
	key := filepath.Join(tb.TempDir(), "public.pem")
	block := &pem.Block{Type: "PUBLIC KEY", Bytes: must.Get(x509.MarshalPKIXPublicKey(agent.Key.Public()))}
	must.Succeed(tb, os.WriteFile(key, pem.EncodeToMemory(block), 0o600))
	listener := must.Get(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer listener.Close()
	socket := must.Get(listener.File())
	defer socket.Close()

	cmd := pinned("haproxy", "-db", "-f", "haproxy.cfg")
	cmd.ExtraFiles, cmd.Stderr = []*os.File{socket}, os.Stderr
	cmd.Env = append(os.Environ(), "LISTEN=fd@3", "UPSTREAM="+strings.TrimPrefix(upstream, "http://"), "PUBLIC_KEY="+key)
	if err := cmd.Start(); err != nil {
		tb.Fatalf("%v; scripts/test and scripts/bench install haproxy", err)
	}
	tb.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	head, call := fmt.Appendf(nil, paymentHead+"Authorization: Bearer ", len(paymentBody)), payment()
	return &subject{listener.Addr().String(), cmd.Process.Pid, func(int) net.Buffers {
		return net.Buffers{head, []byte(agent.Sign(call)), paymentTail}
	}, http.StatusOK, []byte(paidBody)}
}

// A scenario is one way to load the gateway.
type scenario struct {
	store           string
	depth, mandates int
	idem            bool
}

func (s scenario) String() string {
	name := fmt.Sprintf("%s/depth=%d/mandates=%d", s.store, s.depth, s.mandates)
	if s.idem {
		name += "/idem"
	}
	return name
}

// agents hold chains in which the PID and every mandate can be revoked, and
// every mandate has a total.
func (s scenario) agents(w *testworld.World) []*testworld.Agent {
	agents := make([]*testworld.Agent, s.mandates)
	for i := range agents {
		agents[i] = w.Approve(testworld.Actions("payments.transfer"), testworld.Payees("water.example", "power.example"), testworld.Limits(150_00, 1<<50))
		for range s.depth {
			agents[i] = agents[i].Delegate()
		}
	}
	return agents
}

func (s scenario) sign(agent *testworld.Agent, call mandate.Call) []byte {
	if s.idem {
		return []byte(agent.Sign(call, testworld.Idem(rand.Text())))
	}
	return []byte(agent.Sign(call))
}

// A gateway is the built binary, with its files in dir.
type gateway struct {
	*process.Server
	dir string
}

func (g *gateway) config() string { return filepath.Join(g.dir, "procura.yaml") }

func (g *gateway) start(tb testing.TB) {
	var err error
	g.Server, err = process.Start(pinned(must.Get(process.Procura()), "gateway", "--config", g.config()))
	must.Succeed(tb, err)
}

func (g *gateway) subject(request func(int) net.Buffers) *subject {
	return &subject{strings.TrimPrefix(g.URL, "http://"), g.PID(), request, http.StatusOK, []byte(paidBody)}
}

// startGateway runs the built binary with all its defaults, but for a rate limit
// that is checked and never reached. guarded is its upstreams and routes.
func startGateway(tb testing.TB, w *testworld.World, store, guarded string) *gateway {
	g, ref := &gateway{dir: tb.TempDir()}, "data"
	switch store {
	case "redis":
		ref = testserver.Redis(tb).URL
	case "postgres":
		ref = testserver.Postgres(tb).URL
	}
	text := fmt.Sprintf("listen: 127.0.0.1:0\naudience: %s\nstore: %q\nrate: 10000000\n%s%s", testworld.Audience, ref, w.TrustYAML(), guarded)
	must.Succeed(tb, os.WriteFile(g.config(), []byte(text), 0o600))
	procura(tb, "ledger", "init", "--config", g.config())
	g.start(tb)
	tb.Cleanup(func() {
		if err := g.Stop(); err != nil {
			tb.Errorf("%v: %s", err, g.Output())
		}
	})
	return g
}

// procura runs a command to its end.
func procura(tb testing.TB, args ...string) []byte {
	output, err := exec.Command(must.Get(process.Procura()), args...).CombinedOutput()
	if err != nil {
		tb.Fatalf("%v: %s", err, output)
	}
	return output
}

func paymentRoute(upstream string) string {
	return fmt.Sprintf(`upstreams:
  core: {url: %q}
routes:
  - match: POST /accounts/{account}/payments
    upstream: core
    action: payments.transfer
    amount: {value: /amount, unit: decimal, currency: /currency}
    payee: {host: /payee}
    owner: none
`, upstream)
}

// chainHead is a payment up to its invocation.
func chainHead(agent *testworld.Agent) []byte {
	return fmt.Appendf(nil, paymentHead+"Plenipo-Chain: %s\r\nPlenipo-Invocation: ", len(paymentBody), agent.Header())
}

// payments has the scenario's agents take turns.
func (s scenario) payments(w *testworld.World) func(int) net.Buffers {
	agents, call := s.agents(w), payment()
	heads := make([][]byte, len(agents))
	for i, agent := range agents {
		heads[i] = chainHead(agent)
	}
	return func(i int) net.Buffers {
		return net.Buffers{heads[i%len(heads)], s.sign(agents[i%len(agents)], call), paymentTail}
	}
}

func (s scenario) startPayments(tb testing.TB, w *testworld.World, upstream string) *subject {
	return startGateway(tb, w, s.store, paymentRoute(upstream)).subject(s.payments(w))
}
