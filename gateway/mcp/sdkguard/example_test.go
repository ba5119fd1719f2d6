package sdkguard_test

import (
	"context"
	"crypto/rand"
	jsonv1 "encoding/json"
	"fmt"
	"log"
	"log/slog"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/gateway/mcp/sdkguard"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/trust"
)

// A bank's tool is called twice for 200.00 EUR, under a total of 300.00.
func ExampleProtect() {
	ctx := context.Background()
	provider := must(identity.NewProvider(identity.ProviderConfig{WithoutStatus: true}))

	// A real bank keeps its ledger with embedded.Open.
	issuers := must(trust.NewIssuers(
		[]trust.Source{{Issuer: provider.Issuer(), Key: provider.PublicKey(), WithoutStatus: true}},
		trust.Options{DefaultVCT: []string{verifier.PIDType}}))
	defer issuers.Close()
	memory := must(embedded.InMemory(embedded.Options{}))
	defer memory.Close()
	spent := must(ledger.Open(ctx, memory, ledger.Options{Create: true}))
	defer spent.Close()
	guard := &gateway.Guard{
		Verifier: verifier.New(verifier.Config{Issuers: issuers, Ledger: spent}),
		Audience: "mcp://bank.example",
		Logger:   slog.New(slog.DiscardHandler),
	}
	defer guard.Verifier.Close()

	type payment struct {
		Cents int64 `json:"cents"`
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "bank"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "pay_water"}, func(ctx context.Context, _ *sdk.CallToolRequest, p payment) (*sdk.CallToolResult, any, error) {
		name, _ := gateway.Call(ctx).Grant().Principal().Claim("given_name")
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprint("paid ", p.Cents, " for ", name)}}}, nil, nil
	})
	err := sdkguard.Protect(server, guard, mcp.Rules{Tools: map[string]mcp.Tool{
		"pay_water": {
			Action: "payments.transfer",
			Amount: binding.Amount{Value: "/cents", Unit: binding.Minor, Currency: "EUR"},
			Payee:  binding.Payee{Fixed: "water.example"},
			Owner:  binding.Owner{None: true},
		},
	}})
	if err != nil {
		log.Fatal(err)
	}

	clientSide, serverSide := sdk.NewInMemoryTransports()
	must(server.Connect(ctx, serverSide, nil))
	client := must(sdk.NewClient(&sdk.Implementation{Name: "agent"}, nil).Connect(ctx, clientSide, nil))
	defer client.Close()
	sign := mariasAgent(provider)
	for range 2 {
		result := must(client.CallTool(ctx, &sdk.CallToolParams{Name: "pay_water", Arguments: payment{200_00}, Meta: sign(200_00)}))
		fmt.Printf("%.25s\n", result.Content[0].(*sdk.TextContent).Text)
	}
	// Output:
	// paid 20000 for Maria
	// plenipo: DENY LIMIT_TOTAL
}

// mariasAgent has Maria approve a mandate, and returns what signs payments under it.
func mariasAgent(provider *identity.Provider) func(cents int64) sdk.Meta {
	key := identity.NewKey()
	bills := mandate.Mandate{
		Version: mandate.Version, ID: rand.Text(), Agent: must(mandate.NewAgent(key.Public())),
		Actions:   []string{"payments.transfer"},
		Limits:    &mandate.Limits{Currency: "EUR", Total: new(int64(300_00))},
		NotBefore: time.Now().Unix(), Expires: time.Now().AddDate(0, 0, 7).Unix(),
	}
	chain := mandate.Chain{Root: must(must(provider.NewWallet(identity.Person{GivenName: "Maria"})).Approve(bills))}
	return func(cents int64) sdk.Meta {
		invocation := mandate.Invocation{
			MandateID: bills.ID, ChainHash: must(chain.Hash()),
			Action: "payments.transfer", Counterparty: "water.example", Amount: &mandate.Amount{Value: cents, Currency: "EUR"},
			ArgsHash: must(binding.ReadTool(fmt.Appendf(nil, `{"cents":%d}`, cents))).Hash(),
			Audience: "mcp://bank.example", Nonce: rand.Text(), IssuedAt: time.Now().Unix(),
		}
		return sdk.Meta{binding.MetaAuthorization: map[string]any{
			"chain": jsonv1.RawMessage(must(chain.JSON())), "invocation": must(invocation.Sign(key)),
		}}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
