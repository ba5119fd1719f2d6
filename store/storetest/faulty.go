package storetest

import (
	"context"
	"errors"
	"sync"

	"github.com/procura/procura/store"
)

// ErrInjected is the error of a transaction that a [Faulty] store made fail.
var ErrInjected = errors.New("injected store failure")

// A Fault is what happens to one transaction.
type Fault int

const (
	// NoFault lets the transaction through.
	NoFault Fault = iota
	// Lost reports an error, and the store never sees the transaction.
	Lost
	// Unacknowledged applies the transaction and reports an error.
	Unacknowledged
	// Delayed reports an error, and applies the transaction at the next [Faulty.Deliver].
	Delayed
)

// Faulty wraps a store and makes chosen transactions fail. Without a choice it
// passes everything: use &Faulty{Store: s}.
type Faulty struct {
	store.Store

	mu      sync.Mutex
	next    []Fault
	choose  func(store.Tx) Fault
	delayed []store.Tx
}

// FailNext gives the next transactions these faults, one each.
func (f *Faulty) FailNext(faults ...Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.next = faults
}

// FailWhen asks choose, which may be nil, about each transaction that FailNext
// does not cover. It is asked about one at a time.
func (f *Faulty) FailWhen(choose func(store.Tx) Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.choose = choose
}

// Apply implements [store.Store].
func (f *Faulty) Apply(ctx context.Context, tx store.Tx) (store.Result, error) {
	switch f.pick(tx) {
	case NoFault:
		return f.Store.Apply(ctx, tx)
	case Unacknowledged:
		if _, err := f.Store.Apply(ctx, tx); err != nil {
			return store.Result{}, err
		}
	}
	return store.Result{}, ErrInjected
}

func (f *Faulty) pick(tx store.Tx) (fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.next) > 0 {
		fault, f.next = f.next[0], f.next[1:]
	} else if f.choose != nil {
		fault = f.choose(tx)
	}
	if fault == Delayed {
		f.delayed = append(f.delayed, tx)
	}
	return fault
}

// Deliver applies the [Delayed] transactions, oldest first.
func (f *Faulty) Deliver(ctx context.Context) error {
	f.mu.Lock()
	delayed := f.delayed
	f.delayed = nil
	f.mu.Unlock()
	for _, tx := range delayed {
		if _, err := f.Store.Apply(ctx, tx); err != nil {
			return err
		}
	}
	return nil
}
