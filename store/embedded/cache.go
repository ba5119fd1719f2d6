package embedded

import (
	"bytes"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
)

const (
	cacheBytes = 24 << 20
	// rowOverhead is about what a row and its place in a map take.
	rowOverhead = 128
)

// A cache holds the rows of the batch under way and, up to cacheBytes, of
// earlier ones, absent keys included. Every write passes through it.
type cache struct {
	db    *pebble.DB
	brief *briefKeys
	rows  [store.Partitions]map[string]*batch.Row
	size  int
	name  []byte
}

// Row implements [batch.Rows].
func (c *cache) Row(partition int, key string, read bool) (*batch.Row, error) {
	row := c.rows[partition][key]
	if row == nil {
		if c.rows[partition] == nil {
			c.rows[partition] = make(map[string]*batch.Row)
		}
		row = &batch.Row{Partition: partition, Key: key}
		c.rows[partition][key] = row
		c.size += rowOverhead + len(key)
	}
	// Writing a brief key must remove it from the generation that it was in.
	if !row.Known && (read || isBrief(key)) {
		state, err := c.readThrough(partition, key)
		if err != nil {
			return nil, err
		}
		row.State = state
		c.size += len(state.Value)
	}
	return row, nil
}

// readThrough returns what the database holds.
func (c *cache) readThrough(partition int, key string) (batch.State, error) {
	c.name = appendName(c.name[:0], partition, key, store.Never)
	if isBrief(key) {
		return c.brief.read(c.db, c.name)
	}
	return readState(c.db, c.name)
}

// settle ends a batch. Keys that were deleted or put with an expiry, such as
// nonces, are seldom read again, so they leave at once rather than push out
// the counters.
func (c *cache) settle(changes []batch.Change) {
	for _, change := range changes {
		c.size += len(change.Value) - len(change.Before.Value)
		switch {
		case change.Value == nil, change.LastWrite == store.OpPut && change.Expires != store.Never:
			c.drop(change.Row)
		case change.LastWrite == store.OpPut:
			change.Value = bytes.Clone(change.Value)
		}
		change.LastWrite = 0
	}
	for c.size > cacheBytes {
		// A map is walked from a random place, so this evicts at random.
		evicted := 0
		for _, row := range c.rows[rand.IntN(store.Partitions)] {
			c.drop(row)
			if evicted++; evicted == 16 {
				break
			}
		}
	}
}

func (c *cache) drop(row *batch.Row) {
	delete(c.rows[row.Partition], row.Key)
	c.size -= rowOverhead + len(row.Key) + len(row.Value)
}
