package sdkguard_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/gateway/mcp/internal/mcptest"
	"github.com/procura/procura/gateway/mcp/sdkguard"
	"github.com/procura/procura/mandate"
)

func inMemory(t *testing.T, server *sdk.Server) sdk.Transport {
	ours, theirs := sdk.NewInMemoryTransports()
	must(server.Connect(t.Context(), theirs, nil))
	return ours
}

func onHTTP(stateless bool) func(*testing.T, *sdk.Server) sdk.Transport {
	return func(t *testing.T, server *sdk.Server) sdk.Transport {
		front := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless}))
		t.Cleanup(front.Close)
		return &sdk.StreamableClientTransport{Endpoint: front.URL}
	}
}

func protected(t *testing.T) (*mcptest.World, *sdk.Server) {
	w := mcptest.New(t)
	server := mcptest.NewBank(w.Book)
	if err := sdkguard.Protect(server, w.Guard, mcptest.Rules()); err != nil {
		t.Fatal(err)
	}
	return w, server
}

func TestStory(t *testing.T) {
	for name, way := range map[string]struct {
		transport func(*testing.T, *sdk.Server) sdk.Transport
		revision  string
	}{
		"stream 2025-06-18": {inMemory, "2025-06-18"},
		"stream 2026-07-28": {inMemory, "2026-07-28"},
		"http 2025-11-25":   {onHTTP(false), "2025-11-25"},
		"http 2026-07-28":   {onHTTP(true), "2026-07-28"},
	} {
		t.Run(name, func(t *testing.T) {
			w, server := protected(t)
			w.Story(mcptest.Connect(t, way.transport(t, server), way.revision))
		})
	}
}

func TestHandlerSeesTheCallAndItsExactArguments(t *testing.T) {
	w, server := protected(t)
	server.AddTool(&sdk.Tool{Name: "pay", InputSchema: map[string]any{"type": "object"}}, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		text := gateway.Call(ctx).Invocation().Counterparty + " " + string(r.Params.Arguments)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil
	})
	c := mcptest.Connect(t, inMemory(t, server), "2025-11-25")
	c.WantText(w.Pay(1_00, "", ""), `water.example {"payee":"water.example","cents":100}`)

	twice := w.Pay(1_00, "", "")
	twice.Arguments = map[string]any{"payee": mcptest.Payee, "cents": 1_00, "Cents": 99_00}
	c.WantDenial(twice, mandate.MalformedBody)
}

func TestHandlersErrorDoesNotPassForARelease(t *testing.T) {
	w, server := protected(t)
	server.AddTool(&sdk.Tool{Name: "pay", InputSchema: map[string]any{"type": "object"}}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return nil, &jsonrpc.Error{Code: mcp.CodeNotRun, Message: "no confirmation came"}
	})
	_, err := mcptest.Connect(t, inMemory(t, server), "2025-11-25").CallTool(t.Context(), w.Pay(1_00, "", "idem"))
	if got, ok := errors.AsType[*jsonrpc.Error](err); !ok || got.Code != mcp.CodeNoAnswer || got.Message != "no confirmation came" {
		t.Errorf("got %v, %+v", err, got)
	}
	w.WantLedger(1_00, 1)
}
