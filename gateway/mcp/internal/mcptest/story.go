package mcptest

import (
	"context"
	"encoding/json/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

// A Client is the Go SDK's. It says yes to any question.
type Client struct {
	*sdk.ClientSession
	t         testing.TB
	Questions atomic.Int32
	Progress  chan any
}

// Connect starts a session in the newest revision up to the given one that the
// server has.
func Connect(t testing.TB, transport sdk.Transport, revision string) *Client {
	t.Helper()
	c := &Client{t: t, Progress: make(chan any, 10)}
	client := sdk.NewClient(&sdk.Implementation{Name: "agent", Version: "1"}, &sdk.ClientOptions{
		ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			c.Questions.Add(1)
			return &sdk.ElicitResult{Action: "accept", Content: map[string]any{}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) {
			c.Progress <- r.Params.ProgressToken
		},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {},
	})
	var err error
	if c.ClientSession, err = client.Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: revision}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// Call fails the test on a JSON-RPC error.
func (c *Client) Call(params *sdk.CallToolParams) *sdk.CallToolResult {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), params)
	if err != nil {
		c.t.Fatalf("%s: %v", params.Name, err)
	}
	return result
}

// Text returns the text of a result.
func Text(result *sdk.CallToolResult) (text string) {
	for _, content := range result.Content {
		text += content.(*sdk.TextContent).Text
	}
	return text
}

// WantText calls a tool and checks how the result starts.
func (c *Client) WantText(params *sdk.CallToolParams, want string) *sdk.CallToolResult {
	c.t.Helper()
	result := c.Call(params)
	if !strings.HasPrefix(Text(result), want) {
		c.t.Fatalf("%s answered %q, want %q", params.Name, Text(result), want)
	}
	return result
}

// WantDenial calls a tool and checks that it is refused with code.
func (c *Client) WantDenial(params *sdk.CallToolParams, code mandate.Code) *sdk.CallToolResult {
	c.t.Helper()
	result := c.WantText(params, "plenipo: DENY "+string(code)+": ")
	var decision binding.Decision
	_ = json.Unmarshal(must.Get(json.Marshal(result.Meta[binding.MetaDecision])), &decision)
	if !result.IsError || decision.Decision != "DENY" || decision.Code != code || decision.Reason == "" {
		c.t.Fatalf("the denial has isError %v and the decision %+v", result.IsError, decision)
	}
	return result
}

// Story is what must hold for the bank under [Rules], whatever is in between.
func (w *World) Story(c *Client) {
	w.listing(c)
	w.payments(c)
	w.questions(c)
}

func (w *World) listing(c *Client) {
	t := w.T
	var names []string
	for _, tool := range must.Get(c.ListTools(t.Context(), nil)).Tools {
		names = append(names, tool.Name)
		announced := must.Get(binding.ReadAnnouncement(must.Get(json.Marshal(tool.Meta))))
		if (announced != nil) != (tool.Name == "pay" || tool.Name == "balance") || tool.Name == "pay" && announced.Amount.Value != "/cents" {
			t.Errorf("%s has the binding %+v", tool.Name, announced)
		}
	}
	if want := []string{"about", "balance", "confirm", "pay"}; !slices.Equal(names, want) {
		t.Errorf("the tools are %q, want %q", names, want)
	}
	if capabilities := c.InitializeResult().Capabilities; capabilities.Prompts != nil || capabilities.Tools == nil {
		t.Errorf("the capabilities are %+v", capabilities)
	}
	if _, err := c.CallTool(t.Context(), &sdk.CallToolParams{Name: "secret"}); err == nil || !strings.Contains(err.Error(), "not offered") {
		t.Errorf("an unlisted tool gave %v", err)
	}
	if _, err := c.ListPrompts(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "prompts/list") {
		t.Errorf("an unlisted method gave %v", err)
	}
	about := w.Pay(1, "", "")
	about.Name, about.Arguments, about.Meta["x/k"] = "about", nil, "kept"
	if seen := Text(c.Call(about)); strings.Contains(seen, binding.MetaAuthorization) || !strings.Contains(seen, "x/k:kept") {
		t.Errorf("a public tool saw %s", seen)
	}
}

func (w *World) payments(c *Client) {
	t := w.T
	payment := w.Pay(42_50, "", "first")
	c.WantText(payment, "paid 4250")
	c.WantDenial(payment, mandate.Replay)
	if again := c.WantText(w.Pay(42_50, "", "first"), "paid 4250"); again.Meta[binding.MetaReplay] != true {
		t.Errorf("a stored result has the _meta %v", again.Meta)
	}
	if c.WantDenial(w.Pay(100_01, "", ""), mandate.LimitPerOperation).StructuredContent == nil {
		t.Error("a denial lacks structuredContent")
	}
	if c.WantDenial(&sdk.CallToolParams{Name: "balance"}, mandate.Malformed).StructuredContent != nil {
		t.Error("a denial has structuredContent, though the tool has an output schema")
	}
	c.WantText(w.Sign("balance", testworld.Read(), struct{}{}, ""), `{"cents":30000}`)

	changed := w.Pay(1_00, "", "")
	changed.Arguments = Payment{Payee, 99_00, ""}
	c.WantDenial(changed, mandate.InvocationMismatch)
	changed.Arguments = map[string]string{"payee": Payee}
	c.WantDenial(changed, mandate.RequestUnmapped)

	if refused := c.Call(w.Pay(5_00, "refuse", "refused")); !refused.IsError || refused.Meta[binding.MetaOutcome] != nil {
		t.Errorf("the bank's refusal arrived as %+v", refused)
	}
	w.WantLedger(42_50, 0)
	c.WantText(w.Pay(7_00, "fail", "failed"), "the core system timed out")
	c.WantDenial(w.Pay(7_00, "fail", "failed"), mandate.IdempotencyUnresolved)
	w.WantLedger(49_50, 1)
}

func (w *World) questions(c *Client) {
	t := w.T
	c.WantText(&sdk.CallToolParams{Name: "confirm"}, "confirmed")
	if result, err := c.CallTool(t.Context(), w.Pay(50, "ask", "asked")); err == nil && !result.IsError {
		t.Errorf("a payment that asked for input gave %q", Text(result))
	}
	if questions, payments := c.Questions.Load(), w.Book.Payments(); questions != 1 || payments != 2 {
		t.Errorf("%d questions reached the client and %d payments were made, want 1 and 2", questions, payments)
	}
	w.WantLedger(50_00, 2)
}
