package gateway

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/receipt"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

const (
	// A response is stored for retries if it is this small and this prompt.
	maxStoredBytes = 64 << 10
	storePatience  = time.Second
	// maxJudgedBytes bounds a body that an outcome rule reads.
	maxJudgedBytes = 1 << 20
)

// An answer stands between the service and the client, and settles the call
// before the client sees anything. It holds the body back only while the
// outcome or a stored response needs it, so streams stay streams.
type answer struct {
	client http.ResponseWriter
	ctx    context.Context
	// draft, if set, takes the header until its status is written. A guarded
	// handler may go on using it while the timer sends the client's.
	draft http.Header
	// operation and call are nil on a public route.
	operation *Operation
	call      *verifier.Verified

	// mu is shared with the timer that gives up on a slow body.
	mu     sync.Mutex
	status int
	// result has no outcome while that depends on the body.
	result  ledger.Result
	held    []byte
	maxHeld int
	timer   *time.Timer
	// sent is set once the call is settled and the head has gone to the client.
	sent bool
}

func (a *answer) Header() http.Header {
	if a.draft != nil {
		return a.draft
	}
	return a.client.Header()
}

func (a *answer) WriteHeader(status int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.begin(status)
}

func (a *answer) begin(status int) {
	if a.status != 0 || status < http.StatusOK {
		return
	}
	a.status = status
	if a.draft != nil {
		clear(a.client.Header())
		maps.Copy(a.client.Header(), a.draft.Clone())
	}
	if a.call == nil {
		a.send(false)
		return
	}
	patience := storePatience
	if stated := a.Header()[binding.HeaderOutcome]; len(stated) > 0 {
		a.result = statedResult(stated, status)
	}
	switch {
	case a.result.Outcome == "" && a.operation.outcomes.needBody(status):
		a.maxHeld, patience = maxJudgedBytes, a.call.TimeLeft()
	case a.judge(nil) == ledger.Executed && a.stores():
		a.maxHeld = maxStoredBytes
	default:
		a.send(false)
		return
	}
	a.timer = time.AfterFunc(patience, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if !a.sent {
			a.send(false)
			_ = http.NewResponseController(a.client).Flush()
		}
	})
}

// stores reports whether the response is kept for retries.
func (a *answer) stores() bool { return a.call.Invocation().Idem != "" && !a.inShadow() }

func (a *answer) inShadow() bool { return a.operation != nil && a.operation.shadow }

// statedResult has no outcome if the service's word is not one that we know.
func statedResult(values []string, status int) ledger.Result {
	outcome, known := statedOutcome(values[0])
	for _, value := range values[1:] {
		if other, _ := statedOutcome(value); other != outcome {
			outcome, known = ledger.OutcomeUnknown, true
		}
	}
	if !known {
		return ledger.Result{}
	}
	return ledger.Result{Outcome: outcome, Status: status, Reason: "stated"}
}

func (a *answer) judge(body []byte) ledger.Outcome {
	if a.result.Outcome == "" {
		var decided bool
		if a.result, decided = a.operation.Judge(a.status, body); !decided {
			a.result = ledger.Result{Outcome: DefaultOutcome(a.status), Status: a.status, Reason: "status"}
		}
	}
	return a.result.Outcome
}

func (a *answer) Write(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.begin(http.StatusOK)
	if !a.sent && len(a.held)+len(p) <= a.maxHeld {
		a.held = append(a.held, p...)
		return len(p), nil
	}
	a.send(false)
	return a.client.Write(p)
}

func (a *answer) Flush() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.begin(http.StatusOK); a.sent {
		_ = http.NewResponseController(a.client).Flush()
	}
}

// SetWriteDeadline serves http.ResponseController. There is no Unwrap, since a
// handler that took over the connection could answer without being settled.
func (a *answer) SetWriteDeadline(deadline time.Time) error {
	return http.NewResponseController(a.client).SetWriteDeadline(deadline)
}

// send settles the call and lets out what was held. whole says that it is all
// of the body.
func (a *answer) send(whole bool) {
	if a.sent {
		return
	}
	a.sent = true
	if a.timer != nil {
		a.timer.Stop()
	}
	header := a.client.Header()
	if a.call != nil {
		var body []byte
		if whole = whole && header["Content-Encoding"] == nil; whole {
			body = a.held
		}
		if a.judge(body) == ledger.Executed && whole && len(body) <= maxStoredBytes && a.stores() {
			if _, stated := header["Content-Type"]; !stated && len(body) > 0 {
				// net/http would guess one for this answer, and not for a retry's.
				header.Set("Content-Type", http.DetectContentType(body))
			}
			a.result.Response = &ledger.Response{Status: a.status, ContentType: header.Get("Content-Type"), Body: body}
		}
		a.operation.Settle(a.ctx, a.call, a.result)
	}
	if !a.inShadow() {
		delete(header, binding.HeaderOutcome)
		delete(header, binding.HeaderReplay)
		delete(header, binding.HeaderDecision)
		delete(header, receipt.Header)
		if a.call != nil {
			header[binding.HeaderDecision] = []string{a.call.ID()}
			if signed := a.operation.Receipt(a.call, a.result.Outcome); signed != "" {
				header.Set(receipt.Header, signed)
			}
		}
	}
	a.client.WriteHeader(a.status)
	if len(a.held) > 0 {
		_, _ = a.client.Write(a.held)
		a.held = nil
	}
}

// finish ends an answer that the service completed.
func (a *answer) finish() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.begin(http.StatusOK)
	a.send(true)
}

// fail ends a call to which the service gave no answer at all.
func (a *answer) fail(result ledger.Result, refusal *mandate.Refusal) {
	a.status, a.sent = refusal.Code.HTTPStatus(), true
	if a.call != nil {
		a.operation.Settle(a.ctx, a.call, result)
		if !a.inShadow() {
			refusal.Decision, refusal.Receipt = a.call.ID(), a.operation.Receipt(a.call, result.Outcome)
		}
	}
	refuse(a.client, refusal)
}

// abandon settles a call whose handler panicked or whose body broke off.
func (a *answer) abandon() {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.sent:
	case a.status != 0:
		a.send(false)
		_ = http.NewResponseController(a.client).Flush()
	case a.call != nil:
		a.operation.Settle(a.ctx, a.call, ledger.Result{Outcome: ledger.OutcomeUnknown, Reason: "handler panicked"})
	}
}
