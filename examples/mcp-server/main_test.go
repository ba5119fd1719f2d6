package main

import (
	"context"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/agent/sdksign"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestServer(t *testing.T) {
	state, pidFile := t.TempDir(), filepath.Join(t.TempDir(), "pid.pem")
	provider := must(identity.NewProvider(identity.ProviderConfig{Issuer: pidIssuer, Key: must(keys.Create(pidFile)), WithoutStatus: true}))
	key := identity.NewKey()
	request := must(agent.Request{
		Actions: []string{"payments.transfer"}, Limits: &mandate.Limits{Currency: "EUR", Total: new(int64(30_00))},
	}.For(key.Public()))
	root := must(must(provider.NewWallet(identity.Person{Number: "TEST-0001"})).Approve(must(request.Mandate(time.Now()))))

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		defer listener.Close()
		ended <- serve(ctx, listener, state, pidFile)
	}()
	t.Cleanup(func() { stop(); must(0, <-ended) })

	connect := func(middleware ...sdk.Middleware) *sdk.ClientSession {
		client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil)
		client.AddSendingMiddleware(middleware...)
		session := must(client.Connect(ctx, &sdk.StreamableClientTransport{Endpoint: "http://" + listener.Addr().String() + "/mcp"}, nil))
		t.Cleanup(func() { session.Close() })
		return session
	}
	stranger, payer := connect(), connect(sdksign.Middleware(must(agent.New(key, mandate.Chain{Root: root})), "mcp://phone.example"))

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
		result := must(step.session.CallTool(ctx, &sdk.CallToolParams{Name: step.tool, Arguments: step.arguments}))
		if got := result.Content[0].(*sdk.TextContent).Text; !strings.Contains(got, step.want) {
			t.Errorf("%s %v: got %q, want %q", step.tool, step.arguments, got, step.want)
		}
	}
}
