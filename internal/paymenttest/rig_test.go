package paymenttest

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/procura/procura/gateway/admin"
	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/daemon"
	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

const (
	water      = "water.example"
	mariasIBAN = "DE93999999990000000001"
	waterIBAN  = "DE66999999990000000002"
	powerIBAN  = "DE39999999990000000003"
	otherIBAN  = "DE12999999990000000004"
	adminToken = "a-token-for-the-admin-api-of-tests"
)

// A rig is a gateway with its files, and the world around it.
type rig struct {
	*testworld.World
	t     *testing.T
	dir   string
	url   string
	admin httpapi.Client
	log   *syncText
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return &rig{World: testworld.New(t), t: t, dir: t.TempDir(), log: new(syncText)}
}

func (r *rig) write(name, text string) string {
	path := filepath.Join(r.dir, name)
	must.Succeed(r.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (r *rig) load(settings string) *config.Gateway {
	r.write("admin.token", adminToken)
	c, err := config.LoadGateway(r.write("procura.yaml", "listen: 127.0.0.1:0\nrate: 0\naudience: "+testworld.Audience+
		"\nadmin: {listen: 127.0.0.1:0, token_file: admin.token}\n"+r.TrustYAML()+settings))
	must.Succeed(r.t, err)
	return c
}

var adminLine = regexp.MustCompile(`admin API on (\S+)`)

// start runs a gateway on the settings, to which it adds addresses and trust.
func (r *rig) start(settings string) *rig {
	r.t.Helper()
	g, err := daemon.OpenGateway(r.t.Context(), r.load(settings), r.log)
	must.Succeed(r.t, err)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- g.Run(ctx, r.log, nil) }()
	r.t.Cleanup(func() {
		stop()
		must.Succeed(r.t, <-ended)
	})
	r.eventually("the admin API is up", func() bool { return adminLine.MatchString(r.log.String()) })
	r.url, r.admin = g.URL(), httpapi.Client{URL: adminLine.FindStringSubmatch(r.log.String())[1], Token: adminToken}
	return r
}

func (r *rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type syncText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *syncText) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *syncText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// approve returns an agent that may pay water.example, enrolled for any accounts.
func (r *rig) approve(currency string, total int64, accounts ...string) *testworld.Agent {
	a := r.Approve(testworld.Payees(water), func(m *mandate.Mandate) { m.Limits = &mandate.Limits{Currency: currency, Total: &total} })
	if accounts != nil {
		r.enrol(http.MethodPost, a, accounts...)
	}
	return a
}

func (r *rig) enrol(method string, a *testworld.Agent, accounts ...string) {
	r.t.Helper()
	must.Succeed(r.t, r.admin.Do(r.t.Context(), method, "/v1/enrolments", admin.Enrolment{Chain: a.JSON(), Accounts: accounts}, nil))
}

func (r *rig) wantSpent(a *testworld.Agent, want int64) {
	r.t.Helper()
	var answer admin.Balances
	must.Succeed(r.t, r.admin.Do(r.t.Context(), http.MethodGet, "/v1/mandates/"+a.Mandate.Hash, nil, &answer))
	if got := answer.Balances[0].Spent; got != want {
		r.t.Fatalf("%d is counted, want %d", got, want)
	}
}

// open returns an agent's reservations that are not settled, once none is pending.
func (r *rig) open(a *testworld.Agent) (found []admin.Reservation) {
	list := func(state string) []admin.Reservation {
		var page admin.Page
		must.Succeed(r.t, r.admin.Do(r.t.Context(), http.MethodGet, "/v1/reservations?state="+state, nil, &page))
		return page.Reservations
	}
	r.eventually("nothing is pending", func() bool { return len(list("pending")) == 0 })
	for _, reservation := range list("unknown") {
		if reservation.Mandates[0] == a.Mandate.Hash {
			found = append(found, reservation)
		}
	}
	return found
}

// A call is a request, and what its agent says of it. Without a currency it is a read.
type call struct {
	path, body, currency string
	value                int64
	idem                 string
	header               map[string]string
}

func (c call) says() mandate.Call {
	if c.currency == "" {
		return testworld.Read()
	}
	says := testworld.Pay(water, 0)
	says.Amount = mandate.Stated(mandate.Amount{Value: c.value, Currency: c.currency})
	return says
}

// send signs the call unless a is nil.
func (r *rig) send(a *testworld.Agent, c call) reply {
	method, format := http.MethodPost, binding.Form
	switch {
	case c.body == "":
		method, format = http.MethodGet, binding.JSON
	case c.body[0] == '{':
		format = binding.JSON
	case c.body[0] == '<':
		format = binding.XML
	}
	request := must.Get(http.NewRequestWithContext(r.t.Context(), method, r.url+c.path, strings.NewReader(c.body)))
	if c.body != "" {
		request.Header.Set("Content-Type", format.MediaType())
	}
	for name, value := range c.header {
		request.Header.Set(name, value)
	}
	if a != nil {
		says := c.says()
		says.ArgsHash = b64.Hash("unreadable")
		if arguments, err := binding.ReadHTTP(method, c.path, request.Header, []byte(c.body), format); err == nil {
			says.ArgsHash = arguments.Hash()
		}
		request.Header.Set(binding.HeaderChain, a.Header())
		request.Header.Set(binding.HeaderInvocation, a.Sign(says, testworld.Idem(c.idem)))
	}
	response := must.Get(http.DefaultClient.Do(request)) //nolint:bodyclose // The next line closes it.
	defer response.Body.Close()
	answer := reply{t: r.t, status: response.StatusCode, header: response.Header, body: string(must.Get(io.ReadAll(response.Body)))}
	if response.Header.Get("Content-Type") == binding.ProblemMediaType {
		must.Succeed(r.t, json.Unmarshal([]byte(answer.body), &answer.problem))
	}
	return answer
}

type reply struct {
	t       *testing.T
	status  int
	header  http.Header
	body    string
	problem binding.Problem
}

// answered checks that the API itself answered.
func (r reply) answered(status int) reply {
	r.t.Helper()
	if r.status != status || r.problem.Code != "" {
		r.t.Fatalf("got %d %s, want %d from the API", r.status, r.body, status)
	}
	return r
}

func (r reply) refused(code mandate.Code, detail string) {
	r.t.Helper()
	if r.status != code.HTTPStatus() || r.problem.Code != code.Lower() || !strings.Contains(r.problem.Detail, detail) {
		r.t.Fatalf("got %d %s, want %s with %q", r.status, r.body, code, detail)
	}
}

// An api is a server that notes what reaches it.
type api struct {
	*httptest.Server
	t *testing.T

	mu       sync.Mutex
	received []received
}

type received struct {
	*http.Request
	body string
}

// newAPI returns a server that has not been started. serve runs under its lock.
func newAPI(t *testing.T, serve func(received) (status int, body string)) *api {
	a := &api{t: t}
	a.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := received{r, string(must.Get(io.ReadAll(r.Body)))}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.received = append(a.received, got)
		status, body := serve(got)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, cmp.Or(body, "{}"))
	}))
	a.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	t.Cleanup(a.Close)
	return a
}

func startAPI(t *testing.T, serve func(received) (int, string)) *api {
	a := newAPI(t, serve)
	a.Start()
	return a
}

func ok(received) (int, string) { return http.StatusOK, "" }

func (a *api) calls() []received {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.received
}

func (a *api) last() received { return a.calls()[len(a.calls())-1] }

func (a *api) wantCalls(n int) {
	a.t.Helper()
	if got := len(a.calls()); got != n {
		a.t.Fatalf("the API was called %d times, want %d", got, n)
	}
}

func (r received) wantHeader(t *testing.T, name, want string) {
	t.Helper()
	if got := strings.Join(r.Header.Values(name), ", "); got != want {
		t.Fatalf("the API got %s: %q, want %q", name, got, want)
	}
}
