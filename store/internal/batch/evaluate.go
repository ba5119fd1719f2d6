package batch

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/procura/procura/store"
)

// ErrNotCounter fails a transaction that counts on a key holding something else.
var ErrNotCounter = errors.New("a key that is used as a counter holds another kind of value")

// A State is what a key holds.
type State struct {
	Value   []byte // nil if there is none
	Expires int64
	// Known is false for a key that has been neither read nor written.
	Known bool
}

// At returns the value, or nil if it has expired by the Unix second now.
func (s *State) At(now int64) []byte {
	if s.Expires != store.Never && s.Expires <= now {
		return nil
	}
	return s.Value
}

// A Row is a key's state while a batch is evaluated.
type Row struct {
	Partition int
	Key       string
	State
	// LastWrite is the kind of the batch's last write to the key, or 0.
	LastWrite store.Operation
}

// Rows gives an [Evaluator] the row of a key, the same one throughout a batch.
// Its state must be known if read is set.
type Rows interface {
	Row(partition int, key string, read bool) (*Row, error)
}

// A Change is a row that a batch wrote, and its state before the batch.
type Change struct {
	*Row
	Before State
}

// An Evaluator runs transactions against rows in memory. Many writes to one
// key come out as one change.
type Evaluator struct {
	// Changes is what the store must write. Its values may be the callers' own slices.
	Changes []Change

	rows        Rows
	now         time.Time
	incarnation string
	undo        []undo
}

type undo struct {
	row *Row
	was Row
}

// Run sets the Result or Err of each call, in order, and replaces e.Changes.
func (e *Evaluator) Run(calls []*Call, rows Rows, now time.Time, incarnation string) {
	clear(e.Changes)
	e.Changes, e.rows, e.now, e.incarnation = e.Changes[:0], rows, now, incarnation
	for _, call := range calls {
		call.Result, call.Err = e.apply(&call.Tx)
	}
}

func (e *Evaluator) apply(tx *store.Tx) (store.Result, error) {
	for i := range tx.Checks {
		holds, found, err := e.check(tx.Partition, &tx.Checks[i])
		if err != nil {
			return store.Result{}, err
		}
		if !holds {
			return store.Result{Failed: i, Found: bytes.Clone(found)}, nil
		}
	}
	e.undo = e.undo[:0]
	changes := len(e.Changes)
	result := store.Result{Applied: true}
	for i := range tx.Writes {
		sum, err := e.write(tx.Partition, &tx.Writes[i])
		if err != nil {
			for _, v := range slices.Backward(e.undo) {
				*v.row = v.was
			}
			e.Changes = e.Changes[:changes]
			return store.Result{}, err
		}
		if tx.Writes[i].Operation == store.OpAdd {
			if result.Counters == nil {
				result.Counters = make([]int64, 0, len(tx.Writes)-i)
			}
			result.Counters = append(result.Counters, sum)
		}
	}
	return result, nil
}

func (e *Evaluator) check(partition int, check *store.Check) (holds bool, found []byte, err error) {
	switch check.Condition {
	case store.IsBefore:
		return e.now.UnixMilli() < check.N, nil, nil
	case store.IsIncarnation:
		if string(check.Value) == e.incarnation {
			return true, nil, nil
		}
		return false, []byte(e.incarnation), nil
	}
	row, err := e.rows.Row(partition, check.Key, true)
	if err != nil {
		return false, nil, err
	}
	found = row.At(e.now.Unix())
	switch check.Condition {
	case store.IsAbsent:
		return found == nil, found, nil
	case store.IsEqual:
		return found != nil && bytes.Equal(found, check.Value), found, nil
	case store.IsDifferent:
		return found == nil || !bytes.Equal(found, check.Value), found, nil
	}
	n, err := counter(found)
	if check.Condition == store.IsWithin {
		return n+check.N <= check.Cap, found, err
	}
	return n >= check.N, found, err
}

func (e *Evaluator) write(partition int, write *store.Write) (sum int64, err error) {
	row, err := e.rows.Row(partition, write.Key, write.Operation == store.OpAdd)
	if err != nil {
		return 0, err
	}
	next := State{Known: true}
	switch write.Operation {
	case store.OpPut:
		next.Value, next.Expires = write.Value, write.Expires
	case store.OpAdd:
		if sum, err = counter(row.At(e.now.Unix())); err != nil {
			return 0, err
		}
		sum = min(max(sum+write.N, 0), store.MaxCounter)
		next.Value, next.Expires = strconv.AppendInt(nil, sum, 10), write.Expires
	}
	if next.At(e.now.Unix()) == nil {
		next = State{Known: true}
	}
	e.undo = append(e.undo, undo{row, *row})
	if row.LastWrite == 0 {
		e.Changes = append(e.Changes, Change{row, row.State})
	}
	row.State, row.LastWrite = next, write.Operation
	return sum, nil
}

func counter(value []byte) (n int64, err error) {
	for _, digit := range value {
		if n = n*10 + int64(digit-'0'); digit-'0' > 9 || n > store.MaxCounter {
			return 0, ErrNotCounter
		}
	}
	return n, nil
}
