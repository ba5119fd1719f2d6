package statuslist

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strconv"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/store"
)

// A list is stored in the partition of its id, under these keys:
//
//	status/ID      its header, which never changes
//	status/ID/rev  a counter that grows with each change of status
//	status/ID/N    chunk N, absent until an entry in it is allocated
//
// A change rewrites one chunk, so its cost does not depend on the list's size.
const (
	storedVersion = 1
	chunkSize     = 256
	defaultSize   = 1 << 14
	maxSize       = 1 << 20
	idBytes       = 16

	// A stored entry has the two bits of its status, except that 0 is a free
	// entry and this is a valid one.
	storedValid Status = 3
)

var errDamaged = errors.New("the stored status list is damaged")

type storedList struct {
	Version int    `json:"version"`
	URI     string `json:"uri"`
	Size    int64  `json:"size"`

	store  store.Store
	id     string
	header []byte
}

// createList names the list at random. Were lists numbered, a wiped store would
// publish list 1 again, with every revoked mandate in it valid.
func createList(ctx context.Context, s store.Store, baseURL string, size int64) (*storedList, error) {
	random := make([]byte, idBytes)
	_, _ = rand.Read(random)
	l := &storedList{Version: storedVersion, Size: size, store: s, id: b64.Encode(random)}
	l.URI = baseURL + "/" + l.id
	var err error
	if l.header, err = json.Marshal(l); err != nil {
		return nil, err
	}
	_, err = s.Apply(ctx, store.Tx{Partition: l.partition(), Writes: []store.Write{
		store.Put(l.key(), l.header, store.Never),
		store.Add(l.revisionKey(), 1, store.Never),
	}})
	return l, err
}

// readList returns nil if there is no such list.
func readList(ctx context.Context, s store.Store, id string) (*storedList, error) {
	if random, err := b64.Decode(id); err != nil || len(random) != idBytes {
		return nil, nil
	}
	l := &storedList{store: s, id: id}
	values, err := s.Get(ctx, l.partition(), l.key())
	if err != nil || values[0] == nil {
		return nil, err
	}
	l.header = values[0]
	err = json.Unmarshal(l.header, l)
	if l.Version > storedVersion {
		return nil, fmt.Errorf("a status list is stored in format %d, which needs a newer release", l.Version)
	}
	if err != nil || l.Version < 1 || l.Size < 1 || l.Size > maxSize {
		return nil, errDamaged
	}
	return l, nil
}

func (l *storedList) partition() int      { return store.PartitionOf(l.id) }
func (l *storedList) key() string         { return "status/" + l.id }
func (l *storedList) revisionKey() string { return l.key() + "/rev" }
func (l *storedList) chunks() int64       { return (l.Size + chunkSize - 1) / chunkSize }

// read returns the revision and count chunks from first on, as of one moment.
func (l *storedList) read(ctx context.Context, first, count int64) (int64, []chunk, error) {
	keys := []string{l.revisionKey()}
	for n := range count {
		keys = append(keys, l.key()+"/"+strconv.FormatInt(first+n, 10))
	}
	values, err := l.store.Get(ctx, l.partition(), keys...)
	if err != nil {
		return 0, nil, err
	}
	// If the store was wiped since the header was read, this keeps absent chunks
	// from passing for valid entries.
	revision, err := strconv.ParseInt(string(values[0]), 10, 64)
	if err != nil {
		return 0, nil, errDamaged
	}
	chunks := make([]chunk, count)
	for n := range count {
		value := values[1+n]
		if value != nil && len(value) != len(freeChunk) {
			return 0, nil, errDamaged
		}
		start := (first + n) * chunkSize
		chunks[n] = chunk{key: keys[1+n], value: value, start: start, end: min(start+chunkSize, l.Size)}
	}
	return revision, chunks, nil
}

// unchanged begins a transaction that applies only if c is still as it was read.
func (l *storedList) unchanged(c chunk) store.Tx {
	return store.Tx{Partition: l.partition(), Checks: []store.Check{store.Equal(l.key(), l.header), store.Equal(c.key, c.value)}}
}

// A chunk holds the entries of its list from start up to end.
type chunk struct {
	key        string
	value      []byte
	start, end int64
}

var freeChunk [chunkSize / 4]byte

func (c chunk) entries() *List {
	if c.value == nil {
		return &List{bits: 2, packed: freeChunk[:]}
	}
	return &List{bits: 2, packed: c.value}
}

func (c chunk) stored(index int64) Status {
	status, _ := c.entries().Get(index - c.start)
	return status
}

func (c chunk) isFree(index int64) bool { return c.stored(index) == 0 }

// status is Valid for a free entry too, so that a list does not tell how many
// mandates it has, and a new mandate is good under a cached list.
func (c chunk) status(index int64) Status {
	if status := c.stored(index); status != storedValid {
		return status
	}
	return Valid
}

func (c chunk) put(index int64, status Status) store.Write {
	if status == Valid {
		status = storedValid
	}
	changed := List{bits: 2, packed: bytes.Clone(c.entries().packed)}
	_ = changed.Set(index-c.start, status)
	return store.Put(c.key, changed.packed, store.Never)
}
