package batch

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/procura/procura/store"
)

func TestBatchesAreLargeOnOneCore(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	commits := 0
	q := NewQueue(func([]*Call) error { commits++; return nil }, Here)
	var callers sync.WaitGroup
	for range 64 {
		callers.Go(func() {
			for range 100 {
				_, _ = q.Apply(context.Background(), store.Tx{})
			}
		})
	}
	callers.Wait()
	if q.Close(); commits > 400 {
		t.Errorf("6400 transactions took %d commits", commits)
	}
}

func TestCallsBehindASlowCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outcome, errs := make(chan error), make(chan error, 2)
		committed := 0
		q := NewQueue(func(calls []*Call) error { committed += len(calls); return <-outcome }, Here)
		defer q.Close()
		apply := func(ctx context.Context) {
			go func() { _, err := q.Apply(ctx, store.Tx{}); errs <- err }()
			synctest.Wait()
		}

		impatient, cancel := context.WithCancel(t.Context())
		apply(t.Context())
		apply(impatient)
		cancel()
		if err := <-errs; !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled call returned %v", err)
		}
		outcome <- nil
		if err := <-errs; err != nil {
			t.Errorf("the call ahead of it returned %v", err)
		}

		down := errors.New("down")
		apply(t.Context())
		apply(t.Context())
		outcome <- down
		if first, second := <-errs, <-errs; !errors.Is(first, down) || !errors.Is(second, down) || committed != 2 {
			t.Errorf("got %v and %v, with %d calls sent to the store", first, second, committed)
		}
	})
}
