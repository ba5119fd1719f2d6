package ledger

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store/storetest"
)

func TestOnlyCertaintyGivesBudgetBack(t *testing.T) {
	b := newBank(t, nil)
	g, under := b.gateway(), grant(link("bills", 100))
	for outcome, state := range map[Outcome]State{Executed: Committed, OutcomeUnknown: Unknown, "": Unknown, "failed": Unknown, NotExecuted: Released} {
		g.wantState(g.pay(under, 10, "", outcome), state)
	}
	dropped := g.admit(g.payment(under, 10, ""))
	b.clock.tick(DefaultTimeout + settleGrace - time.Millisecond)
	g.wantState(dropped.ID(), Pending)
	b.clock.tick(time.Millisecond)
	g.wantState(dropped.ID(), Unknown)
	b.clock.tick(29 * day)
	g.wantSpent(under, 50)
}

func TestOnlyTheFirstSettlementCounts(t *testing.T) {
	g, under := newBank(t, nil).gateway(), grant(link("bills", 100))
	h := g.admit(g.payment(under, 10, ""))
	g.settle(h, Result{Outcome: OutcomeUnknown})
	g.settle(h, Result{Outcome: NotExecuted})
	h.Withdraw(t.Context())
	g.wantState(h.ID(), Unknown)
}

func TestReconcile(t *testing.T) {
	g, under := newBank(t, nil).gateway(), grant(link("bills", 100))
	try := func(id string, outcome Outcome, want error) {
		t.Helper()
		_, err := g.Reconcile(t.Context(), id, outcome, Note{Reason: strings.Repeat("long ", 1<<20)})
		wantError(t, err, want)
	}
	h := g.admit(g.payment(under, 80, ""))
	try(h.ID(), NotExecuted, ErrPending)
	g.settle(h, Result{Accepted: true, Reference: strings.Repeat("\xffé", 1<<20)})
	try(h.ID(), OutcomeUnknown, ErrInvalid)
	for _, id := range []string{"", "nonsense", strings.Repeat("0", 32), strings.Repeat("f", 32)} {
		try(id, Executed, ErrNotFound)
	}
	try(h.ID(), NotExecuted, nil)
	try(h.ID(), NotExecuted, nil)
	g.pay(under, 100, "", Executed)

	// Proof of execution counts again, even past the total, and once.
	try(h.ID(), Executed, nil)
	try(h.ID(), Executed, nil)
	try(h.ID(), NotExecuted, ErrCommitted)
	g.wantSpent(under, 180)
	g.refuses(g.payment(under, 0, ""), mandate.LimitTotal)
}

func TestAnIdemNamesOneCall(t *testing.T) {
	g, root := newBank(t, nil).gateway(), link("bills", 1000)
	under := grant(root)
	g.settle(g.admit(g.payment(under, 10, "bill")), Result{Outcome: Executed, Response: &Response{Body: []byte("paid")}})
	for name, change := range map[string]func(*Admission){
		"route":     func(a *Admission) { a.Call.Route = "another tool" },
		"action":    func(a *Admission) { a.Call.Action = "payments.refund" },
		"payee":     func(a *Admission) { a.Call.Payee = "gas.example" },
		"amount":    func(a *Admission) { a.Call.Amount = eur(11) },
		"currency":  func(a *Admission) { a.Call.Amount.Currency = "USD" },
		"no amount": func(a *Admission) { a.Call.Amount = nil },
		"arguments": func(a *Admission) { a.ArgsHash = hash("others") },
		"agent":     func(a *Admission) { a.Grant = grant(root, link("delegated", 100)) },
		"person":    func(a *Admission) { a.Grant = NewGrant(hash("max"), hash("max's key"), []Link{root}) },
	} {
		retry := g.payment(under, 10, "bill")
		change(&retry)
		if _, err := g.try(retry); !errors.Is(err, mandate.IdempotencyConflict) || responseIn(err) != nil {
			t.Errorf("another %s: got %s", name, withCause(err))
		}
	}
	elsewhere := g.payment(under, 10, "bill")
	elsewhere.Audience = "mcp://bank.example"
	g.admit(elsewhere)
}

func responseIn(err error) *Response {
	response, _ := errors.AsType[*Response](err)
	return response
}

func TestStoredResponses(t *testing.T) {
	b := newBank(t, nil)
	g, other, under := b.gateway(), b.gateway(), grant(link("bills", 100))
	for idem, size := range map[string]int{"empty": 0, "largest": MaxResponseBytes, "too large": MaxResponseBytes + 1} {
		want := &Response{Status: 201, ContentType: "application/octet-stream", Body: bytes.Repeat([]byte{0xff}, size)}
		g.settle(g.admit(g.payment(under, 1, idem)), Result{Outcome: Executed, Response: want})
		if size > MaxResponseBytes {
			want = nil
		}
		retry := g.payment(under, 1, idem)
		if got := responseIn(other.refusal(retry, mandate.AlreadyExecuted)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: the retry got another response", idem)
		}
		if responseIn(other.refusal(retry, mandate.Replay)) != nil {
			t.Errorf("%s: a copy of the retry got the response", idem)
		}
	}
	b.clock.tick(29 * day)
	if responseIn(g.refusal(g.payment(under, 1, "largest"), mandate.AlreadyExecuted)) != nil {
		t.Error("the response is still stored")
	}
}

