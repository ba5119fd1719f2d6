package gateway_test

import (
	"bufio"
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json/v2"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

const payee = "water.example"

func paymentRoute() gateway.Route {
	return gateway.Route{
		Match:  "POST /payments",
		Action: "payments.transfer",
		Amount: binding.Amount{Value: "/cents", Unit: binding.Minor, Currency: "EUR"},
		Payee:  binding.Payee{Host: "/payee"},
		Owner:  binding.Owner{None: true},
	}
}

func readRoute(match string) gateway.Route {
	return gateway.Route{
		Match:  match,
		Action: "account.read",
		Amount: binding.Amount{None: true},
		Payee:  binding.Payee{None: true},
		Owner:  binding.Owner{None: true},
	}
}

// A setup changes how a bank is put together.
type setup struct {
	middleware bool
	routes     []gateway.Route
	timeout    time.Duration
	verifier   func(*verifier.Config)
	guard      func(*gateway.Guard)
	upstream   func(*gateway.Upstream)
}

// A bank is an API behind the guard, on real sockets and a real audit log.
type bank struct {
	*testworld.World
	t        *testing.T
	front    *httptest.Server
	upstream *httptest.Server
	ledger   *ledger.Ledger
	log      *audit.Log
	verifier *verifier.Verifier

	mu       sync.Mutex
	received []received
	respond  http.HandlerFunc
}

type received struct {
	method, target, host, body string
	header                     http.Header
}

// bothForms runs a test against the proxy and against the middleware.
func bothForms(t *testing.T, s setup, test func(*testing.T, *bank)) {
	for name, middleware := range map[string]bool{"proxy": false, "middleware": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := s
			s.middleware = middleware
			test(t, newBank(t, s))
		})
	}
}

func newBank(t *testing.T, s setup) *bank {
	b := &bank{World: testworld.New(t), t: t}
	quiet := slog.New(slog.DiscardHandler)
	b.log = must.Get(audit.Open(t.TempDir(), audit.Options{Signer: must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}))
	store := must.Get(embedded.InMemory(embedded.Options{Now: b.Now}))
	b.ledger = must.Get(ledger.Open(t.Context(), store, ledger.Options{Log: b.log, Create: true, Now: b.Now, Logger: quiet}))
	t.Cleanup(func() {
		_ = b.ledger.Close()
		_ = b.log.Close()
		_ = store.Close()
	})
	b.verifier = b.Verifier(func(c *verifier.Config) {
		c.Ledger = b.ledger
		if s.verifier != nil {
			s.verifier(c)
		}
	})
	guard := &gateway.Guard{Verifier: b.verifier, Audience: testworld.Audience, Logger: quiet}
	if s.guard != nil {
		s.guard(guard)
	}

	routes := append([]gateway.Route(nil), s.routes...)
	if routes == nil {
		routes = []gateway.Route{paymentRoute(), readRoute("GET /accounts/{id}"), {Match: "GET /rates", Public: true}}
	}
	var handler http.Handler
	if s.middleware {
		handler = must.Get(guard.Protect(routes, b))
	} else {
		b.upstream = quietServer(t, b)
		for i := range routes {
			routes[i].Upstream = "core"
		}
		upstream := gateway.Upstream{URL: b.upstream.URL, Timeout: s.timeout}
		if s.upstream != nil {
			s.upstream(&upstream)
		}
		handler = must.Get(guard.Proxy(routes, map[string]gateway.Upstream{"core": upstream}))
	}
	b.front = quietServer(t, handler)
	return b
}

func quietServer(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.Start()
	t.Cleanup(server.Close)
	return server
}

// ServeHTTP is the API itself, which knows nothing of mandates.
func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	b.mu.Lock()
	b.received = append(b.received, received{r.Method, r.RequestURI, r.Host, string(body), r.Header.Clone()})
	respond, n := b.respond, len(b.received)
	b.mu.Unlock()
	if respond != nil {
		respond(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":%d}`, n)
}

func (b *bank) answerWith(respond http.HandlerFunc) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.respond = respond
}

