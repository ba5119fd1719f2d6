package ledger

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/store"
)

// A Hold is an admitted call. [Hold.Record] it before running it, and
// [Hold.Settle] it afterwards. One that is dropped stays counted.
type Hold struct {
	ledger *Ledger
	grant  *Grant
	record record
	// stored is the record as the store has it, if the call has a reservation.
	stored []byte
	nonce  nonce
	meters []meter
	// spent is each meter's counter, with this call.
	spent    []int64
	mark     int64
	deadline time.Time
	settled  atomic.Bool

	invocationHash, argsHash string
}

// ID names the decision in the audit log, and the reservation if there is one.
func (h *Hold) ID() string { return h.record.ID }

// TimeLeft is how much of its timeout the call still has.
func (h *Hold) TimeLeft() time.Duration { return h.deadline.Sub(h.ledger.now()) }

// Balances returns the caps that the call drew on, with the call counted.
func (h *Hold) Balances() []Balance {
	balances := make([]Balance, len(h.meters))
	for i, m := range h.meters {
		balances[i] = m.balance(h.grant, h.spent[i])
	}
	return balances
}

func (h *Hold) reserves() bool { return h.record.State != "" }

type admissionEvent struct {
	record
	Agent          string `json:"agent_jkt"`
	InvocationHash string `json:"invocation_hash,omitempty"`
	ArgsHash       string `json:"args_hash,omitempty"`
	Nonce          nonce  `json:"nonce"`
	written
}

func (*admissionEvent) EventName() string { return eventAdmission }

// Record makes the admission durable in the audit log. If it cannot, it
// withdraws the hold and returns a refusal, and the call must not run.
func (h *Hold) Record(ctx context.Context) (audit.Position, error) {
	event := &admissionEvent{h.record, h.grant.leaf().Agent, h.invocationHash, h.argsHash, h.nonce, written{h.grant.partition, h.mark}}
	event.Gateway = "" // The log says whose it is.
	at, err := h.ledger.commit(event)
	if err != nil {
		h.Withdraw(ctx)
		return at, unrecorded(err)
	}
	return at, nil
}

// Withdraw gives back the amount and the key of a call that was neither recorded
// nor run. The nonce stays spent.
func (h *Hold) Withdraw(ctx context.Context) {
	if h.reserves() && !h.settled.Swap(true) {
		_, _ = h.settleOrPersist(ctx, Result{Outcome: NotExecuted})
	}
}

// A Result is what became of a call.
type Result struct {
	// Outcome is unknown if left empty.
	Outcome Outcome
	// Status is the upstream's HTTP status, and Reason says in a few words how
	// the outcome was judged. Both are for the audit log.
	Status int
	Reason string
	// Accepted and Reference are as in [Reservation].
	Accepted  bool
	Reference string
	// Response is kept for retries of an executed call that has an idem.
	Response *Response
}

type settlementEvent struct {
	ID        string  `json:"id"`
	Outcome   Outcome `json:"outcome"`
	Status    int     `json:"status,omitzero"`
	Reason    string  `json:"reason,omitempty"`
	Accepted  bool    `json:"accepted,omitzero"`
	Reference string  `json:"reference,omitempty"`
	written
}

func (*settlementEvent) EventName() string { return eventSettlement }

// Settle resolves the reservation. Only the first call counts, and cancelling
// ctx does not stop it.
//
// A release, an unknown outcome and a stored response are durable when it
// returns nil. A plain commit trails, since its amount already counts. After an
// error the store is tried again in the background, and the call's answer should
// still be delivered.
func (h *Hold) Settle(ctx context.Context, result Result) error {
	if !h.reserves() || h.settled.Swap(true) {
		return nil
	}
	if result.Outcome.state() == Unknown {
		result.Outcome = OutcomeUnknown
	}
	if result.Response != nil && len(result.Response.Body) > MaxResponseBytes {
		result.Response = nil
	}
	result.Accepted = result.Accepted && result.Outcome == OutcomeUnknown
	result.Reason, result.Reference = clip(result.Reason), clip(result.Reference)
	l := h.ledger
	// An overdue call may have been released by hand. Then its amount does not
	// count any more, and the proof that it ran must not be lost.
	counted := result.Outcome == Executed && h.TimeLeft() > 0
	event := &settlementEvent{h.record.ID, result.Outcome, result.Status, result.Reason, result.Accepted, result.Reference, written{Partition: h.grant.partition}}
	if counted && h.record.Intent == nil {
		l.Trail(event)
		l.commitLater(h, result)
		return nil
	}

	mark, err := h.settleOrPersist(ctx, result)
	event.Mark = mark
	if counted && err == nil {
		l.Trail(event)
		return nil
	}
	if _, logErr := l.commit(event); err == nil {
		err = logErr
	}
	return err
}

// maxTextBytes bounds an upstream's or an operator's words, so that they cannot
// make a record too large for the audit log.
const maxTextBytes = 4096

func clip(text string) string { return text[:min(len(text), maxTextBytes)] }

func (h *Hold) settleOrPersist(ctx context.Context, result Result) (mark int64, err error) {
	if mark, err = h.settle(context.WithoutCancel(ctx), result); err != nil {
		h.ledger.persist(false, func(ctx context.Context) error {
			_, err := h.settle(ctx, result)
			return err
		})
		return 0, err
	}
	return mark, nil
}

// settle needs no read while the reservation is as it was admitted.
func (h *Hold) settle(ctx context.Context, result Result) (mark int64, err error) {
	l := h.ledger
	t := newTransaction(h.grant.partition, 1, 4+len(h.meters))
	h.addSettlement(t, result, l.now())
	applied, mark, err := l.apply(ctx, t)
	if err != nil || applied.Applied {
		return mark, err
	}
	if _, mark, err = l.resolve(ctx, h.record.ID, result); errors.Is(err, ErrNotFound) {
		// Only a rebuild drops a reservation, and it takes the outcome from the log.
		return 0, nil
	}
	return mark, err
}

func (h *Hold) addSettlement(t *transaction, result Result, now time.Time) {
	t.check(store.Equal(openKey(h.record.ID), h.stored))
	h.record.moveTo(t, result, true, now)
}
