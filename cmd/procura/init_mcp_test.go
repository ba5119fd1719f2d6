package main

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// mcpServer is a server on stdio, for the transcripts.
func mcpServer() {
	type payment struct {
		Payee string `json:"payee"`
		Cents int64  `json:"cents"`
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "bank"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "send-money"}, func(context.Context, *sdk.CallToolRequest, payment) (*sdk.CallToolResult, any, error) {
		return nil, nil, nil
	})
	_ = server.Run(context.Background(), &sdk.StdioTransport{})
}
