package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/procura/procura/store"
)

// The errors of an operator's requests. Any other is the store's or the log's.
var (
	ErrInvalid   = errors.New("invalid request")
	ErrNotFound  = errors.New("no such reservation; settled ones are kept for 7 days")
	ErrPending   = errors.New("the call is still running; reconcile it once its state is unknown")
	ErrCommitted = errors.New("the call is committed as executed, which is final")
)

// A Note says who made a change by hand, and why.
type Note struct {
	Actor  string `json:"actor,omitempty"`
	Reason string `json:"reason,omitempty"`
}

func (n Note) clipped() Note { return Note{clip(n.Actor), clip(n.Reason)} }

type reconciliationEvent struct {
	ID      string  `json:"id"`
	Outcome Outcome `json:"outcome"`
	Note
	written
}

func (reconciliationEvent) EventName() string { return eventReconciliation }

// Reconcile applies what an operator found out about a call. Repeating it is
// harmless, so after an error the operator simply does.
func (l *Ledger) Reconcile(ctx context.Context, id string, outcome Outcome, note Note) (Reservation, error) {
	if outcome.state() == Unknown {
		return Reservation{}, fmt.Errorf("%w: the outcome must be %q or %q", ErrInvalid, Executed, NotExecuted)
	}
	ctx = context.WithoutCancel(ctx)
	r, _, err := l.load(ctx, id)
	if err != nil {
		return Reservation{}, err
	}
	partition, _ := partitionOfID(id)
	if r.State == Pending {
		if err := l.checkOver(ctx, partition, r); err != nil {
			return Reservation{}, err
		}
	}
	if err := l.logErr(); err != nil {
		return Reservation{}, err
	}
	r, mark, err := l.resolve(ctx, id, Result{Outcome: outcome})
	if err != nil {
		return Reservation{}, err
	}
	if r.State != outcome.state() {
		return Reservation{}, ErrCommitted
	}
	_, err = l.commit(reconciliationEvent{id, outcome, note.clipped(), written{partition, mark}})
	return r.Reservation, err
}

// logErr keeps a change that grants something from going unrecorded.
func (l *Ledger) logErr() error {
	if l.log == nil {
		return nil
	}
	return l.log.Err()
}

// resolve moves a reservation on from whatever state it is found in.
func (l *Ledger) resolve(ctx context.Context, id string, result Result) (r *record, mark int64, err error) {
	partition, _ := partitionOfID(id)
	for range maxRaces {
		r, unchanged, err := l.load(ctx, id)
		if err != nil {
			return nil, 0, err
		}
		t := newTransaction(partition, 2, 4+len(r.Charges))
		t.check(unchanged)
		// With nothing to change the transaction still runs: it proves that what
		// was read is durable and of a ledger that has lost nothing.
		if r.State.next(result.Outcome) != r.State {
			ownsKey, err := l.ownsKey(ctx, t, r, result.Outcome)
			if err != nil {
				return nil, 0, err
			}
			r = r.moveTo(t, result, ownsKey, l.now())
		}
		if applied, mark, err := l.apply(ctx, t); err != nil || applied.Applied {
			return r, mark, err
		}
	}
	return nil, 0, errContended
}

// ownsKey reports whether r's idempotency key is free or r's own, and makes t
// depend on that. An attempt that lost its key must not disturb the next one's,
// and one that is released leaves the key to its rivals.
func (l *Ledger) ownsKey(ctx context.Context, t *transaction, r *record, outcome Outcome) (bool, error) {
	if r.Intent == nil {
		return false, nil
	}
	values, err := l.store.Get(ctx, t.Partition, r.Intent.Key)
	if err != nil {
		return false, err
	}
	t.check(store.Equal(r.Intent.Key, values[0]))
	if values[0] == nil {
		return true, nil
	}
	holder, err := decode[claim](values[0])
	if err != nil || holder.ID != r.ID && !slices.Contains(holder.Rivals, r.ID) {
		return false, err
	}
	if len(holder.Rivals) == 0 || outcome == Executed {
		return true, nil
	}
	others := slices.DeleteFunc(append(holder.Rivals, holder.ID), func(id string) bool { return id == r.ID })
	holder.ID, holder.Rivals = others[0], others[1:]
	t.write(store.Put(r.Intent.Key, encode(holder), store.Never))
	return false, nil
}

// load returns a reservation and the check that it is still the same.
func (l *Ledger) load(ctx context.Context, id string) (*record, store.Check, error) {
	partition, ok := partitionOfID(id)
	if !ok {
		return nil, store.Check{}, ErrNotFound
	}
	keys := []string{openKey(id), closedKey(id)}
	values, err := l.store.Get(ctx, partition, keys...)
	if err != nil {
		return nil, store.Check{}, err
	}
	for i, value := range values {
		if value != nil {
			r, err := decode[record](value)
			return r, store.Equal(keys[i], value), err
		}
	}
	return nil, store.Check{}, cmp.Or(l.confirmRead(ctx, partition), ErrNotFound)
}
