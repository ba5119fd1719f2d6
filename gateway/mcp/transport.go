package mcp

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/oneshot"
)

// A transport carries messages to one server, each at most once.
type transport interface {
	// send waits for the start of the answer. Its error wraps
	// [oneshot.ErrNotSent] if the server cannot have seen the message.
	send(outgoing) (*reply, error)
	timeout() time.Duration
	close()
}

// An outgoing is a client's HTTP request, as far as the server may see it.
type outgoing struct {
	gateway.Outgoing
	// session is the server's own id for it.
	session string
	// message is what Body holds, and nil in a GET or a DELETE.
	message *message
}

// A reply has either a body or a stream, or neither.
type reply struct {
	status  int
	header  http.Header
	session string
	body    []byte
	stream  stream
}

// A stream is the events of one answer.
type stream interface {
	// next calls beforeWaiting if it has to wait. It ends with io.EOF.
	next(beforeWaiting func()) (event, error)
	// close may be called repeatedly and from any goroutine, and ends a wait.
	close()
}

// A remote is a server on Streamable HTTP.
type remote struct{ link *gateway.Link }

func (r remote) timeout() time.Duration { return r.link.Timeout() }

func (remote) close() {}

var (
	jsonType   = []string{"application/json"}
	streamType = []string{"text/event-stream"}
	identity   = []string{"identity"}
)

func (r remote) send(out outgoing) (*reply, error) {
	out.Header["Accept-Encoding"] = identity
	if out.Body != nil {
		out.Header["Content-Type"] = jsonType
	}
	if out.session != "" {
		out.Header[headerSession] = []string{out.session}
	}
	response, err := r.link.Send(out.Outgoing)
	if err != nil {
		return nil, err
	}
	answer := &reply{status: response.StatusCode, header: response.Header, session: response.Header.Get(headerSession)}
	if answer.status == http.StatusOK && isMediaType(response.Header, streamType[0]) {
		answer.stream = newEventReader(response.Body.(*oneshot.Body))
		return answer, nil
	}
	defer response.Body.Close()
	answer.body, err = readAll(response.Body, response.ContentLength, maxAnswerBytes)
	return answer, err
}

func isMediaType(header http.Header, want string) bool {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), want)
}

var errTooLong = errors.New("the message is too long")

// trustedLength is the most that is allocated on the word of a Content-Length.
const trustedLength = 32 << 10

// readAll reads a body whose length is -1 if it was not declared.
func readAll(body io.Reader, length, limit int64) (data []byte, err error) {
	switch {
	case length > limit:
		return nil, errTooLong
	case length >= 0 && length <= trustedLength:
		data = make([]byte, length)
		_, err = io.ReadFull(body, data)
		return data, err
	}
	if data, err = io.ReadAll(io.LimitReader(body, limit+1)); int64(len(data)) > limit {
		return nil, errTooLong
	}
	return data, err
}
