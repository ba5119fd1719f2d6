// Package testbank is an MCP server behind the real proxy, for the tests of the
// client's side.
package testbank

import (
	"context"
	"crypto"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/verifier"
)

// The revisions, and the account of water.example.
const (
	Legacy    = "2025-11-25"
	Stateless = "2026-07-28"
	WaterIBAN = "DE66999999990000000002"
)

const rules = `{"public_methods": ["prompts/*"], "tools": {
	"pay": {"action": "payments.transfer", "amount": {"value": "/cents", "unit": "minor", "currency": "EUR"}, "payee": {"host": "/payee"}, "owner": "none"},
	"wire": {"action": "payments.wire", "amount": {"value": "/items/*/amount", "unit": "decimal", "currency": "/currency"}, "payee": {"account": "/iban"}, "owner": "none"},
	"donate": {"action": "payments.donate", "amount": {"value": "/cents", "unit": "minor", "currency": "EUR"}, "payee": {"fixed": "charity.example"}, "owner": "none"},
	"balance": {"action": "accounts.read", "amount": "none", "payee": "none", "owner": "none"},
	"statement": {"action": "statements.read", "amount": "none", "payee": "none", "owner": "upstream"},
	"confirm": {"action": "accounts.confirm", "amount": "none", "payee": "none", "owner": "none"},
	"foreign": {"action": "accounts.read", "audience": "mcp://other.example", "amount": "none", "payee": "none", "owner": "none"},
	"*": {"public": true}}}`

// A Bank lists its tools two to a page.
type Bank struct {
	*testworld.World
	Server *sdk.Server
	// URL is the proxy's.
	URL        string
	ReceiptKey crypto.Signer
	// Payments counts what ran. One with "then": "wait" returns when Proceed closes.
	Payments atomic.Int32
	Proceed  chan struct{}
	// Unplug has the proxy refuse new connections.
	Unplug func()
	// Front, if set, gets each request in the proxy's place.
	Front atomic.Pointer[func(w http.ResponseWriter, r *http.Request, proxy http.Handler)]
}

type directory struct{}

func (directory) Counterparty(_ context.Context, account string) (string, error) {
	return map[string]string{WaterIBAN: "water.example"}[account], nil
}

// New returns a bank whose newest revision is the one given.
func New(t testing.TB, revision string) *Bank {
	b := &Bank{World: testworld.New(t), ReceiptKey: identity.NewKey(), Proceed: make(chan struct{})}
	b.Server = sdk.NewServer(&sdk.Implementation{Name: "bank", Version: "1"}, &sdk.ServerOptions{PageSize: 2})
	b.addTools(t.Context())
	options := &sdk.StreamableHTTPOptions{Stateless: true}
	if revision == Legacy {
		options = &sdk.StreamableHTTPOptions{EventStore: sdk.NewMemoryEventStore(nil)}
	}
	upstream := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return b.Server }, options))

	server := mcp.Server{Path: "/mcp", Upstream: "bank"}
	must.Get(0, json.Unmarshal([]byte(rules), &server.Rules))
	receipts := func(c *verifier.Config) { c.ReceiptKey = b.ReceiptKey }
	guard := &gateway.Guard{Verifier: b.Verifier(b.Extended, receipts), Audience: testworld.Audience, Payees: directory{}, Logger: slog.New(slog.DiscardHandler)}
	proxy := must.Get(mcp.NewProxy(guard, []mcp.Server{server}, mcp.Upstreams{HTTP: map[string]gateway.Upstream{"bank": {URL: upstream.URL}}}))
	handler := proxy.Handler(http.NotFoundHandler())
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if meddle := b.Front.Load(); meddle != nil {
			(*meddle)(w, r, handler)
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		proxy.Drain()
		front.Close()
		proxy.Close()
		upstream.CloseClientConnections()
		upstream.Close()
	})
	b.URL, b.Unplug = front.URL+"/mcp", func() { _ = front.Listener.Close() }
	return b
}

