package embedded

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2"

	"github.com/procura/procura/store"
)

const (
	// bucketSeconds is how finely expiries are indexed. A counter whose expiry
	// creeps forward is indexed again only when it enters another bucket.
	bucketSeconds = 16
	// sweepKeys is about how many keys are reclaimed before commits get a turn.
	sweepKeys = 256
)

// due is the end of the bucket that holds an expiry.
func due(expires int64) int64 { return roundUp(expires, bucketSeconds) }

// expiries gathers a batch's expiring keys into one index record for each
// bucket, which costs far less than one for each key.
type expiries struct {
	lists map[int64][]byte
}

func (e *expiries) note(partition int, key string, before, expires int64) {
	if expires == store.Never || due(expires) == due(before) {
		return
	}
	if e.lists == nil {
		e.lists = make(map[int64][]byte)
	}
	list := e.lists[due(expires)]
	e.lists[due(expires)] = append(append(binary.AppendUvarint(list, uint64(1+len(key))), byte(partition)), key...)
}

func (e *expiries) flush(b *pebble.Batch) {
	for due, list := range e.lists {
		_ = b.Set(binary.BigEndian.AppendUint64(expiryKey(due), rand.Uint64()), list, nil)
	}
	clear(e.lists)
}

func expiryKey(due int64) []byte {
	return appendTimed(make([]byte, 0, timedBytes+8), expiryPrefix, due)
}

// sweep reclaims the keys of every bucket and generation that has ended.
func (s *Store) sweep() error {
	now := s.now().Unix()
	for from := expiryKey(0); from != nil && now > 0; {
		select {
		case <-s.stop:
			return nil
		default:
		}
		var err error
		if from, err = s.sweepSome(from, now); err != nil {
			return err
		}
	}
	return nil
}

// sweepSome handles a few index records and returns the next one's key, if any.
func (s *Store) sweepSome(from []byte, now int64) (next []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.usable(); err != nil {
		return nil, err
	}
	iter, err := s.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: expiryKey(now + 1)})
	if err != nil {
		return nil, err
	}
	defer iter.Close()
	b := s.db.NewBatch()
	for ok, keys := iter.First(), 0; ok; ok = iter.Next() {
		if keys >= sweepKeys {
			next = append(next, iter.Key()...)
			break
		}
		list, err := iter.ValueAndErr()
		if err != nil {
			return nil, err
		}
		for ; len(list) > 0; keys++ {
			length, n := binary.Uvarint(list)
			if n <= 0 || length == 0 || length > uint64(len(list)-n) || list[n] >= store.Partitions {
				return nil, errDamaged
			}
			if err := s.reclaim(b, int(list[n]), string(list[n+1:n+int(length)]), now); err != nil {
				return nil, err
			}
			list = list[n+int(length):]
		}
		_ = b.Delete(iter.Key(), nil)
	}
	if err := iter.Error(); err != nil {
		return nil, err
	}
	if s.cache.brief.dropEnded(b, now); b.Empty() {
		return nil, b.Close()
	}
	// If a crash loses this batch, it loses the index's deletions too.
	return next, s.health.commit(b, pebble.NoSync)
}

// reclaim deletes key, unless it has been given a later expiry since it was indexed.
func (s *Store) reclaim(b *pebble.Batch, partition int, key string, now int64) error {
	state, err := s.cache.readThrough(partition, key)
	if err != nil || state.Value == nil || state.At(now) != nil {
		return err
	}
	if row := s.cache.rows[partition][key]; row != nil {
		s.cache.drop(row)
	}
	return b.Delete(appendName(nil, partition, key, state.Expires), nil)
}
