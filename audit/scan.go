package audit

import (
	"bufio"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"os"
)

// A scanner follows the chain forward through segments.
type scanner struct {
	id string
	// last is the record before the one being visited. Its hash is zero at the
	// start of a scan that skips the older segments.
	last   link
	reader *bufio.Reader
}

// A visitor sees a line that fits the chain. tail is the line after its header.
// Both are overwritten when it returns.
type visitor func(h header, line, tail []byte) error

func newScanner(after link) *scanner {
	return &scanner{last: after, reader: bufio.NewReaderSize(nil, maxLine)}
}

func (sc *scanner) scan(s segment, visit visitor) error {
	if next := sc.last.seq + 1; s.first > next {
		return fmt.Errorf("%s line 1: records %d to %d should come before it, and are missing", s.path, next, s.first-1)
	} else if s.first < next {
		return fmt.Errorf("%s line 1: the file before it already goes up to record %d", s.path, sc.last.seq)
	}
	f, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer f.Close()
	sc.reader.Reset(io.LimitReader(f, s.size))
	for left := s.size; left > 0; {
		line, err := sc.reader.ReadSlice('\n')
		left -= int64(len(line))
		switch {
		case errors.Is(err, io.EOF):
			err = errors.New("it is cut short")
		case errors.Is(err, bufio.ErrBufferFull):
			err = errNotRecord
		case left == 0 && !jsontext.Value(line).IsValid():
			// No later line may be there to vouch for this one.
			err = errNotRecord
		case err == nil:
			err = sc.step(s, line[:len(line)-1], visit)
		}
		if err != nil {
			return s.faultAt(sc.last.seq+1, err)
		}
	}
	return nil
}

var errBrokenChain = errors.New("its prev is not the hash of the record before it: one of the two was changed")

func (sc *scanner) step(s segment, line []byte, visit visitor) error {
	h, tail, err := parseHeader(line)
	switch {
	case err != nil:
		return err
	case h.seq != sc.last.seq+1:
		return fmt.Errorf("it is record %d, where record %d belongs: records were removed, added or reordered", h.seq, sc.last.seq+1)
	case h.prev != sc.last.hash && sc.last.hash != digest{}:
		return errBrokenChain
	}
	if h.seq == s.first {
		var m ownMembers
		if h.event != eventSegment || h.record(line).Decode(&m) != nil || m.Log == "" {
			return errors.New("a file must start with a log.segment record")
		}
		if sc.id != "" && m.Log != sc.id {
			return fmt.Errorf("it belongs to log %q, not to %q", m.Log, sc.id)
		}
		sc.id = m.Log
	}
	if err := visit(h, line, tail); err != nil {
		return err
	}
	sc.last = link{h.seq, digestOf(line), h.time}
	return nil
}
