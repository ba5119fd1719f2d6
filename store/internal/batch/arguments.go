package batch

import (
	"errors"
	"fmt"
	"strings"

	"github.com/procura/procura/store"
)

// Every store has the limits of the most limited one, so that data can move
// between them.
const (
	// MaxKey is the longest key. A Postgres index entry must fit a third of a page.
	MaxKey = 1024
	// MaxValue is the largest value.
	MaxValue = 16 << 20
	// maxExpiry, in Unix seconds, is still exact in Lua as milliseconds.
	maxExpiry = store.MaxCounter / 1000
)

// CheckPartition refuses a partition that does not exist.
func CheckPartition(partition int) error {
	if partition < 0 || partition >= store.Partitions {
		return fmt.Errorf("there is no partition %d: they run from 0 to %d", partition, store.Partitions-1)
	}
	return nil
}

// Bounds checks the arguments of [store.Store.Range] and returns the keys that
// it covers: from low, up to but excluding high. There are none if low >= high.
func Bounds(partition int, prefix, after string, limit int) (low, high string, err error) {
	if !strings.HasPrefix(prefix, store.Listed) {
		return "", "", fmt.Errorf("a range's prefix must start with %q", store.Listed)
	}
	if limit < 0 {
		return "", "", fmt.Errorf("a range's limit cannot be %d", limit)
	}
	return max(prefix, after+"\x00"), prefix + "\x7f", CheckPartition(partition)
}

// checkTx refuses a malformed transaction, which could otherwise fail the
// others in its batch, and returns about how many bytes it holds. Keys that
// are only read need no check: a malformed one is absent.
func checkTx(tx store.Tx) (size int, err error) {
	for i := range tx.Checks {
		check := &tx.Checks[i]
		switch {
		case check.Condition < store.IsAbsent || check.Condition > store.IsIncarnation:
			return 0, fmt.Errorf("check %d has the unknown condition %d", i, check.Condition)
		case check.Condition == store.IsWithin && outOfRange(check.N):
			return 0, fmt.Errorf("check %d: %d is beyond a counter's range", i, check.N)
		}
		size += len(check.Key) + len(check.Value)
	}
	for i := range tx.Writes {
		write := &tx.Writes[i]
		if err := checkWrite(write); err != nil {
			return 0, fmt.Errorf("write %d: %w", i, err)
		}
		size += len(write.Key) + len(write.Value)
	}
	return size, CheckPartition(tx.Partition)
}

func checkWrite(write *store.Write) error {
	switch {
	case write.Operation < store.OpPut || write.Operation > store.OpAdd:
		return fmt.Errorf("unknown operation %d", write.Operation)
	case write.Key == "" || len(write.Key) > MaxKey:
		return fmt.Errorf("a key has 1 to %d bytes, not %d", MaxKey, len(write.Key))
	case !printable(write.Key):
		return errors.New("a key must be printable ASCII")
	case write.Operation == store.OpPut && (len(write.Value) == 0 || len(write.Value) > MaxValue):
		return fmt.Errorf("a value has 1 to %d bytes, not %d", MaxValue, len(write.Value))
	case outOfRange(write.N):
		return fmt.Errorf("%d is beyond a counter's range", write.N)
	case write.Expires < 0 || write.Expires > maxExpiry:
		return fmt.Errorf("the expiry %d is not a Unix time in seconds", write.Expires)
	}
	return nil
}

func outOfRange(n int64) bool { return n < -store.MaxCounter || n > store.MaxCounter }

func printable(key string) bool {
	for i := range len(key) {
		if key[i]-' ' > '~'-' ' {
			return false
		}
	}
	return true
}
