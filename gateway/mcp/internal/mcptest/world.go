package mcptest

import (
	"encoding/json/v2"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier/ledger"
)

// A World has a guard, and an agent that may pay 100 euros at a time and 300 in all.
type World struct {
	*testworld.World
	T     testing.TB
	Guard *gateway.Guard
	Agent *testworld.Agent
	Book  Book
}

// New returns a world that ends with the test.
func New(t testing.TB) *World {
	w := &World{World: testworld.New(t), T: t, Book: Book(filepath.Join(t.TempDir(), "book"))}
	w.Guard = &gateway.Guard{Verifier: w.Verifier(), Audience: testworld.Audience, Logger: slog.New(slog.DiscardHandler)}
	w.Agent = w.Approve(testworld.Limits(100_00, 300_00))
	return w
}

// Sign returns a call on a tool, with an idem unless that is empty.
func (w *World) Sign(tool string, call mandate.Call, arguments any, idem string) *sdk.CallToolParams {
	call.ArgsHash = must.Get(binding.ReadTool(must.Get(json.Marshal(arguments)))).Hash()
	if idem != "" {
		idem += "-0123456789abcdef"
	}
	return &sdk.CallToolParams{Name: tool, Arguments: arguments, Meta: sdk.Meta{
		binding.MetaAuthorization: map[string]any{"chain": rawJSON(w.Agent.JSON()), "invocation": w.Agent.Sign(call, testworld.Idem(idem))},
	}}
}

type rawJSON []byte

func (r rawJSON) MarshalJSON() ([]byte, error) { return r, nil }

// Pay returns a signed payment.
func (w *World) Pay(cents int64, then, idem string) *sdk.CallToolParams {
	return w.Sign("pay", testworld.Pay(Payee, cents), Payment{Payee, cents, then}, idem)
}

// WantLedger waits until this much is counted as spent, in which this many
// reservations are unknown and none is pending.
func (w *World) WantLedger(spent int64, unknown int) {
	w.T.Helper()
	var gotSpent int64
	var states map[ledger.State]int
	if !Poll(func() bool {
		l := w.Guard.Verifier.Ledger()
		gotSpent, states = 0, map[ledger.State]int{}
		for _, balance := range must.Get(l.Balances(w.T.Context(), w.Agent.Mandate.Hash)) {
			gotSpent += balance.Spent
		}
		for reservation, err := range l.Unsettled(w.T.Context(), "") {
			must.Succeed(w.T, err)
			states[reservation.State]++
		}
		return gotSpent == spent && states[ledger.Unknown] == unknown && states[ledger.Pending] == 0
	}) {
		w.T.Fatalf("the ledger has %d spent and %v open, want %d spent and %d unknown", gotSpent, states, spent, unknown)
	}
}

// Poll reports whether done became true within a generous time.
func Poll(done func() bool) bool {
	for deadline := time.Now().Add(15 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}
