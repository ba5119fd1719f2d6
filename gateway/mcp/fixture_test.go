package mcp_test

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/gateway/mcp/internal/mcptest"
	"github.com/procura/procura/internal/must"
)

const (
	legacy    = "2025-11-25"
	stateless = "2026-07-28"
)

// TestMain doubles as the bank's process.
func TestMain(m *testing.M) {
	book := mcptest.Book(os.Getenv("BOOK"))
	if book == "" {
		os.Exit(m.Run())
	}
	if os.Getenv("STUBBORN") != "" {
		// Neither it nor its own child ends when its input does.
		helper := exec.Command("sleep", "120")
		_ = helper.Start()
		_ = os.WriteFile(string(book)+".pids", fmt.Appendln(nil, os.Getpid(), helper.Process.Pid), 0o600)
		defer time.Sleep(2 * time.Minute)
	}
	if os.Getenv("HTTP") != "" {
		server := httptest.NewServer(bankHandler(book, sdk.StreamableHTTPOptions{Stateless: true}))
		fmt.Fprintln(os.Stderr, "listening on", server.URL)
		select {}
	}
	fmt.Println("a banner that is no message")
	_ = mcptest.NewBank(book).Run(context.Background(), &sdk.StdioTransport{})
}

func bankHandler(book mcptest.Book, options sdk.StreamableHTTPOptions) http.Handler {
	bank := mcptest.NewBank(book)
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return bank }, &options)
}

// A rig is a proxy on a real socket, and the server behind it.
type rig struct {
	*mcptest.World
	server    mcp.Server
	upstreams mcp.Upstreams
	proxy     *mcp.Proxy
	url       string

	mu       sync.Mutex
	received []received
}

type received struct {
	*http.Request
	body string
}

func newRig(t testing.TB) *rig {
	return &rig{World: mcptest.New(t), server: mcp.Server{Path: "/mcp", Upstream: "bank", Rules: mcptest.Rules()}}
}

func (r *rig) edit(tool string, change func(*mcp.Tool)) *rig {
	settings := r.server.Tools[tool]
	change(&settings)
	r.server.Tools[tool] = settings
	return r
}

func (r *rig) start() *rig {
	r.proxy = must.Get(mcp.NewProxy(r.Guard, []mcp.Server{r.server}, r.upstreams))
	proxy, front := r.proxy, httptest.NewServer(r.proxy.Handler(http.NotFoundHandler()))
	r.T.Cleanup(func() {
		proxy.Drain()
		front.Close()
		proxy.Close()
	})
	r.url = front.URL + "/mcp"
	return r
}

func (r *rig) overURL(url string, timeout time.Duration) *rig {
	r.upstreams.HTTP = map[string]gateway.Upstream{"bank": {URL: url, Timeout: timeout}}
	return r.start()
}

// listen returns the URL of handler, and notes what reaches it.
func (r *rig) listen(handler http.Handler) string {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body := string(must.Get(io.ReadAll(request.Body)))
		request.Body = io.NopCloser(strings.NewReader(body))
		r.mu.Lock()
		r.received = append(r.received, received{request, body})
		r.mu.Unlock()
		handler.ServeHTTP(w, request)
	}))
	r.T.Cleanup(upstream.Close)
	return upstream.URL + "/tools/"
}

func (r *rig) overBank(options sdk.StreamableHTTPOptions) *rig {
	return r.overURL(r.listen(bankHandler(r.Book, options)), 0)
}

// A script answers a request whose id is given as JSON.
type script func(w http.ResponseWriter, r *http.Request, id string)

// ServeHTTP answers initialize itself, with the session "s1".
func (s script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
	}
	_ = json.UnmarshalRead(r.Body, &m)
	if m.Method == "initialize" {
		w.Header().Set("Mcp-Session-Id", "s1")
		answering(`{}`)(w, r, string(m.ID))
		return
	}
	s(w, r, string(m.ID))
}

func (r *rig) overScript(s script) *rig { return r.overURL(r.listen(s), 0) }

func result(id, value string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"result":` + value + `}`
}

func answering(value string) script {
	return func(w http.ResponseWriter, _ *http.Request, id string) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, result(id, value))
	}
}

func stream(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	_, _ = io.WriteString(w, text)
	w.(http.Flusher).Flush()
}

func (r *rig) overStdio(edits ...func(*mcp.Command)) *rig {
	command := mcp.Command{Args: []string{must.Get(os.Executable())}, Env: map[string]string{"BOOK": string(r.Book)}}
	for _, edit := range edits {
		edit(&command)
	}
	r.upstreams.Commands = map[string]mcp.Command{"bank": command}
	return r.start()
}

func (r *rig) connect(revision string) *mcptest.Client {
	r.T.Helper()
	return mcptest.Connect(r.T, &sdk.StreamableClientTransport{Endpoint: r.url}, revision)
}

func (r *rig) seen() []received {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.received)
}

func (r *rig) last() received { return r.seen()[len(r.seen())-1] }

func toolCall(id string, params *sdk.CallToolParams) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":` + string(must.Get(json.Marshal(params, json.Deterministic(true)))) + `}`
}

const (
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`
	listTools  = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
)

// open takes headers as pairs of a name and a value.
func (r *rig) open(ctx context.Context, method, body string, headers ...string) *answer {
	request := must.Get(http.NewRequestWithContext(ctx, method, r.url, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	response := must.Get(http.DefaultClient.Do(request)) //nolint:bodyclose // The cleanup closes it.
	r.T.Cleanup(func() { _ = response.Body.Close() })
	return &answer{Response: response, t: r.T, lines: bufio.NewReader(response.Body)}
}

func (r *rig) send(method, body string, headers ...string) *answer {
	return r.open(r.T.Context(), method, body, headers...).finish()
}

func (r *rig) post(body string, headers ...string) *answer { return r.send("POST", body, headers...) }

// session returns the header of a new one.
func (r *rig) session(headers ...string) []string {
	r.T.Helper()
	return []string{"Mcp-Session-Id", r.post(initialize, headers...).want(200, `"result"`).Header.Get("Mcp-Session-Id")}
}

type answer struct {
	*http.Response
	t     testing.TB
	lines *bufio.Reader
	text  string
}

func (a *answer) finish() *answer {
	a.text += string(must.Get(io.ReadAll(a.lines)))
	return a
}

// until reads a stream up to the line that has text.
func (a *answer) until(text string) *answer {
	for !strings.Contains(a.text, text) {
		a.text += must.Get(a.lines.ReadString('\n'))
	}
	return a
}

// want checks that the body has each text, and lacks those that start with "!".
func (a *answer) want(status int, texts ...string) *answer {
	a.t.Helper()
	if a.StatusCode != status {
		a.t.Fatalf("got %d %.500s, want %d", a.StatusCode, a.text, status)
	}
	wantText(a.t, a.text, texts...)
	return a
}

func wantText(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if part, absent := strings.CutPrefix(text, "!"); strings.Contains(got, part) == absent {
			t.Fatalf("got %.1000s\nwant %s", got, text)
		}
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !mcptest.Poll(done) {
		t.Fatalf("gave up waiting until %s", what)
	}
}
