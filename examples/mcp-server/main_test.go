package main

import (
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/agent/sdksign"
	"github.com/procura/procura/examples/internal/trial"
	"github.com/procura/procura/internal/must"
)

func TestMain(m *testing.M) { trial.Main(m, main) }

func TestServer(t *testing.T) {
	folder, ctx := trial.New(t, "30"), t.Context()
	server := must.Get(folder.Start(t))
	connect := func(middleware ...sdk.Middleware) *sdk.ClientSession {
		client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil)
		client.AddSendingMiddleware(middleware...)
		session := must.Get(client.Connect(ctx, &sdk.StreamableClientTransport{Endpoint: server.URL + "/mcp"}, nil))
		t.Cleanup(func() { session.Close() })
		return session
	}
	stranger, payer := connect(), connect(sdksign.Middleware(folder.Payer, "mcp://phone.example"))

	for _, step := range []struct {
		session   *sdk.ClientSession
		tool      string
		arguments any
		want      string
	}{
		{stranger, "countries", struct{}{}, "Italy"},
		{stranger, "top_up", order{"+390000000", 10_00}, "this tool needs a mandate"},
		{payer, "top_up", order{"+440000000", 30_00}, "only Italian numbers"},
		{payer, "top_up", order{"+390000000", 20_00}, "added 20.00 EUR to +390000000"},
		{payer, "top_up", order{"+390000000", 10_01}, "LIMIT_TOTAL"},
	} {
		result := must.Get(step.session.CallTool(ctx, &sdk.CallToolParams{Name: step.tool, Arguments: step.arguments}))
		if got := result.Content[0].(*sdk.TextContent).Text; !strings.Contains(got, step.want) {
			t.Errorf("%s %v: got %q, want %q", step.tool, step.arguments, got, step.want)
		}
	}
}
