package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

// maxLag is how far a gateway's clock can be behind the store's. Beyond it, each
// invocation that the gateway accepts is stale to the store.
const maxLag = mandate.Skew + mandate.MaxInvocationAge

func lagKey(gateway string) string { return "l/" + gateway }

// noteLag tells the other gateways if this one's clock is so far behind the
// store's that its calls fall due while they still run.
func (l *Ledger) noteLag(ctx context.Context, p int) error {
	asked := l.now()
	punctual, err := l.storeIsBefore(ctx, p, asked.Add(settleGrace))
	// A slow answer says nothing about the clocks.
	if err != nil || punctual || l.now().Sub(asked) > settleGrace/2 {
		return err
	}
	_, err = l.store.Apply(ctx, store.Tx{Partition: p, Writes: []store.Write{store.Put(lagKey(l.id), []byte("1"), asked.Unix()+retention)}})
	return err
}

// checkOver returns [ErrPending] while a pending call may still be running. The
// store's clock decides: this gateway's may run ahead of the one that is waiting
// for the upstream.
func (l *Ledger) checkOver(ctx context.Context, p int, r *record) error {
	lagging, err := l.store.Get(ctx, p, lagKey(r.Gateway))
	if err != nil {
		return err
	}
	due, refusal := time.UnixMilli(r.Due), ErrPending
	if lagging[0] != nil {
		due = due.Add(maxLag)
		refusal = fmt.Errorf("%w, and not before %s, since the clock of gateway %s is slow", ErrPending, due.UTC().Format(time.RFC3339), r.Gateway)
	}
	if running, err := l.storeIsBefore(ctx, p, due); err != nil || !running {
		return err
	}
	return refusal
}

func (l *Ledger) storeIsBefore(ctx context.Context, p int, t time.Time) (bool, error) {
	result, err := l.store.Apply(ctx, store.Tx{Partition: p, Checks: []store.Check{store.Before(t)}})
	return result.Applied, err
}
