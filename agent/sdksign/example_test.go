package sdksign_test

import (
	"context"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/agent/sdksign"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/sandbox/identity"
)

func ExampleMiddleware() {
	ctx, payer := context.Background(), billPayer()

	client := mcp.NewClient(&mcp.Implementation{Name: "bill-payer", Version: "1"}, nil)
	client.AddSendingMiddleware(sdksign.Middleware(payer, "mcp://bank.example"))
	// With a gateway, this is &mcp.StreamableClientTransport{Endpoint: url}.
	session := must(client.Connect(ctx, echoingBank(ctx, payer), nil))
	defer session.Close()

	idem := agent.NewIdem() // Store it first, to be able to retry after a crash.
	result := must(session.CallTool(sdksign.WithIdem(ctx, idem), &mcp.CallToolParams{
		Name: "transfer", Arguments: map[string]any{"payee": "water.example", "cents": 42_50},
	}))
	if refusal := sdksign.Refusal(result); refusal != nil {
		fmt.Println("refused:", refusal)
		return
	}
	fmt.Println(result.Content[0].(*mcp.TextContent).Text)
	// Output: signed: 42.50 EUR to water.example
}

// billPayer has a test wallet approve a mandate. A real one is asked through a platform.
func billPayer() *agent.Agent {
	key := identity.NewKey()
	request := must(agent.Request{Actions: []string{"payments.transfer"}}.For(key.Public()))
	provider := must(identity.NewProvider(identity.ProviderConfig{WithoutStatus: true}))
	wallet := must(provider.NewWallet(identity.Person{GivenName: "Maria", FamilyName: "Rossi"}))
	return must(agent.New(key, mandate.Chain{Root: must(wallet.Approve(must(request.Mandate(time.Now()))))}))
}

// echoingBank lists a tool as a guard would, and tells what each call was signed for.
func echoingBank(ctx context.Context, payer *agent.Agent) mcp.Transport {
	server := mcp.NewServer(&mcp.Implementation{Name: "bank", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "transfer", Meta: mcp.Meta{binding.MetaBinding: map[string]any{
		"action": "payments.transfer", "audience": "mcp://bank.example",
		"counterparty": map[string]any{"arg": "payee"}, "amount": map[string]any{"arg": "cents", "currency": "EUR"},
	}}}, func(_ context.Context, r *mcp.CallToolRequest, _ map[string]any) (*mcp.CallToolResult, any, error) {
		invocation := r.Params.Meta[binding.MetaAuthorization].(map[string]any)["invocation"].(string)
		signed := must(payer.Mandate().OpenInvocation(invocation, time.Now()))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("signed: ", signed.Amount, " to ", signed.Counterparty)}}}, nil, nil
	})
	near, far := mcp.NewInMemoryTransports()
	must(server.Connect(ctx, far, nil))
	return near
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
