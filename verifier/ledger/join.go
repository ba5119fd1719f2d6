package ledger

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/procura/procura/store"
)

// rejoin replaces a view that the store no longer accepts.
func (l *Ledger) rejoin(ctx context.Context, p int, stale *view) error {
	part := &l.partitions[p]
	joins := part.joins.Load()
	part.joining.Lock()
	defer part.joining.Unlock()
	if current, _ := part.state(); current != nil && current != stale {
		return nil
	}
	if l.leaving.Load() {
		return errClosed
	}
	if part.joinErr != nil && part.joins.Load() != joins {
		return part.joinErr
	}
	part.setView(nil)
	part.joinErr = l.join(ctx, p)
	part.joins.Add(1)
	return part.joinErr
}

// join registers this gateway and vouches that its writes are in the store's
// present incarnation. The last gateway to vouch clears it for admissions.
func (l *Ledger) join(ctx context.Context, p int) error {
	part := &l.partitions[p]
	for range maxRaces {
		incarnation, err := l.store.Incarnation(ctx, p)
		if err != nil {
			return err
		}
		r, stamp, err := readRoster(ctx, l.store, p)
		if errors.Is(err, ErrNoLedger) && part.wasJoined() {
			// Left empty, the store would let a newcomer start a fresh budget.
			wiped := &roster{Format: format, Former: l.journal.acquaintances()}
			wiped.Former[l.formerName()] = 0
			return l.declareLost(ctx, p, wiped, "saw the store wiped", store.Absent(rosterKey))
		}
		if err != nil {
			return err
		}
		l.journal.meet(r)
		if r.Lost != "" {
			return fmt.Errorf("%w (%s)", ErrLost, r.Lost)
		}
		if r.Rebuilds < l.journal.rebuildsWith(r.Rebuilds) {
			return l.declareLost(ctx, p, r, "found the store as it was before a rebuild", store.Equal(stampKey, stamp))
		}

		t := newTransaction(p, 0, 2)
		l.gate(t.Checks, &view{[]byte(incarnation), stamp}, part.fence(incarnation))
		// Counting even a join lets this gateway notice a store that went back
		// to before another gateway registered.
		t.Writes[0] = store.Add(l.writerKey, 1, store.Never)
		changed := r.Gateways[l.id] != incarnation
		r.Gateways[l.id] = incarnation
		waitingFor := r.unconfirmed(incarnation)
		if r.Cleared != incarnation && len(waitingFor) == 0 {
			r.Cleared, changed = incarnation, true
		}
		if changed {
			var writes []store.Write
			stamp, writes = r.writes()
			t.write(writes...)
		}

		result, err := l.store.Apply(ctx, t.Tx)
		switch {
		case err != nil:
			return err
		case !result.Applied && t.Checks[result.Failed].Condition == store.IsAtLeast:
			return l.declareLost(ctx, p, r, "is missing writes", t.Checks[:2]...)
		case !result.Applied:
			continue
		}
		if err := part.acknowledge(incarnation, result.Counters[0]); err != nil {
			return err
		}
		l.journal.stale.Store(true)
		if r.Cleared != incarnation {
			return fmt.Errorf(`%w, and these gateways have yet to confirm their writes: %s; start them, or run "procura ledger recover"`,
				errWaiting, strings.Join(waitingFor, ", "))
		}
		part.setView(&view{[]byte(incarnation), stamp})
		return nil
	}
	return errContended
}

// declareLost stops the other gateways too. If that write fails, the next look
// at the partition comes here again.
func (l *Ledger) declareLost(ctx context.Context, p int, r *roster, why string, unchanged ...store.Check) error {
	r.Lost = "gateway " + l.id + " " + why
	_, writes := r.writes()
	_, _ = l.store.Apply(ctx, store.Tx{Partition: p, Checks: unchanged, Writes: writes})
	return fmt.Errorf("%w (%s)", ErrLost, r.Lost)
}

func (l *Ledger) leaveAll(ctx context.Context) error {
	l.leaving.Store(true)
	return eachPartition(func(p int) error {
		if !l.partitions[p].wasJoined() {
			return nil
		}
		return l.leave(ctx, p)
	})
}

// formerName is how a roster remembers this gateway. Those without a log share
// a name, since each start gives them a new id.
func (l *Ledger) formerName() string {
	if l.log == nil {
		return "without-audit-log"
	}
	return l.id
}

// leave takes this gateway off the roster. The write follows all its others, so
// a store that still has it has them too.
func (l *Ledger) leave(ctx context.Context, p int) error {
	for range maxRaces {
		r, stamp, err := readRoster(ctx, l.store, p)
		if err != nil {
			return err
		}
		delete(r.Gateways, l.id)
		if l.journal.hasHistory.Load() {
			r.remember(l.formerName(), l.journal.positionSeq.Load())
		}
		_, mark := l.partitions[p].state()
		_, writes := r.writes()
		result, err := l.store.Apply(ctx, store.Tx{Partition: p, Writes: writes,
			Checks: []store.Check{store.AtLeast(l.writerKey, mark), store.Equal(stampKey, stamp)}})
		if err != nil || result.Applied {
			return err
		}
		if result.Failed == 0 {
			return ErrLost
		}
	}
	return errContended
}
