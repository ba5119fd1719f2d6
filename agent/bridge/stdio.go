package bridge

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/procura/procura/internal/mcpwire"
)

const (
	maxOpenRequests = 1024
	// patience bounds the steps that hold up other messages, and the wait for open
	// requests once the input has ended.
	patience = 30 * time.Second
)

// A pipe is a client on stdio. Toward the gateway it is that client's HTTP side.
type pipe struct {
	*Bridge
	session session
	// listening ends with the input.
	listening context.Context
	requests  sync.WaitGroup
	streams   sync.WaitGroup

	mu sync.Mutex
	// open cancels each request that has no response yet.
	open map[string]context.CancelFunc

	writing sync.Mutex
	out     io.Writer
	// initialized is set once a client with a session may be sent notifications.
	initialized atomic.Bool
}

// ServeStdio serves one client until in or ctx ends, and then lets its open
// requests finish.
func (b *Bridge) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	listening, stop := context.WithCancel(ctx)
	working, abandon := context.WithCancel(context.WithoutCancel(ctx))
	p := &pipe{Bridge: b, listening: listening, out: out, open: map[string]context.CancelFunc{}}
	p.streams.Go(p.announce)

	lines, failed := make(chan []byte), make(chan error, 1)
	go func() { failed <- readLines(listening, in, lines) }()
	var err error
	for reading := true; reading; {
		select {
		case line := <-lines:
			p.receive(working, line)
		case err = <-failed:
			reading = false
		case <-ctx.Done():
			reading = false
		}
	}
	stop()
	defer time.AfterFunc(patience, abandon).Stop()
	p.requests.Wait()
	p.streams.Wait()
	p.endSession(working)
	abandon()
	return err
}

// readLines cuts a line that is too long to one byte over the bound.
func readLines(ctx context.Context, in io.Reader, lines chan<- []byte) error {
	reader := bufio.NewReaderSize(in, 64<<10)
	var line []byte
	for {
		chunk, err := reader.ReadSlice('\n')
		line = append(line, chunk[:min(len(chunk), mcpwire.MaxRequestBytes+1-len(line))]...)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if line = bytes.TrimPrefix(line, []byte("\ufeff")); len(bytes.TrimSpace(line)) > 0 {
			select {
			case lines <- line:
			case <-ctx.Done():
				return nil
			}
		}
		if line = nil; err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// write reports whether the client can be taken to read the message.
func (p *pipe) write(message []byte) bool {
	p.writing.Lock()
	defer p.writing.Unlock()
	listening := p.listening.Err() == nil
	_, err := p.out.Write(slices.Concat(mcpwire.OneLine(message), mcpwire.LineFeed))
	return err == nil && listening
}

func (p *pipe) announce() {
	for changed := p.holder.changed(); ; {
		select {
		case <-p.listening.Done():
			return
		case <-changed:
			if changed = p.holder.changed(); p.initialized.Load() {
				p.write(listChanged)
			}
		}
	}
}

// receive keeps the order of all but requests, which may run side by side.
func (p *pipe) receive(ctx context.Context, line []byte) {
	if len(line) > mcpwire.MaxRequestBytes {
		p.write(mcpwire.TooLong().Response(nil))
		return
	}
	m, f := mcpwire.ReadClientMessage(line)
	switch {
	case f != nil:
		p.write(f.Response(m.ID))
	case m.Method == mcpwire.MethodInitialize && m.IsRequest():
		p.initialize(ctx, line)
	case m.IsRequest():
		p.start(ctx, m, line)
	default:
		p.notify(ctx, m, line)
	}
}

func (p *pipe) notify(ctx context.Context, m *mcpwire.Message, line []byte) {
	at := p.session.now()
	if m.Method == mcpwire.MethodCancelled {
		p.mu.Lock()
		if cancel := p.open[mcpwire.IDKey(m.Params.Get("requestId"))]; cancel != nil {
			cancel()
		}
		p.mu.Unlock()
		// Without a handshake, closing the request is what cancels it.
		if at.version == "" {
			return
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for e := range p.exchange(ctx, at.request(line)).events {
		p.config.Logger.Warn("a notification or response was not accepted", "method", m.Method, "answer", string(e.Data[:min(len(e.Data), 300)]))
	}
	if m.Method == methodInitialized && !p.initialized.Swap(true) {
		p.streams.Go(p.followServer)
	}
}

func (p *pipe) start(ctx context.Context, m *mcpwire.Message, line []byte) {
	if m.Method == mcpwire.MethodListen {
		ctx = p.listening
	}
	key := mcpwire.IDKey(m.ID)
	ctx, cancel := context.WithCancel(ctx)
	p.mu.Lock()
	taken, full := p.open[key] != nil, len(p.open) >= maxOpenRequests
	if !taken && !full {
		p.open[key] = cancel
	}
	p.mu.Unlock()
	switch {
	case taken:
		cancel()
		p.write(mcpwire.Invalid("a request with this id is still under way; give each its own").Response(m.ID))
		return
	case full:
		cancel()
		p.write(mcpwire.NewFault(http.StatusOK, mcpwire.CodeNotRun, "%d requests are open already, so this one was not sent", maxOpenRequests).Response(m.ID))
		return
	}
	p.requests.Go(func() {
		defer cancel()
		free := sync.OnceFunc(func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.open, key)
		})
		defer free()
		// A subscription outlives the gateway's restarts.
		for !p.run(ctx, line, free) && m.Method == mcpwire.MethodListen && sleep(ctx, defaultRetry) {
		}
	})
}

// run relays one request, and reports whether it was answered. It calls free
// first, since the client may then use the id again.
func (p *pipe) run(ctx context.Context, line []byte, free func()) (answered bool) {
	at := p.session.now()
	r := at.request(line)
	answer := p.exchange(ctx, r)
	if answer.status == http.StatusNotFound && r.header.Get(mcpwire.HeaderSession) != "" && p.renewSession(ctx, at) {
		answer = p.exchange(ctx, p.session.now().request(line))
	}
	if r.Method == mcpwire.MethodListen && answer.status == http.StatusBadGateway {
		return false
	}
	for e := range answer.events {
		m := mcpwire.ReadServerMessage(e.Data)
		if answered = m.Answers(r.id()); answered {
			free()
		}
		// A client that has gone from its input may still read its output.
		if ctx.Err() != nil || m != nil && !p.write(e.Data) && answered {
			break
		}
	}
	return answered
}
