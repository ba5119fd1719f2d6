package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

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

	// joining is held while the roster is read and changed. Those who waited
	// for a join share its failure, so that they do not queue up to repeat it.
	joining sync.Mutex
	joins   atomic.Uint64
	joinErr error

	// reachedDay is the latest day that the store's clock has been seen in.
	reachedDay atomic.Int64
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
	sent := false
	for range maxRaces {
		v, mark := part.state()
		if v != nil {
			l.gate(t.Checks, v, mark)
			t.Writes[0] = store.Add(l.writerKey, 1, store.Never)
			sent = true
			if result, err = l.store.Apply(ctx, t.Tx); err != nil {
				// Each transaction in doubt leaves work to retry. Until a join
				// succeeds none is sent, so an outage does not pile them up.
				part.dropView(v)
				return result, 0, fmt.Errorf("%w: %w", errInDoubt, err)
			}
			if result.Applied {
				return result, result.Counters[0], part.acknowledge(string(v.incarnation), result.Counters[0])
			}
			if result.Failed >= gateChecks {
				return result, 0, nil
			}
		}
		if err := l.rejoin(ctx, t.Partition, v); err != nil && sent {
			// The gate may have refused only the second copy of a transaction
			// that the store's client sent twice.
			return result, 0, fmt.Errorf("%w: %w", errInDoubt, err)
		} else if err != nil {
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

// wasJoined reports whether this process has ever found a ledger here.
func (p *partition) wasJoined() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.incarnation != ""
}

func (p *partition) dropView(stale *view) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.view == stale {
		p.view = nil
	}
}

func (p *partition) setView(v *view) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.view = v
}
