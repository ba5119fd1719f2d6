package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/procura/procura/internal/b64"
)

const (
	formatVersion = 1

	// maxMembers bounds an event's JSON, and maxLine the record around it.
	maxMembers = 1 << 20
	maxLine    = maxMembers + 512

	// batchMark is in the first record of every write. It says that all earlier
	// records were synced, which tells a torn write from later damage.
	batchMark = `","batch":true,"event":"`
	plainMark = `","event":"`
)

// A Position names one record, and through the chain all those before it.
type Position struct {
	Seq uint64 `json:"seq"`
	// Hash is the base64url SHA-256 of the line, without its line feed.
	Hash string `json:"hash"`
}

// A Record is one line of a log.
type Record struct {
	Seq   uint64
	Time  time.Time
	Event string
	// Line is the whole record, without its line feed.
	Line []byte
}

// Decode fills v from the record's members, and ignores those that v lacks.
func (r Record) Decode(v any) error {
	if err := json.Unmarshal(r.Line, v); err != nil {
		return fmt.Errorf("audit record %d: %w", r.Seq, err)
	}
	return nil
}

// Position returns what Commit returned for this record.
func (r Record) Position() Position { return Position{r.Seq, b64.Hash(r.Line)} }

// A digest is a line's hash as the next line spells it.
type digest [43]byte

// origin stands before the first record.
var origin = digest(bytes.Repeat([]byte("A"), len(digest{})))

func digestOf(line []byte) (d digest) {
	sum := sha256.Sum256(line)
	base64.RawURLEncoding.Encode(d[:], sum[:])
	return d
}

// A link is a record as its successor sees it.
type link struct {
	seq  uint64
	hash digest
	time time.Time
}

func (l link) position() Position { return Position{l.seq, string(l.hash[:])} }

// A header is the members that every line starts with, in a fixed order.
type header struct {
	seq         uint64
	time        time.Time
	prev        digest
	startsBatch bool
	event       string
}

func (h header) appendTo(line []byte) []byte {
	line = strconv.AppendInt(append(line, `{"v":`...), formatVersion, 10)
	line = strconv.AppendUint(append(line, `,"seq":`...), h.seq, 10)
	line = h.time.UTC().AppendFormat(append(line, `,"ts":"`...), time.RFC3339Nano)
	line = append(append(line, `","prev":"`...), h.prev[:]...)
	if h.startsBatch {
		line = append(line, batchMark...)
	} else {
		line = append(line, plainMark...)
	}
	return append(append(line, h.event...), '"')
}

var errNotRecord = errors.New("it is not an audit record")

// parseHeader accepts only what appendTo writes, and returns the rest of the
// line. The chain vouches for that rest, so readers need not parse it.
func parseHeader(line []byte) (h header, rest []byte, err error) {
	rest = line
	// between consumes a prefix, and returns what follows up to the end byte.
	between := func(prefix string, end byte) []byte {
		after, ok := bytes.CutPrefix(rest, []byte(prefix))
		n := bytes.IndexByte(after, end)
		if !ok || n < 0 {
			rest = nil
			return nil
		}
		rest = after[n:]
		return after[:n]
	}
	if v, err := strconv.Atoi(string(between(`{"v":`, ','))); err == nil && v > formatVersion {
		return h, nil, fmt.Errorf("it has format version %d, and this release reads version %d: upgrade Procura", v, formatVersion)
	}
	h.seq, _ = strconv.ParseUint(string(between(`,"seq":`, ',')), 10, 64)
	if h.time.UnmarshalText(between(`,"ts":"`, '"')) != nil {
		return h, nil, errNotRecord
	}
	copy(h.prev[:], between(`","prev":"`, '"'))
	mark := plainMark
	if h.startsBatch = bytes.HasPrefix(rest, []byte(batchMark)); h.startsBatch {
		mark = batchMark
	}
	h.event = string(between(mark, '"'))

	var scratch [256]byte
	rest, ok := bytes.CutPrefix(line, h.appendTo(scratch[:0]))
	switch {
	case ok && bytes.HasSuffix(rest, []byte("}\r")):
		return h, nil, errors.New("its line ending was changed to CRLF; copy a log byte for byte")
	case !ok || h.seq == 0 || !bytes.HasSuffix(rest, []byte("}")):
		return h, nil, errNotRecord
	}
	return h, rest, nil
}

func (h header) record(line []byte) Record { return Record{h.seq, h.time, h.event, line} }
