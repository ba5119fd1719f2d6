package postgres

import (
	"bytes"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
)

// A column is an array that pgx can send without reflection.
type column = pgtype.FlatArray[[]byte]

// rows holds the rows of one batch. Its memory is used again by the next.
type rows struct {
	byKey [store.Partitions]map[string]*batch.Row
	slab  []batch.Row
	keys  []byte
}

// reset starts a batch. It returns the partitions to lock, in ascending order,
// and the keys to read, each once.
func (r *rows) reset(calls []*batch.Call) (partitions []int32, keys column) {
	for _, rows := range r.byKey {
		clear(rows)
	}
	r.slab, r.keys = r.slab[:0], r.keys[:0]
	keys = make(column, 0, 8*len(calls))
	want := func(partition int, key string) {
		if row, _ := r.Row(partition, key, false); !row.Known {
			row.Known = true
			keys = append(keys, r.key(row))
		}
	}
	var used [store.Partitions]bool
	for _, call := range calls {
		tx := &call.Tx
		used[tx.Partition] = true
		for i := range tx.Checks {
			if check := &tx.Checks[i]; check.Condition != store.IsBefore && check.Condition != store.IsIncarnation {
				want(tx.Partition, check.Key)
			}
		}
		for i := range tx.Writes {
			if tx.Writes[i].Operation == store.OpAdd {
				want(tx.Partition, tx.Writes[i].Key)
			}
		}
	}
	for partition, used := range used {
		if used {
			partitions = append(partitions, int32(partition))
		}
	}
	return partitions, keys
}

// Row implements [batch.Rows]. Whatever a batch reads has been fetched before.
func (r *rows) Row(partition int, key string, _ bool) (*batch.Row, error) {
	row := r.byKey[partition][key]
	if row == nil {
		if r.byKey[partition] == nil {
			r.byKey[partition] = make(map[string]*batch.Row)
		}
		// Rows that were handed out stay where they are if the slab grows.
		r.slab = append(r.slab, batch.Row{Partition: partition, Key: key})
		row = &r.slab[len(r.slab)-1]
		r.byKey[partition][key] = row
	}
	return row, nil
}

func (r *rows) key(row *batch.Row) []byte {
	start := len(r.keys)
	r.keys = appendKey(r.keys, row.Partition, row.Key)
	return r.keys[start:]
}

// fill takes in the answer to readRows.
func (r *rows) fill(found pgx.Rows) error {
	var key, value pgtype.DriverBytes
	var expires int64
	_, err := pgx.ForEachRow(found, []any{&key, &value, &expires}, func() error {
		row := r.byKey[key[0]][string(key[1:])]
		row.Value, row.Expires = bytes.Clone(value), expires
		return nil
	})
	return err
}

// columns returns the arguments of writeRows.
func (r *rows) columns(changes []batch.Change) []any {
	deleted := make(column, 0, len(changes))
	keys, values := make(column, 0, len(changes)), make(column, 0, len(changes))
	expiries := make([]int64, 0, len(changes))
	for _, change := range changes {
		if change.Value == nil {
			deleted = append(deleted, r.key(change.Row))
		} else {
			keys, values = append(keys, r.key(change.Row)), append(values, change.Value)
			expiries = append(expiries, change.Expires)
		}
	}
	return []any{deleted, keys, values, expiries}
}
