package gateway_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

func answer(status int, body string, stated ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()[binding.HeaderOutcome] = stated
		w.Header().Set("Location", "/payments")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// wantOutcome pays once, and judges the settlement by the budget and a retry.
func (b *bank) wantOutcome(status int, want ledger.Outcome) {
	b.t.Helper()
	agent := b.Approve(testworld.Limits(100, 100))
	before := len(b.calls())
	if r := b.do(pay(agent, 100, once)).want(status, ""); r.header[binding.HeaderOutcome] != nil {
		b.t.Error("the client saw Plenipo-Outcome")
	}
	b.wantCalls(before + 1)
	switch want {
	case ledger.NotExecuted:
		b.wantSpent(agent, 0)
		b.do(pay(agent, 100, once)).want(status, "")
		b.wantCalls(before + 2)
		return
	case ledger.Executed:
		if r := b.do(pay(agent, 100, once)).want(status, ""); r.header.Get(binding.HeaderReplay) != "true" {
			b.t.Errorf("the retry of a %d is not marked as a stored response", status)
		}
	default:
		b.do(pay(agent, 100, once)).want(409, "idempotency_unresolved")
	}
	b.wantSpent(agent, 100)
	b.wantCalls(before + 1)
}

func TestDefaultOutcomes(t *testing.T) {
	bothForms(t, setup{}, func(_ *testing.T, b *bank) {
		for outcome, statuses := range map[ledger.Outcome][]int{
			ledger.Executed:       {200, 201, 202, 204},
			ledger.NotExecuted:    {400, 401, 402, 403, 404, 405, 413, 415, 422, 429},
			ledger.OutcomeUnknown: {302, 307, 408, 409, 410, 499, 500, 502, 503},
		} {
			for _, status := range statuses {
				b.answerWith(answer(status, "text"))
				b.wantOutcome(status, outcome)
			}
		}
	})
}

func TestStatedOutcomeBeatsTheStatus(t *testing.T) {
	bothForms(t, setup{}, func(_ *testing.T, b *bank) {
		for _, tc := range []struct {
			status int
			stated []string
			want   ledger.Outcome
		}{
			{200, []string{" Not-Executed "}, ledger.NotExecuted},
			{500, []string{"executed"}, ledger.Executed},
			{400, []string{"unknown"}, ledger.OutcomeUnknown},
			{400, []string{"perhaps"}, ledger.NotExecuted},
			{400, []string{"not-executed", "executed"}, ledger.OutcomeUnknown},
		} {
			b.answerWith(answer(tc.status, "text", tc.stated...))
			b.wantOutcome(tc.status, tc.want)
		}
	})
}

func TestOutcomeRules(t *testing.T) {
	route := paymentRoute()
	route.Outcome = []gateway.OutcomeRule{
		{Status: gateway.Statuses{200}, At: "/result", In: []string{"Refused"}, Is: ledger.NotExecuted},
		{Status: gateway.Statuses{200, 201}, At: "/result", In: []string{"Pending"}, Is: ledger.OutcomeUnknown, Accepted: true, Reference: "/id"},
		{Status: gateway.Statuses{400}, Is: ledger.OutcomeUnknown},
	}
	bothForms(t, setup{routes: []gateway.Route{route}}, func(t *testing.T, b *bank) {
		b.answerWith(answer(201, `{"result":"Pending","id":"p-7"}`))
		b.wantOutcome(201, ledger.OutcomeUnknown)
		if open := b.unsettled(); len(open) != 1 || !open[0].Accepted || open[0].Reference != "p-7" {
			t.Errorf("unsettled: %+v", open)
		}
		for _, tc := range []struct {
			status int
			body   string
			want   ledger.Outcome
		}{
			{200, `{"result":"Refused"}`, ledger.NotExecuted},
			{200, `{"result":"Authorised"}`, ledger.Executed},
			{200, `{}`, ledger.Executed},
			{200, `Refused`, ledger.OutcomeUnknown},
			{200, ``, ledger.OutcomeUnknown},
			{200, `{"result":"Refused","result":"Authorised"}`, ledger.OutcomeUnknown},
			{200, `{"result":"Refused","pad":"` + strings.Repeat("x", 1<<20) + `"}`, ledger.OutcomeUnknown},
			{400, `{}`, ledger.OutcomeUnknown},
			{422, `unreadable, and not needed`, ledger.NotExecuted},
		} {
			b.answerWith(answer(tc.status, tc.body))
			b.wantOutcome(tc.status, tc.want)
		}
	})
}

func TestRetryGetsTheStoredResponse(t *testing.T) {
	bothForms(t, setup{}, func(t *testing.T, b *bank) {
		agent := b.Approve(testworld.Limits(100, 300))
		original := pay(agent, 100, once)
		first := b.do(original).want(200, "")
		retry := pay(agent, 100, once)
		again := b.do(retry).want(200, "")
		if again.body != first.body || again.header.Get("Content-Type") != "application/json" ||
			again.header.Get("Cache-Control") != "no-store" || first.header[binding.HeaderReplay] != nil {
			t.Errorf("first %v %s, again %v %s", first.header, first.body, again.header, again.body)
		}
		b.do(original).want(409, "replay")
		b.do(retry).want(409, "replay")
		b.do(pay(agent, 99, once)).want(422, "idempotency_conflict")
		b.wantCalls(1)
		b.wantSpent(agent, 100)
	})
}

func TestLargeResponseIsPassedOnButNotStored(t *testing.T) {
	bothForms(t, setup{}, func(t *testing.T, b *bank) {
		large := strings.Repeat("0123456789", 1<<20)
		b.answerWith(answer(200, large))
		agent := b.Approve(testworld.Limits(100, 300))
		if r := b.do(pay(agent, 100, once)).want(200, ""); r.body != large {
			t.Errorf("got %d bytes of %d", len(r.body), len(large))
		}
		b.do(pay(agent, 100, once)).want(409, "already_executed")
	})
}

func TestEndlessResponseIsStreamedAndSettled(t *testing.T) {
	bothForms(t, setup{}, func(t *testing.T, b *bank) {
		end := make(chan struct{})
		defer close(end)
		b.answerWith(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "first\n")
			_ = http.NewResponseController(w).Flush()
			<-end
		})
		agent := b.Approve(testworld.Limits(100, 300))
		for _, c := range []call{pay(agent, 100, once), pay(agent, 100)} {
			response := must.Get(http.ReadResponse(bufio.NewReader(b.start(c)), nil)) //nolint:bodyclose // closing would wait for the end
			if line, err := bufio.NewReader(response.Body).ReadString('\n'); line != "first\n" {
				t.Fatalf("got %q, %v", line, err)
			}
		}
		b.do(pay(agent, 100, once)).want(409, "already_executed")
		eventually(t, "both are committed", func() bool { return len(b.unsettled()) == 0 })
	})
}

