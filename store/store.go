// Package store defines the small transactional interface on which Procura
// keeps all of its state. A store knows nothing of mandates: it applies a [Tx]
// of checks and writes, and reads keys and ordered ranges.
//
// The implementations are in store/embedded, store/redis and store/postgres.
// Package store/storetest holds the suite that each must pass.
package store

import (
	"context"
	"errors"
	"hash/fnv"
	"time"
)

const (
	// Partitions is how many independent key spaces a store has. A transaction
	// stays inside one, which is what lets Redis Cluster serve it.
	Partitions = 64

	// MaxCounter is the largest counter: Redis's Lua has only doubles.
	MaxCounter = 1<<53 - 1

	// Listed starts every key that Range can find. Other keys cost less,
	// because Redis need not index them.
	Listed = "/"

	// Brief starts the keys that are many, are mostly looked for in vain, and
	// expire within minutes. They behave like any other, but the embedded store
	// spends a few bytes of memory on each to find and reclaim them cheaply.
	Brief = "n/"
)

// ErrForgetful marks a server whose settings let it lose acknowledged writes.
var ErrForgetful = errors.New("the store can forget acknowledged writes")

// A Store is safe for concurrent use. Keys are printable ASCII and values are
// bytes, never empty. A counter is a key whose value is a decimal number; an
// absent one counts as 0. A key past its expiry, by the store's own clock, is
// absent, and its space is reclaimed without anyone touching it.
type Store interface {
	// Apply evaluates tx's checks in order and, if all hold, makes all of its
	// writes, atomically and isolated from every other transaction.
	//
	// When it returns without an error, the writes and all that the checks saw
	// are durable. After an error the transaction may have been applied, or
	// may be yet: callers make their transactions safe to repeat.
	Apply(ctx context.Context, tx Tx) (Result, error)

	// Get returns the value of each key, nil where absent, as of one moment.
	Get(ctx context.Context, partition int, keys ...string) ([][]byte, error)

	// Range returns, in byte order, up to limit entries whose keys start with
	// prefix and sort after the key after. The prefix starts with [Listed].
	Range(ctx context.Context, partition int, prefix, after string, limit int) ([]Entry, error)

	// Incarnation names the life of the server that holds the partition. It
	// changes whenever data could have gone back in time under a connected
	// client: after a restart, a failover or a move to another node.
	Incarnation(ctx context.Context, partition int) (string, error)

	// Close waits for the transactions under way and releases the store.
	Close() error
}

// An Entry is a key with its value.
type Entry struct {
	Key   string
	Value []byte
}

// A Tx is a list of conditions and the writes that depend on them. The store
// may read its slices until the transaction ends, even after Apply has returned
// an error, so callers do not change them.
type Tx struct {
	Partition int
	Checks    []Check
	Writes    []Write
}

// A Result says how a transaction ended.
type Result struct {
	// Applied is true if every check held.
	Applied bool
	// Failed is the index of the first check that did not hold, and Found the
	// value it saw: nil for an absent key or a deadline.
	Failed int
	Found  []byte
	// Counters has the new value for each Add write, in order, if Applied.
	Counters []int64
}

// PartitionOf spreads names evenly over the partitions. Stored data depends on
// it, so it can never change.
func PartitionOf(name string) int {
	h := fnv.New32a()
	_, _ = h.Write([]byte(name))
	return int(h.Sum32() % Partitions)
}

// A Condition is the kind of a [Check].
type Condition uint8

// The conditions, each described at the function that makes its check.
const (
	IsAbsent Condition = iota + 1
	IsEqual
	IsDifferent
	IsWithin
	IsAtLeast
	IsBefore
	IsIncarnation
)

// A Check is one condition of a transaction.
type Check struct {
	Condition Condition
	Key       string
	Value     []byte
	N, Cap    int64
}

// Absent holds if key has no value.
func Absent(key string) Check { return Check{Condition: IsAbsent, Key: key} }

// Equal holds if key has exactly this value. With a nil value it is [Absent],
// so that whatever Get returned can be made a condition.
func Equal(key string, value []byte) Check {
	if value == nil {
		return Absent(key)
	}
	return Check{Condition: IsEqual, Key: key, Value: value}
}

// Different holds if key is absent or has another value.
func Different(key string, value []byte) Check {
	return Check{Condition: IsDifferent, Key: key, Value: value}
}

// Within holds if the counter at key, plus n, is at most limit.
func Within(key string, n, limit int64) Check {
	return Check{Condition: IsWithin, Key: key, N: n, Cap: limit}
}

// AtLeast holds if the counter at key is n or more.
func AtLeast(key string, n int64) Check { return Check{Condition: IsAtLeast, Key: key, N: n} }

// Before holds while the store's own clock is before the deadline, which N
// keeps in Unix milliseconds.
func Before(deadline time.Time) Check {
	return Check{Condition: IsBefore, N: deadline.UnixMilli()}
}

// Incarnation holds if [Store.Incarnation] would return name. If it fails,
// Found is the present incarnation.
func Incarnation(name []byte) Check { return Check{Condition: IsIncarnation, Value: name} }

// An Operation is the kind of a [Write].
type Operation uint8

// The operations, each described at the function that makes its write.
const (
	OpPut Operation = iota + 1
	OpDelete
	OpAdd
)

// A Write is one change of a transaction. Writes take effect in order.
type Write struct {
	Operation Operation
	Key       string
	Value     []byte
	N         int64
	// Expires is the Unix second from which the key is absent, or [Never].
	// It replaces the key's earlier expiry.
	Expires int64
}

// Never is the expiry of a key that is kept until it is deleted.
const Never = 0

// Put sets key to value.
func Put(key string, value []byte, expires int64) Write {
	return Write{Operation: OpPut, Key: key, Value: value, Expires: expires}
}

// Delete removes key, if it is there.
func Delete(key string) Write { return Write{Operation: OpDelete, Key: key} }

// Add adds n, which may be negative, to the counter at key. The sum stops at 0
// and at [MaxCounter].
func Add(key string, n, expires int64) Write {
	return Write{Operation: OpAdd, Key: key, N: n, Expires: expires}
}
