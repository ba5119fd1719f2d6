package embedded

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
)

// The database holds five kinds of record, told apart by the first byte:
//
//	'b', generation (8), partition, key   expiry (uvarint), value; a brief key
//	'k', key, partition                   the same; a plain key
//	'l', partition, key                   the same; a listed key
//	'v'                                   the format's version
//	'x', due (8), unique (8)              a list of: length (uvarint), partition, key
//
// A plain key's partition comes last so that keys which grow with time, as those
// of settled reservations do, are written at one place and never sorted again.
const (
	briefPrefix  = 'b'
	plainPrefix  = 'k'
	listedPrefix = 'l'
	versionKey   = "v"
	expiryPrefix = 'x'
	version      = "2"

	// timedBytes is the length of a prefix with its generation or due time.
	timedBytes = 1 + 8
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
		return fmt.Errorf("it has format %q and this release reads format %s: run the release that wrote it, or upgrade Procura", found, version)
	}
	return nil
}

func isBrief(key string) bool { return strings.HasPrefix(key, store.Brief) }

// appendName adds the name of a key's record. Only a brief key's depends on its expiry.
func appendName(b []byte, partition int, key string, expires int64) []byte {
	switch {
	case isBrief(key):
		return append(append(appendTimed(b, briefPrefix, generationOf(expires)), byte(partition)), key...)
	case strings.HasPrefix(key, store.Listed):
		return append(append(b, listedPrefix, byte(partition)), key...)
	}
	return append(append(append(b, plainPrefix), key...), byte(partition))
}

func appendTimed(b []byte, prefix byte, second int64) []byte {
	return binary.BigEndian.AppendUint64(append(b, prefix), uint64(second))
}

func roundUp(second, step int64) int64 { return (second + step - 1) / step * step }

// splitByKind keeps each kind of record, and plain keys of each first letter, in
// tables of their own. Compacting the keys that change then leaves the rest alone.
func splitByKind(first []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
	if first[0] == plainPrefix {
		return pebble.SpanPolicy{}, []byte{plainPrefix, first[1] + 1}, nil
	}
	return pebble.SpanPolicy{}, []byte{first[0] + 1}, nil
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
