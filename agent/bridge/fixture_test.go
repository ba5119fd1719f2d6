package bridge_test

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/agent/bridge"
	"github.com/procura/procura/agent/internal/testbank"
	"github.com/procura/procura/internal/fsync"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
)

type arguments = map[string]any

// A fixture is a bank, and the settings of a bridge to it.
type fixture struct {
	*testbank.Bank
	t                   *testing.T
	revision, transport string
	agent               *testworld.Agent
	config              bridge.Config
	latest              *bridge.Bridge
}

func newFixture(t *testing.T, revision, transport string) *fixture {
	t.Parallel()
	f := &fixture{Bank: testbank.New(t, revision), t: t, revision: revision, transport: transport}
	f.agent = f.Approve(testworld.Limits(100_00, 300_00))
	dir := t.TempDir()
	f.config = bridge.Config{
		URL: f.URL, Audience: testworld.Audience, StateDir: filepath.Join(dir, "state"),
		Key: f.agent.Key, ChainFile: filepath.Join(dir, "chain.json"), Logger: slog.New(slog.DiscardHandler),
	}
	must.Get(0, os.WriteFile(f.config.ChainFile, f.agent.JSON(), 0o600))
	return f
}

func simple(t *testing.T) *fixture { return newFixture(t, testbank.Stateless, "stdio") }

func everyWay(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for _, revision := range []string{testbank.Legacy, testbank.Stateless} {
		for _, transport := range []string{"stdio", "http"} {
			t.Run(revision+" "+transport, func(t *testing.T) { test(t, newFixture(t, revision, transport)) })
		}
	}
}

// renew puts a new root mandate for the same key in the chain's file.
func (f *fixture) renew(terms ...testworld.Term) {
	sameKey := func(m *mandate.Mandate) { m.Agent = f.agent.Mandate.Agent }
	must.Get(0, fsync.Replace(f.config.ChainFile, f.Approve(append([]testworld.Term{sameKey, testworld.Limits(100_00, 300_00)}, terms...)...).JSON()))
}

// meddle has the next tool call go to handle in the gateway's place.
func (f *fixture) meddle(handle func(w http.ResponseWriter, r *http.Request, proxy http.Handler)) {
	var done atomic.Bool
	f.Front.Store(new(func(w http.ResponseWriter, r *http.Request, proxy http.Handler) {
		body := must.Get(io.ReadAll(r.Body))
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte(`"tools/call"`)) && !done.Swap(true) {
			handle(w, r, proxy)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
}

// loseAnswer lets the next call run, and then drops the connection.
func (f *fixture) loseAnswer() {
	f.meddle(func(_ http.ResponseWriter, r *http.Request, proxy http.Handler) {
		proxy.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
}

func (f *fixture) wantPayments(want int32) {
	if f.t.Helper(); f.Payments.Load() != want {
		f.t.Fatalf("the bank made %d payments, want %d", f.Payments.Load(), want)
	}
}

func (f *fixture) await(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatal("gave up waiting for " + what)
		}
	}
}

func (f *fixture) bridge() *bridge.Bridge {
	b := must.Get(bridge.New(f.config))
	f.t.Cleanup(b.Close)
	f.latest = b
	return b
}

// listen returns the URL of a new bridge.
func (f *fixture) listen() string {
	b := f.bridge()
	server := httptest.NewServer(b)
	f.t.Cleanup(func() { b.Close(); server.Close() })
	return server.URL + bridge.Path
}

// pipes returns the ends of a new bridge's standard output and input.
func (f *fixture) pipes() (io.ReadCloser, io.WriteCloser) {
	b, ended := f.bridge(), make(chan error, 1)
	in, toBridge := io.Pipe()
	fromBridge, out := io.Pipe()
	go func() { ended <- b.ServeStdio(context.Background(), in, out); _ = out.Close() }()
	f.t.Cleanup(func() {
		_, _ = toBridge.Close(), fromBridge.Close()
		if err := <-ended; err != nil {
			f.t.Error(err)
		}
	})
	return fromBridge, toBridge
}

type client struct {
	*mcp.ClientSession
	t                 *testing.T
	changes, progress atomic.Int32
}

// connect starts a bridge, and the Go SDK's client on it.
func (f *fixture) connect() *client {
	var transport mcp.Transport
	if f.transport == "http" {
		transport = &mcp.StreamableClientTransport{Endpoint: f.listen()}
	} else {
		reader, writer := f.pipes()
		transport = &mcp.IOTransport{Reader: reader, Writer: writer}
	}
	c := &client{t: f.t}
	c.ClientSession = must.Get(mcp.NewClient(&mcp.Implementation{Name: "assistant", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler:          testbank.Agree,
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { c.changes.Add(1) },
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { c.progress.Add(1) },
	}).Connect(f.t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: f.revision}))
	f.t.Cleanup(func() { _ = c.Close() })
	if got := c.InitializeResult().ProtocolVersion; got != f.revision {
		f.t.Fatalf("the revision is %s", got)
	}
	return c
}

// say returns the text of a result or an error.
func (c *client) say(tool string, args arguments) string {
	if args == nil {
		args = arguments{}
	}
	result, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return "error: " + err.Error()
	}
	return testbank.Text(result)
}

func (c *client) want(tool string, args arguments, phrases ...string) string {
	c.t.Helper()
	text := c.say(tool, args)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			c.t.Fatalf("%s %v does not say %q:\n%s", tool, args, phrase, text)
		}
	}
	return text
}

func (c *client) wantTools(want string) {
	c.t.Helper()
	var names []string
	for tool, err := range c.Tools(c.t.Context(), nil) {
		names = append(names, must.Get(tool, err).Name)
	}
	if slices.Sort(names); strings.Join(names, " ") != want {
		c.t.Fatalf("the tools are %v, want %s", names, want)
	}
}

func bill(more ...any) arguments {
	args := arguments{"payee": "water.example", "cents": 42_50}
	for pair := range slices.Chunk(more, 2) {
		args[pair[0].(string)] = pair[1]
	}
	return args
}
