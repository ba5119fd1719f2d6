package ledger

import (
	"context"
	"time"

	"github.com/procura/procura/store"
)

// watch looks at every partition each second. An idle gateway must do so too,
// since the others wait for its word after the store restarts.
func (l *Ledger) watch() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-l.closing:
			return
		case <-ticker.C:
		}
		before := l.Err()
		switch after := l.probe(l.life); {
		case l.life.Err() != nil:
			return
		case after != nil && (before == nil || before.Error() != after.Error()):
			l.logger.Error("the ledger cannot admit calls", "error", after)
		case after == nil && before != nil:
			l.logger.Info("the ledger admits calls again")
		}
		if l.journal.positionIsDue() {
			// A log that cannot be written already refuses every admission.
			_ = l.recordPosition()
		}
	}
}

func (l *Ledger) probe(ctx context.Context) error {
	err := eachPartition(func(p int) error {
		if err := l.confirm(ctx, p); err != nil {
			return err
		}
		return l.noteLag(ctx, p)
	})
	l.health.Store(&err)
	return err
}

// confirm checks, without a write, that a partition has lost nothing.
func (l *Ledger) confirm(ctx context.Context, p int) error {
	v, mark := l.partitions[p].state()
	if v != nil {
		checks := make([]store.Check, gateChecks)
		l.gate(checks, v, mark)
		if result, err := l.store.Apply(ctx, store.Tx{Partition: p, Checks: checks}); err != nil || result.Applied {
			return err
		}
	}
	return l.rejoin(ctx, p, v)
}

// confirmRead follows a read, so that a store that lost data does not answer
// "nothing there". A reader who gives up must not fail a join that others share.
func (l *Ledger) confirmRead(ctx context.Context, p int) error {
	return l.confirm(context.WithoutCancel(ctx), p)
}
