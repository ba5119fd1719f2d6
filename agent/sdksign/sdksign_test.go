package sdksign_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/agent/internal/testbank"
	"github.com/procura/procura/agent/sdksign"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
)

type arguments = map[string]any

func connect(t *testing.T, revision string) (*testbank.Bank, *mcp.ClientSession) {
	t.Parallel()
	bank := testbank.New(t, revision)
	approved := bank.Approve(testworld.Limits(100_00, 300_00))
	client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, &mcp.ClientOptions{ElicitationHandler: testbank.Agree})
	client.AddSendingMiddleware(sdksign.Middleware(must(agent.New(approved.Key, approved.Chain)), testworld.Audience))
	session := must(client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: bank.URL}, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
	t.Cleanup(func() { _ = session.Close() })
	return bank, session
}

func TestCalls(t *testing.T) {
	for _, revision := range []string{testbank.Legacy, testbank.Stateless} {
		t.Run(revision, func(t *testing.T) {
			bank, session := connect(t, revision)
			ctx, once := t.Context(), sdksign.WithIdem(t.Context(), agent.NewIdem())
			pay := arguments{"payee": "water.example", "cents": 10_00}
			wire := arguments{"iban": testbank.WaterIBAN, "currency": "EUR", "items": []arguments{{"amount": "1.50"}, {"amount": "2"}}}
			for _, step := range []struct {
				ctx       context.Context
				tool      string
				arguments any
				want      string
			}{
				{ctx, "pay", pay, "payment 1"},
				{ctx, "pay", pay, "payment 2"},
				{once, "pay", pay, "payment 3"},
				{once, "pay", pay, "payment 3"},
				{ctx, "pay", arguments{"payee": "water.example", "cents": 100_01}, "refused LIMIT_PER_OPERATION"},
				{ctx, "pay", arguments{"payee": "water.example"}, "unsigned REQUEST_UNMAPPED"},
				{ctx, "wire", wire, "unsigned REQUEST_UNMAPPED"},
				{sdksign.WithPayee(ctx, "gas.example"), "wire", wire, "refused INVOCATION_MISMATCH"},
				{sdksign.WithPayee(ctx, "Water.example"), "wire", wire, "payment 4"},
				{ctx, "balance", struct {
					Region string `json:"region"`
				}{"<é>"}, "balance"},
				{ctx, "echo", nil, "echo"},
				{ctx, "foreign", nil, "unsigned AUDIENCE_MISMATCH"},
				// The SDK sends this one twice, and the gateway takes a nonce once.
				{ctx, "confirm", nil, "confirmed"},
			} {
				params := &mcp.CallToolParams{Name: step.tool, Arguments: step.arguments}
				result, err := session.CallTool(step.ctx, params)
				var got string
				if refusal, ok := errors.AsType[*mandate.Refusal](err); ok {
					got = "unsigned " + string(refusal.Code)
				} else if err != nil {
					t.Fatalf("%s: %v", step.tool, err)
				} else if refusal := sdksign.Refusal(result); refusal != nil {
					got = "refused " + string(refusal.Code)
				} else {
					got = testbank.Text(result)
				}
				if !strings.HasPrefix(got, step.want) {
					t.Errorf("%s %v: got %q, want %q", step.tool, step.arguments, got, step.want)
				}
				if params.Meta["plenipo/authorization"] != nil {
					t.Error("the chain was left in the caller's params")
				}
			}
			if got := bank.Payments.Load(); got != 4 {
				t.Errorf("%d payments, want 4", got)
			}
		})
	}
}

func TestLostResultNamesItsIdem(t *testing.T) {
	bank, session := connect(t, testbank.Stateless)
	params := &mcp.CallToolParams{Name: "pay", Arguments: arguments{"payee": "water.example", "cents": 5, "then": "wait"}}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	go func() {
		for bank.Payments.Load() == 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	_, err := session.CallTool(ctx, params)
	unknown, ok := errors.AsType[*agent.UnknownOutcomeError](err)
	if !ok {
		t.Fatalf("got %v, want an unknown outcome", err)
	}
	result := must(session.CallTool(sdksign.WithIdem(t.Context(), unknown.Idem), params))
	if refusal := sdksign.Refusal(result); !errors.Is(refusal, mandate.IdempotencyInProgress) || bank.Payments.Load() != 1 {
		t.Errorf("the retry got %v, after %d payments", refusal, bank.Payments.Load())
	}
}
