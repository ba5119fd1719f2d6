package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// A segment is one file of a log, named after the seq of its first record.
type segment struct {
	path  string
	first uint64
	// size is the bytes to read. Those of a torn write follow them.
	size, torn int64
}

func segmentAt(dir string, first uint64) segment {
	return segment{path: filepath.Join(dir, fmt.Sprintf("%016d.jsonl", first)), first: first}
}

// faultAt says which line is wrong, given the seq that belongs there.
func (s segment) faultAt(seq uint64, err error) error {
	return fmt.Errorf("%s line %d: %w", s.path, seq-s.first+1, err)
}

// listSegments returns a folder's segments, oldest first, as they are now.
func listSegments(dir string) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var segments []segment
	for _, entry := range entries {
		first, _ := strconv.ParseUint(strings.TrimSuffix(entry.Name(), ".jsonl"), 10, 64)
		s := segmentAt(dir, first)
		if first == 0 || filepath.Base(s.path) != entry.Name() {
			continue
		}
		info, err := os.Stat(s.path)
		if err != nil {
			return nil, err
		}
		s.size = info.Size()
		segments = append(segments, s)
	}
	if len(segments) == 0 {
		return nil, nil
	}
	return segments, segments[len(segments)-1].excludeTornWrite()
}

const (
	// maxBatch is more than one write can hold.
	maxBatch = 2 * (maxUnsynced + maxLine)
	// maxBeforeMark is more than a header has before its batchMark.
	maxBeforeMark = 128
)

// excludeTornWrite shortens s to the lines that a crash left whole. A write that
// was not synced can lack its end and, after a loss of power, have holes that
// read as NUL. Anything else, or anything before the last write, stays for the
// reader to refuse.
func (s *segment) excludeTornWrite() error {
	f, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer f.Close()
	for window := int64(16 << 10); window < 4*maxBatch; window *= 4 {
		start := max(0, s.size-min(window, maxBatch))
		tail := make([]byte, s.size-start)
		n, err := f.ReadAt(tail, start)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		tail = tail[:n]
		mark := bytes.LastIndex(tail, []byte(batchMark))
		if start > 0 && bytes.IndexByte(tail[:max(0, mark)], '\n') < 0 {
			continue
		}
		mark = max(0, mark)
		write := bytes.LastIndexByte(tail[:mark], '\n') + 1
		if mark-write > maxBeforeMark {
			return nil // A line feed is missing from a write that was synced.
		}
		if hole := bytes.IndexByte(tail[write:], 0); hole >= 0 {
			tail = tail[:write+hole]
		}
		whole := start + int64(bytes.LastIndexByte(tail, '\n')+1)
		s.size, s.torn = whole, s.size-whole
		return nil
	}
	return nil
}