func TestBodyCutShortIsNeitherStoredNorPassedOffAsWhole(t *testing.T) {
	bothForms(t, setup{}, func(t *testing.T, b *bank) {
		b.answerWith(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"id":`)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		})
		agent := b.Approve(testworld.Limits(100, 300))
		if r := b.do(pay(agent, 100, once)); r.status != 200 || r.err == nil {
			t.Errorf("got %d %q, %v; want a 200 that breaks off", r.status, r.body, r.err)
		}
		b.do(pay(agent, 100, once)).want(409, "already_executed")
	})
}

// http.Transport would send these again: they are on a reused connection, and
// have an Idempotency-Key or no body.
func TestUpstreamThatExecutesAndDropsIsNotCalledAgain(t *testing.T) {
	withKey, bodiless := paymentRoute(), paymentRoute()
	withKey.Headers = []string{"Idempotency-Key"}
	bodiless.Match, bodiless.Amount.Value, bodiless.Payee = "GET /pay", "query:cents", binding.Payee{Fixed: payee}
	b := newBank(t, setup{routes: []gateway.Route{withKey, bodiless}})
	for _, payment := range []func(*testworld.Agent, ...func(*mandate.Invocation)) call{
		func(a *testworld.Agent, edits ...func(*mandate.Invocation)) call {
			c := pay(a, 100, edits...)
			c.header.Set("Idempotency-Key", "k")
			return c
		},
		func(a *testworld.Agent, edits ...func(*mandate.Invocation)) call {
			return sign(a, "GET", "/pay?cents=100", "", testworld.Pay(payee, 100), edits...)
		},
	} {
		agent, before := b.Approve(testworld.Limits(100, 200)), len(b.calls())
		b.answerWith(nil)
		b.do(payment(agent)).want(200, "")
		b.answerWith(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		b.do(payment(agent, once)).want(500, "processing_error")
		b.do(payment(agent, once)).want(409, "idempotency_unresolved")
		b.do(payment(agent)).want(403, "limit_total")
		b.wantCalls(before + 2)
	}
}

func TestUpstreamThatIsDownReleases(t *testing.T) {
	b := newBank(t, setup{})
	agent := b.Approve(testworld.Limits(100, 300))
	b.do(pay(agent, 100)).want(200, "")
	// The connection that the gateway kept is closed too, and must not be used.
	b.upstream.Close()
	for range 2 {
		b.do(pay(agent, 100, once)).want(500, "processing_error")
		b.wantSpent(agent, 100)
	}
}

func TestTimeoutKeepsTheAmount(t *testing.T) {
	b := newBank(t, setup{timeout: time.Second})
	b.answerWith(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	agent := b.Approve(testworld.Limits(100, 300))
	b.Set(b.Now())
	b.do(pay(agent, 100, once)).want(500, "processing_error")
	b.Advance(time.Hour)
	b.do(pay(agent, 100, once)).want(409, "idempotency_unresolved")
	b.wantSpent(agent, 100)
}

func TestPanicInAGuardedHandlerKeepsTheAmount(t *testing.T) {
	b := newBank(t, setup{middleware: true})
	b.answerWith(func(http.ResponseWriter, *http.Request) { panic("after the debit") })
	agent := b.Approve(testworld.Limits(100, 300))
	if r := b.do(pay(agent, 100, once)); r.err == nil {
		t.Errorf("got %d, want a broken connection", r.status)
	}
	b.do(pay(agent, 100, once)).want(409, "idempotency_unresolved")
}

func TestClientHangUpCancelsNothing(t *testing.T) {
	bothForms(t, setup{}, func(t *testing.T, b *bank) {
		proceed := make(chan struct{})
		var cancelled atomic.Bool
		b.answerWith(func(w http.ResponseWriter, r *http.Request) {
			<-proceed
			cancelled.Store(r.Context().Err() != nil)
			_, _ = io.WriteString(w, "paid")
		})
		agent := b.Approve(testworld.Limits(100, 300))
		conn := b.start(pay(agent, 100, once))
		eventually(t, "the API is called", func() bool { return len(b.calls()) == 1 })
		conn.Close()
		if r := b.do(pay(agent, 100, once)).want(409, "idempotency_in_progress"); r.header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
		close(proceed)
		eventually(t, "the call is settled", func() bool { return len(b.unsettled()) == 0 })
		if r := b.do(pay(agent, 100, once)).want(200, ""); r.body != "paid" || cancelled.Load() {
			t.Errorf("stored %q; cancelled: %t", r.body, cancelled.Load())
		}
		b.wantCalls(1)
	})
}

func TestRacingPaymentsExecuteExactlyWhatFits(t *testing.T) {
	bothForms(t, setup{}, func(t *testing.T, b *bank) {
		root := b.Approve(testworld.Limits(7_00, 300_00))
		agents := []*testworld.Agent{root, root.Delegate(), root.Delegate().Delegate()}
		var allowed, refused atomic.Int32
		var wg sync.WaitGroup
		for i := range 200 {
			c := pay(agents[i%len(agents)], 7_00)
			wg.Go(func() {
				if r := b.do(c); r.status == http.StatusOK {
					allowed.Add(1)
				} else if r.problem.Code == "limit_total" {
					refused.Add(1)
				}
			})
		}
		wg.Wait()
		if allowed.Load() != 42 || refused.Load() != 158 {
			t.Errorf("%d allowed and %d over the total, want 42 and 158", allowed.Load(), refused.Load())
		}
		b.wantCalls(42)
		b.wantSpent(root, 42*7_00)
	})
}

type policyFunc func(*verifier.Verified) error

func (f policyFunc) Allow(_ context.Context, call *verifier.Verified) error { return f(call) }

func TestRefusalAfterReservingReleases(t *testing.T) {
	deny := policyFunc(func(*verifier.Verified) error { return errors.New("secret rule 7") })
	b := newBank(t, setup{verifier: func(c *verifier.Config) { c.Policy = deny }})
	agent := b.Approve(testworld.Limits(100, 100))
	for range 2 {
		if r := b.do(pay(agent, 100, once)).want(403, "policy_denied"); strings.Contains(r.body, "secret") {
			t.Errorf("the refusal leaks the cause: %s", r.body)
		}
	}
	b.wantSpent(agent, 0)

	b = newBank(t, setup{})
	agent = b.Approve(testworld.Limits(100, 100))
	_ = b.log.Close()
	b.do(pay(agent, 100, once)).want(503, "audit_unavailable")
	b.wantSpent(agent, 0)
	b.wantCalls(0)
}

func (b *bank) auditText() string {
	var text strings.Builder
	for record, err := range audit.Backward(b.log.Dir()) {
		fmt.Fprintf(&text, "%s\n", must.Get(record, err).Line)
	}
	return text.String()
}

func TestAuditComesFirstAndHoldsNoPersonalData(t *testing.T) {
	b := newBank(t, setup{middleware: true})
	b.answerWith(func(_ http.ResponseWriter, r *http.Request) {
		if id := gateway.Call(r.Context()).ID(); !strings.Contains(b.auditText(), id) {
			t.Errorf("call %s runs before it is on disk", id)
		}
	})
	agent := b.Approve(testworld.Limits(100, 100))
	paid, refused := pay(agent, 100), pay(agent, 101)
	b.do(paid).want(200, "")
	for range 50 {
		b.do(paid).want(409, "replay")
		b.do(refused).want(403, "limit_per_operation")
		b.do(call{method: "POST", target: "/payments"}).want(401, "authorization_required")
	}
	b.verifier.Close()
	_ = b.log.Close()

	text := b.auditText()
	for event, want := range map[string]int{"admission": 1, "settlement": 1, "refusal": 1} {
		if got := strings.Count(text, `"event":"`+event+`"`); got != want {
			t.Errorf("%d %s records, want %d", got, event, want)
		}
	}
	if !strings.Contains(text, `"code":"AUTHORIZATION_REQUIRED","count":`) || !strings.Contains(text, `"code":"REPLAY","count":`) {
		t.Errorf("no tally in:\n%s", text)
	}
	for _, secret := range []string{"Maria", "Rossi", testworld.Maria.Number, agent.Chain.Root.Presentation[100:140], agent.Header()[100:140]} {
		if strings.Contains(text, secret) {
			t.Errorf("the audit log holds %q", secret)
		}
	}
}

func TestAGuardedHandlersHeaderIsFixedByItsStatus(t *testing.T) {
	b := newBank(t, setup{middleware: true})
	b.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "paid")
		w.Header().Set("Late", "too")
	})
	agent := b.Approve(testworld.Limits(100, 300))
	first, again := b.do(pay(agent, 100, once)).want(200, ""), b.do(pay(agent, 100, once)).want(200, "")
	if kind := first.header.Get("Content-Type"); first.header["Late"] != nil || kind == "" || again.header.Get("Content-Type") != kind {
		t.Errorf("first %v, again %v", first.header, again.header)
	}
}
