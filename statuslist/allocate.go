package statuslist

import (
	"context"
	"crypto/rand"
	"math/big"
	"slices"

	"github.com/procura/procura/store"
)

// currentKey holds the id of the list that new entries come from.
const currentKey = "status/current"

// Allocate returns a valid entry that no publisher on this store has given out
// before. Its index is random, so it says nothing of when it was issued or of
// its neighbours. A full list is followed by a new one.
func (p *Publisher) Allocate(ctx context.Context) (Ref, error) {
	s := p.options.Store
	for {
		current, err := s.Get(ctx, store.PartitionOf(currentKey), currentKey)
		if err != nil {
			return Ref{}, err
		}
		list, err := readList(ctx, s, string(current[0]))
		if err != nil {
			return Ref{}, err
		}
		// A list keeps the URL that its mandates name, so a new BaseURL needs a new list.
		if list != nil && list.URI == p.options.BaseURL+"/"+list.id {
			index, err := list.claim(ctx)
			if err != nil {
				return Ref{}, err
			}
			if index >= 0 {
				return Ref{URI: list.URI, Index: index}, nil
			}
		}
		if err := p.rollOver(ctx, current[0]); err != nil {
			return Ref{}, err
		}
	}
}

// rollOver makes a new list the current one, unless another allocation has
// just done so. The loser's list stays, unused: it is two small keys, and
// deleting one in error would lose mandates.
func (p *Publisher) rollOver(ctx context.Context, current []byte) error {
	s := p.options.Store
	list, err := createList(ctx, s, p.options.BaseURL, p.options.Size)
	if err != nil {
		return err
	}
	_, err = s.Apply(ctx, store.Tx{
		Partition: store.PartitionOf(currentKey),
		Checks:    []store.Check{store.Equal(currentKey, current)},
		Writes:    []store.Write{store.Put(currentKey, []byte(list.id), store.Never)},
	})
	return err
}

// claim takes a free entry and returns its index, or -1 if the list is full.
func (l *storedList) claim(ctx context.Context) (int64, error) {
	for {
		_, chunks, err := l.read(ctx, randomBelow(l.chunks()), 1)
		if err == nil && chunks[0].isFull() {
			_, chunks, err = l.read(ctx, 0, l.chunks())
			chunks = slices.DeleteFunc(chunks, chunk.isFull)
		}
		if err != nil || len(chunks) == 0 {
			return -1, err
		}
		c := chunks[randomBelow(int64(len(chunks)))]
		var free []int64
		for index := c.start; index < c.end; index++ {
			if c.isFree(index) {
				free = append(free, index)
			}
		}
		index := free[randomBelow(int64(len(free)))]
		tx := l.unchanged(c)
		tx.Writes = []store.Write{c.put(index, Valid)}
		result, err := l.store.Apply(ctx, tx)
		switch {
		case err != nil || result.Applied:
			return index, err
		case result.Failed == 0:
			// Its header is gone, so it has no more entries to give.
			return -1, nil
		}
	}
}

func (c chunk) isFull() bool {
	for index := c.start; index < c.end; index++ {
		if c.isFree(index) {
			return false
		}
	}
	return true
}

func randomBelow(n int64) int64 {
	// The system's generator does not fail.
	random, _ := rand.Int(rand.Reader, big.NewInt(n))
	return random.Int64()
}
