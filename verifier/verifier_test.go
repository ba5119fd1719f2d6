package verifier_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

// Package vectors has the checks that one call and an empty ledger can show.
// These tests are of the rest.

func capped(total int64) testworld.Term { return testworld.Limits(testworld.NoLimit, total) }

func pay(cents int64) mandate.Call { return testworld.Pay("water.example", cents) }

func TestAllowedCall(t *testing.T) {
	w := newWorld(t)
	root := w.Approve(capped(300_00))
	child := root.Delegate(capped(100_00))
	call := must.Get(w.Verifier().Verify(t.Context(), child.Request(bill)))
	grant, balances := call.Grant(), call.Balances()
	if len(grant.Mandates()) != 2 || grant.Root().Hash != root.Mandate.Hash || grant.Leaf().Hash != child.Mandate.Hash {
		t.Errorf("mandates: %+v", grant.Mandates())
	}
	if got := call.Invocation(); got.Counterparty != "water.example" || got.Amount.Value != 42_50 {
		t.Errorf("invocation: %+v", got)
	}
	if len(balances) != 2 || balances[0].Left != 257_50 || balances[1].Left != 57_50 {
		t.Errorf("balances: %+v", balances)
	}
}

func TestServiceThatIsNotSetUp(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(), w.Verifier()
	expect(t, verifier.New(verifier.Config{}), agent.Request(bill), "CONFIGURATION")
	expect(t, w.Verifier(func(c *verifier.Config) { c.Issuers = nil }), agent.Request(bill), "CONFIGURATION at 0")
	for _, forget := range []func(*verifier.Request){
		func(r *verifier.Request) { r.Audience = "" },
		func(r *verifier.Request) { r.Call.Action = "" },
		func(r *verifier.Request) { r.Call.ArgsHash = "" },
		func(r *verifier.Request) { r.Call.Amount = mandate.Part[mandate.Amount]{} },
		func(r *verifier.Request) { r.Call.Counterparty = mandate.Part[string]{} },
	} {
		request := agent.Request(bill)
		forget(&request)
		expect(t, v, request, "CONFIGURATION")
	}
}

func TestArgumentsMustBeTheSignedOnes(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(), w.Verifier()
	for _, hash := range []string{"", b64.Hash(`{"to":"other"}`)} {
		expect(t, v, agent.Request(bill, func(inv *mandate.Invocation) { inv.ArgsHash = hash }), "INVOCATION_MISMATCH")
	}
}

func TestPayeeThatTheServiceLooksUp(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(testworld.Payees("water.example")), w.Verifier()
	for _, c := range []struct {
		signed, found string
		err           error
		want          string
	}{
		{"water.example", "water.example", nil, allow},
		{"water.example", "other.example", nil, "INVOCATION_MISMATCH"},
		{"water.example", "", nil, "INVOCATION_MISMATCH"},
		{"other.example", "other.example", nil, "COUNTERPARTY_NOT_PERMITTED at 0"},
		{"water.example", "water.example", errors.New("the directory is down"), "INTERNAL"},
	} {
		request := agent.Request(testworld.Pay(c.signed, 1))
		request.Payee = func(context.Context) (string, error) { return c.found, c.err }
		expect(t, v, request, c.want)
	}
}

func TestRequireTotal(t *testing.T) {
	w := newWorld(t)
	uncapped, v := w.Approve(testworld.Limits(50_00, testworld.NoLimit)), w.Verifier()
	strict := func(request verifier.Request) verifier.Request { request.RequireTotal = true; return request }
	expect(t, v, uncapped.Request(bill), allow)
	expect(t, v, strict(uncapped.Request(bill)), "ROOT_POLICY at 0")
	expect(t, v, strict(uncapped.Delegate(testworld.Limits(50_00, 50_00)).Request(bill)), "ROOT_POLICY at 0")
	expect(t, v, strict(uncapped.Request(testworld.Read())), allow)
	expect(t, v, strict(w.Approve(capped(50_00)).Request(bill)), allow)
}

