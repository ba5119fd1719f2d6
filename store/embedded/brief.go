package embedded

import (
	"encoding/binary"
	"hash/maphash"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
)

// generationSeconds is how far apart the expiries of one generation may be.
const generationSeconds = 64

// generationOf names a generation by the second at which all of it has expired.
func generationOf(expires int64) int64 {
	if expires == store.Never {
		return math.MaxInt64 - 1
	}
	return roundUp(expires, generationSeconds)
}

// briefKeys knows which generations may hold a key that starts with
// [store.Brief]. So looking for a new nonce reads nothing from the database, and
// old ones leave it a generation at a time.
type briefKeys struct {
	seed maphash.Seed
	// generations hold the hashes of their keys. A collision only costs a read.
	generations map[int64]map[uint32]struct{}
}

func loadBriefKeys(db *pebble.DB) (*briefKeys, error) {
	k := &briefKeys{maphash.MakeSeed(), make(map[int64]map[uint32]struct{})}
	iter, err := db.NewIter(&pebble.IterOptions{LowerBound: []byte{briefPrefix}, UpperBound: []byte{briefPrefix + 1}})
	if err != nil {
		return nil, err
	}
	defer iter.Close()
	for ok := iter.First(); ok; ok = iter.Next() {
		if len(iter.Key()) <= timedBytes {
			return nil, errDamaged
		}
		k.note(iter.Key())
	}
	return k, iter.Error()
}

func (k *briefKeys) hash(record []byte) uint32 {
	return uint32(maphash.Bytes(k.seed, record[timedBytes:]))
}

// note takes the name of a brief key's record.
func (k *briefKeys) note(record []byte) {
	generation := int64(binary.BigEndian.Uint64(record[1:]))
	if k.generations[generation] == nil {
		k.generations[generation] = make(map[uint32]struct{})
	}
	k.generations[generation][k.hash(record)] = struct{}{}
}

// read finds a key under the name of its record in any generation, and may change
// that name.
func (k *briefKeys) read(db *pebble.DB, record []byte) (batch.State, error) {
	hash := k.hash(record)
	for generation, hashes := range k.generations {
		if _, maybe := hashes[hash]; maybe {
			binary.BigEndian.PutUint64(record[1:], uint64(generation))
			if state, err := readState(db, record); err != nil || state.Value != nil {
				return state, err
			}
		}
	}
	return batch.State{Known: true}, nil
}

// dropEnded deletes the generations that have expired by now.
func (k *briefKeys) dropEnded(b *pebble.Batch, now int64) {
	for generation := range k.generations {
		if generation <= now {
			_ = b.DeleteRange(appendTimed(nil, briefPrefix, generation), appendTimed(nil, briefPrefix, generation+1), nil)
			delete(k.generations, generation)
		}
	}
}