// Say returns a result with one text.
func Say(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}

// Text joins the texts of a result.
func Text(result *sdk.CallToolResult) (text string) {
	for _, content := range result.Content {
		text += content.(*sdk.TextContent).Text + "\n"
	}
	return text
}

type payment struct {
	Payee    string `json:"payee,omitempty"`
	Cents    int64  `json:"cents,omitempty"`
	IBAN     string `json:"iban,omitempty"`
	Currency string `json:"currency,omitempty"`
	Items    []struct {
		Amount string `json:"amount"`
	} `json:"items,omitempty"`
	// Then is how the tool behaves: refuse, fail, wait, hang up, quote or error 1001.
	Then string `json:"then,omitempty"`
}

type receipt struct {
	Number int32 `json:"number"`
	// Quoted is a denial that the tool itself got.
	Quoted *binding.Decision `json:"plenipo,omitempty"`
}

func (b *Bank) addTools(test context.Context) {
	for _, name := range []string{"pay", "wire", "donate"} {
		sdk.AddTool(b.Server, &sdk.Tool{Name: name}, func(ctx context.Context, r *sdk.CallToolRequest, p payment) (*sdk.CallToolResult, receipt, error) {
			if p.Then == "refuse" {
				return &sdk.CallToolResult{IsError: true, Meta: sdk.Meta{binding.MetaOutcome: "not-executed"}}, receipt{}, nil
			}
			number := b.Payments.Add(1)
			if token := r.Params.GetProgressToken(); token != nil {
				_ = r.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: 1})
			}
			switch p.Then {
			case "fail":
				return nil, receipt{}, errors.New("the core system timed out")
			case "error 1001":
				return nil, receipt{}, &jsonrpc.Error{Code: 1001, Message: "no confirmation came"}
			case "quote":
				return &sdk.CallToolResult{IsError: true}, receipt{Quoted: &binding.Decision{Decision: "DENY", Code: "REVOKED"}}, nil
			case "hang up":
				r.Extra.CloseSSEStream(sdk.CloseSSEStreamArgs{RetryAfter: 1e7})
			case "wait":
				select {
				case <-b.Proceed:
				case <-test.Done():
				}
			}
			return Say(fmt.Sprint("payment ", number)), receipt{Number: number}, nil
		})
	}
	schema := map[string]any{"type": "object", "properties": map[string]any{
		"any": true, "region": map[string]any{"type": "string"},
	}}
	mirrored := map[string]any{"type": "object", "properties": map[string]any{"region": map[string]any{"type": "string", "x-mcp-header": "Region"}}}
	for _, name := range []string{"balance", "statement", "foreign", "echo"} {
		tool := &sdk.Tool{Name: name, InputSchema: schema, Meta: sdk.Meta{"x/listed": 1}}
		if name == "balance" {
			tool.InputSchema = mirrored
		}
		b.Server.AddTool(tool, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			result := Say(fmt.Sprint(name, " ", string(r.Params.Arguments), " ", r.Params.Meta["traceparent"], " ", r.Extra.Header.Get("Authorization")))
			result.Meta = sdk.Meta{"x/k": 1}
			return result, nil
		})
	}
	sdk.AddTool(b.Server, &sdk.Tool{Name: "confirm"}, func(_ context.Context, r *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
		if r.Params.InputResponses != nil {
			return Say("confirmed"), nil, nil
		}
		return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"sure": &sdk.ElicitParams{
			Message: "Sure?", RequestedSchema: map[string]any{"type": "object", "properties": map[string]any{}},
		}}}, nil, nil
	})
	b.Server.AddPrompt(&sdk.Prompt{Name: "greeting"}, func(context.Context, *sdk.GetPromptRequest) (*sdk.GetPromptResult, error) {
		return &sdk.GetPromptResult{Description: "hello"}, nil
	})
}

// Agree answers any question of a server's with yes.
func Agree(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
	return &sdk.ElicitResult{Action: "accept", Content: map[string]any{}}, nil
}
