package redis

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
)

// An encoder turns calls into the arguments of the script's apply job. Each key
// is sent once, in KEYS, and the program refers to it by number. The program is
// one flat MessagePack array, which Redis unpacks in C:
//
//	transaction:  number of checks, number of writes, the checks, the writes
//	check:        condition, key, operand
//	write:        operation, key, operand, expiry, the key's index or 0
//
// The reply is flat too. For each transaction it has 0 and the new counters, or
// the failed check's position from 1 and the value found, or -1 and nil for a
// value that is no counter.
type encoder struct {
	numbers [store.Partitions]map[string]int64
	indexes [store.Partitions]int64
	keys    []key
	size    int
}

// A key's name in Redis is its two parts joined.
type key struct{ prefix, name string }

func (e *encoder) encode(calls []*batch.Call) request {
	e.keys, e.size = e.keys[:0], 0
	e.add(partitions[calls[0].Tx.Partition].fence, "")
	items, size := 0, 0
	for _, call := range calls {
		items += 2 + 3*len(call.Tx.Checks) + 5*len(call.Tx.Writes)
		size += call.Size
	}
	b := binary.BigEndian.AppendUint32(append(make([]byte, 0, size+items), 0xdd), uint32(items))
	for _, call := range calls {
		tx := &call.Tx
		b = appendInt(appendInt(b, int64(len(tx.Checks))), int64(len(tx.Writes)))
		for i := range tx.Checks {
			b = e.appendCheck(b, tx.Partition, &tx.Checks[i])
		}
		for i := range tx.Writes {
			b = e.appendWrite(b, tx.Partition, &tx.Writes[i])
		}
	}
	for _, call := range calls {
		clear(e.numbers[call.Tx.Partition])
		e.indexes[call.Tx.Partition] = 0
	}
	return request{keys: e.names(), args: []any{"apply", b}}
}

func (e *encoder) appendCheck(b []byte, partition int, check *store.Check) []byte {
	b = append(b, byte(check.Condition))
	switch check.Condition {
	case store.IsBefore:
		return appendInt(append(b, 0), check.N)
	case store.IsIncarnation:
		return appendString(append(b, 0), check.Value)
	}
	b = appendInt(b, e.number(partition, check.Key))
	switch check.Condition {
	case store.IsEqual, store.IsDifferent:
		return appendString(b, check.Value)
	case store.IsWithin:
		// The most that the counter may be. Where a double rounds this, it is
		// beyond every counter anyway.
		return appendInt(b, min(max(check.Cap, math.MinInt64/2), math.MaxInt64/2)-check.N)
	}
	return appendInt(b, check.N)
}

func (e *encoder) appendWrite(b []byte, partition int, write *store.Write) []byte {
	b = appendInt(append(b, byte(write.Operation)), e.number(partition, write.Key))
	if write.Operation == store.OpPut {
		b = appendString(b, write.Value)
	} else {
		b = appendInt(b, write.N)
	}
	b = appendInt(b, write.Expires)
	if !strings.HasPrefix(write.Key, store.Listed) {
		return append(b, 0)
	}
	if e.indexes[partition] == 0 {
		e.indexes[partition] = e.add(partitions[partition].index, "")
		e.add(partitions[partition].due, "")
	}
	return appendInt(b, e.indexes[partition])
}

func (e *encoder) number(partition int, name string) int64 {
	n, seen := e.numbers[partition][name]
	if !seen {
		if e.numbers[partition] == nil {
			e.numbers[partition] = make(map[string]int64)
		}
		n = e.add(partitions[partition].entries, name)
		e.numbers[partition][name] = n
	}
	return n
}

func (e *encoder) add(prefix, name string) int64 {
	e.keys = append(e.keys, key{prefix, name})
	e.size += len(prefix) + len(name)
	return int64(len(e.keys))
}

// names joins the parts of all keys in one allocation.
func (e *encoder) names() []string {
	var all strings.Builder
	all.Grow(e.size)
	names := make([]string, len(e.keys))
	for i, key := range e.keys {
		start := all.Len()
		all.WriteString(key.prefix)
		all.WriteString(key.name)
		names[i] = all.String()[start:]
	}
	return names
}

func appendInt(b []byte, n int64) []byte {
	switch {
	case n >= 0 && n <= math.MaxInt8:
		return append(b, byte(n))
	case n >= 0 && n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(b, 0xcd), uint16(n))
	}
	return binary.BigEndian.AppendUint64(append(b, 0xd3), uint64(n))
}

func appendString(b, s []byte) []byte {
	return append(binary.BigEndian.AppendUint32(append(b, 0xdb), uint32(len(s))), s...)
}

var errReply = errors.New("the server's reply does not fit the request")

// decode sets each call's Result or Err from the script's reply.
func decode(calls []*batch.Call, reply []any) error {
	counters := make([]int64, 0, len(reply))
	for _, call := range calls {
		if len(reply) == 0 {
			return errReply
		}
		outcome, ok := reply[0].(int64)
		if reply = reply[1:]; !ok || outcome != 0 && len(reply) == 0 {
			return errReply
		}
		switch {
		case outcome < 0:
			call.Err, reply = batch.ErrNotCounter, reply[1:]
			continue
		case outcome > 0:
			call.Result, reply = store.Result{Failed: int(outcome - 1), Found: value(reply[0])}, reply[1:]
			continue
		}
		call.Result = store.Result{Applied: true}
		start := len(counters)
		for i := range call.Tx.Writes {
			if call.Tx.Writes[i].Operation != store.OpAdd {
				continue
			}
			if len(reply) == 0 {
				return errReply
			}
			n, _ := reply[0].(int64)
			counters, reply = append(counters, n), reply[1:]
			call.Result.Counters = counters[start:len(counters):len(counters)]
		}
	}
	return nil
}

// value converts a string in a reply, and nil to nil.
func value(item any) []byte {
	if s, ok := item.(string); ok {
		return []byte(s)
	}
	return nil
}
