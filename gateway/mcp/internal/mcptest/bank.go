// Package mcptest has a bank on the Go SDK, and a guard for it, for the tests of
// the proxy and the middleware.
package mcptest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/mandate/binding"
)

// Payee is whom the tests pay.
const Payee = "water.example"

// A Payment is the arguments of the tool "pay".
type Payment struct {
	Payee string `json:"payee"`
	Cents int64  `json:"cents"`
	// Then is how the tool behaves: refuse, fail, ask, crash, wait or progress.
	Then string `json:"then,omitempty"`
}

// A Book is the file in which a bank writes its payments, so that they can be
// counted across processes.
type Book string

func (b Book) add(p Payment) error {
	file, err := os.OpenFile(string(b), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, p.Cents)
	return errors.Join(err, file.Close())
}

// Payments counts the payments made.
func (b Book) Payments() int {
	data, _ := os.ReadFile(string(b))
	return strings.Count(string(data), "\n")
}

// Proceed lets payments that wait return.
func (b Book) Proceed() error { return os.WriteFile(string(b)+".proceed", nil, 0o600) }

func (b Book) wait() {
	for range 6000 {
		if _, err := os.Stat(string(b) + ".proceed"); err == nil {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func text(s string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: s}}}
}

func question() *sdk.CallToolResult {
	return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"sure": &sdk.ElicitParams{
		Message: "Sure?", RequestedSchema: map[string]any{"type": "object", "properties": map[string]any{}},
	}}}
}

// NewBank returns a server with the tools pay, balance, about, confirm and
// secret, and a prompt.
func NewBank(book Book) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "bank", Version: "1"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "pay"}, book.pay)
	type balance struct {
		Cents int64 `json:"cents"`
	}
	sdk.AddTool(server, &sdk.Tool{Name: "balance"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, balance, error) {
		return nil, balance{300_00}, nil
	})
	for name, run := range map[string]func(*sdk.CallToolRequest) *sdk.CallToolResult{
		"secret": func(*sdk.CallToolRequest) *sdk.CallToolResult { return text("secret") },
		"about": func(r *sdk.CallToolRequest) *sdk.CallToolResult {
			return text(fmt.Sprintln(os.Getpid(), os.Environ(), r.Params.Meta))
		},
		"confirm": func(r *sdk.CallToolRequest) *sdk.CallToolResult {
			if r.Params.InputResponses == nil {
				return question()
			}
			return text("confirmed")
		},
	} {
		sdk.AddTool(server, &sdk.Tool{Name: name}, func(_ context.Context, r *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
			return run(r), nil, nil
		})
	}
	server.AddPrompt(&sdk.Prompt{Name: "greeting"}, func(context.Context, *sdk.GetPromptRequest) (*sdk.GetPromptResult, error) {
		return &sdk.GetPromptResult{}, nil
	})
	return server
}

func (b Book) pay(ctx context.Context, r *sdk.CallToolRequest, p Payment) (*sdk.CallToolResult, any, error) {
	switch {
	case r.Params.Meta[binding.MetaAuthorization] != nil:
		return nil, nil, errors.New("the chain reached the server")
	case p.Then == "refuse":
		return &sdk.CallToolResult{IsError: true, Meta: sdk.Meta{binding.MetaOutcome: "not-executed"}}, nil, nil
	case p.Then == "ask" && r.Params.InputResponses == nil:
		return question(), nil, nil
	}
	if err := b.add(p); err != nil {
		return nil, nil, err
	}
	switch p.Then {
	case "fail":
		return nil, nil, errors.New("the core system timed out")
	case "crash":
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	case "progress":
		_ = r.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1})
		b.wait()
	case "wait":
		b.wait()
	}
	return text(fmt.Sprint("paid ", p.Cents)), nil, nil
}

// Rules guard pay and balance, open about and confirm, and leave out the rest.
func Rules() mcp.Rules {
	guarded := func(action string, amount binding.Amount, payee binding.Payee) mcp.Tool {
		return mcp.Tool{Action: action, Amount: amount, Payee: payee, Owner: binding.Owner{None: true}}
	}
	return mcp.Rules{Tools: map[string]mcp.Tool{
		"pay":     guarded("payments.transfer", binding.Amount{Value: "/cents", Unit: binding.Minor, Currency: "EUR"}, binding.Payee{Host: "/payee"}),
		"balance": guarded("accounts.read", binding.Amount{None: true}, binding.Payee{None: true}),
		"about":   {Terms: gateway.Terms{Public: true}},
		"confirm": {Terms: gateway.Terms{Public: true}},
	}}
}