func (b *bank) calls() []received {
	b.mu.Lock()
	defer b.mu.Unlock()
	return append([]received(nil), b.received...)
}

func (b *bank) wantCalls(n int) {
	b.t.Helper()
	if got := len(b.calls()); got != n {
		b.t.Fatalf("the API was called %d times, want %d", got, n)
	}
}

func (b *bank) wantSpent(agent *testworld.Agent, cents int64) {
	b.t.Helper()
	var spent int64
	if balances := must.Get(b.ledger.Balances(b.t.Context(), must.Get(agent.Chain.Mandates())[0].Hash)); len(balances) > 0 {
		spent = balances[0].Spent
	}
	if spent != cents {
		b.t.Fatalf("%d cents are counted, want %d", spent, cents)
	}
}

func (b *bank) unsettled() (all []ledger.Reservation) {
	for reservation, err := range b.ledger.Unsettled(b.t.Context(), "") {
		all = append(all, must.Get(reservation, err))
	}
	return all
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A call is written to the socket exactly as it stands, however odd.
type call struct {
	method, target, body string
	header               http.Header
}

func sign(agent *testworld.Agent, method, target, body string, says mandate.Call, edits ...func(*mandate.Invocation)) call {
	c := call{method, target, body, http.Header{}}
	if body != "" {
		c.header.Set("Content-Type", "application/json")
	}
	says.ArgsHash = must.Get(binding.ReadHTTP(method, target, c.header, []byte(body), binding.JSON)).Hash()
	c.header.Set(binding.HeaderChain, agent.Header())
	c.header.Set(binding.HeaderInvocation, agent.Sign(says, edits...))
	return c
}

func pay(agent *testworld.Agent, cents int64, edits ...func(*mandate.Invocation)) call {
	return sign(agent, http.MethodPost, "/payments", fmt.Sprintf(`{"payee":%q,"cents":%d}`, payee, cents), testworld.Pay(payee, cents), edits...)
}

func read(agent *testworld.Agent, method, target string) call {
	says := testworld.Read()
	says.Action = "account.read"
	return sign(agent, method, target, "", says)
}

var once = testworld.Idem("one-intention-0001")

// start sends a call and returns its connection.
func (b *bank) start(c call) net.Conn {
	conn := must.Get(net.Dial("tcp", b.front.Listener.Addr().String()))
	b.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	var text strings.Builder
	fmt.Fprintf(&text, "%s %s HTTP/1.1\r\nHost: bank.example\r\n", c.method, c.target)
	_ = c.header.Write(&text)
	if c.header["Transfer-Encoding"] == nil && c.header["Content-Length"] == nil {
		fmt.Fprintf(&text, "Content-Length: %d\r\n", len(c.body))
	}
	// A refusal may come, and the connection close, before all of this is written.
	_, _ = io.WriteString(conn, text.String()+"\r\n"+c.body)
	return conn
}

type reply struct {
	t       *testing.T
	status  int
	header  http.Header
	body    string
	problem binding.Problem
	// err is set if the connection broke.
	err error
}

func (b *bank) do(c call) reply {
	conn := b.start(c)
	defer conn.Close()
	return b.await(conn, c.method)
}

func (b *bank) await(conn net.Conn, method string) reply {
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	if err != nil {
		return reply{t: b.t, err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	r := reply{t: b.t, status: response.StatusCode, header: response.Header, body: string(body), err: err}
	if r.header.Get("Content-Type") == binding.ProblemMediaType {
		_ = json.Unmarshal(body, &r.problem)
	}
	return r
}

// want checks the status, and the problem's code; "" for the API's own answer.
func (r reply) want(status int, code string) reply {
	r.t.Helper()
	if r.err != nil || r.status != status || r.problem.Code != code {
		r.t.Fatalf("got %d %.300s (%v), want %d %s", r.status, r.body, r.err, status, cmp.Or(code, "from the API"))
	}
	return r
}
