package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

// An Admission asks for one verified call to be let through.
type Admission struct {
	Grant *Grant
	Call  Call

	Audience, Nonce, Idem, ArgsHash string
	// InvocationHash identifies the signed call in the audit log.
	InvocationHash string
	// Deadline is when the invocation turns stale.
	Deadline time.Time
	// Timeout is how long the call may run. The default is [DefaultTimeout].
	Timeout time.Duration
}

const (
	// DefaultTimeout is how long a call may run if nobody says.
	DefaultTimeout = 30 * time.Second
	// settleGrace follows the timeout before a pending call reads as unknown.
	settleGrace = 5 * time.Second
)

// Admit spends the nonce, claims the idempotency key and reserves the amount,
// all or nothing. The error is a [*mandate.Refusal]; for a call that was already
// executed it may wrap a [*Response].
//
// The hold must then be recorded or withdrawn. Cancelling ctx does not stop an
// admission, since that would leave it in doubt.
func (l *Ledger) Admit(ctx context.Context, a Admission) (*Hold, error) {
	ctx = context.WithoutCancel(ctx)
	if amount := a.Call.Amount; amount != nil && (amount.Value < 0 || amount.Value > store.MaxCounter) {
		return nil, mandate.Malformed.Refuse("an amount is from 0 to %d minor units", int64(store.MaxCounter))
	}
	if !a.Grant.periodic {
		return l.admitOn(ctx, a, 0)
	}
	for range maxRaces {
		today, err := l.today(ctx, a.Grant.partition)
		if err != nil {
			return nil, unavailable(err)
		}
		if h, err := l.admitOn(ctx, a, today); !errors.Is(err, errDayOver) {
			return h, err
		}
		l.partitions[a.Grant.partition].reach(today + 1)
	}
	return nil, unavailable(errDayOver)
}

var errDayOver = errors.New("the store's clock is at a later day than this gateway's")

// admitOn counts the call in the periods that today is in, unless the store says
// that today is over.
func (l *Ledger) admitOn(ctx context.Context, a Admission, today date) (*Hold, error) {
	g, h := a.Grant, l.newHold(a, today)
	deadline := a.Deadline
	endsFirst := g.leaf().Expires < deadline.Unix()
	if endsFirst {
		deadline = time.Unix(g.leaf().Expires, 0)
	}

	t := newTransaction(g.partition, 5+len(g.revocations)+len(h.meters), 3+len(h.meters))
	own := t.check(store.Different(h.nonce.Key, h.spender()))
	timely := t.check(store.Before(deadline))
	for _, r := range g.revocations {
		t.check(store.Absent(r.key))
	}
	fresh := t.check(store.Absent(h.nonce.Key))
	if h.record.Intent != nil {
		t.check(store.Absent(h.record.Intent.Key))
	}
	sameDay := -1
	if g.periodic {
		sameDay = t.check(store.Before((today + 1).start()))
	}
	firstMeter := len(t.Checks)
	for _, m := range h.meters {
		t.check(store.Within(m.key, m.N, m.cap.Limit))
		t.write(store.Add(m.key, m.N, m.Expires))
	}
	t.write(h.nonce.spend(h.spender()))
	if h.reserves() {
		put := h.record.put(h.record.Created)
		h.stored = put.Value
		t.write(put)
	}
	if h.record.Intent != nil {
		t.write(h.record.putClaim())
	}

	result, mark, err := l.apply(ctx, t)
	if err == nil && !result.Applied && result.Failed == own {
		result.Counters, mark, err = h.findSelf(ctx)
		result.Applied = true
	}
	switch {
	case err != nil:
		if errors.Is(err, errInDoubt) {
			l.persist(true, h.cancel)
		}
		return nil, unavailable(err)
	case result.Applied:
		h.mark, h.spent = mark, result.Counters[1:]
		return h, nil
	case result.Failed == timely && endsFirst:
		return nil, mandate.Expired.RefuseAt(len(g.links)-1, "the mandate has ended by the ledger's clock; ask for a new one")
	case result.Failed == timely:
		return nil, mandate.InvocationStale.Refuse("the invocation is too old by the ledger's clock; sign it again")
	case result.Failed < fresh:
		return nil, g.revocations[result.Failed-timely-1].refusal()
	case result.Failed == fresh:
		return nil, Replayed()
	case result.Failed == sameDay:
		return nil, errDayOver
	case result.Failed < firstMeter:
		return nil, h.repeat(ctx, result.Found)
	}
	return nil, h.meters[result.Failed-firstMeter].exceeded(g, counter(result.Found))
}

