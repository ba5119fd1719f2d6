//go:build linux

package bench

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate/binding"
)

const (
	toolsHead  = "POST /mcp HTTP/1.1\r\nHost: bank.example\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
	toolsEntry = `upstreams:
  tools: {url: %q}
mcp:
  - path: /mcp
    upstream: tools
    tools:
      transfer:
        action: payments.transfer
        amount: {value: /amount, unit: decimal, currency: /currency}
        payee: {host: /payee}
        owner: none
`
)

// A toolScenario is one way to make the benchmark's payment as a tool call.
type toolScenario struct {
	// session is for revision 2025-11-25; without it, the revision is 2026-07-28.
	session bool
	// stream has the server send its head at once and its result as an event.
	stream bool
	// padding lengthens the result.
	padding int
}

func (s toolScenario) String() string {
	name := fmt.Sprintf("mcp/session=%v/stream=%v", s.session, s.stream)
	if s.padding > 0 {
		name += fmt.Sprintf("/result=%dMB", s.padding>>20)
	}
	return name
}

func (s toolScenario) startServer(tb testing.TB) *httptest.Server {
	result := `,"result":{"content":[{"type":"text","text":"paid` + strings.Repeat(".", s.padding) + `"}],"structuredContent":` + paidBody + `}}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID jsontext.Value `json:"id"`
		}
		_ = json.UnmarshalRead(r.Body, &request)
		if s.session {
			w.Header().Set("Mcp-Session-Id", "s1")
		}
		w.Header().Set("Content-Type", "application/json")
		if s.stream {
			w.Header().Set("Content-Type", "text/event-stream")
			w.(http.Flusher).Flush()
			_, _ = io.WriteString(w, "event: message\ndata: ")
			defer io.WriteString(w, "\n\n") //nolint:errcheck // The load fails on a missing result.
		}
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":`+string(request.ID))
		_, _ = io.WriteString(w, result)
	}))
	tb.Cleanup(server.Close)
	return server
}

func (s toolScenario) start(tb testing.TB, w *testworld.World, chains scenario) *subject {
	server := startGateway(tb, w, chains.store, fmt.Sprintf(toolsEntry, s.startServer(tb).URL))
	head := toolsHead + "Mcp-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: transfer\r\n"
	meta := `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":{"name":"agent","version":"1"},`
	if s.session {
		response, err := http.Post(server.URL+"/mcp", "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":0,"method":"initialize"}`))
		if err != nil {
			panic(err)
		}
		defer response.Body.Close()
		must.Get(io.Copy(io.Discard, response.Body))
		head, meta = toolsHead+"Mcp-Protocol-Version: 2025-11-25\r\nMcp-Session-Id: "+response.Header.Get("Mcp-Session-Id")+"\r\n", ""
	}
	agent, call := chains.agents(w)[0], payment()
	call.ArgsHash = must.Get(binding.ReadTool([]byte(paymentBody))).Hash()
	start := fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"transfer","arguments":%s,"_meta":{%s"plenipo/authorization":{"chain":%s,`,
		paymentBody, meta, agent.JSON())
	return &subject{strings.TrimPrefix(server.URL, "http://"), server.PID(), func(i int) net.Buffers {
		end := fmt.Appendf(nil, `"invocation":"%s"}}},"id":%d}`, chains.sign(agent, call), i)
		return net.Buffers{fmt.Appendf(nil, "%sContent-Length: %d\r\n\r\n", head, len(start)+len(end)), start, end}
	}, http.StatusOK, []byte(paidBody)}
}

var (
	toolChains    = scenario{store: "embedded", depth: 2, mandates: 1}
	toolScenarios = []toolScenario{{}, {stream: true}, {session: true}, {session: true, stream: true}}
)

// BenchmarkToolCall's ratio is to the same payment on a route.
func BenchmarkToolCall(b *testing.B) {
	for _, s := range toolScenarios {
		b.Run(s.String(), func(b *testing.B) {
			w := testworld.New(b)
			f := compare(b, connections, requests, rounds, toolChains.startPayments(b, w, startBank(b).URL), s.start(b, w, toolChains))
			report(b, s.String(), "procura, route", f[0], f[0])
			report(b, s.String(), "procura, tool", f[1], f[0])
		})
	}
}

// BenchmarkToolResult's ratio is that of a 10 MB result to a 1 MB one.
func BenchmarkToolResult(b *testing.B) {
	for _, stream := range []bool{false, true} {
		small, large := toolScenario{stream: stream, padding: 1 << 20}, toolScenario{stream: stream, padding: 10 << 20}
		b.Run(large.String(), func(b *testing.B) {
			w := testworld.New(b)
			f := compare(b, 1, 10, rounds, small.start(b, w, toolChains), large.start(b, w, toolChains))
			report(b, small.String(), "procura", f[0], f[0])
			report(b, large.String(), "procura", f[1], f[0])
		})
	}
}

// TestToolCallsCarryTheLoad keeps the benchmark working. It times nothing.
func TestToolCallsCarryTheLoad(t *testing.T) {
	for _, s := range []toolScenario{{}, {session: true, stream: true}} {
		s.start(t, testworld.New(t), toolChains).round(t, 8, 200)
	}
}