func TestACopyOfARefusedRetryNeverRuns(t *testing.T) {
	for _, outcome := range []Outcome{Executed, NotExecuted} {
		g, under := newBank(t, nil).gateway(), grant(link("bills", 100))
		h, retry := g.admit(g.payment(under, 1, "bill")), g.payment(under, 1, "bill")
		g.refuses(retry, mandate.IdempotencyInProgress)
		g.settle(h, Result{Outcome: outcome, Response: &Response{Body: []byte("paid")}})
		if responseIn(g.refusal(retry, mandate.Replay)) != nil {
			t.Error("the copy got the response")
		}
	}
}

func TestAnAttemptThatLostItsKeyLeavesItAlone(t *testing.T) {
	g, under := newBank(t, nil).gateway(), grant(link("bills", 100))
	first := g.pay(under, 10, "bill", OutcomeUnknown)
	wantText(t, g.refusal(g.payment(under, 10, "bill"), mandate.IdempotencyUnresolved), first)
	g.reconcile(first, NotExecuted)
	g.admit(g.payment(under, 10, "bill"))
	for _, outcome := range []Outcome{NotExecuted, Executed} {
		g.reconcile(first, outcome)
		g.refuses(g.payment(under, 10, "bill"), mandate.IdempotencyInProgress)
	}
	g.wantSpent(under, 20)

	// A freed key that nobody has claimed does follow.
	g.reconcile(g.pay(under, 10, "rent", NotExecuted), Executed)
	g.refuses(g.payment(under, 10, "rent"), mandate.AlreadyExecuted)
}

func TestAllButUnknownOutcomesIsPruned(t *testing.T) {
	b := newBank(t, nil)
	g, under := b.gateway(), grant(link("bills", 100), link("water", 50))
	g.settle(g.admit(g.payment(under, 1, "executed")), Result{Outcome: Executed, Response: &Response{Body: []byte("paid")}})
	g.pay(under, 1, "released", NotExecuted)
	unknown, dropped := g.pay(under, 1, "unknown", OutcomeUnknown), g.admit(g.payment(under, 1, "dropped")).ID()
	must.Succeed(t, g.Enrol(t.Context(), under, []string{"DE01"}, Note{}))
	wantKeys := func(after time.Duration, want string) {
		t.Helper()
		b.clock.tick(after)
		var kinds []string
		for key := range b.contents(t)[under.partition] {
			if key != stampKey && key != rosterKey && key != g.writerKey {
				kinds = append(kinds, strings.TrimPrefix(key, "/")[:1])
			}
		}
		slices.Sort(kinds)
		if got := strings.Join(kinds, ""); got != want {
			t.Fatalf("at %v the keys are of the kinds %s, want %s", b.clock.Now().Sub(epoch), got, want)
		}
	}
	wantKeys(0, "bccekkknnnnoott")
	wantKeys(5*time.Minute, "bccekkkoott")
	wantKeys(day, "ccekkkoott")
	wantKeys(7*day, "ekkkoott")
	wantKeys(30*day, "kkoo")
	wantKeys(3650*day, "kkoo")
	g.reconcile(unknown, NotExecuted)
	g.reconcile(dropped, Executed)
	wantKeys(0, "cc")
	wantKeys(8*day, "")
}

var faults = []storetest.Fault{storetest.Lost, storetest.Unacknowledged, storetest.Delayed}

func TestAnAdmissionInDoubtIsCancelled(t *testing.T) {
	g, under := newBank(t, nil).gateway(), grant(link("bills", 100))
	for _, fault := range faults {
		signed := g.payment(under, 100, "bill")
		g.conn.failWrite(0, fault)
		if err := g.refusal(signed, mandate.Internal); strings.Contains(err.Error(), storetest.ErrInjected.Error()) {
			t.Errorf("the refusal quotes the store: %v", err)
		}
		g.rest()
		must.Succeed(t, g.conn.Deliver(t.Context()))
		g.wantSpent(under, 0)
		g.refuses(signed, mandate.Replay)
		g.pay(under, 100, "bill", NotExecuted)
	}
}

func TestAnAdmissionIsCancelledAfterAnOutageThatOutlastsItsNonce(t *testing.T) {
	b := newBank(t, nil)
	g, under := b.gateway(), grant(link("bills", 100))
	g.conn.failAfter(storetest.Unacknowledged)
	g.refuses(g.payment(under, 100, "bill"), mandate.Internal)
	b.clock.tick(time.Hour)
	g.conn.FailWhen(nil)
	g.rest()
	g.pay(under, 100, "bill", Executed)
}