// Replayed returns the refusal of an invocation whose nonce is spent.
func Replayed() error {
	return mandate.Replay.Refuse("this nonce was already used; sign the call again with a new one")
}

func (l *Ledger) newHold(a Admission, today date) *Hold {
	g, now := a.Grant, l.now()
	h := &Hold{
		ledger: l, grant: g, meters: g.metersFor(&a.Call, today),
		invocationHash: a.InvocationHash, argsHash: a.ArgsHash,
		deadline: now.Add(cmp.Or(a.Timeout, DefaultTimeout)),
		nonce: nonce{
			Key:     nonceKey(g.root().Hash, a.Nonce),
			Expires: max(a.Deadline.Unix(), now.Add(mandate.MaxInvocationAge).Unix()) + nonceMemory,
		},
	}
	h.record.Reservation = Reservation{
		ID: newID(now, g.partition), Call: a.Call, Created: now.UTC().Truncate(time.Millisecond),
		Gateway: l.id, PrincipalID: g.principalID, Mandates: g.hashes,
	}
	if len(h.meters) > 0 {
		h.record.Charges = make([]Charge, len(h.meters))
		for i, m := range h.meters {
			h.record.Charges[i] = m.Charge
		}
	}
	if a.Idem != "" {
		var amount string
		if a.Call.Amount != nil {
			amount = fmt.Sprint(a.Call.Amount.Value, a.Call.Amount.Currency)
		}
		h.record.Intent = &intent{
			Key: intentKey(a.Audience, g.root().Hash, a.Idem),
			// The keys are in it so that no other agent or person under the same
			// root can fetch the stored response.
			Fingerprint: digest(a.Call.Route, a.Call.Action, a.Call.Payee, amount, a.ArgsHash, g.leaf().Agent, g.holder),
			Expires:     g.root().Expires + retention,
		}
	}
	if a.Call.Amount != nil || a.Idem != "" || len(h.meters) > 0 {
		h.record.State, h.record.Due = Pending, h.deadline.Add(settleGrace).UnixMilli()
	}
	return h
}

// A nonce is spent by writing the id of the call that spends it.
type nonce struct {
	Key     string `json:"key"`
	Expires int64  `json:"expires"`
}

func (n nonce) spend(by []byte) store.Write { return store.Put(n.Key, by, n.Expires) }

func (h *Hold) spender() []byte { return []byte(h.record.ID) }

// findSelf stands in for the lost answer to an admission that the store's client
// sent twice. A second write gives a mark that covers the first.
func (h *Hold) findSelf(ctx context.Context) (counters []int64, mark int64, err error) {
	t := newTransaction(h.grant.partition, 1, len(h.meters))
	t.check(store.Equal(h.nonce.Key, h.spender()))
	for _, m := range h.meters {
		t.write(store.Add(m.key, 0, m.Expires))
	}
	result, mark, err := h.ledger.apply(ctx, t)
	if err != nil || !result.Applied {
		return nil, 0, errors.Join(errInDoubt, err)
	}
	return result.Counters, mark, nil
}

// cancel undoes an admission in doubt, which was not forwarded. Spending the
// nonce first stops it from landing after we have looked.
func (h *Hold) cancel(ctx context.Context) error {
	if _, _, err := h.spendNonce(ctx); err != nil || !h.reserves() {
		return err
	}
	// A free nonce proves nothing: it may have expired during a long outage.
	_, _, err := h.ledger.resolve(ctx, h.record.ID, Result{Outcome: NotExecuted})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// spendNonce spends the nonce on a call that does not run.
func (h *Hold) spendNonce(ctx context.Context) (spent bool, mark int64, err error) {
	t := newTransaction(h.grant.partition, 1, 1)
	t.check(store.Absent(h.nonce.Key))
	refused := append(h.spender(), '!')
	t.write(h.nonce.spend(refused))
	result, mark, err := h.ledger.apply(ctx, t)
	return result.Applied || string(result.Found) == string(refused), mark, err
}
