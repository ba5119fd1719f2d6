package ledger

import (
	"context"

	"github.com/procura/procura/mandate"
)

// MaxResponseBytes bounds a stored response's body. A larger one is not stored,
// and a retry then learns only that the call was executed.
const MaxResponseBytes = 256 << 10

// A Response is the answer to an executed call, kept for a day for retries.
// errors.As finds it in the ALREADY_EXECUTED refusal of a retry.
type Response struct {
	Status      int    `json:"status,omitzero"`
	ContentType string `json:"content_type,omitempty"`
	Body        []byte `json:"body"`
}

func (*Response) Error() string { return "the call's response is stored" }

type repeatEvent struct {
	ID             string       `json:"id"`
	Code           mandate.Code `json:"code"`
	InvocationHash string       `json:"invocation_hash,omitempty"`
	PrincipalID    string       `json:"principal_id"`
	// Reservation is the attempt that holds the key.
	Reservation string `json:"reservation"`
	Nonce       nonce  `json:"nonce"`
	written
}

func (repeatEvent) EventName() string { return eventRepeat }

// repeat answers a call whose idempotency key is taken. It spends the nonce, or
// a copy of a refused retry could later run, or fetch the response.
func (h *Hold) repeat(ctx context.Context, found []byte) error {
	l := h.ledger
	earlier, err := decode[claim](found)
	if err != nil {
		return unavailable(err)
	}
	var refusal *mandate.Refusal
	switch state := earlier.State.at(earlier.Due, l.now()); {
	case earlier.Fingerprint != h.record.Intent.Fingerprint:
		refusal = mandate.IdempotencyConflict.Refuse("this idem was used for a different call; give each intention its own")
	case state == Pending:
		refusal = mandate.IdempotencyInProgress.Refuse("the call is still running; retry with the same idem")
	case state == Unknown:
		refusal = mandate.IdempotencyUnresolved.Refuse(
			"the call may have run, and the operator must reconcile reservation %s; retry later with the same idem, never a new one", earlier.ID)
	default:
		refusal = mandate.AlreadyExecuted.Refuse("the call was executed; do not send it again")
		if refusal.Cause, err = l.storedResponse(ctx, h.grant.partition, earlier.ID); err != nil {
			return unavailable(err)
		}
	}

	spent, mark, err := h.spendNonce(ctx)
	if err != nil {
		return unavailable(err)
	}
	if !spent {
		return Replayed()
	}
	refusal.Decision = h.record.ID
	event := repeatEvent{refusal.Decision, refusal.Code, h.invocationHash, h.grant.principalID, earlier.ID, h.nonce, written{h.grant.partition, mark}}
	if _, err := l.commit(event); err != nil {
		return unrecorded(err)
	}
	return refusal
}

// storedResponse returns a *Response as the cause of a refusal, or nil.
func (l *Ledger) storedResponse(ctx context.Context, partition int, id string) (cause, err error) {
	values, err := l.store.Get(ctx, partition, responseKey(id))
	if err != nil || values[0] == nil {
		return nil, err
	}
	return decode[Response](values[0])
}

func unrecorded(cause error) *mandate.Refusal {
	return mandate.AuditUnavailable.Refuse("the audit log cannot be written, so the call was not run; sign it again later").Because(cause)
}
