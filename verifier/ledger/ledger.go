// Package ledger keeps what a verifier must remember: spent nonces, idempotency
// keys, what each mandate has used, and local revocations and enrolments. Its
// rules are written once, over any [store.Store].
//
// [Ledger.Admit] checks and reserves in one atomic, durable transaction, and
// [Hold.Settle] resolves the reservation in another. An error from the store
// never lets a call through and never gives budget back.
//
// Each change is also written to the audit log, after the store. So the logs of
// all gateways can rebuild the ledger ([Recover]), erring only toward counting
// too much, and each gateway can tell when the store has lost its writes.
package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

// Options are the settings of [Open].
type Options struct {
	// Log receives every change. Without one nothing can be rebuilt, and a store
	// that lost data while the process was down goes unnoticed.
	Log *audit.Log
	// Create makes the ledger if neither the store nor the log has seen one. Set
	// it only for a store that no other process uses; a shared one needs [Init].
	Create bool
	// Logger hears of trouble with the store. The default is slog's.
	Logger *slog.Logger
	// Now is the clock. The default is time.Now.
	Now func() time.Time
}

// A Ledger is one gateway's handle on the ledger in a store. It is safe for
// concurrent use.
type Ledger struct {
	store  store.Store
	log    *audit.Log
	logger *slog.Logger
	now    func() time.Time

	// id is this gateway's name in the roster, and writerKey counts its writes.
	id, writerKey string
	partitions    [store.Partitions]partition
	journal       journalState
	health        atomic.Pointer[error]

	// life bounds the work in the background, and ends when Close stops waiting.
	life    context.Context
	endLife context.CancelFunc
	// starting keeps background work from starting while closing is being closed.
	starting             sync.RWMutex
	closing              chan struct{}
	watching, background sync.WaitGroup
	retryDelay           time.Duration
	trailing             trailing
	// leaving keeps a late call from registering this gateway again.
	leaving   atomic.Bool
	closeOnce func() error
}

// Open joins the ledger in s. It fails with [ErrNoLedger] or [ErrLost] rather
// than start from a fresh budget. The caller still owns the store and the log,
// and closes them after the ledger.
func Open(ctx context.Context, s store.Store, opts Options) (*Ledger, error) {
	l := &Ledger{
		store: s, log: opts.Log, now: opts.Now, logger: cmp.Or(opts.Logger, slog.Default()),
		id: rand.Text(), closing: make(chan struct{}), retryDelay: 500 * time.Millisecond, trailing: trailing{delay: trailingDelay},
	}
	if l.now == nil {
		l.now = time.Now
	}
	var past position
	if l.log != nil {
		var err error
		if past, err = lastPosition(l.log.Dir()); err != nil {
			return nil, err
		}
		l.id = l.log.ID()
	}
	l.writerKey = writerKey(l.id)
	l.resume(past)
	if opts.Create && !past.hasHistory() {
		if err := create(ctx, s); err != nil && !errors.Is(err, ErrExists) {
			return nil, err
		}
	}
	// Joining part of a ledger that Init has not finished would make it look used.
	err := eachPartition(func(p int) error {
		_, _, err := readRoster(ctx, s, p)
		return err
	})
	if err == nil {
		err = l.probe(ctx)
	}
	if err == nil || errors.Is(err, errWaiting) {
		err = l.recordPosition()
	}
	if err != nil {
		// The others must not wait for a gateway that never started.
		_ = l.leaveAll(ctx)
		return nil, err
	}
	l.life, l.endLife = context.WithCancel(context.Background())
	l.closeOnce = sync.OnceValue(l.close)
	l.watching.Go(l.watch)
	return l, nil
}

// ID is this gateway's name in the ledger, and that of its audit log.
func (l *Ledger) ID() string { return l.id }

// Err returns nil if, when last looked at, the whole ledger could admit calls.
// It is at most about a second old.
func (l *Ledger) Err() error { return *l.health.Load() }

// Close finishes the settlements under way and leaves the roster, so that other
// gateways will not wait for this one. Call it after the last call has settled.
// It gives a store that does not answer five seconds.
func (l *Ledger) Close() error { return l.closeOnce() }

const closePatience = 5 * time.Second

func (l *Ledger) close() error {
	defer l.endLife()
	defer time.AfterFunc(closePatience, l.endLife).Stop()
	l.starting.Lock()
	close(l.closing)
	l.starting.Unlock()
	l.background.Wait()
	l.watching.Wait()
	l.health.Store(&errClosed)

	logErr := l.recordPosition()
	if err := l.leaveAll(l.life); err != nil {
		l.logger.Warn("this gateway stays registered; if the store restarts, the others will wait for it", "error", err)
	}
	return logErr
}

var errClosed = errors.New("the ledger is closed")

// persist repeats a write that must not be dropped until it succeeds or the
// ledger closes. Until then the reservation counts, which is the safe side.
// The first try is at once if now is set.
func (l *Ledger) persist(now bool, write func(context.Context) error) {
	l.inBackground(func() { l.insist(now, write) })
}

func (l *Ledger) insist(now bool, write func(context.Context) error) {
	if now && write(l.life) == nil {
		return
	}
	for open := true; open; {
		if open = l.pause(l.retryDelay); write(l.life) == nil {
			return
		}
	}
}

// inBackground starts work that Close waits for, unless it has begun.
func (l *Ledger) inBackground(work func()) {
	l.starting.RLock()
	defer l.starting.RUnlock()
	select {
	case <-l.closing:
	default:
		l.background.Go(work)
	}
}

// pause waits for d, and reports false if the ledger began to close instead.
func (l *Ledger) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-l.closing:
		return false
	}
}

// unavailable is the refusal for any trouble with the store.
func unavailable(cause error) *mandate.Refusal {
	detail := "the ledger's store cannot be reached; sign the call again later"
	switch {
	case errors.Is(cause, ErrLost), errors.Is(cause, ErrNoLedger):
		detail = "the ledger has lost data; nothing runs until the operator rebuilds it with procura ledger recover"
	case errors.Is(cause, errWaiting):
		detail = "the ledger's store has restarted and is being checked; sign the call again shortly"
	case errors.Is(cause, store.ErrForgetful):
		detail = "the ledger's store is not set up to keep its data; nothing runs until the operator corrects it"
	}
	return mandate.Internal.Refuse("%s", detail).Because(cause)
}

// eachPartition runs f for all partitions at once, so that they share the
// store's commits, and returns the gravest error.
func eachPartition(f func(partition int) error) error {
	var errs [store.Partitions]error
	var wg sync.WaitGroup
	for p := range store.Partitions {
		wg.Go(func() { errs[p] = f(p) })
	}
	wg.Wait()
	for _, err := range errs {
		if err != nil && !errors.Is(err, errWaiting) {
			return err
		}
	}
	return cmp.Or(errs[:]...)
}
