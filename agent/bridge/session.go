package bridge

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/procura/procura/internal/mcpwire"
)

const (
	methodInitialized = "notifications/initialized"
	maxBackoff        = 30 * time.Second
	farewellPatience  = 2 * time.Second
)

// A session is what a client on stdio agreed with the server. Such a client has
// no notion of losing it, so the bridge starts another when the gateway has.
type session struct {
	mu     sync.Mutex
	agreed agreement
	// renewing is held for a whole handshake.
	renewing sync.Mutex
}

type agreement struct {
	// greeting is the client's initialize.
	greeting    []byte
	id, version string
}

func (s *session) now() agreement {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.agreed
}

func (s *session) set(a agreement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.agreed = a
}

func (a agreement) header() http.Header {
	header := http.Header{"Accept": {mcpwire.AcceptBoth}}
	if a.id != "" {
		header.Set(mcpwire.HeaderSession, a.id)
	}
	if a.version != "" {
		header.Set(mcpwire.HeaderVersion, a.version)
	}
	return header
}

// request takes a line that has been checked. It reads it again for each attempt,
// since signing edits the message.
func (a agreement) request(line []byte) *request {
	m, _ := mcpwire.ReadClientMessage(line)
	if m.IsStateless() {
		a = agreement{}
	}
	header := a.header()
	mcpwire.Mirror(header, m)
	return &request{Message: m, verb: http.MethodPost, header: header, fromStdio: true}
}

// greet sends initialize. The agreement has no version if that failed.
func (p *pipe) greet(ctx context.Context, greeting []byte) (a agreement, response []byte) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r := agreement{}.request(greeting)
	answer := p.exchange(ctx, r)
	a = agreement{greeting: greeting, id: answer.header.Get(mcpwire.HeaderSession)}
	for e := range answer.events {
		if m := mcpwire.ReadServerMessage(e.Data); m.Answers(r.id()) {
			a.version, response = m.Child("result").Text("protocolVersion"), e.Data
		} else if m != nil {
			p.write(e.Data)
		}
	}
	return a, response
}

func (p *pipe) initialize(ctx context.Context, line []byte) {
	a, response := p.greet(ctx, line)
	if a.version != "" {
		p.endSession(ctx)
		p.session.set(a)
	}
	p.write(response)
}

// renewSession replaces a session that the gateway does not know, unless that is
// done already, and reports whether there is now another.
func (p *pipe) renewSession(ctx context.Context, lost agreement) bool {
	p.session.renewing.Lock()
	defer p.session.renewing.Unlock()
	if p.session.now().id != lost.id {
		return true
	}
	a, _ := p.greet(ctx, lost.greeting)
	if a.version != lost.version {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for range p.exchange(ctx, a.request([]byte(`{"jsonrpc":"2.0","method":"`+methodInitialized+`"}`))).events {
	}
	p.session.set(a)
	// The server may have been replaced as well.
	p.write(listChanged)
	return true
}

func (p *pipe) endSession(ctx context.Context) {
	if a := p.session.now(); a.id != "" {
		ctx, cancel := context.WithTimeout(ctx, farewellPatience)
		defer cancel()
		for range p.relay(ctx, &request{verb: http.MethodDelete, header: a.header()}, nil).events {
		}
	}
}

// followServer keeps open the stream on which the server speaks unasked.
func (p *pipe) followServer() {
	var last agreement
	at := position{retry: defaultRetry}
	for wait := time.Duration(0); sleep(p.listening, wait); {
		a := p.session.now()
		if a.id != last.id {
			last, at = a, position{retry: defaultRetry}
		}
		answer := p.relay(p.listening, at.resume(a.header()), nil)
		switch {
		case answer.status == http.StatusMethodNotAllowed:
			return
		case answer.status == http.StatusNotFound && a.id != "":
			p.renewSession(p.listening, a)
			fallthrough
		case !answer.streams:
			wait, at.eventID = min(max(2*wait, defaultRetry), maxBackoff), ""
			continue
		}
		for e := range answer.events {
			if at.pass(e); mcpwire.ReadServerMessage(e.Data) != nil {
				p.write(e.Data)
			}
		}
		wait = max(at.retry, lingerTime)
	}
}