func TestRacingCallsGetWhatFits(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(capped(300_00)), w.Verifier()
	var racers sync.WaitGroup
	decisions := make([]string, 5)
	for i := range decisions {
		request := agent.Request(pay(150_00))
		racers.Go(func() { decisions[i] = decide(v, request) })
	}
	racers.Wait()
	got := map[string]int{}
	for _, decision := range decisions {
		got[decision]++
	}
	if !maps.Equal(got, map[string]int{allow: 2, "LIMIT_TOTAL": 3}) {
		t.Error(got)
	}
}

func TestOneBudgetHoweverItIsReached(t *testing.T) {
	w := newWorld(t)
	root, v := w.Approve(capped(100_00)), w.Verifier()
	expect(t, v, root.Delegate().Request(pay(60_00)), allow)
	expect(t, v, root.Delegate().Request(pay(40_01)), "LIMIT_TOTAL")

	again := *root
	again.Chain.Root = must.Get(w.Wallet.Approve(root.Mandate.Mandate))
	again.ChainHash = must.Get(again.Chain.Hash())
	expect(t, v, again.Request(pay(40_01)), "LIMIT_TOTAL")
	expect(t, v, again.Request(pay(40_00)), allow)
	expect(t, v, root.Request(testworld.Read()), allow)

	sameID := w.Approve(capped(100_00), func(m *mandate.Mandate) { m.ID = root.Mandate.ID })
	expect(t, v, sameID.Request(pay(100_00)), allow)
}

func TestTotalBeyondAnyAmount(t *testing.T) {
	v := newWorld(t).Verifier(trusting(t, draftIssuer))
	expect(t, v, drafted(func(d *forge.Draft) { d.Leaf().Set("limits.total", 1e30) }), allow)
}

func TestOnlyACallThatDidNotRunGivesBudgetBack(t *testing.T) {
	w := newWorld(t)
	v := w.Verifier()
	for outcome, want := range map[ledger.Outcome]string{
		ledger.NotExecuted: allow, ledger.Executed: "LIMIT_TOTAL", ledger.OutcomeUnknown: "LIMIT_TOTAL", "": "LIMIT_TOTAL",
	} {
		agent := w.Approve(capped(42_50))
		if err := must.Get(v.Verify(t.Context(), agent.Request(bill))).Settle(t.Context(), ledger.Result{Outcome: outcome}); err != nil {
			t.Fatal(err)
		}
		expect(t, v, agent.Request(bill), want)
	}
	agent := w.Approve(capped(42_50))
	expect(t, v, agent.Request(bill), allow)
	w.Advance(48 * time.Hour)
	expect(t, v, agent.Request(bill), "LIMIT_TOTAL")
}

func TestReplay(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(capped(42_50)), w.Verifier()
	sameNonce := func(inv *mandate.Invocation) { inv.Nonce = "once" }
	request := agent.Request(bill, sameNonce, func(inv *mandate.Invocation) { inv.IssuedAt += 60 })
	expect(t, v, request, allow)

	// The total is used up too, and a replay is still called a replay.
	respelled := request
	respelled.Invocation = forge.HighS(request.Invocation)
	expect(t, v, respelled, "REPLAY")
	expect(t, v, agent.Delegate().Request(testworld.Read(), sameNonce), "REPLAY")
	expect(t, v, w.Approve().Request(bill, sameNonce), allow)

	// Another verifier, since the first remembers replays apart from the ledger.
	w.Advance(180 * time.Second)
	expect(t, w.Verifier(func(c *verifier.Config) { c.Ledger = v.Ledger() }), request, "REPLAY")
	w.Advance(time.Second)
	expect(t, v, request, "INVOCATION_STALE")
}

func TestRefusalLeavesTheNonceAndTheBudget(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(capped(42_50)), w.Verifier()
	request := agent.Request(bill)
	asRead, notOwned := request, request
	asRead.Call.Amount = mandate.None[mandate.Amount]()
	notOwned.Owner = func(context.Context, *verifier.Grant) error { return mandate.AccountNotOwned.Refuse("not yours") }
	expect(t, v, asRead, "INVOCATION_MISMATCH")
	expect(t, v, notOwned, "ACCOUNT_NOT_OWNED")
	expect(t, v, request, allow)
}

