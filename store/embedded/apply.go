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
		s.write(b, change)
	}
	s.expiries.flush(b)
	return s.health.commit(b, pebble.Sync)
}

func (s *Store) write(b *pebble.Batch, change batch.Change) {
	brief, before := isBrief(change.Key), change.Before.Expires
	if change.Value == nil || brief && change.Before.Value != nil {
		s.scratch = appendName(s.scratch[:0], change.Partition, change.Key, before)
		_ = b.Delete(s.scratch, nil)
	}
	if change.Value == nil {
		return
	}
	s.scratch = appendName(s.scratch[:0], change.Partition, change.Key, change.Expires)
	n := len(s.scratch)
	s.scratch = appendState(s.scratch, change.State)
	_ = b.Set(s.scratch[:n], s.scratch[n:], nil)
	if brief {
		s.cache.brief.note(s.scratch[:n])
	} else {
		s.expiries.note(change.Partition, change.Key, before, change.Expires)
	}
}
