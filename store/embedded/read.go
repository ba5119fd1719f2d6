package embedded

import (
	"bytes"
	"cmp"
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
)

// incarnation never changes: the data cannot go back in time under the one
// process that has it open.
const incarnation = "embedded"

// Incarnation implements [store.Store].
func (s *Store) Incarnation(ctx context.Context, partition int) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := cmp.Or(batch.CheckPartition(partition), ctx.Err(), s.usable()); err != nil {
		return "", err
	}
	return incarnation, nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, partition int, keys ...string) ([][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := cmp.Or(batch.CheckPartition(partition), ctx.Err(), s.usable()); err != nil {
		return nil, err
	}
	now := s.now().Unix()
	values := make([][]byte, len(keys))
	for i, key := range keys {
		state, err := s.cache.readThrough(partition, key)
		if err != nil {
			return nil, err
		}
		values[i] = state.At(now)
	}
	return values, nil
}

// Range implements [store.Store].
func (s *Store) Range(ctx context.Context, partition int, prefix, after string, limit int) ([]store.Entry, error) {
	low, high, err := batch.Bounds(partition, prefix, after, limit)
	if err := cmp.Or(err, ctx.Err()); err != nil || low >= high {
		return nil, err
	}
	iter, err := s.iterate(appendName(nil, partition, low, store.Never), appendName(nil, partition, high, store.Never))
	if err != nil {
		return nil, err
	}
	defer s.iterators.Done()
	defer iter.Close()
	now := s.now().Unix()
	var entries []store.Entry
	for ok := iter.First(); ok && len(entries) < limit; ok = iter.Next() {
		state, err := parseState(iter.Value())
		if err != nil {
			return nil, cmp.Or(iter.Error(), err)
		}
		if value := state.At(now); value != nil {
			entries = append(entries, store.Entry{Key: string(iter.Key()[2:]), Value: bytes.Clone(value)})
		}
	}
	return entries, iter.Error()
}

// iterate returns a view of what is durable now, which can be read without
// holding up commits. The caller closes it and then calls s.iterators.Done.
func (s *Store) iterate(low, high []byte) (*pebble.Iterator, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.usable(); err != nil {
		return nil, err
	}
	iter, err := s.db.NewIter(&pebble.IterOptions{LowerBound: low, UpperBound: high})
	if err == nil {
		s.iterators.Add(1)
	}
	return iter, err
}
