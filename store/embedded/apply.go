package embedded

import (
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
)

// Apply implements [store.Store].
func (s *Store) Apply(ctx context.Context, tx store.Tx) (store.Result, error) {
	return s.queue.Apply(ctx, tx)
}

func (s *Store) commit(calls []*batch.Call) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.usable(); err != nil {
		return err
	}
	s.evaluator.Run(calls, &s.cache, s.now(), incarnation)
	changes := s.evaluator.Changes
	defer s.cache.settle(changes)
	if len(changes) == 0 {
		return nil
	}

	// Writing to a batch without an index cannot fail.
	b := s.db.NewBatch()
	for _, change := range changes {
		s.scratch = appendKey(s.scratch[:0], change.Partition, change.Key)
		n := len(s.scratch)
		if change.Value == nil {
			_ = b.Delete(s.scratch, nil)
			continue
		}
		s.scratch = appendState(s.scratch, change.State)
		_ = b.Set(s.scratch[:n], s.scratch[n:], nil)
		s.expiries.note(s.scratch[:n], change.Before.Expires, change.Expires)
	}
	s.expiries.flush(b)
	return s.health.commit(b, pebble.Sync)
}
