package mcp

import (
	"net/http"
	"net/netip"
	"time"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/mcpwire"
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
	// from is where an initialize came from.
	from netip.Prefix
	// message is what Body holds, and nil in a GET or a DELETE.
	message *mcpwire.Message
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
	// Next calls beforeWaiting if it has to wait. It ends with io.EOF.
	Next(beforeWaiting func()) (mcpwire.Event, error)
	// Close may be called repeatedly and from any goroutine, and ends a wait.
	Close()
}

// A remote is a server on Streamable HTTP.
type remote struct{ link *gateway.Link }

func (r remote) timeout() time.Duration { return r.link.Timeout() }

func (remote) close() {}

var identity = []string{"identity"}

func (r remote) send(out outgoing) (*reply, error) {
	out.Header["Accept-Encoding"] = identity
	if out.Body != nil {
		out.Header["Content-Type"] = mcpwire.JSONType
	}
	if out.session != "" {
		out.Header[mcpwire.HeaderSession] = []string{out.session}
	}
	response, err := r.link.Send(out.Outgoing)
	if err != nil {
		return nil, err
	}
	answer := &reply{status: response.StatusCode, header: response.Header, session: response.Header.Get(mcpwire.HeaderSession)}
	if mcpwire.IsStream(response) {
		answer.stream = mcpwire.NewEventReader(response.Body.(*oneshot.Body))
		return answer, nil
	}
	defer response.Body.Close()
	answer.body, err = mcpwire.ReadAll(response.Body, response.ContentLength, mcpwire.MaxAnswerBytes)
	return answer, err
}
