package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/internal/oneshot"
)

// A child is one process of a server on stdio, with the requests that it has.
type child struct {
	process *process
	// shared says that its requests come from any number of clients.
	shared bool
	// news has what is about no request, until the session's GET takes it.
	news      *mailbox
	listening atomic.Bool
	writing   sync.Mutex

	mu sync.Mutex
	// asked has each open request under the key of its id; nil after hangUp.
	asked map[string]*question
	// byToken has those that asked for progress.
	byToken map[string]*question
}

type question struct {
	*mailbox
	method string
}

func startChild(p program, shared bool, logger *slog.Logger) (*child, error) {
	process, err := p.start(logger)
	if err != nil {
		return nil, err
	}
	return &child{process: process, shared: shared, news: newMailbox(), asked: map[string]*question{}, byToken: map[string]*question{}}, nil
}

func (c *child) write(message []byte, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	line := slices.Concat(mcpwire.OneLine(message), mcpwire.LineFeed)
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.process.input.SetWriteDeadline(deadline)
	n, err := c.process.input.Write(line)
	switch {
	case err == nil:
		return nil
	case n == 0:
		return fmt.Errorf("%w: %w", oneshot.ErrNotSent, err)
	}
	// Whatever came next would be read as the rest of this line.
	_ = c.process.input.Close()
	go c.process.stop()
	return err
}

// ask sends a request. done is called once, when its answer is no longer awaited.
func (c *child) ask(out outgoing, silence time.Duration, done func()) (*reply, error) {
	m, timeout := out.message, silence
	switch {
	case out.Call != nil:
		timeout = out.Call.TimeLeft()
	case m.Method == mcpwire.MethodDiscover:
		timeout = min(timeout, discoverTimeout)
	}
	q := &question{newMailbox(), m.Method}
	key, token := mcpwire.IDKey(m.ID), mcpwire.IDKey(m.Meta.Get("progressToken"))
	c.mu.Lock()
	alive := c.asked != nil
	if alive {
		c.asked[key], c.byToken[token] = q, q
	}
	c.mu.Unlock()
	events := newDelivery(q.mailbox, timeout, func() {
		if c.forget(q, key, token) && c.shared {
			// On HTTP the client cancels by hanging up, which the child cannot see.
			_ = c.write(slices.Concat([]byte(`{"jsonrpc":"2.0","method":"`+mcpwire.MethodCancelled+`","params":{"requestId":`), m.ID, []byte("}}")), exitGrace)
		}
		done()
	})

	var first mcpwire.Event
	err := fmt.Errorf("%w: the server has exited", oneshot.ErrNotSent)
	if alive {
		err = c.write(out.Body, timeout)
	}
	if err == nil {
		stop := context.AfterFunc(cmp.Or(out.Abandon, context.Background()), events.Close)
		first, err = events.Next(func() {})
		stop()
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("the server exited")
	}
	if err != nil || q.isAnswered() {
		events.Close()
		return wholeReply(first.Data, c.shared), err
	}
	if events.first, events.silence = first.Data, silence; out.Endless {
		events.silence = 0
	}
	return &reply{status: http.StatusOK, stream: events}, nil
}

// wholeReply has the status that a server on HTTP would give.
func wholeReply(body []byte, stateless bool) *reply {
	answer := &reply{status: http.StatusOK, body: body}
	if stateless && bytes.Contains(body, []byte(`"error"`)) {
		answer.status = mcpwire.StatelessStatus(mcpwire.ReadServerMessage(body).ErrorCode())
	}
	return answer
}

// forget reports whether the child still had the request.
func (c *child) forget(q *question, key, token string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byToken[token] == q {
		delete(c.byToken, token)
	}
	open := c.asked[key] == q
	if open {
		delete(c.asked, key)
	}
	return open
}

// listen opens the session's one stream of news.
func (c *child) listen(done func()) (*reply, error) {
	if c.listening.Swap(true) {
		done()
		return refusal(mcpwire.NewFault(http.StatusConflict, CodeRefused, "the session already has a stream open"))
	}
	return &reply{status: http.StatusOK, stream: newDelivery(c.news, 0, func() {
		c.listening.Store(false)
		done()
	})}, nil
}

// read routes the child's messages until it has closed its output.
func (c *child) read() {
	output := bufio.NewReaderSize(c.process.output, 64<<10)
	var line []byte
	for {
		chunk, err := output.ReadSlice('\n')
		if len(line)+len(chunk) > mcpwire.MaxAnswerBytes {
			c.process.log("the MCP server wrote too long a message, and is stopped", "limit", mcpwire.MaxAnswerBytes)
			return
		}
		if line = mcpwire.AppendDoubling(line, chunk); errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if m := mcpwire.ReadServerMessage(line); m != nil {
			c.route(m)
		} else if len(bytes.TrimSpace(line)) > 0 {
			c.process.log("the MCP server wrote a line that is no JSON-RPC message")
		}
		if line = nil; err != nil {
			return
		}
	}
}

func (c *child) route(m *mcpwire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var q *question
	switch {
	case m.Method == "":
		key := mcpwire.IDKey(m.ID)
		if q = c.asked[key]; q != nil {
			delete(c.asked, key)
			q.answer(m.Raw)
		}
		return
	case m.Method == mcpwire.MethodProgress && m.Params.Has("progressToken"):
		q = c.byToken[mcpwire.IDKey(m.Params.Get("progressToken"))]
	case m.Meta.Has(mcpwire.MetaSubscription):
		q = c.asked[mcpwire.IDKey(m.Meta.Get(mcpwire.MetaSubscription))]
	case !c.shared && (m.IsRequest() || m.Method == "notifications/message"):
		// These do not say which request they are about, and a client need not
		// have a stream for news.
		for _, open := range c.asked {
			if q == nil || open.method == mcpwire.MethodCall {
				q = open
			}
		}
	}
	switch {
	case q != nil && q.method != mcpwire.MethodInitialize:
		q.put(m.Raw)
	case !c.shared:
		c.news.put(m.Raw)
	}
}

// hangUp tells all who wait that the child has gone.
func (c *child) hangUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, q := range c.asked {
		q.end()
	}
	c.asked = nil
}
