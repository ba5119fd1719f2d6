package ledger

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/procura/procura/store"
)

// A partition is what this gateway knows of one partition of the store.
//
// Every transaction adds one to a counter of the gateway's own, and depends on
// that counter being as high as the gateway has ever seen it. A store loses
// data only by going back in time, so a counter that is too low proves a loss,
// and one that is high enough proves that all this gateway's writes are there.
type partition struct {
	mu sync.Mutex
	// mark is the highest acknowledged value of the counter.
	mark int64
	// incarnation is the only life of the store whose answers count.
	incarnation string
	// view is nil while the partition cannot be used.
	view *view

	// joining is held while the roster is read and changed. The last failure is
	// remembered briefly, so that callers do not queue up to repeat it.
	joining  sync.Mutex
	joinErr  error
	joinedAt time.Time
}

// A view is a roster that allowed admissions when this gateway last read it.
type view struct{ incarnation, stamp []byte }

// gateChecks is how many checks lead every transaction.
const gateChecks = 3

// A transaction has room before its own checks and writes for the gate's.
type transaction struct{ store.Tx }

func newTransaction(partition, checks, writes int) *transaction {
	return &transaction{store.Tx{
		Partition: partition,
		Checks:    make([]store.Check, gateChecks, gateChecks+checks),
		Writes:    make([]store.Write, 1, 1+writes),
	}}
}

// check adds a condition and returns the index by which a result names it.
func (t *transaction) check(c store.Check) int {
	t.Checks = append(t.Checks, c)
	return len(t.Checks) - 1
}

func (t *transaction) write(w ...store.Write) { t.Writes = append(t.Writes, w...) }

// errInDoubt marks a transaction that may have been applied, or may be yet.
var errInDoubt = errors.New("the store did not confirm a write")

// apply runs t behind the gate. If it was applied, mark is what to log with it.
func (l *Ledger) apply(ctx context.Context, t *transaction) (result store.Result, mark int64, err error) {
	part := &l.partitions[t.Partition]
	for range maxRaces {
		v, mark := part.state()
		if v != nil {
			l.gate(t.Checks, v, mark)
			t.Writes[0] = store.Add(l.writerKey, 1, store.Never)
			if result, err = l.store.Apply(ctx, t.Tx); err != nil {
				return result, 0, fmt.Errorf("%w: %w", errInDoubt, err)
			}
			if result.Applied {
				return result, result.Counters[0], part.acknowledge(string(v.incarnation), result.Counters[0])
			}
			if result.Failed >= gateChecks {
				return result, 0, nil
			}
		}
		if err := l.rejoin(ctx, t.Partition, v); err != nil {
			return result, 0, err
		}
	}
	return result, 0, errContended
}

// maxRaces bounds every read-then-write loop. Each lost race is another
// gateway's success, so this is reached only by a store that misbehaves.
const maxRaces = 100

var errContended = errors.New("the store kept changing under a transaction")

func (l *Ledger) gate(checks []store.Check, v *view, mark int64) {
	checks[0] = store.Incarnation(v.incarnation)
	checks[1] = store.Equal(stampKey, v.stamp)
	checks[2] = store.AtLeast(l.writerKey, mark)
}

func (p *partition) state() (*view, int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.view, p.mark
}

// acknowledge accepts a write, unless this gateway has meanwhile vouched for a
// newer incarnation, which may not hold it.
func (p *partition) acknowledge(incarnation string, mark int64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if incarnation != p.incarnation {
		return fmt.Errorf("%w: it failed over meanwhile", errInDoubt)
	}
	p.mark = max(p.mark, mark)
	return nil
}

// fence stops accepting other incarnations' answers, and returns the mark that
// this one must have reached.
func (p *partition) fence(incarnation string) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.incarnation = incarnation
	return p.mark
}

func (p *partition) setView(v *view) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.view = v
}

// rejoin replaces a view that the store no longer accepts.
func (l *Ledger) rejoin(ctx context.Context, p int, stale *view) error {
	part := &l.partitions[p]
	part.joining.Lock()
	defer part.joining.Unlock()
	if current, _ := part.state(); current != nil && current != stale {
		return nil
	}
	if part.joinErr != nil && time.Since(part.joinedAt) < 50*time.Millisecond {
		return part.joinErr
	}
	part.setView(nil)
	part.joinErr, part.joinedAt = l.join(ctx, p), time.Now()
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
		if err != nil {
			return err
		}
		if r.Lost != "" {
			return fmt.Errorf("%w (%s)", ErrLost, r.Lost)
		}
		l.journal.meet(r.Gateways)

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
			return l.declareLost(ctx, t, r)
		case !result.Applied:
			continue
		}
		if err := part.acknowledge(incarnation, result.Counters[0]); err != nil {
			return err
		}
		if r.Cleared != incarnation {
			return fmt.Errorf(`%w, and these gateways have yet to confirm their writes: %s; start them, or run "procura ledger recover"`,
				errWaiting, strings.Join(waitingFor, ", "))
		}
		l.journal.stale.Store(true)
		part.setView(&view{[]byte(incarnation), stamp})
		return nil
	}
	return errContended
}

// declareLost stops the other gateways too. If that write fails, the next look
// at the partition comes here again.
func (l *Ledger) declareLost(ctx context.Context, failed *transaction, r *roster) error {
	r.Lost = "gateway " + l.id + " is missing writes"
	_, writes := r.writes()
	_, _ = l.store.Apply(ctx, store.Tx{Partition: failed.Partition, Checks: failed.Checks[:2], Writes: writes})
	return fmt.Errorf("%w (%s)", ErrLost, r.Lost)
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
