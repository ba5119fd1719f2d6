// Package batch holds what the stores share: the queue that lets concurrent
// transactions use one commit, the checks on their arguments, and the
// evaluation of a transaction against the rows that it names.
package batch

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/procura/procura/internal/lull"
	"github.com/procura/procura/store"
)

// A batch stops growing at either bound, so that one commit stays short.
const (
	maxCalls = 512
	maxBytes = 4 << 20
)

// ErrClosed is returned by every call on a closed store.
var ErrClosed = errors.New("the store is closed")

// A Call is a transaction on its way through a [Queue].
type Call struct {
	Tx     store.Tx
	Result store.Result
	Err    error

	// Size is about how many bytes the transaction holds.
	Size int

	done chan struct{}
}

// A Queue commits one batch at a time. Whatever arrives during a commit forms
// the next batch, so batches grow with the load and nobody waits for a timer.
type Queue struct {
	commit func([]*Call) error
	where  Place
	ended  chan struct{}
	// spare is not global, because a channel cannot leave a synctest bubble.
	spare sync.Pool

	mu      sync.Mutex
	arrived sync.Cond
	waiting []*Call
	closed  bool
}

// A Place is where a commit's work is done.
type Place bool

const (
	// Here, each sync costs this process, so a batch waits for calls still in sockets.
	Here Place = true
	// AtServer, those calls are better read while the server works on the batch.
	AtServer Place = false
)

// NewQueue starts a queue. The commit function sets each call's Result or Err,
// or returns an error if the store as a whole is unusable. That error also goes
// to the calls that arrived meanwhile: they would otherwise wait out one
// timeout after another.
func NewQueue(commit func([]*Call) error, where Place) *Queue {
	q := &Queue{commit: commit, where: where, ended: make(chan struct{})}
	q.spare.New = func() any { return &Call{done: make(chan struct{}, 1)} }
	q.arrived.L = &q.mu
	go q.run()
	return q
}

// Apply implements [store.Store.Apply].
func (q *Queue) Apply(ctx context.Context, tx store.Tx) (store.Result, error) {
	size, err := checkTx(tx)
	if err != nil {
		return store.Result{}, err
	}
	if err := ctx.Err(); err != nil {
		return store.Result{}, err
	}
	call := q.spare.Get().(*Call)
	call.Tx, call.Size = tx, size

	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return store.Result{}, ErrClosed
	}
	q.waiting = append(q.waiting, call)
	q.mu.Unlock()
	q.arrived.Signal()

	if cancelled := ctx.Done(); cancelled == nil {
		<-call.done
	} else {
		select {
		case <-call.done:
		case <-cancelled:
			q.withdraw(call)
			return store.Result{}, ctx.Err()
		}
	}
	result, err := call.Result, call.Err
	*call = Call{done: call.done}
	q.spare.Put(call)
	return result, err
}

// withdraw drops a call that no batch has taken yet, so that callers who give
// up on a slow store do not pile up work for it.
func (q *Queue) withdraw(call *Call) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.waiting, call); i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
}

// Close refuses new transactions and waits for those already queued.
func (q *Queue) Close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.arrived.Signal()
	<-q.ended
}

func (q *Queue) run() {
	defer close(q.ended)
	var batch []*Call
	for q.await() {
		lull.Await(q.gathered, q.where == Here && len(batch) > 1)
		if batch = q.take(batch[:0]); len(batch) == 0 {
			continue
		}
		if err := q.commit(batch); err != nil {
			q.mu.Lock()
			batch, q.waiting = append(batch, q.waiting...), nil
			q.mu.Unlock()
			for _, call := range batch {
				call.Result, call.Err = store.Result{}, err
			}
		}
		for _, call := range batch {
			call.done <- struct{}{}
		}
		clear(batch)
	}
}

// await reports whether there is work, after waiting for some or for Close.
func (q *Queue) await() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) == 0 && !q.closed {
		q.arrived.Wait()
	}
	return len(q.waiting) > 0
}

func (q *Queue) gathered() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return min(len(q.waiting), maxCalls)
}

func (q *Queue) take(batch []*Call) []*Call {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := 0
	for size := 0; n < min(len(q.waiting), maxCalls) && size < maxBytes; n++ {
		size += q.waiting[n].Size
	}
	batch = append(batch, q.waiting[:n]...)
	q.waiting = slices.Delete(q.waiting, 0, n)
	return batch
}
