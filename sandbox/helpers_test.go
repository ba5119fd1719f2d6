package sandbox

import (
	"bufio"
	"encoding/json/v2"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/world"
)

// A site is a sandbox on loopback, with a clock and a temporary folder of its own.
type site struct {
	*Sandbox
	t       testing.TB
	server  *httptest.Server
	tmp     string
	skipped atomic.Int64
	// from, if set, is sent as X-Forwarded-For.
	from string
}

func newSite(t testing.TB, options Options) *site {
	s := &site{t: t, tmp: t.TempDir()}
	t.Setenv("TMPDIR", s.tmp)
	start := time.Now()
	options.now = func() time.Time { return start.Add(time.Duration(s.skipped.Load())) }
	s.Sandbox = must.Get(New(t.Context(), options))
	s.server = httptest.NewServer(s.Sandbox)
	t.Cleanup(func() {
		s.server.Close()
		if err := s.Close(); err != nil || len(s.folders()) > 0 {
			t.Errorf("closing gave %v, and left %v", err, s.folders())
		}
	})
	return s
}

func (s *site) folders() []string { return must.Get(filepath.Glob(filepath.Join(s.tmp, "procura-*"))) }

func (s *site) skip(d time.Duration) {
	s.skipped.Add(int64(d))
	s.sweep()
}

// A reply is the page at the end of any redirects.
type reply struct {
	t          testing.TB
	status     int
	path, body string
	header     http.Header
}

func (s *site) open(method, path string, form url.Values) *http.Response {
	request := must.Get(http.NewRequest(method, s.server.URL+strings.TrimPrefix(path, s.server.URL), strings.NewReader(form.Encode())))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("X-Forwarded-For", s.from)
	return must.Get(s.server.Client().Do(request))
}

func (s *site) do(method, path string, form url.Values) reply {
	response := s.open(method, path, form)
	defer response.Body.Close()
	return reply{s.t, response.StatusCode, response.Request.URL.Path, string(must.Get(io.ReadAll(response.Body))), response.Header}
}

func (s *site) get(path string) reply                   { return s.do(http.MethodGet, path, nil) }
func (s *site) post(path string, form url.Values) reply { return s.do(http.MethodPost, path, form) }

func (r reply) expect(status int, texts ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s: status %d, want %d\n%s", r.path, r.status, status, r.body)
	}
	for _, text := range texts {
		if !strings.Contains(r.body, text) {
			r.t.Fatalf("%s does not say %q:\n%s", r.path, text, r.body)
		}
	}
	return r
}

var watchLink = regexp.MustCompile(`/api/demo/([A-HJ-NP-Z2-9]{6})/stream`)

func (r reply) code() string { return watchLink.FindStringSubmatch(r.body)[1] }

func household() url.Values {
	return url.Values{"purpose": {"Bills"}, "payee": {bank.Lumen, bank.AcquaViva}, "each": {"150"}, "total": {"300"}, "days": {"30"}, "sub_agents": {"on"}}
}

func paying(amount string) url.Values { return url.Values{"payee": {bank.Lumen}, "amount": {amount}} }

// approved returns the playground of a new, approved mandate.
func (s *site) approved() reply {
	s.t.Helper()
	return s.post(s.post("/play", household()).expect(200).path+"/approve", nil).expect(200, "Approved")
}

func (s *site) view(code string) (view world.View) {
	s.t.Helper()
	must.Get(0, json.Unmarshal([]byte(s.get("/api/demo/"+code).expect(200).body), &view))
	return view
}

// A stream is a live page's connection.
type stream struct {
	io.Closer
	status int
	lines  *bufio.Reader
}

func (s *site) watch(code string) stream {
	response := s.open(http.MethodGet, "/api/demo/"+code+"/stream", nil) //nolint:bodyclose // The caller closes it.
	return stream{response.Body, response.StatusCode, bufio.NewReaderSize(response.Body, 256)}
}

// await reports whether text arrives before the stream ends.
func (s stream) await(text string) bool {
	defer time.AfterFunc(time.Minute, func() { s.Close() }).Stop()
	for {
		if line, err := s.lines.ReadString('\n'); err != nil || strings.Contains(line, text) {
			return err == nil
		}
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type assistant struct {
	t       testing.TB
	session *mcp.ClientSession
}

type arguments map[string]any

// connect speaks the last revision that has sessions.
func (s *site) connect() assistant { return s.connectIn("2025-11-25") }

func (s *site) connectIn(revision string) assistant {
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil)
	session := must.Get(client.Connect(s.t.Context(), &mcp.StreamableClientTransport{Endpoint: s.server.URL + "/mcp"}, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
	s.t.Cleanup(func() { session.Close() })
	return assistant{s.t, session}
}

func (a assistant) call(tool string, in arguments, fails bool, text string) *mcp.CallToolResult {
	a.t.Helper()
	result := must.Get(a.session.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: in}))
	if got := result.Content[0].(*mcp.TextContent).Text; result.IsError != fails || !strings.Contains(got, text) {
		a.t.Fatalf("%s: got %q (error: %t), want %q (error: %t)", tool, got, result.IsError, text, fails)
	}
	return result
}

func asking(purpose string) arguments {
	return arguments{"payees": []string{bank.Lumen, bank.AcquaViva}, "per_payment_eur": 150, "total_eur": 300, "days": 30, "purpose": purpose}
}

func (a assistant) request(purpose string) (out invitation) {
	a.t.Helper()
	result := a.call("request_mandate", asking(purpose), false, "/wallet/")
	must.Get(0, json.Unmarshal(must.Get(json.Marshal(result.StructuredContent)), &out))
	return out
}

func transfer(payee string, cents int64) arguments {
	return arguments{"payee": payee, "amount_cents": cents}
}

func (a arguments) with(name string, value any) arguments {
	a[name] = value
	return a
}