func TestAnOutageLeavesNoWorkPerRefusedCall(t *testing.T) {
	g, under := newBank(t, nil).gateway(), grant(link("bills", 100))
	g.conn.cut.Store(true)
	before := runtime.NumGoroutine()
	for range 2000 {
		g.refuses(g.payment(under, 1, ""), mandate.Internal)
	}
	if more := runtime.NumGoroutine() - before; more > 200 {
		t.Errorf("2000 refusals left %d goroutines", more)
	}
	wantError(t, g.look(), errCut)
	g.conn.cut.Store(false)
	g.pay(under, 100, "", Executed)
}

func TestATransactionSentTwiceCountsOnce(t *testing.T) {
	g, under := newBank(t, nil).gateway(), grant(link("bills", 100))
	g.conn.twice.Store(true)
	if h := g.admit(g.payment(under, 40, "running")); h.Balances()[0].Spent != 40 {
		t.Errorf("the hold has %+v", h.Balances())
	}
	g.refuses(g.payment(under, 40, "running"), mandate.IdempotencyInProgress)
	g.pay(under, 60, "", NotExecuted)
	g.wantSpent(under, 40)
}

func TestAFailedSettlementCountsUntilItIsRetried(t *testing.T) {
	b := newBank(t, nil)
	g, other, under := b.gateway(), b.gateway(), grant(link("bills", 100))
	h := g.admit(g.payment(under, 100, "bill"))
	g.conn.cut.Store(true)
	wantError(t, h.Settle(t.Context(), Result{Outcome: NotExecuted}), errCut)
	b.clock.tick(time.Hour)
	other.wantSpent(under, 100)
	g.conn.cut.Store(false)
	g.rest()
	other.pay(under, 100, "bill", Executed)
}

func TestAnUnwritableLogLetsNothingThrough(t *testing.T) {
	g, under := newBank(t, nil).gateway(), grant(link("bills", 100))
	unknown := g.pay(under, 10, "earlier", OutcomeUnknown)
	// The log does not write to a file that is no longer in its folder.
	must.Succeed(t, os.Rename(g.dir, g.dir+"-away"))
	signed := g.payment(under, 90, "bill")
	g.refuses(signed, mandate.AuditUnavailable)
	g.refuses(signed, mandate.Replay)
	g.refuses(g.payment(under, 10, "earlier"), mandate.AuditUnavailable)
	_, err := g.Reconcile(t.Context(), unknown, NotExecuted, Note{})
	wantText(t, err, "audit log")
	wantText(t, g.Enrol(t.Context(), under, []string{"DE01"}, Note{}), "audit log")
	g.wantSpent(under, 10)

	// A revocation holds all the same, though the operator must repeat it.
	wantText(t, g.Revoke(t.Context(), Revocation{MandateHash: hash("stolen")}, Note{}), "audit log")
	g.refuses(g.payment(grant(link("stolen", 1)), 1, ""), mandate.Revoked)

	must.Succeed(t, os.Rename(g.dir+"-away", g.dir))
	testserver.Eventually(t, g.log.Err)
	g.pay(under, 90, "bill", Executed)
}

func TestCloseFinishesTrailingCommitsAndEndsAdmissions(t *testing.T) {
	b := newBank(t, nil)
	g, other, under := b.gateway(), b.gateway(), grant(link("bills", 100))
	h, late := g.admit(g.payment(under, 10, "")), g.admit(g.payment(under, 10, ""))
	must.Succeed(t, h.Settle(t.Context(), Result{Outcome: Executed}))
	must.Succeed(t, g.Close())
	must.Succeed(t, g.Close())
	other.wantState(h.ID(), Committed)

	wantError(t, g.Err(), errClosed)
	g.refuses(g.payment(under, 10, ""), mandate.Internal)
	wantError(t, late.Settle(t.Context(), Result{Outcome: NotExecuted}), errClosed)
	b.restart()
	must.Succeed(t, other.look())
	other.wantSpent(under, 20)
}

func TestCloseDoesNotWaitLongForASilentStore(t *testing.T) {
	t.Parallel()
	g := newBank(t, nil).gateway()
	h := g.admit(g.payment(grant(link("bills", 100)), 10, ""))
	g.conn.silent.Store(true)
	must.Succeed(t, h.Settle(t.Context(), Result{Outcome: Executed}))
	closed := make(chan error)
	go func() { closed <- g.Close() }()
	select {
	case err := <-closed:
		must.Succeed(t, err)
	case <-time.After(4 * closePatience):
		t.Fatal("Close hangs")
	}
	g.conn.silent.Store(false)
	g.crash()
	g.start().wantSpent(grant(link("bills", 100)), 10)
}
