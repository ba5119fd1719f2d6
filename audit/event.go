package audit

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/procura/procura/internal/b64"
)

// An Event is a struct with json tags. Its members are written beside v, seq,
// ts, prev, batch and event, so it may not have those, and may take up 1 MiB.
//
// Its name has up to 64 letters, digits, dots, hyphens and underscores.
// "checkpoint" and the names that start with "log." are the log's own.
type Event interface{ EventName() string }

// An Appender is an event that writes its own JSON, for speed. It must write one
// valid object without white space.
type Appender interface {
	Event
	AppendJSON([]byte) []byte
}

const (
	eventCheckpoint  = "checkpoint"
	eventSegment     = "log.segment"
	eventOpened      = "log.opened"
	eventRecovered   = "log.recovered"
	eventInterrupted = "log.interrupted"
)

// ownMembers are the members of the log's own events.
type ownMembers struct {
	Log   string `json:"log,omitzero"`   // log.segment
	Bytes int64  `json:"bytes,omitzero"` // log.recovered
	Cause string `json:"cause,omitzero"` // log.interrupted
	JWS   string `json:"jws,omitzero"`   // checkpoint
}

func (m ownMembers) encode() []byte {
	object, err := json.Marshal(m, encoding)
	if err != nil {
		panic(err) // Strings and integers always have a JSON form.
	}
	return asTail(object)
}

// A stray byte in a caller's text must not cost the whole record.
var encoding = jsontext.AllowInvalidUTF8(true)

// encodeEvent returns e's name, and the end of its line, which aliases buf.
func encodeEvent(buf *bytes.Buffer, e Event) (name string, tail []byte, err error) {
	name = e.EventName()
	if !validName(name) || name == eventCheckpoint || strings.HasPrefix(name, "log.") {
		return "", nil, fmt.Errorf("audit: %q cannot name an event", name)
	}
	if appender, ok := e.(Appender); ok {
		buf.Write(appender.AppendJSON(buf.AvailableBuffer()))
	} else if err := json.MarshalWrite(buf, e, encoding); err != nil {
		return "", nil, fmt.Errorf("audit: event %s: %w", name, err)
	}
	object := buf.Bytes()
	switch {
	case !bytes.HasPrefix(object, []byte("{")) || bytes.IndexByte(object, '\n') >= 0:
		return "", nil, fmt.Errorf("audit: event %s is not a JSON object on one line", name)
	case len(object) > maxMembers:
		return "", nil, fmt.Errorf("audit: event %s has %d bytes, and the limit is %d", name, len(object), maxMembers)
	case clashesWithHeader(object):
		return "", nil, fmt.Errorf("audit: event %s has a member named v, seq, ts, prev, batch or event", name)
	}
	return name, asTail(object), nil
}

// asTail turns a JSON object, in place, into what follows a header.
func asTail(object []byte) []byte {
	if len(object) == len("{}") {
		return object[1:]
	}
	object[0] = ','
	return object
}

func validName(name string) bool {
	for part := range strings.SplitSeq(name, ".") {
		if part == "" || !b64.InAlphabet(part) {
			return false
		}
	}
	return len(name) <= 64
}

// clashesWithHeader parses the object only if a header's name occurs in it.
func clashesWithHeader(object []byte) bool {
	for rest := object; ; {
		colon := bytes.IndexByte(rest, ':')
		if colon < 0 {
			return false
		}
		name := rest[max(0, colon-len(`"batch"`)):max(0, colon-1)]
		switch string(name[bytes.LastIndexByte(name, '"')+1:]) {
		case "v", "seq", "ts", "prev", "batch", "event":
			const names = `{"v":0,"seq":0,"ts":0,"prev":0,"batch":0,"event":0,`
			return !jsontext.Value(slices.Concat([]byte(names), object[1:])).IsValid()
		}
		rest = rest[colon+1:]
	}
}
