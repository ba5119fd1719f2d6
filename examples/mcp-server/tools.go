package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/gateway/mcp/sdkguard"
	"github.com/procura/procura/mandate/binding"
)

// rules tell the guard what each tool does. A tool that is not here is hidden.
var rules = mcp.Rules{Tools: map[string]mcp.Tool{
	"countries": {Public: true},
	"top_up": {
		Action: "payments.transfer",
		Amount: binding.Amount{Value: "/cents", Unit: binding.Minor, Currency: "EUR"},
		Payee:  binding.Payee{Fixed: "phone.example"},
		// The call names no account to pay from: whoever approved is billed.
		Owner: binding.Owner{None: true},
	},
}}

func guardedTools(guard *gateway.Guard) (http.Handler, error) {
	server := sdk.NewServer(&sdk.Implementation{Name: "phone", Version: "1"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "countries", Description: "List where phones can be topped up."}, countries)
	sdk.AddTool(server, &sdk.Tool{Name: "top_up", Description: "Add credit to a phone."}, topUp)
	if err := sdkguard.Protect(server, guard, rules); err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/mcp", sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	return mux, nil
}

func countries(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
	return text("Italy (+39)"), nil, nil
}

type order struct {
	Number string `json:"number" jsonschema:"the phone, with its country code"`
	Cents  int64  `json:"cents" jsonschema:"the credit, in euro cents"`
}

// topUp runs only once the amount is reserved.
func topUp(ctx context.Context, _ *sdk.CallToolRequest, o order) (*sdk.CallToolResult, any, error) {
	if !strings.HasPrefix(o.Number, "+39") {
		// A bare error could have come after the payment, and so stays counted.
		failure := text("only Italian numbers can be topped up")
		failure.IsError, failure.Meta = true, sdk.Meta{binding.MetaOutcome: "not-executed"}
		return failure, nil, nil
	}
	call := gateway.Call(ctx)
	return text(fmt.Sprintf("added %s to %s, billed to %s", call.Invocation().Amount, o.Number, call.Grant().Principal().ID)), nil, nil
}

func text(s string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: s}}}
}
