package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"slices"
)

// Backward yields a folder's records, newest first, and reads only as far as the
// caller goes. It follows the chain but checks no signature, skips a torn last
// write, and ends after an error. A missing or empty folder yields nothing.
func Backward(dir string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			return
		}
		if err := walkBackward(dir, func(r Record) bool { return yield(r, nil) }); err != nil {
			yield(Record{}, err)
		}
	}
}

func walkBackward(dir string, yield func(Record) bool) error {
	segments, err := listSegments(dir)
	if err != nil || len(segments) == 0 {
		return err
	}
	var later header // the record yielded last
	for _, s := range slices.Backward(segments) {
		for line, err := range s.linesBackward {
			var h header
			if err == nil {
				h, _, err = parseHeader(line)
			}
			if err == nil && later.seq != 0 && (h.seq != later.seq-1 || digestOf(line) != later.prev) {
				err = errors.New("it does not fit the chain: records were changed or removed")
			}
			switch {
			case err != nil && later.seq == 0:
				return fmt.Errorf("%s, last line: %w", s.path, err)
			case err != nil:
				return fmt.Errorf("%s, the line before record %d: %w", s.path, later.seq, err)
			case !yield(h.record(line)):
				return nil
			}
			later = h
		}
	}
	if oldest := max(later.seq, segments[0].first); oldest > 1 {
		return fmt.Errorf("%s: the records before record %d are missing", dir, oldest)
	}
	return nil
}

// linesBackward yields lines, which stay valid, without their line feeds.
func (s segment) linesBackward(yield func([]byte, error) bool) {
	f, err := os.Open(s.path)
	if err != nil {
		yield(nil, err)
		return
	}
	defer f.Close()
	var unread []byte // the file from offset up to the lines already yielded
	for offset := s.size; offset > 0 || len(unread) > 0; {
		body := bytes.TrimSuffix(unread, []byte("\n"))
		if start := bytes.LastIndexByte(body, '\n') + 1; start > 0 || offset == 0 {
			if !yield(slices.Clip(body[start:]), nil) {
				return
			}
			unread = unread[:start]
			continue
		}
		if len(unread) > maxLine {
			yield(nil, errNotRecord)
			return
		}
		more := make([]byte, min(offset, 64<<10), 64<<10+len(unread))
		offset -= int64(len(more))
		if _, err := f.ReadAt(more, offset); err != nil {
			yield(nil, err)
			return
		}
		unread = append(more, unread...)
	}
}
