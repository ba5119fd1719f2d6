package mcpwire

import (
	"bufio"
	"bytes"
	"io"
	"slices"
)

// An Event is one of a stream of server-sent events.
type Event struct {
	// Fields are the lines other than data, each with its line feed.
	Fields []byte
	ID     string
	// Data is nil if there is no data line.
	Data []byte
}

// A liveBody is a body that knows whether reading would wait.
type liveBody interface {
	io.ReadCloser
	Ready() bool
}

// An EventReader parses text/event-stream as the HTML standard has it.
type EventReader struct {
	body          liveBody
	lines         *bufio.Reader
	beforeWaiting func()
	// hasRead is about the body, and the other two about the last line.
	hasRead, hasLine, afterCR bool
}

func NewEventReader(body liveBody) *EventReader {
	r := &EventReader{body: body}
	r.lines = bufio.NewReaderSize(r, 2048)
	return r
}

func (r *EventReader) Close() { _ = r.body.Close() }

// Read trusts Ready only at first, since later what is buffered may be no more
// than part of a chunk's framing.
func (r *EventReader) Read(p []byte) (int, error) {
	if r.hasRead || !r.body.Ready() {
		r.beforeWaiting()
	}
	r.hasRead = true
	return r.body.Read(p)
}

func (r *EventReader) Next(beforeWaiting func()) (e Event, err error) {
	r.beforeWaiting = beforeWaiting
	for {
		line, err := r.line(MaxAnswerBytes - len(e.Fields) - len(e.Data))
		if err != nil {
			return Event{}, err
		}
		started := e.Fields != nil || e.Data != nil
		name, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch {
		case len(line) == 0 && started:
			return e, nil
		case len(line) == 0:
		case len(name) == 0 && !started:
			// A keep-alive needs no blank line after it, and must not wait for one.
			return Event{Fields: append(line, '\n')}, nil
		case len(name) == 0 && e.Fields == nil:
			// Fields are sent before data, where this comment would pass for a keep-alive.
		case bytes.HasPrefix(name, byteOrderMark):
			// It names no field here, but would if it came first in what we send.
		case string(name) != "data":
			if e.Fields = append(append(e.Fields, line...), '\n'); string(name) == "id" {
				e.ID = string(value)
			}
		case e.Data == nil:
			e.Data = line[len(line)-len(value):]
		default:
			e.Data = append(append(e.Data, '\n'), value...)
		}
	}
}

// line returns a new slice. A line ends with CRLF, LF or CR.
func (r *EventReader) line(limit int) (line []byte, err error) {
	for {
		if _, err := r.lines.Peek(1); err != nil {
			return nil, err
		}
		chunk, _ := r.lines.Peek(r.lines.Buffered())
		if r.afterCR && chunk[0] == '\n' {
			_, _ = r.lines.Discard(1)
			chunk = chunk[1:]
		}
		end := bytes.IndexAny(chunk, "\r\n")
		if r.afterCR = end >= 0 && chunk[end] == '\r'; end >= 0 {
			chunk = chunk[:end]
		}
		if len(line)+len(chunk) > limit {
			return nil, ErrTooLong
		}
		line = AppendDoubling(line, chunk)
		if end < 0 {
			_, _ = r.lines.Discard(len(chunk))
			continue
		}
		_, _ = r.lines.Discard(end + 1)
		if !r.hasLine {
			r.hasLine, line = true, bytes.TrimPrefix(line, byteOrderMark)
		}
		return line, nil
	}
}

// AppendDoubling leaves less garbage behind a long line than append, which grows
// a large slice by a quarter at a time.
func AppendDoubling(line, chunk []byte) []byte {
	if len(line)+len(chunk) > cap(line) {
		line = slices.Grow(line, max(len(line), len(chunk)+1))
	}
	return append(line, chunk...)
}
