package embedded

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/procura/procura/store/internal/batch"
)

// The database holds three kinds of record, told apart by the first byte:
//
//	partition, key              expiry (uvarint), value
//	'v'                         the format's version
//	'x', due (8), unique (8)    a list of: length (uvarint), partition, key
const (
	versionKey   = "v"
	expiryPrefix = 'x'
	version      = "1"
)

var errDamaged = errors.New("the store holds a damaged record")

func checkFormat(db *pebble.DB) error {
	found, closer, err := db.Get([]byte(versionKey))
	if errors.Is(err, pebble.ErrNotFound) {
		return db.Set([]byte(versionKey), []byte(version), pebble.Sync)
	} else if err != nil {
		return err
	}
	defer closer.Close()
	if string(found) != version {
		return fmt.Errorf("it has format %q and this release reads format %s: upgrade Procura", found, version)
	}
	return nil
}

func appendKey(b []byte, partition int, key string) []byte {
	return append(append(b, byte(partition)), key...)
}

func appendState(b []byte, state batch.State) []byte {
	return append(binary.AppendUvarint(b, uint64(state.Expires)), state.Value...)
}

// parseState returns a state whose value is part of record.
func parseState(record []byte) (batch.State, error) {
	expires, n := binary.Uvarint(record)
	if n <= 0 || n == len(record) {
		return batch.State{}, errDamaged
	}
	return batch.State{Value: record[n:], Expires: int64(expires), Known: true}, nil
}

func readState(db *pebble.DB, key []byte) (batch.State, error) {
	record, closer, err := db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return batch.State{Known: true}, nil
	} else if err != nil {
		return batch.State{}, err
	}
	defer closer.Close()
	return parseState(bytes.Clone(record))
}
