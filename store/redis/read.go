package redis

import (
	"context"
	"errors"
	"strings"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
)

// page bounds how many index entries one script handles, since Redis serves
// nobody else meanwhile.
const page = 500

// Incarnation implements [store.Store]. It is the master's replication id.
func (s *Store) Incarnation(ctx context.Context, partition int) (string, error) {
	reply, err := s.send(ctx, partition, nil, "incarnation")
	if err != nil {
		return "", s.describe(err)
	}
	return reply.Text()
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, partition int, keys ...string) ([][]byte, error) {
	if err := batch.CheckPartition(partition); err != nil {
		return nil, err
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = partitions[partition].entries + key
	}
	reply, err := s.send(ctx, partition, names, "get")
	if err != nil {
		return nil, s.describe(err)
	}
	items, _ := reply.Slice()
	if len(items) != 1+len(keys) {
		return nil, s.describe(errReply)
	}
	values := make([][]byte, len(keys))
	for i, item := range items[1:] { // the first is the fence
		values[i] = value(item)
	}
	return values, nil
}

// Range implements [store.Store].
func (s *Store) Range(ctx context.Context, partition int, prefix, after string, limit int) ([]store.Entry, error) {
	low, high, err := batch.Bounds(partition, prefix, after, limit)
	if err != nil || low >= high {
		return nil, err
	}
	names := &partitions[partition]
	var entries []store.Entry
	for from, count := "["+names.entries+low, min(limit, page); len(entries) < limit; count = page {
		reply, err := s.send(ctx, partition, []string{names.index}, "range", from, "("+names.entries+high, count)
		if err != nil {
			return nil, s.describe(err)
		}
		pairs, _ := reply.Slice()
		for ; len(pairs) >= 2 && len(entries) < limit; pairs = pairs[2:] {
			name, _ := pairs[0].(string)
			// The index holds an expired key until it is swept.
			if found := value(pairs[1]); found != nil {
				entries = append(entries, store.Entry{Key: strings.TrimPrefix(name, names.entries), Value: found})
			}
			from = "(" + name
			count--
		}
		if count > 0 {
			break
		}
	}
	return entries, nil
}

// sweep takes expired keys out of every partition's index.
func (s *Store) sweep(ctx context.Context) (failures error) {
	for partition := range partitions {
		keys := []string{partitions[partition].index, partitions[partition].due}
		for swept := page; swept == page; {
			reply, err := s.send(ctx, partition, keys, "sweep", page)
			if err != nil {
				failures = errors.Join(failures, err)
				break
			}
			swept, _ = reply.Int()
		}
	}
	return failures
}