func TestPolicyThatFailsKeepsNoMoney(t *testing.T) {
	w := newWorld(t)
	var rule policy
	v := w.Verifier(func(c *verifier.Config) { c.Policy = &rule })
	for want, failing := range map[string]policy{
		"POLICY_DENIED": func(*verifier.Verified) error { return errors.New("no") },
		"INTERNAL":      func(*verifier.Verified) error { return mandate.Internal.Refuse("later") },
		"panic":         func(*verifier.Verified) error { panic("panic") },
	} {
		agent, idem := w.Approve(capped(42_50)), testworld.Idem("0123456789abcdef")
		rule = failing
		func() {
			defer func() {
				if recovered := recover(); recovered != nil && recovered != want {
					panic(recovered)
				}
			}()
			expect(t, v, agent.Request(bill, idem), want)
		}()
		rule = func(*verifier.Verified) error { return nil }
		expect(t, v, agent.Request(bill, idem), allow)
	}
}

func TestRetries(t *testing.T) {
	w := newWorld(t)
	agent, v, idem := w.Approve(capped(42_50)).Delegate(), w.Verifier(), testworld.Idem("0123456789abcdef")
	first := must.Get(v.Verify(t.Context(), agent.Request(bill, idem)))
	early := agent.Request(bill, idem)
	expect(t, v, early, "IDEMPOTENCY_IN_PROGRESS")
	if err := first.Settle(t.Context(), ledger.Result{Outcome: ledger.Executed, Response: &ledger.Response{Body: []byte("paid")}}); err != nil {
		t.Fatal(err)
	}

	// One chain has many spellings, and they share their keys.
	respelled := *agent
	respelled.Chain.Delegations = []string{forge.HighS(agent.Chain.Delegations[0])}
	respelled.ChainHash = must.Get(respelled.Chain.Hash())
	_, err := v.Verify(t.Context(), respelled.Request(bill, idem))
	if stored, ok := errors.AsType[*ledger.Response](err); !errors.Is(err, mandate.AlreadyExecuted) || !ok || string(stored.Body) != "paid" {
		t.Errorf("a retry: %v", err)
	}
	_, err = v.Verify(t.Context(), early)
	if _, ok := errors.AsType[*ledger.Response](err); !errors.Is(err, mandate.Replay) || ok {
		t.Errorf("a copy of the refused retry: %v", err)
	}

	otherRoute := agent.Request(bill, idem)
	otherRoute.Route = "refunds"
	for _, other := range []verifier.Request{otherRoute, agent.Request(pay(1), idem), agent.Delegate().Request(bill, idem)} {
		expect(t, v, other, "IDEMPOTENCY_CONFLICT")
	}
}

func TestRateIsPerHolderKey(t *testing.T) {
	w := newWorld(t)
	v := w.Verifier(func(c *verifier.Config) { c.Rate = 2 })
	expect(t, v, w.Approve().Request(bill), allow)
	expect(t, v, w.Approve().Request(bill), allow)
	agent := w.Approve()
	expect(t, v, agent.Request(bill), "RATE_LIMITED")
	w.Wallet = w.NewWallet(testworld.Maria)
	expect(t, v, w.Approve().Request(bill), allow)
	w.Advance(time.Second)
	expect(t, v, agent.Request(bill), allow)
}

func TestOversizedInputIsRefused(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(), w.Verifier()
	for i, c := range []struct {
		edit func(*verifier.Request)
		want string
	}{
		{func(r *verifier.Request) { r.Chain = append(r.Chain, strings.Repeat(" ", mandate.MaxChainBytes)...) }, "MALFORMED"},
		{func(r *verifier.Request) { r.Chain = []byte(strings.Repeat("[", 100_000)) }, "MALFORMED"},
		{func(r *verifier.Request) { r.Chain = nil }, "MALFORMED"},
		{func(r *verifier.Request) { r.ChainHeader = strings.Repeat("a", 1<<20) }, "HEADER_TOO_LARGE"},
		{func(r *verifier.Request) { r.Invocation += strings.Repeat("a", 8<<10) }, "MALFORMED"},
	} {
		request := agent.Request(bill)
		c.edit(&request)
		t.Run(fmt.Sprint(i), func(t *testing.T) { expect(t, v, request, c.want) })
	}
}
